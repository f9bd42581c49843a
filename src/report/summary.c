#include "report/summary.h"

#include <inttypes.h>

#include "core/memory.h"
#include "core/text.h"

#define WIDEST_CONFUSION 20

void ns_print_task(FILE *out, const ns_task *task)
{
    const ns_knowledge *knowledge = &task->knowledge;
    const ns_pictures *pictures = &task->dataset.splits[NS_TRAIN].pictures;
    fprintf(out, "knowledge   %s, %s 0 to %d; a diagram of %d nodes and %d edges\n",
            ns_plural(knowledge->vocabulary.objects, "object").text, knowledge->vocabulary.names[0],
            ns_symbols(knowledge) - 1, knowledge->diagram.nodes, knowledge->diagram.edges);
    fprintf(out, "classifier  %d x %d x %d pictures, %s, %" PRId64 " parameters\n",
            pictures->height, pictures->width, pictures->channels,
            ns_plural(task->classifier.count, "layer").text,
            ns_params_total(&task->classifier.params));
    fprintf(out, "\n%-10s %9s %9s  %s\n", "split", "examples", "pictures", "from");
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_split *split = &task->dataset.splits[id];
        if (split->examples > 0)
            fprintf(out, "%-10s %9" PRId64 " %9" PRId64 "  %s\n", ns_split_names[id],
                    split->examples, split->pictures.count, split->file);
    }
}

char *ns_verdict_text(const ns_task *task, const ns_naming *naming)
{
    const ns_split *train = &task->dataset.splits[NS_TRAIN];
    double best = 100 * ns_naming_explained(naming, 0), next = 100 * ns_naming_explained(naming, 1);
    const char *caveat =
        naming->best.exact ? "" : " The search passed egp.naming_budget and is not exact.";
    if (naming->verdict == NS_IDENTIFIED)
        return ns_format(
            "naming: identified. The best map from clusters to symbols explains %.1f%% "
            "of the labels, the next %.1f%%.%s",
            best, next, caveat);
    if (naming->verdict == NS_AMBIGUOUS)
        return ns_format(
            "naming: AMBIGUOUS. %s%d maps from clusters to symbols explain the labels "
            "equally well (%.1f%%, %.1f%%), and no training can decide; see "
            "acc_z_renamed. The true %s of picture %d (from 0) in %s would part them.%s",
            naming->tied == NS_KEPT_MAPS ? "At least " : "", naming->tied, best, next,
            task->knowledge.vocabulary.names[0], train->place[naming->deciding_picture],
            train->file, caveat);
    return ns_format("naming: UNRELIABLE. The clusters explain only %.1f%% of the labels, so the "
                     "concepts may be wrong. Use a better encoder (egp.proxy) or more pictures.%s",
                     best, caveat);
}

static void print_confusion(FILE *out, const ns_task *task, const ns_score *score)
{
    int symbols = ns_symbols(&task->knowledge);
    if (symbols > WIDEST_CONFUSION)
        return;
    fprintf(out, "\ntest confusion: true %s down, predicted across\n    ",
            task->knowledge.vocabulary.names[0]);
    for (int predicted = 0; predicted < symbols; predicted++)
        fprintf(out, " %6d", predicted);
    for (int truth = 0; truth < symbols; truth++) {
        fprintf(out, "\n%4d", truth);
        for (int predicted = 0; predicted < symbols; predicted++)
            fprintf(out, " %6d", score->confusion[truth * symbols + predicted]);
    }
    fputc('\n', out);
}

void ns_print_outcome(FILE *out, const ns_task *task, const ns_outcome *outcome)
{
    fprintf(out, "%-10s %9s %7s %7s %8s\n", "split", "examples", "acc_y", "acc_z", "renamed");
    for (int id = 0; id < NS_SPLITS; id++) {
        const ns_score *score = &outcome->scores[id];
        if (score->examples > 0)
            fprintf(out, "%-10s %9" PRId64 " %7.3f %7.3f %8.3f\n", ns_split_names[id],
                    score->examples, score->labels.accuracy, score->acc_z, score->acc_z_renamed);
    }
    print_confusion(out, task, &outcome->scores[NS_TEST]);
    if (outcome->naming.verdict != NS_NAMING_OFF) {
        char *verdict = ns_verdict_text(task, &outcome->naming);
        fprintf(out, "\n%s\n", verdict);
        free(verdict);
    }
}
