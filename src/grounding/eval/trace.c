#include "grounding/eval/trace.h"

#include <inttypes.h>

#include "core/memory.h"
#include "core/text.h"
#include "grounding/egp/egp_loss.h"
#include "grounding/eval/score.h"

#define MAX_INSTANCES 2048
#define COLUMNS 3

/* Some examples with a copy of each instance's image; place[instances] says which it is. */
static ns_split draw_sample(const ns_split *train, int objects)
{
    int64_t examples = NS_MIN(train->examples, NS_MAX(1, MAX_INSTANCES / objects));
    size_t bytes = ns_bytes_per_image(&train->images);
    ns_split sample = {examples, NS_NEW(int32_t, examples * objects),
                       .images = ns_images_like(&train->images, 0),
                       .place = NS_NEW(int32_t, examples * objects)};
    sample.images.pixels = ns_alloc(examples * objects, bytes);
    int32_t *order = NS_NEW(int32_t, train->examples);
    ns_permutation(order, train->examples, 0);
    for (int64_t at = 0; at < examples * objects; at++) {
        int32_t image = sample.place[at] =
            train->image_of[(int64_t)order[at / objects] * objects + at % objects];
        sample.image_of[at] = image == NS_PADDING ? NS_PADDING : (int32_t)sample.images.count;
        if (image != NS_PADDING)
            ns_images_read(&train->images, image, 1,
                           sample.images.pixels + sample.images.count++ * bytes);
    }
    free(order);
    return sample;
}

static void add_concept(ns_agreement *agreement, const ns_vocabulary *vocabulary, int concept,
                        const ns_proxy *proxy, const ns_split *sample,
                        const ns_predictions *predictions)
{
    int symbols = vocabulary->sizes[concept], size = symbols + proxy->clusters;
    int64_t count = sample->images.count;
    float *records = NS_NEW(float, count *size), *record = records;
    for (int64_t at = 0; at < sample->examples * vocabulary->objects; at++) {
        if (sample->place[at] == NS_PADDING)
            continue;
        const float *log_q = ns_instance_log_probs(predictions, vocabulary, sample, at) +
                             ns_first_value(vocabulary, concept);
        for (int v = 0; v < symbols; v++)
            *record++ = expf(log_q[v]);
        for (int m = 0; m < proxy->clusters; m++)
            *record++ = proxy->responsibilities[(int64_t)sample->place[at] * proxy->clusters + m];
    }
    float prior_logit = ns_egp_prior_logit(proxy);
    double share = 2 / ((double)count * (double)(count - 1));
    for (const float *one = records; one < record; one += size) {
        for (const float *other = records; other < one; other += size) {
            float u = ns_dot(one, other, symbols);
            float s = ns_dot(one + symbols, other + symbols, proxy->clusters);
            agreement->direct += share * u * ns_egp_direct_slope(s, prior_logit);
            agreement->pm += share * ns_egp_pm_loss(u, s);
        }
    }
    free(records);
}

ns_agreement ns_measure_agreement(const ns_grounding_task *task, const ns_proxy *proxies,
                                  const ns_context *context)
{
    const ns_vocabulary *vocabulary = &task->knowledge.vocabulary;
    ns_split input = ns_classifier_input(&task->classifier, &task->dataset.splits[NS_TRAIN]);
    ns_split sample = draw_sample(&input, vocabulary->objects);
    ns_predictions predictions = ns_classify(&task->classifier, context, &sample);
    ns_agreement agreement = {0};
    for (int c = 0; c < vocabulary->concepts; c++)
        add_concept(&agreement, vocabulary, c, &proxies[c], &sample, &predictions);
    ns_predictions_free(&predictions);
    ns_split_free(&sample);
    return agreement;
}

ns_trace ns_trace_new(const ns_grounding_task *task, const ns_proxy *proxies, ns_run *run,
                      int64_t epochs)
{
    ns_trace trace = {task, proxies, run->context, epochs, NS_NEW(double, epochs *COLUMNS)};
    for (int64_t at = 0; at < epochs * COLUMNS; at++)
        trace.rows[at] = NAN;
    ns_checkpoint_track(run->checkpoint, "trace", "rows", NS_ON_HOST, NS_F64, epochs * COLUMNS,
                        trace.rows);
    return trace;
}

void ns_trace_observe(void *self, int64_t epoch, const ns_mcmc_chains *chains)
{
    const ns_trace *trace = self;
    ns_agreement agreement = ns_measure_agreement(trace->task, trace->proxies, trace->context);
    double *row = trace->rows + epoch * COLUMNS;
    row[0] = agreement.direct;
    row[1] = agreement.pm;
    row[2] = chains ? ns_score_assignments(trace->task, chains->agreed, chains->count) : NAN;
}

char *ns_trace_csv(const ns_trace *trace)
{
    ns_text_builder csv;
    fputs("epoch,direct,pm,inferred_acc_z\n", ns_text_begin(&csv));
    for (int64_t epoch = 0; epoch < trace->epochs; epoch++) {
        const double *row = trace->rows + epoch * COLUMNS;
        if (isnan(row[0]))
            continue;
        fprintf(csv.stream, "%" PRId64 ",%.5f,%.5f,", epoch + 1, row[0], row[1]);
        if (!isnan(row[2]))
            fprintf(csv.stream, "%.5f", row[2]);
        fputc('\n', csv.stream);
    }
    return ns_text_end(&csv);
}
