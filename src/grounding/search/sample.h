/* The training examples that the search works on: a sample of bounded size, in two folds.
 *
 * A row is one object of an example. Every rank knows the whole sample, and has its own share of
 * the examples on the device. */
#ifndef NS_GROUNDING_SEARCH_SAMPLE_H
#define NS_GROUNDING_SEARCH_SAMPLE_H

#include "grounding/search/features.h"
#include "grounding/search/settings.h"
#include "logic/mdd/circuits.h"

#define NS_FOLDS 2

/* Some examples of one fold on this rank, few enough for their rows to stay in cache. */
typedef struct {
    int fold;
    int first_example, examples;
    int first_row, rows;
} ns_chunk;

/* Images with concept labels, whether the sample's examples show them or not. */
typedef struct {
    int count;
    float *x;        /* [count][inputs] */
    int32_t *values; /* [count][concepts], or NS_UNKNOWN */
} ns_labelled;

typedef struct {
    const ns_context *context;
    const ns_knowledge *knowledge;
    int concepts, values; /* the values of all concepts */
    int inputs;           /* the components, and a 1 */
    ns_search_features features;

    int examples, rows;
    int32_t *first_row;   /* [examples + 1] */
    int32_t *labels;      /* [examples][label_size] */
    int32_t *circuit_of;  /* [examples] */
    int32_t *image_of;    /* [rows] */
    float *x;             /* [rows][inputs] */
    float *second_moment; /* [dims][dims] E[x xᵀ], the lower half */
    ns_circuit_set circuits;
    ns_labelled labelled;

    ns_chunk own; /* all of this rank's, across the folds */
    ns_chunk *chunks;
    int chunk_count;
    struct {
        ns_circuits circuits;
        const int32_t *first_row, *circuit_of; /* of all examples */
        const int32_t *given;                  /* [own rows][concepts], or NULL */
        const float *x;                        /* of the own rows */
        float *posteriors;                     /* [own rows][values][NS_MIXTURES] */
        float *work, *scratch;                 /* the same for a chunk; its circuits' */
        float *weights, *sums;                 /* [NS_FOLDS][inputs][values][NS_MIXTURES] */
    } device;
    ns_arena memory;
} ns_search_sample;

/* A random order, except that a few examples with further label columns are sure to be early. The
 * caller frees it. */
int32_t *ns_order_examples(const ns_knowledge *knowledge, const ns_split *train, uint64_t key);

/* Collective. It borrows its arguments. */
ns_search_sample ns_search_sample_new(const ns_context *context, const ns_knowledge *knowledge,
                                      const ns_split *train, ns_sample_settings settings);
void ns_search_sample_free(ns_search_sample *sample);

static inline int ns_fold_of(const ns_search_sample *sample, int example)
{
    return example >= sample->examples / 2;
}

/* The numbers of a row for all lanes, and of one linear map from inputs to them. */
static inline int64_t ns_row_size(const ns_search_sample *sample)
{
    return (int64_t)sample->values * NS_MIXTURES;
}

static inline int64_t ns_map_size(const ns_search_sample *sample)
{
    return sample->inputs * ns_row_size(sample);
}

/* Where a concept's values begin among `values`; for `concepts`, their end. */
static inline int ns_value_first(const ns_search_sample *sample, int concept)
{
    return sample->knowledge->diagram.slot_first[concept];
}

/* The rest queues work on a chunk. All pointers are device memory. */

/* The chunk's part of device.posteriors. */
float *ns_chunk_posteriors(const ns_search_sample *sample, const ns_chunk *chunk);

/* probs = softmax(x · weights) − targets. The targets may be NULL. */
void ns_chunk_classify(const ns_search_sample *sample, const ns_chunk *chunk, const float *weights,
                       const float *targets, float *probs);

/* The arguments that are the same for every pass of the chunk through its circuits. */
ns_circuit_posteriors_args ns_chunk_circuits(const ns_search_sample *sample, const ns_chunk *chunk);

/* sums += xᵀ · rows */
void ns_chunk_accumulate(const ns_search_sample *sample, const ns_chunk *chunk, const float *rows,
                         float *sums);

/* Collective. Sums so many maps of device.sums over the ranks into `host`, and clears them. */
void ns_collect_sums(const ns_search_sample *sample, int maps, float *host);

#endif
