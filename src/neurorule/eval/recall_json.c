#include "neurorule/eval/recall.h"

static const char *const group_fields[NS_PREDICATE_GROUPS] = {
    "containment_recall_50", "support_recall_50", "contact_recall_50"};

static void put_cutoffs(ns_json *json, const char *prefix, const char *name, const double *values)
{
    for (int k = 0; k < NS_CUTOFFS; k++) {
        char key[64];
        snprintf(key, sizeof key, "%s%s_%d", prefix, name, ns_cutoffs[k]);
        ns_json_real(json, key, values[k]);
    }
}

static void put_figures(ns_json *json, const char *prefix, const ns_recall_figures *figures)
{
    put_cutoffs(json, prefix, "recall", figures->recall);
    put_cutoffs(json, prefix, "mean_recall", figures->mean_recall);
    put_cutoffs(json, prefix, "zero_shot_recall", figures->zero_shot);
    put_cutoffs(json, prefix, "f", figures->f);
}

static void put_part(ns_json *json, const char *key, const ns_recall_part *part)
{
    ns_json_object(json, key);
    put_cutoffs(json, "", "recall", part->recall);
    put_cutoffs(json, "", "mean_recall", part->mean_recall);
    ns_json_end_object(json);
}

void ns_recall_json(ns_json *json, const ns_recall_result *result)
{
    ns_json_text(json, "protocol", result->description.text);
    ns_json_int(json, "scenes", result->scenes);
    ns_json_int(json, "predicates_present", result->predicates_present);
    put_figures(json, "", &result->main);
    put_figures(json, "ng_", &result->ng);
    for (int group = 0; group < NS_PREDICATE_GROUPS; group++)
        ns_json_real(json, group_fields[group], result->groups_50[group]);
    if (result->has_held_out) {
        put_part(json, "seen", &result->seen);
        put_part(json, "unseen", &result->unseen);
    }
}

void ns_predicate_recall_json(ns_json *json, const ns_recall_tally *tally)
{
    const ns_names *predicates = &tally->settings->predicates;
    ns_json_object(json, "per_predicate");
    for (int p = 0; p < predicates->count; p++) {
        double recall[NS_CUTOFFS];
        int64_t scenes;
        for (int k = 0; k < NS_CUTOFFS; k++)
            recall[k] = ns_predicate_recall(tally, p, k, &scenes);
        ns_json_object(json, predicates->names[p]);
        ns_json_int(json, "scenes", scenes);
        put_cutoffs(json, "", "recall", recall);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}
