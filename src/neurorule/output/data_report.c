#include "neurorule/output/data_report.h"

#include <inttypes.h>

#include "core/memory.h"
#include "data/scenes/scenes.h"
#include "data/scenes/store.h"

#define LISTED_PLACES 3 /* of what is no fault */

int64_t ns_scenes_faults(const ns_scenes *scenes)
{
    return scenes->store ? ns_diagnostics_faults(&scenes->store->diagnostics) : 0;
}

static void print_counts(FILE *out, const ns_scenes *scenes)
{
    fprintf(out, "vocabulary  %d classes, %d predicates\n", scenes->vocabulary.classes.count,
            scenes->vocabulary.predicates.count);
    fprintf(out, "entities    class, box%s", scenes->has_masks ? ", mask" : "");
    if (scenes->feature_size > 0)
        fprintf(out, ", %d features", scenes->feature_size);
    fputc('\n', out);
    if (scenes->store->cache)
        fprintf(out, "cache       %s\n", scenes->store->cache);
    fprintf(out, "\n%-10s %9s %12s %9s %10s", "split", "images", "no relation", "entities",
            "relations");
    if (scenes->has_detections)
        fprintf(out, " %11s %9s", "detections", "matched");
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        const ns_scene_tally *tally = &scenes->store->tallies[split];
        fprintf(out, "\n%-10s %9" PRId64 " %12" PRId64 " %9" PRId64 " %10" PRId64,
                ns_split_names[split], tally->images, tally->unrelated, tally->entities,
                tally->relations);
        if (scenes->has_detections)
            fprintf(out, " %11" PRId64 " %9" PRId64, tally->detections, tally->matched);
    }
    fputc('\n', out);
}

void ns_print_scenes(FILE *out, const ns_scenes *scenes)
{
    if (!scenes->store)
        return;
    const ns_diagnostics *diagnostics = &scenes->store->diagnostics;
    const char *gap = scenes->store->file.bytes ? "\n" : "";
    if (scenes->store->file.bytes)
        print_counts(out, scenes);
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++) {
        const ns_text_list *places = &diagnostics->places[kind];
        if (diagnostics->counts[kind] == 0)
            continue;
        fprintf(out, "%s%s: %s: %" PRId64 "\n", gap, ns_diagnostic_kinds[kind].effect,
                ns_diagnostic_kinds[kind].what, diagnostics->counts[kind]);
        int listed = kind < NS_FAULT_KINDS ? places->count : NS_MIN(places->count, LISTED_PLACES);
        for (int i = 0; i < listed; i++)
            fprintf(out, "    %s\n", places->texts[i]);
        if (diagnostics->counts[kind] > listed)
            fprintf(out, "    and %" PRId64 " more%s\n", diagnostics->counts[kind] - listed,
                    places->count > listed ? "; --json lists up to 1000" : "");
        gap = "";
    }
}

static void counts_to_json(ns_json *json, const ns_scenes *scenes)
{
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, scenes->fingerprint);
    ns_json_text(json, "fingerprint", fingerprint);
    if (scenes->store->cache)
        ns_json_text(json, "cache", scenes->store->cache);
    ns_json_int(json, "feature_size", scenes->feature_size);
    ns_json_bool(json, "has_detections", scenes->has_detections);
    ns_json_bool(json, "has_masks", scenes->has_masks);
    ns_json_object(json, "splits");
    for (int split = 0; split < NS_SCENE_SPLITS; split++) {
        const ns_scene_tally *tally = &scenes->store->tallies[split];
        ns_json_object(json, ns_split_names[split]);
        ns_json_int(json, "images", tally->images);
        ns_json_int(json, "images_without_relations", tally->unrelated);
        ns_json_int(json, "entities", tally->entities);
        ns_json_int(json, "relations", tally->relations);
        ns_json_int(json, "relations_with_repeats", tally->annotated);
        ns_json_int(json, "detections", tally->detections);
        ns_json_int(json, "matched_detections", tally->matched);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
    ns_json_object(json, "vocabulary");
    ns_json_int(json, "class_count", scenes->vocabulary.classes.count);
    ns_json_int(json, "predicate_count", scenes->vocabulary.predicates.count);
    ns_scene_vocabulary_to_json(json, &scenes->vocabulary);
    ns_json_end_object(json);
}

void ns_scenes_to_json(ns_json *json, const ns_scenes *scenes)
{
    if (!scenes->store)
        return;
    const ns_diagnostics *diagnostics = &scenes->store->diagnostics;
    if (scenes->store->file.bytes)
        counts_to_json(json, scenes);
    ns_json_int(json, "faults", ns_diagnostics_faults(diagnostics));
    ns_json_object(json, "findings");
    for (int kind = 0; kind < NS_DIAGNOSTIC_KINDS; kind++) {
        if (diagnostics->counts[kind] == 0)
            continue;
        ns_json_object(json, ns_diagnostic_kinds[kind].name);
        ns_json_text(json, "effect", ns_diagnostic_kinds[kind].effect);
        ns_json_text(json, "what", ns_diagnostic_kinds[kind].what);
        ns_json_int(json, "count", diagnostics->counts[kind]);
        ns_json_array(json, "places");
        for (int i = 0; i < diagnostics->places[kind].count; i++)
            ns_json_text(json, NULL, diagnostics->places[kind].texts[i]);
        ns_json_end_array(json);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}
