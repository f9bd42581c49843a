#include <string.h>

#include "core/memory.h"
#include "core/text_map.h"
#include "io/lines.h"
#include "neurorule/eval/recall.h"

/* The predicates as PSG and Visual Genome spell them, then as VRD does. */
#define CONTAINMENT "in, enclosing"
#define SUPPORT                                                                                 \
    "on, on back of, hanging from, standing on, sitting on, lying on, walking on, running on, " \
    "parked on, driving on, leaning on, stand on, sit on, park on, drive on, lean on"
#define CONTACT \
    "touching, attached to, holding, carrying, wearing, touch, attach to, hold, carry, wear"

const ns_key ns_recall_keys[] = {
    {"eval.protocol", NS_KEY_CHOICE, "auto", .choices = "auto, vg, openpsg, sgbench, singlempo"},
    {"eval.graph_constraint", NS_KEY_BOOL, .default_value = "true"},
    {"eval.containment", NS_KEY_TEXT, .default_value = CONTAINMENT},
    {"eval.support", NS_KEY_TEXT, .default_value = SUPPORT},
    {"eval.contact", NS_KEY_TEXT, .default_value = CONTACT},
    {0},
};

static const struct {
    const char *key, *usual;
} groups[NS_PREDICATE_GROUPS] = {
    {"eval.containment", CONTAINMENT},
    {"eval.support", SUPPORT},
    {"eval.contact", CONTACT},
};

static ns_text_list split_at_commas(const char *text)
{
    ns_text_list list = {0};
    char *copy = ns_format("%s", text), *rest = copy;
    while (rest) {
        const char *name = ns_trim(strsep(&rest, ","));
        if (*name)
            ns_text_list_add(&list, name);
    }
    free(copy);
    return list;
}

static bool lists_name(const ns_text_list *list, const char *name)
{
    ns_names names = ns_text_list_view(list);
    return ns_name_number(&names, name) >= 0;
}

static ns_status unknown_predicate(const ns_config *config, const char *key, const char *name,
                                   ns_names predicates, ns_error *err)
{
    ns_suggestion suggestion = {.word = name};
    for (int p = 0; p < predicates.count; p++)
        ns_suggest(&suggestion, predicates.names[p]);
    return ns_config_fail(config, key, err, "unknown predicate \"%s\"; did you mean \"%s\"?", name,
                          suggestion.nearest);
}

ns_status ns_recall_check_groups(const ns_config *config, ns_names predicates, ns_error *err)
{
    ns_status status = NS_OK;
    for (int g = 0; g < NS_PREDICATE_GROUPS; g++) {
        ns_text_list listed = split_at_commas(ns_config_text(config, groups[g].key));
        ns_text_list usual = split_at_commas(groups[g].usual);
        for (int i = 0; i < listed.count && status == NS_OK; i++) {
            const char *name = listed.texts[i];
            if (ns_name_number(&predicates, name) < 0 && !lists_name(&usual, name))
                status = unknown_predicate(config, groups[g].key, name, predicates, err);
        }
        ns_text_list_free(&listed);
        ns_text_list_free(&usual);
    }
    return status;
}

ns_status ns_listed_predicates(const ns_config *config, const char *key, ns_names predicates,
                               int32_t **numbers, int *count, ns_error *err)
{
    ns_text_list listed = split_at_commas(ns_config_text(config, key));
    ns_status status = NS_OK;
    *numbers = NS_NEW(int32_t, *count = listed.count);
    for (int i = 0; i < listed.count && status == NS_OK; i++) {
        (*numbers)[i] = ns_name_number(&predicates, listed.texts[i]);
        if ((*numbers)[i] < 0)
            status = unknown_predicate(config, key, listed.texts[i], predicates, err);
    }
    ns_text_list_free(&listed);
    return status;
}

static ns_match_protocol protocol_of(const ns_config *config)
{
    int choice = ns_config_choice(config, "eval.protocol");
    if (choice > 0)
        return (ns_match_protocol)(choice - 1);
    const char *format =
        ns_config_has(config, "data.format") ? ns_config_text(config, "data.format") : "";
    bool genome = strcmp(format, "vg150") == 0 || strcmp(format, "visual_genome") == 0;
    return genome ? NS_PROTOCOL_VG : NS_PROTOCOL_SINGLEMPO;
}

ns_recall_settings ns_recall_settings_from(const ns_config *config, ns_names predicates)
{
    ns_recall_settings settings = {.protocol = protocol_of(config),
                                   .graph_constraint =
                                       ns_config_bool(config, "eval.graph_constraint"),
                                   .predicates = predicates,
                                   .groups = NS_NEW(uint8_t, predicates.count)};
    for (int g = 0; g < NS_PREDICATE_GROUPS; g++) {
        ns_text_list listed = split_at_commas(ns_config_text(config, groups[g].key));
        for (int p = 0; p < predicates.count; p++)
            settings.groups[p] |= lists_name(&listed, predicates.names[p]) << g;
        ns_text_list_free(&listed);
    }
    return settings;
}

void ns_recall_settings_free(ns_recall_settings *settings)
{
    free(settings->groups);
    settings->groups = NULL;
}

bool ns_recall_compares_masks(const ns_recall_settings *settings)
{
    return settings->masks && settings->protocol != NS_PROTOCOL_VG;
}

bool ns_recall_needs_masks(const ns_recall_settings *settings)
{
    /* Masks in one map are disjoint, so a given one overlaps only itself. */
    return ns_recall_compares_masks(settings) && !settings->given_regions;
}

ns_short_text ns_recall_description(const ns_recall_settings *settings)
{
    static const char *const protocols[] = {"vg", "openpsg", "sgbench", "singlempo"};
    ns_short_text line;
    snprintf(line.text, sizeof line.text, "%s%s%s protocol, %s%s, %sgraph constraint",
             settings->task ? settings->task : "", settings->task ? ", " : "",
             protocols[settings->protocol], settings->given_regions ? "given " : "",
             ns_recall_compares_masks(settings) ? "masks" : "boxes",
             settings->graph_constraint ? "" : "no ");
    return line;
}
