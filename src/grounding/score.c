#include "grounding/score.h"

#include "cluster/matching.h"
#include "core/memory.h"
#include "core/text.h"

float *ns_classify(const ns_net *classifier, const ns_context *context, const ns_pictures *pictures)
{
    return ns_net_infer(classifier, classifier->count, ns_log_softmax, context, pictures);
}

ns_validation ns_score_labels(const ns_knowledge *knowledge, const ns_split *split,
                              const float *log_q)
{
    const ns_diagram *d = &knowledge->diagram;
    int64_t symbols = ns_symbols(knowledge), correct = 0;
    float *beliefs = NS_NEW(float, d->width), *below = NS_NEW(float, d->nodes);
    int32_t *predicted = NS_NEW(int32_t, d->slots);
    double loss = 0;
    for (int64_t example = 0; example < split->examples; example++) {
        for (int slot = 0; slot < d->slots; slot++) {
            const float *row = log_q + split->picture_of[example * d->slots + slot] * symbols;
            memcpy(beliefs + d->slot_first[slot], row, (size_t)symbols * sizeof *row);
            predicted[slot] = ns_argmax(row, (int)symbols);
        }
        const int32_t *label = split->labels + example * d->label_size;
        correct += ns_diagram_holds(d, predicted, label);
        loss -= ns_diagram_log_mass(d, beliefs, label, below);
    }
    free(beliefs);
    free(below);
    free(predicted);
    return (ns_validation){(double)correct / (double)split->examples,
                           loss / (double)split->examples};
}

ns_score ns_score_split(const ns_task *task, const ns_context *context, ns_split_id id)
{
    const ns_split *split = &task->dataset.splits[id];
    if (split->examples == 0)
        return (ns_score){0};
    int symbols = ns_symbols(&task->knowledge);
    float *log_q = ns_classify(&task->classifier, context, &split->pictures);
    ns_score score = {.examples = split->examples,
                      .labels = ns_score_labels(&task->knowledge, split, log_q),
                      .confusion = NS_NEW(int32_t, (int64_t)symbols * symbols)};
    int64_t instances = split->examples * task->knowledge.vocabulary.objects, correct = 0;
    for (int64_t at = 0; at < instances; at++) {
        int64_t picture = split->picture_of[at];
        int32_t truth = task->dataset.truth[id][picture];
        int32_t predicted = ns_argmax(log_q + picture * symbols, symbols);
        score.confusion[truth * symbols + predicted]++;
        correct += truth == predicted;
    }
    free(log_q);
    score.acc_z = (double)correct / (double)instances;
    score.acc_z_renamed = (double)ns_best_matching(score.confusion, symbols) / (double)instances;
    return score;
}

ns_cluster_score ns_score_clusters(const ns_task *task, const ns_proxy *proxy)
{
    int64_t symbols = ns_symbols(&task->knowledge), pure = 0;
    int32_t *counts = NS_NEW(int32_t, proxy->clusters * symbols);
    for (int64_t picture = 0; picture < proxy->pictures; picture++)
        counts[ns_proxy_cluster(proxy, picture) * symbols +
               task->dataset.truth[NS_TRAIN][picture]]++;
    for (int cluster = 0; cluster < proxy->clusters; cluster++) {
        int64_t most = 0;
        for (int symbol = 0; symbol < symbols; symbol++)
            most = NS_MAX(most, counts[cluster * symbols + symbol]);
        pure += most;
    }
    return (ns_cluster_score){counts, (double)pure / (double)proxy->pictures};
}

char *ns_clusters_csv(const ns_task *task, const ns_proxy *proxy)
{
    ns_text_builder csv;
    fputs("x,y,cluster,concept\n", ns_text_begin(&csv));
    int64_t shown = ns_sketched(proxy->pictures);
    for (int64_t i = 0; i < shown; i++) {
        int64_t picture = i * proxy->pictures / shown;
        fprintf(csv.stream, "%.3f,%.3f,%d,%d\n", proxy->sketch[2 * i], proxy->sketch[2 * i + 1],
                ns_proxy_cluster(proxy, picture), task->dataset.truth[NS_TRAIN][picture]);
    }
    return ns_text_end(&csv);
}
