#include "neurorule/output/dropped.h"

#include <inttypes.h>

#include "core/text.h"
#include "data/scenes/store.h"

#define MAX_DROPS (NS_DROP_KINDS + 2)

typedef struct {
    const char *name, *what;
    int64_t count;
} drop;

static drop drop_of(ns_diagnostic kind, int64_t count)
{
    return (drop){ns_diagnostic_kinds[kind].name, ns_diagnostic_kinds[kind].what, count};
}

static int list_drops(const ns_neurorule_task *task, ns_split_id id, drop drops[MAX_DROPS])
{
    int count = 0;
    for (; count < NS_DROP_KINDS; count++)
        drops[count] =
            drop_of(NS_FIRST_DROP + count, task->scenes.store->tallies[id].dropped[count]);
    if (id != NS_TRAIN)
        return count;
    drops[count++] =
        (drop){"self_relation", "relations of an entity with itself", task->self_relations};
    drops[count++] = (drop){"undetected_endpoint", "relations of an entity that was not detected",
                            task->undetected_relations};
    return count;
}

/* Such records belong to no split. */
static drop unassigned(const ns_neurorule_task *task)
{
    return drop_of(NS_FOUND_UNKNOWN_IMAGE,
                   task->scenes.store->diagnostics.counts[NS_FOUND_UNKNOWN_IMAGE]);
}

static void print_drop(FILE *out, const char *label, const char *split, drop d)
{
    if (d.count > 0)
        fprintf(out, "%s%s: %s: %" PRId64 "\n", label, split, d.what, d.count);
}

static void print_consequences(FILE *out, const ns_scenes *scenes, ns_split_id id)
{
    const ns_scene_tally *tally = &scenes->store->tallies[id];
    const char *name = ns_split_names[id];
    int64_t overlap = tally->dropped[NS_FOUND_OVERLAP - NS_FIRST_DROP], missed = 0;
    for (int64_t i = 0; i < scenes->counts[id] + scenes->unseen[id]; i++) {
        ns_scene scene = ns_scene_at(scenes, id, i);
        missed += scene.lost_count + (i < scenes->counts[id] ? 0 : scene.relation_count);
    }
    if (missed > 0)
        fprintf(out, "The %s figures count as missed the %s that no model was shown.\n", name,
                ns_plural(missed, "relation").text);
    if (overlap > 0 && tally->images > 0)
        fprintf(out, "The %s figures are of the clean part: %" PRId64 " of %s.\n", name,
                tally->images, ns_plural(tally->images + overlap, "image").text);
    else if (overlap > 0)
        fprintf(out, "There are no %s figures: every image overlaps another split.\n", name);
    else if (scenes->store->carved[id] && tally->images + scenes->unseen[id] == 0)
        fprintf(out, "There are no %s figures: too few distinct pictures.\n", name);
}

void ns_print_dropped_scenes(FILE *out, const ns_neurorule_task *task)
{
    print_drop(out, "dropped", "", unassigned(task));
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        drop drops[MAX_DROPS];
        for (int i = 0, count = list_drops(task, id, drops); i < count; i++)
            print_drop(out, "dropped from ", ns_split_names[id], drops[i]);
    }
    const ns_diagnostics *diagnostics = &task->scenes.store->diagnostics;
    for (ns_diagnostic kind = NS_FIRST_DROP + NS_DROP_KINDS; kind < NS_DIAGNOSTIC_KINDS; kind++) {
        if (kind != NS_FOUND_SELF_RELATION)
            print_drop(out, ns_diagnostic_kinds[kind].effect, "",
                       drop_of(kind, diagnostics->counts[kind]));
    }
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++)
        print_consequences(out, &task->scenes, id);
}

void ns_dropped_scenes_to_json(ns_json *json, const ns_neurorule_task *task)
{
    ns_json_object(json, "dropped");
    for (ns_split_id id = NS_TRAIN; id <= NS_TEST; id++) {
        drop drops[MAX_DROPS];
        ns_json_object(json, ns_split_names[id]);
        for (int i = 0, count = list_drops(task, id, drops); i < count; i++)
            ns_json_int(json, drops[i].name, drops[i].count);
        ns_json_end_object(json);
    }
    ns_json_object(json, "unassigned");
    ns_json_int(json, unassigned(task).name, unassigned(task).count);
    ns_json_end_object(json);
    ns_json_end_object(json);
}
