/* Mask2Former's transformer decoder, with masked attention: a query attends within its mask. */
#ifndef NS_VISION_MASK2FORMER_TRANSFORMER_DECODER_H
#define NS_VISION_MASK2FORMER_TRANSFORMER_DECODER_H

#include "vision/attention_layer.h"
#include "vision/mask2former/pixel_decoder.h"

typedef struct {
    ns_attention_layer cross_attention, self_attention;
    ns_feed_forward mlp;
} ns_transformer_decoder_layer;

typedef struct {
    int heads, layer_count;
    ns_tensor *features, *positions, *level_embeddings[NS_LEVELS];
    ns_dense norm, embedder[3];
    ns_transformer_decoder_layer layers[NS_MAX_DEPTH];
} ns_transformer_decoder;

/* There is a prediction before the first layer, and one after each. */
typedef struct {
    int predictions, queries;
    ns_tensor *states;     /* [images][predictions][queries] rows, after the final norm */
    ns_tensor *embeddings; /* likewise. A mask's logits are their products with the features */
} ns_queries;

static inline int ns_query_row(const ns_queries *queries, int image, int prediction, int query)
{
    return (image * queries->predictions + prediction) * queries->queries + query;
}

void ns_transformer_decoder_declare(ns_transformer_decoder *decoder, const ns_scope *scope,
                                    int queries, int width, int heads, ns_decoder_sizes sizes);

ns_queries ns_transformer_decoder_forward(const ns_transformer_decoder *decoder, ns_tape *tape,
                                          const ns_pixel_memory *memory, bool recompute);

#endif
