#include "neurorule/output/summary.h"

#include <inttypes.h>

#include "core/memory.h"
#include "neurorule/advice.h"
#include "neurorule/output/data_report.h"
#include "neurorule/output/dropped.h"

static const struct {
    const char *key, *label;
} scorers[NS_SCORERS] = {
    [NS_BY_MODEL] = {NULL, "model"},
    [NS_BY_SOFT_RULES] = {"before_hardening", "before hardening"},
    [NS_BY_PERCEPTION] = {"neural_only", "neural only"},
    [NS_BY_RULES] = {"rules_only", "rules only"},
    [NS_BY_FREQUENCY] = {"frequency", "frequency"},
    [NS_BY_CHANCE] = {"chance", "chance"},
};

static int held_out_count(const ns_open_names *names, int count)
{
    int held_out = 0;
    for (int name = 0; name < count; name++)
        held_out += ns_is_held_out(names->held_out, name);
    return held_out;
}

void ns_print_neurorule_task(FILE *out, const ns_neurorule_task *task, bool loaded)
{
    if (loaded || ns_scenes_faults(&task->scenes) > 0)
        ns_print_scenes(out, &task->scenes);
    if (!loaded)
        return;
    fprintf(out, "\n%s learns from %s with %s among %s.\n", ns_sgg_mode_name(task->settings.mode),
            ns_plural(task->example_count, "scene").text, ns_plural(task->triplets, "triplet").text,
            ns_plural(task->pairs, "ordered pair").text);
    fprintf(out, "It has %s, %d of them written.\n",
            ns_plural(ns_template_count(&task->sizes), "rule template").text,
            task->rules.written.count);
    if (task->rules.definitions.count > 0)
        fprintf(out, "Predicates without an example are defined by %s.\n",
                ns_plural(task->rules.definitions.count, "rule").text);
    if (task->open.size > 0)
        fprintf(out,
                "Names have embeddings of %d numbers. Held out: %d of the classes and %d of the "
                "predicates.\n",
                task->open.size, held_out_count(&task->open.classes, task->sizes.classes),
                held_out_count(&task->open.predicates, task->sizes.predicates));
}

char *ns_neurorule_task_json(const ns_neurorule_task *task, const ns_footprint *memory)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_scenes_to_json(json, &task->scenes);
    if (memory) {
        ns_json_object(json, "learning");
        ns_json_text(json, "task", ns_sgg_mode_name(task->settings.mode));
        ns_json_int(json, "scenes", task->example_count);
        ns_json_int(json, "triplets", task->triplets);
        ns_json_int(json, "pairs", task->pairs);
        ns_json_int(json, "templates", ns_template_count(&task->sizes));
        ns_json_int(json, "written_rules", task->rules.written.count);
        ns_json_int(json, "held_out_classes",
                    held_out_count(&task->open.classes, task->sizes.classes));
        ns_json_int(json, "held_out_predicates",
                    held_out_count(&task->open.predicates, task->sizes.predicates));
        ns_json_end_object(json);
        ns_json_footprint(json, *memory);
    }
    return ns_json_finish(json);
}

static void print_figure(FILE *out, double value)
{
    if (isnan(value))
        fprintf(out, " %9s", "-");
    else
        fprintf(out, " %9.3f", value);
}

static void print_split(FILE *out, const ns_scene_outcome *outcome, ns_split_id id)
{
    const ns_split_scores *scores = &outcome->scores.splits[id];
    ns_recall_result own = ns_recall_result_of(&scores->tallies[NS_RANK_ALL][NS_BY_MODEL]);
    fprintf(out, "%s: %s with relations; %s\n", ns_split_names[id],
            ns_plural(own.scenes, "scene").text, own.description.text);
    fprintf(out, "%-16s %9s %9s %9s %9s %9s %9s", "", "R@20", "R@50", "R@100", "mR@50", "zR@50",
            "ng R@50");
    if (own.has_held_out)
        fprintf(out, " %9s %9s", "seen", "unseen");
    fputc('\n', out);
    for (ns_scorer scorer = 0; scorer < NS_SCORERS; scorer++) {
        ns_recall_result r = ns_recall_result_of(&scores->tallies[NS_RANK_ALL][scorer]);
        double figures[] = {r.main.recall[NS_AT_20],    r.main.recall[NS_AT_50],
                            r.main.recall[NS_AT_100],   r.main.mean_recall[NS_AT_50],
                            r.main.zero_shot[NS_AT_50], r.ng.recall[NS_AT_50],
                            r.seen.recall[NS_AT_50],    r.unseen.recall[NS_AT_50]};
        fprintf(out, "%-16s", scorers[scorer].label);
        for (int i = 0; i < NS_COUNT(figures) - (r.has_held_out ? 0 : 2); i++)
            print_figure(out, figures[i]);
        fputc('\n', out);
    }
    if (scores->pruned > 0)
        fprintf(out,
                "Pruning left out the pairs of %s, which count as missed; see "
                "rules.pairs_per_entity.\n",
                ns_plural(scores->pruned, "relation").text);
    if (!isnan(scores->ap50))
        fprintf(out, "AP50 of the entities: %.3f\n", scores->ap50);
}

void ns_print_scene_outcome(FILE *out, const ns_neurorule_task *task,
                            const ns_scene_outcome *outcome)
{
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        if (!ns_is_scored(&task->scenes, id))
            continue;
        print_split(out, outcome, id);
        fputc('\n', out);
    }
    ns_print_dropped_scenes(out, task);
    const ns_scene_model *model = outcome->model;
    if (!outcome->training && task->settings.rules.replace)
        fprintf(out, "The model has the %s of %s in place of its own.\n",
                ns_plural(model->hard.set.count, "rule").text, task->settings.rules.file);
    else
        fprintf(out, "%s kept; nesy rules prints them\n",
                ns_plural(model->hard.set.count, "rule").text);
    char *advice = ns_training_advice(model);
    fputs(advice, out);
    free(advice);
}

static void add_figures(ns_json *json, const ns_scene_outcome *outcome, ns_split_id id,
                        ns_scorer scorer)
{
    const ns_split_scores *scores = &outcome->scores.splits[id];
    ns_recall_result result = ns_recall_result_of(&scores->tallies[NS_RANK_ALL][scorer]);
    ns_recall_json(json, &result);
    if (!outcome->scores.settings.held_out.predicates)
        return;
    ns_recall_part alone = ns_recall_result_of(&scores->tallies[NS_RANK_HELD_OUT][scorer]).unseen;
    ns_json_object(json, "unseen_alone");
    ns_json_real(json, "recall_50", alone.recall[NS_AT_50]);
    ns_json_real(json, "mean_recall_50", alone.mean_recall[NS_AT_50]);
    ns_json_end_object(json);
}

static void add_comparisons(ns_json *json, const ns_scene_outcome *outcome, ns_split_id id)
{
    for (ns_scorer scorer = NS_BY_SOFT_RULES; scorer < NS_SCORERS; scorer++) {
        if (scorer == NS_BY_PERCEPTION)
            ns_json_object(json, "baselines");
        ns_json_object(json, scorers[scorer].key);
        add_figures(json, outcome, id, scorer);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}

/* The test split's comparisons stand beside it, and the validation split's inside it. */
static void add_split(ns_json *json, const ns_scene_outcome *outcome, ns_split_id id)
{
    const ns_split_scores *scores = &outcome->scores.splits[id];
    ns_json_object(json, ns_split_names[id]);
    add_figures(json, outcome, id, NS_BY_MODEL);
    if (!isnan(scores->ap50))
        ns_json_real(json, "ap50", scores->ap50);
    ns_json_int(json, "pruned_relations", scores->pruned);
    ns_predicate_recall_json(json, &scores->tallies[NS_RANK_ALL][NS_BY_MODEL]);
    if (id != NS_TEST)
        add_comparisons(json, outcome, id);
    ns_json_end_object(json);
    if (id == NS_TEST)
        add_comparisons(json, outcome, id);
}

char *ns_scene_metrics_json(const ns_context *context, const ns_neurorule_task *task,
                            const ns_scene_outcome *outcome, double total_seconds)
{
    const ns_job_result *training = outcome->training;
    ns_json *json = ns_json_for(context);
    ns_json_object(json, "timing");
    ns_json_real(json, "total_s", total_seconds);
    if (training)
        ns_json_pace(json, training);
    ns_json_end_object(json);
    if (training)
        ns_json_training(json, training);
    ns_json_text(json, "task", ns_sgg_mode_name(task->settings.mode));
    ns_json_object(json, "rules");
    ns_json_int(json, "templates", outcome->model->templates);
    ns_json_int(json, "kept", outcome->model->hard.set.count);
    char *advice = ns_training_advice(outcome->model);
    ns_json_advice(json, advice);
    free(advice);
    ns_json_end_object(json);
    for (ns_split_id id = NS_VALIDATION; id <= NS_TEST; id++) {
        if (ns_is_scored(&task->scenes, id))
            add_split(json, outcome, id);
    }
    ns_dropped_scenes_to_json(json, task);
    ns_json_environment(json, context);
    return ns_json_finish(json);
}
