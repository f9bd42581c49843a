/* Examples for grounding: a few pictures each, and a label. Every rank holds all of it. */
#ifndef NS_DATA_DATASET_H
#define NS_DATA_DATASET_H

#include <stdint.h>

typedef struct {
    int64_t count;
    int height, width, channels;
    uint8_t *pixels; /* [count][height][width][channels] */
} ns_pictures;

static inline int ns_picture_size(const ns_pictures *pictures)
{
    return pictures->height * pictures->width * pictures->channels;
}

/* All that training may see of a split. A split that a task lacks has no examples. */
typedef struct {
    int64_t examples;
    int32_t *picture_of;  /* [examples][objects] */
    int32_t *labels;      /* [examples][label_size] */
    ns_pictures pictures; /* each once, however many examples show it */
    char *file;           /* where they came from */
    int32_t *place;       /* [pictures] their numbers in that file, from 0 */
} ns_split;

typedef enum { NS_TRAIN, NS_VALIDATION, NS_TEST, NS_OOD1, NS_OOD2, NS_SPLITS } ns_split_id;

extern const char *const ns_split_names[NS_SPLITS];

typedef struct {
    ns_split splits[NS_SPLITS];
    int32_t *truth[NS_SPLITS]; /* [pictures] true concepts, for scoring only */
} ns_dataset;

void ns_dataset_free(ns_dataset *dataset);

#endif
