#include "neurorule/eval/settings.h"

#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "core/text_map.h"
#include "io/lines.h"

/* The predicates as PSG and Visual Genome spell them, then as VRD does. */
#define CONTAINMENT "in, enclosing"
#define SUPPORT                                                                                 \
    "on, on back of, hanging from, standing on, sitting on, lying on, walking on, running on, " \
    "parked on, driving on, leaning on, stand on, sit on, park on, drive on, lean on"
#define CONTACT \
    "touching, attached to, holding, carrying, wearing, touch, attach to, hold, carry, wear"

const ns_key ns_scene_eval_keys[] = {
    {"eval.protocol", NS_KEY_CHOICE, "auto", .choices = NS_PROTOCOL_NAMES,
     .meaning = "Whose rules match predictions to the ground truth. `auto` is `vg` for the formats "
                "`vg150`, `visual_genome` and `gqa`, and otherwise `singlempo`."},
    {"eval.graph_constraint", NS_KEY_BOOL, .default_value = "true",
     .meaning = "Whether each ordered pair offers only its likeliest predicate, in the figures "
                "without `ng_`."},
    {"eval.containment", NS_KEY_TEXT, .default_value = CONTAINMENT,
     .meaning = "The predicates of `containment_recall_50`, separated by commas. Names other than "
                "the default's must be in the vocabulary."},
    {"eval.support", NS_KEY_TEXT, .default_value = SUPPORT,
     .meaning = "The predicates of `support_recall_50`, written like `eval.containment`."},
    {"eval.contact", NS_KEY_TEXT, .default_value = CONTACT,
     .meaning = "The predicates of `contact_recall_50`, written like `eval.containment`."},
    {"eval.frequency_none", NS_KEY_CHOICE, "all", .choices = NS_FREQUENCY_NONE_NAMES,
     .meaning = "Which pairs of two classes the frequency baseline counts for \"no relation\": "
                "those whose boxes overlap, all, or none."},
    {"eval.frequency_overlap", NS_KEY_BOOL, .default_value = "false",
     .meaning = "The overlap filter (FREQ+OVERLAP): the frequency baseline offers only pairs whose "
                "boxes overlap, unless none do."},
    {0},
};

static const struct {
    const char *key, *usual;
} groups[NS_PREDICATE_GROUPS] = {
    {"eval.containment", CONTAINMENT},
    {"eval.support", SUPPORT},
    {"eval.contact", CONTACT},
};

ns_scene_eval_settings ns_scene_eval_settings_from(const ns_config *config, ns_match_protocol usual)
{
    ns_match_protocol protocol = (ns_match_protocol)ns_config_choice(config, "eval.protocol");
    ns_scene_eval_settings settings = {
        .protocol = protocol == NS_PROTOCOL_AUTO ? usual : protocol,
        .graph_constraint = ns_config_bool(config, "eval.graph_constraint"),
        .frequency = {.none = (ns_frequency_none)ns_config_choice(config, "eval.frequency_none"),
                      .overlap_only = ns_config_bool(config, "eval.frequency_overlap")}};
    for (int g = 0; g < NS_PREDICATE_GROUPS; g++)
        settings.groups[g] = ns_config_text(config, groups[g].key);
    return settings;
}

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

static ns_status unknown_predicate(const char *name, ns_names predicates, ns_error *err)
{
    ns_suggestion suggestion = {.word = name};
    for (int p = 0; p < predicates.count; p++)
        ns_suggest(&suggestion, predicates.names[p]);
    return ns_fail(err, NS_BAD_INPUT, "unknown predicate \"%s\"; did you mean \"%s\"?", name,
                   suggestion.nearest);
}

ns_status ns_check_predicate_groups(const ns_scene_eval_settings *settings, ns_names predicates,
                                    const ns_config *config, ns_error *err)
{
    ns_status status = NS_OK;
    for (int g = 0; g < NS_PREDICATE_GROUPS; g++) {
        ns_text_list listed = split_at_commas(settings->groups[g]);
        ns_text_list usual = split_at_commas(groups[g].usual);
        for (int i = 0; i < listed.count && status == NS_OK; i++) {
            const char *name = listed.texts[i];
            if (ns_name_number(&predicates, name) < 0 && !lists_name(&usual, name))
                status = unknown_predicate(name, predicates, err);
        }
        ns_text_list_free(&listed);
        ns_text_list_free(&usual);
        if (status != NS_OK)
            return ns_config_blame(config, groups[g].key, err);
    }
    return NS_OK;
}

ns_status ns_listed_predicates(const char *text, ns_names predicates, int32_t **numbers, int *count,
                               ns_error *err)
{
    ns_text_list listed = split_at_commas(text);
    ns_status status = NS_OK;
    *numbers = NS_NEW(int32_t, *count = listed.count);
    for (int i = 0; i < listed.count && status == NS_OK; i++) {
        (*numbers)[i] = ns_name_number(&predicates, listed.texts[i]);
        if ((*numbers)[i] < 0)
            status = unknown_predicate(listed.texts[i], predicates, err);
    }
    ns_text_list_free(&listed);
    return status;
}

uint8_t *ns_predicate_groups(const ns_scene_eval_settings *settings, ns_names predicates)
{
    uint8_t *bits = NS_NEW(uint8_t, predicates.count);
    for (int g = 0; g < NS_PREDICATE_GROUPS; g++) {
        ns_text_list listed = split_at_commas(settings->groups[g]);
        for (int p = 0; p < predicates.count; p++)
            bits[p] |= lists_name(&listed, predicates.names[p]) << g;
        ns_text_list_free(&listed);
    }
    return bits;
}
