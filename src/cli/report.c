#include "report/report.h"
#include "report/export.h"
#include "report/page.h"

#include <math.h>

#include "api/config.h"
#include "cli/command.h"
#include "core/file.h"
#include "core/log.h"
#include "core/memory.h"
#include "report/tables.h"

typedef void report_writer(FILE *out, const ns_report *report);

static const struct {
    const char *name, *file; /* --out writes those that have a file */
    const char *mark;        /* by which that file is known as nesy's */
    report_writer *write;
} formats[] = {
    {"table", NULL, NULL, ns_report_terminal},
    {"markdown", "report.md", "| cell | ", ns_report_markdown},
    {"csv", "report.csv", "cell,name,", ns_report_csv},
    {"html", "report.html", "<title>nesy report</title>", ns_report_html},
    {"json", NULL, NULL, ns_report_json},
};

static ns_status choose_format(const ns_invocation *call, report_writer **write, ns_error *err)
{
    const char *name = call->flags[NS_FLAG_FORMAT];
    if (name && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    if (!name)
        name = call->flags[NS_FLAG_JSON] ? "json" : "table";
    for (int i = 0; i < NS_COUNT(formats); i++) {
        *write = formats[i].write;
        if (strcmp(name, formats[i].name) == 0)
            return NS_OK;
    }
    return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected table, markdown, csv or html",
                   name);
}

static ns_status write_files(const ns_report *report, const char *folder, ns_error *err)
{
    for (int i = 0; i < NS_COUNT(formats); i++) {
        if (formats[i].file)
            NS_TRY(ns_check_replaceable(folder, formats[i].file, formats[i].mark, err));
    }
    NS_TRY(ns_make_folder(folder, err));
    for (int i = 0; i < NS_COUNT(formats); i++) {
        if (!formats[i].file)
            continue;
        ns_output output;
        char *path = ns_format("%s/%s", folder, formats[i].file);
        ns_status status = ns_output_open(&output, path, err);
        free(path);
        NS_TRY(status);
        formats[i].write(output.stream, report);
        NS_TRY(ns_output_commit(&output, err));
    }
    ns_log("wrote report.html, report.md and report.csv in %s", folder);
    return NS_OK;
}

static char *complete_config(const char *path)
{
    nesy_config *config;
    ns_config *keys = NULL;
    ns_text_builder text = {0};
    ns_error ignored;
    if (ns_config_from_sources(&config, NULL, &(ns_config_sources){.path = path}, &ignored) ==
            NS_OK &&
        ns_config_finalize(&keys, config, &ignored) == NS_OK) {
        ns_config_write(keys, ns_text_begin(&text));
        ns_text_end(&text);
    }
    ns_config_free(keys);
    nesy_config_free(config);
    return text.text;
}

static ns_status make_report(const ns_invocation *call, ns_error *err)
{
    report_writer *write;
    NS_TRY(choose_format(call, &write, err));
    double target = NAN;
    NS_TRY(ns_flag_share(call, NS_FLAG_TARGET, &target, err));
    ns_report report;
    ns_status status =
        ns_report_build(&report, call->operands, call->operand_count, call->flags[NS_FLAG_METRICS],
                        call->flags[NS_FLAG_SUCCESS], target, complete_config, err);
    if (status == NS_OK && call->flags[NS_FLAG_OUT])
        status = write_files(&report, call->flags[NS_FLAG_OUT], err);
    if (status == NS_OK)
        write(stdout, &report);
    ns_report_free(&report);
    return status;
}

static ns_status run_report(const ns_invocation *call, ns_error *err)
{
    return ns_on_first_rank(call, make_report, err);
}

const ns_command ns_report_command = {
    .name = "report",
    .summary = "tables and plots over runs",
    .operand = "DIR...",
    .flags = 1U << NS_FLAG_OUT | 1U << NS_FLAG_FORMAT | 1U << NS_FLAG_METRICS |
             1U << NS_FLAG_SUCCESS | 1U << NS_FLAG_TARGET,
    .no_config = true,
    .help =
        "Finds the runs in and below each DIR and groups the seeds of one experiment into a cell.\n"
        "Prints each cell's mean, deviation and share of successes, and for a scaling study the\n"
        "speed-up, efficiency and time to accuracy. --format is table, markdown, csv or html; the\n"
        "HTML page has the plots. --out also writes report.html, report.md and report.csv.",
    .run = run_report,
};
