/* Decoders from symbols back to pixels. */
#ifndef NS_GROUNDING_METHODS_IMAGE_DECODER_H
#define NS_GROUNDING_METHODS_IMAGE_DECODER_H

#include "grounding/classifier.h"

/* Whether there can be a decoder with these channel counts. `key` names the list. */
ns_status ns_decoder_check(const ns_classifier *classifier, const ns_int_table *channels,
                           const char *key, ns_error *err);

/* Checks that, and appends a linear layer from [style, one-hots], and the mirror image of a halving
 * convolution for each count. */
ns_status ns_decoder_declare(ns_classifier *classifier, const ns_int_table *channels,
                             const char *key, float dropout, ns_error *err);

/* style may be NULL. */
ns_tensor *ns_decode(const ns_classifier *classifier, ns_tape *tape, ns_tensor *style,
                     ns_tensor *symbols);

/* A PNG with what the decoder draws for each combination of an object's values, up to 64, at the
 * mean style; NULL without a decoder. Not collective. The caller frees the bytes. */
uint8_t *ns_symbols_png(const ns_classifier *classifier, ns_backend *backend, size_t *size);

#endif
