#include <string.h>
#include <sys/stat.h>

#include "cli/command.h"

static ns_status audit(const ns_invocation *call, ns_error *err)
{
    const char *format = call->flags[NS_FLAG_FORMAT];
    if (format && strcmp(format, "csv") != 0)
        return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected csv", format);
    if (format && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    struct stat about;
    bool is_run = stat(call->operand, &about) == 0 && S_ISDIR(about.st_mode);
    nesy_config *config;
    char *result = NULL;
    nesy_status status = (is_run ? nesy_config_load_run : nesy_config_load)(
        &config, call->session, call->operand, call->assignments);
    if (status == NESY_OK)
        status =
            nesy_audit(config, call->flags[NS_FLAG_ALL_WORLDS] ? NESY_ALL_WORLDS : NESY_OWN_DATA,
                       format ? NESY_CSV : ns_result_format_of(call), &result);
    nesy_config_free(config);
    return ns_print_result(call, status, result, err);
}

static ns_status run_audit(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, audit, err);
}

const ns_command ns_audit_command = {
    .name = "audit",
    .summary = "count the reasoning shortcuts, and say what would remove them",
    .operand = "CONF|RUN",
    .flags = NS_BIT(NS_FLAG_ALL_WORLDS) | NS_BIT(NS_FLAG_FORMAT),
    .help =
        "Counts and lists the wrong readings of the concepts that keep every training label, and\n"
        "suggests the fewest concept labels or examples that leave only the right one. For the\n"
        "config file CONF it supposes perfect perception. For the run folder RUN it judges the\n"
        "trained model, reads no true concept, and names the pictures to label; --format csv\n"
        "prints those as a file for data.concept_labels.",
    .run = run_audit,
};
