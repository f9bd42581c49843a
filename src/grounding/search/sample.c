#include "grounding/search/sample.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "logic/labels.h"

#define MIN_EXAMPLES 128
/* Edges that one pass over the sample walks, and that building its circuits looks at. */
#define MAX_WALKED 1000000
#define MAX_BUILT 200000000
#define MAX_LABELLED 2048
#define IMAGES_PER_COMPONENT 10
#define MIN_COMPONENTS 8
#define CHUNK_FLOATS 100000
#define SCRATCH_FLOATS 1000000

static bool has_further_columns(const ns_knowledge *knowledge, const int32_t *label, int32_t *blank)
{
    ns_label_blank(knowledge, ns_label_objects(knowledge, label), blank);
    int first = knowledge->formula.columns[0].parts;
    return memcmp(blank + first, label + first,
                  (size_t)(knowledge->diagram.label_size - first) * sizeof *label) != 0;
}

int32_t *ns_order_examples(const ns_knowledge *knowledge, const ns_split *train, uint64_t key)
{
    int64_t size = knowledge->diagram.label_size;
    int32_t *order = NS_NEW(int32_t, train->examples), *blank = NS_NEW(int32_t, size);
    ns_permutation(order, train->examples, key);
    for (int64_t at = 0, early = 0; at < train->examples && early < MIN_EXAMPLES / 2; at++) {
        int32_t example = order[at];
        if (has_further_columns(knowledge, train->labels + example * size, blank)) {
            order[at] = order[early];
            order[early++] = example;
        }
    }
    free(blank);
    return order;
}

static int64_t edges_of(const ns_circuit_set *set, int32_t circuit)
{
    return set->edge_first[set->layer_first[set->circuit_first[circuit + 1]]] -
           set->edge_first[set->layer_first[set->circuit_first[circuit]]];
}

/* Takes examples from the front until a limit is reached, and builds their circuits. */
static void take_examples(ns_search_sample *s, const ns_split *train, const int32_t *order,
                          int max_rows)
{
    const ns_diagram *d = &s->knowledge->diagram;
    for (int64_t walked = 0; s->examples < train->examples; s->examples++) {
        bool full = s->rows >= max_rows || walked >= MAX_WALKED ||
                    (int64_t)s->circuits.labels.count * d->edges >= MAX_BUILT;
        if (full && s->examples >= MIN_EXAMPLES)
            break;
        const int32_t *label = train->labels + (int64_t)order[s->examples] * d->label_size;
        walked += edges_of(&s->circuits, ns_circuit_of(&s->circuits, label));
        s->rows += ns_label_objects(s->knowledge, label);
    }
}

static void list_rows(ns_search_sample *s, const ns_split *train, const int32_t *order)
{
    int64_t size = s->knowledge->diagram.label_size, objects = s->knowledge->vocabulary.objects;
    s->first_row = NS_NEW(int32_t, s->examples + 1);
    s->labels = NS_NEW(int32_t, s->examples * size);
    s->circuit_of = NS_NEW(int32_t, s->examples);
    s->image_of = NS_NEW(int32_t, s->rows);
    for (int i = 0; i < s->examples; i++) {
        const int32_t *label = train->labels + order[i] * size;
        int own = ns_label_objects(s->knowledge, label);
        memcpy(s->labels + i * size, label, (size_t)size * sizeof *label);
        s->circuit_of[i] = ns_circuit_of(&s->circuits, label);
        memcpy(s->image_of + s->first_row[i], train->image_of + order[i] * objects,
               (size_t)own * sizeof(int32_t));
        s->first_row[i + 1] = s->first_row[i] + own;
    }
}

static float *gather_features(const ns_search_sample *s, const int32_t *images, int64_t count)
{
    float *x = NS_NEW(float, count * s->inputs);
    ns_share share = ns_comm_share(s->context->host, count);
    ns_search_features_of(&s->features, images + share.begin, share.count,
                          x + share.begin * s->inputs);
    ns_comm_gather_shares(s->context->host, x, count, (size_t)s->inputs * sizeof *x);
    return x;
}

static float *second_moment(const ns_search_sample *s)
{
    int64_t dims = s->features.dims;
    float *moment = NS_NEW(float, dims *dims);
    for (const float *x = s->x; x < s->x + (int64_t)s->rows * s->inputs; x += s->inputs) {
        for (int64_t i = 0; i < dims; i++) {
            float scaled = x[i] / (float)s->rows;
            for (int64_t j = 0; j <= i; j++)
                moment[i * dims + j] += scaled * x[j];
        }
    }
    return moment;
}

static void find_labelled(ns_search_sample *s, const ns_split *train, uint64_t key)
{
    ns_labelled *own = &s->labelled;
    size_t bytes = (size_t)s->concepts * sizeof(int32_t);
    int32_t *images = NULL;
    for (int32_t image = 0; train->given && image < train->images.count; image++) {
        bool labelled = false;
        for (int c = 0; c < s->concepts; c++)
            labelled |= train->given[(int64_t)image * s->concepts + c] != NS_UNKNOWN;
        if (labelled) {
            NS_GROW(images, own->count);
            images[own->count++] = image;
        }
    }
    if (!images)
        return;
    ns_shuffle(images, own->count, key);
    own->count = NS_MIN(own->count, MAX_LABELLED);
    own->x = gather_features(s, images, own->count);
    own->values = ns_alloc(own->count, bytes);
    for (int64_t i = 0; i < own->count; i++)
        memcpy(own->values + i * s->concepts, train->given + (int64_t)images[i] * s->concepts,
               bytes);
    free(images);
}

static ns_chunk chunk_of(const ns_search_sample *s, int first, int end)
{
    return (ns_chunk){ns_fold_of(s, first), first, end - first, s->first_row[first],
                      s->first_row[end] - s->first_row[first]};
}

/* Returns the most examples of a chunk. */
static int cut_chunks(ns_search_sample *s)
{
    int64_t mean_floats = NS_MAX(ns_ceil_div(s->rows, NS_MAX(s->examples, 1)) * ns_row_size(s), 1);
    int most = (int)NS_MAX(1, NS_MIN(NS_MAX(CHUNK_FLOATS / mean_floats, 32),
                                     SCRATCH_FLOATS / ns_circuit_scratch(&s->device.circuits)));
    for (int first = s->own.first_example, last = first + s->own.examples; first < last;) {
        int end = NS_MIN(first + most, last);
        end = ns_fold_of(s, first) == 0 ? NS_MIN(end, s->examples / 2) : end;
        NS_GROW(s->chunks, s->chunk_count);
        s->chunks[s->chunk_count++] = chunk_of(s, first, end);
        first = end;
    }
    return most;
}

static const int32_t *upload_given(ns_search_sample *s, const ns_split *train)
{
    size_t bytes = (size_t)s->concepts * sizeof(int32_t);
    int32_t *given = ns_alloc(s->own.rows, bytes);
    for (int64_t row = 0; row < s->own.rows; row++)
        memcpy(given + row * s->concepts,
               train->given + (int64_t)s->image_of[s->own.first_row + row] * s->concepts, bytes);
    const int32_t *device = ns_device_copy(&s->memory, given, s->own.rows * bytes);
    free(given);
    return device;
}

static float *take_floats(ns_search_sample *s, int64_t count)
{
    return ns_arena_take(&s->memory, (size_t)count * sizeof(float));
}

static void upload(ns_search_sample *s, const ns_split *train)
{
    ns_arena *memory = &s->memory;
    ns_share share = ns_comm_share(s->context->host, s->examples);
    s->own = chunk_of(s, (int)share.begin, (int)(share.begin + share.count));
    s->device.circuits = ns_circuits_to_device(&s->circuits, memory);
    int64_t most = cut_chunks(s);
    size_t ints = (size_t)s->examples * sizeof(int32_t);
    s->device.first_row = ns_device_copy(memory, s->first_row, ints + sizeof(int32_t));
    s->device.circuit_of = ns_device_copy(memory, s->circuit_of, ints);
    s->device.given = train->given ? upload_given(s, train) : NULL;
    s->device.x = ns_device_copy(memory, s->x + (int64_t)s->own.first_row * s->inputs,
                                 (size_t)s->own.rows * s->inputs * sizeof(float));
    s->device.posteriors = take_floats(s, s->own.rows * ns_row_size(s));
    s->device.work = take_floats(s, most * s->knowledge->vocabulary.objects * ns_row_size(s));
    s->device.scratch = take_floats(s, most * ns_circuit_scratch(&s->device.circuits));
    s->device.weights = take_floats(s, NS_FOLDS * ns_map_size(s));
    s->device.sums = ns_device_filled(memory, 0, NS_FOLDS * ns_map_size(s) * sizeof(float));
}

ns_search_sample ns_search_sample_new(const ns_context *context, const ns_knowledge *knowledge,
                                      const ns_split *train, ns_sample_settings settings)
{
    const ns_vocabulary *vocabulary = &knowledge->vocabulary;
    ns_search_sample s = {context,
                          knowledge,
                          vocabulary->concepts,
                          ns_first_value(vocabulary, vocabulary->concepts),
                          .circuits = {knowledge},
                          .memory = ns_device_arena(context->backend)};
    int32_t *order = ns_order_examples(knowledge, train, ns_subkey(settings.key, NS_FOR_DATA));
    take_examples(&s, train, order, settings.images);
    ns_shuffle(order, s.examples, ns_subkey(settings.key, NS_FOR_SHUFFLE));
    list_rows(&s, train, order);
    free(order);

    int64_t supported = NS_MIN(s.rows, train->images.count) / IMAGES_PER_COMPONENT;
    s.features = ns_search_features_fit(
        context->backend, train, s.image_of, s.rows,
        (int)NS_MIN(settings.dims, NS_MAX(supported, MIN_COMPONENTS)), settings.key);
    s.inputs = s.features.dims + 1;
    s.x = gather_features(&s, s.image_of, s.rows);
    s.second_moment = second_moment(&s);
    find_labelled(&s, train, ns_subkey(settings.key, NS_FOR_SUPPORT));
    upload(&s, train);
    return s;
}

void ns_search_sample_free(ns_search_sample *sample)
{
    ns_search_features_free(&sample->features);
    ns_circuit_set_free(&sample->circuits);
    free(sample->first_row);
    free(sample->labels);
    free(sample->circuit_of);
    free(sample->image_of);
    free(sample->x);
    free(sample->second_moment);
    free(sample->labelled.x);
    free(sample->labelled.values);
    free(sample->chunks);
    ns_arena_free(&sample->memory);
    *sample = (ns_search_sample){0};
}

static int64_t own_row(const ns_search_sample *s, const ns_chunk *chunk)
{
    return chunk->first_row - s->own.first_row;
}

float *ns_chunk_posteriors(const ns_search_sample *sample, const ns_chunk *chunk)
{
    return sample->device.posteriors + own_row(sample, chunk) * ns_row_size(sample);
}

void ns_chunk_classify(const ns_search_sample *sample, const ns_chunk *chunk, const float *weights,
                       const float *targets, float *probs)
{
    ns_backend *backend = sample->context->backend;
    backend->gemm(backend,
                  &(ns_gemm_args){chunk->rows, (int)ns_row_size(sample), sample->inputs,
                                  .a = sample->device.x + own_row(sample, chunk) * sample->inputs,
                                  .b = weights, .c = probs});
    NS_LAUNCH(backend, lane_softmax, chunk->rows, sample->concepts, sample->values,
              sample->device.circuits.slot_first, targets, probs);
}

ns_circuit_posteriors_args ns_chunk_circuits(const ns_search_sample *sample, const ns_chunk *chunk)
{
    const int32_t *given = sample->device.given;
    return (ns_circuit_posteriors_args){
        .circuits = sample->device.circuits,
        .circuit_of = sample->device.circuit_of + chunk->first_example,
        .first_row = sample->device.first_row + chunk->first_example,
        .given = given ? given + own_row(sample, chunk) * sample->concepts : NULL,
        .scratch = sample->device.scratch};
}

void ns_chunk_accumulate(const ns_search_sample *sample, const ns_chunk *chunk, const float *rows,
                         float *sums)
{
    ns_backend *backend = sample->context->backend;
    backend->gemm(backend,
                  &(ns_gemm_args){sample->inputs, (int)ns_row_size(sample), chunk->rows,
                                  .transpose_a = true, .accumulate = true,
                                  .a = sample->device.x + own_row(sample, chunk) * sample->inputs,
                                  .b = rows, .c = sums});
}

void ns_collect_sums(const ns_search_sample *sample, int maps, float *host)
{
    ns_backend *backend = sample->context->backend;
    int64_t count = maps * ns_map_size(sample);
    backend->download(backend, host, sample->device.sums, (size_t)count * sizeof *host);
    backend->fill(backend, sample->device.sums, 0, (size_t)count * sizeof *host);
    sample->context->host->all_reduce(sample->context->host, host, count, NS_F32);
}
