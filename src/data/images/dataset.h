/* Examples for grounding: a few pictures each, and a label. Every rank holds all of it, though the
 * pictures of a manifest are mapped from a cache, and read only when used. */
#ifndef NS_DATA_IMAGES_DATASET_H
#define NS_DATA_IMAGES_DATASET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "data/split_id.h"
#include "io/images/levels.h"

/* For a concept whose value is not known. */
#define NS_UNKNOWN (-1)

typedef struct {
    int64_t count;
    int height, width, channels;
    uint8_t *pixels; /* [count][height][width][channels]; floats, if they are features */
    bool features;   /* vectors in place of pictures: 1 × 1 × their length */
    size_t mapped;   /* the bytes of the file mapping at `pixels`; 0 if they are allocated */
    uint64_t digest; /* of mapped pixels, so that nobody has to read them all */
} ns_pictures;

/* The values in one picture. */
static inline int ns_picture_size(const ns_pictures *pictures)
{
    return pictures->height * pictures->width * pictures->channels;
}

static inline size_t ns_picture_bytes(const ns_pictures *pictures)
{
    return (size_t)ns_picture_size(pictures) * (pictures->features ? sizeof(float) : 1);
}

/* Mixes all pixels into the key. */
uint64_t ns_pictures_hash(uint64_t key, const ns_pictures *pictures);
void ns_pictures_free(ns_pictures *pictures);

/* Where a manifest's picture came from. */
typedef struct {
    char *image;    /* the cell as written, which data.concept_labels can repeat */
    int32_t box[4]; /* x1, y1, x2, y2; all 0 for the whole picture */
    int32_t row;    /* of a .npy matrix, from the column `row`; or NS_UNKNOWN */
} ns_picture_origin;

/* Why examples are left out. */
typedef enum {
    NS_UNSATISFIABLE,
    NS_NONCONFORMING,
    NS_BAD_PICTURE,
    NS_WITHOUT_OBJECTS,
    NS_SPANS_SPLITS,
    NS_VALIDATION_LABELS, /* counts pictures whose concept labels training does not get */
    NS_OVERLAPPING,
    NS_COPIED_PICTURES, /* counts pictures of an IDX file, from which examples are drawn */
    NS_DROP_CAUSES
} ns_drop_cause;

/* All that training may see of a split. A split that a task lacks has no examples. */
typedef struct {
    int64_t examples;
    int32_t *picture_of;  /* [examples][objects]; NS_PADDING for an object that an example lacks */
    int32_t *labels;      /* [examples][label_size] */
    ns_pictures pictures; /* each once, however many examples show it */
    ns_pictures features; /* a pretrained backbone's output for each of them; none without one */
    char *file;           /* where they came from */
    /* [pictures] their numbers in that file, from 0: a manifest's first data row that shows each,
     * or NS_UNKNOWN for a picture that only data.concept_labels names */
    int32_t *place;
    int64_t places;             /* the pictures or data rows in that file */
    ns_picture_origin *origins; /* [pictures]; NULL unless from a manifest */
    int32_t *given; /* [pictures][concepts] from data.concept_labels, or NS_UNKNOWN; may be NULL */
    int32_t *withheld;  /* likewise: those that only measure the model (withheld.h) */
    uint64_t *contents; /* [pictures] as in data/content.h */
    int64_t dropped[NS_DROP_CAUSES];
    int64_t seen; /* held-out examples that data.overlap keeps though training has their pictures */
} ns_split;

/* The config keys that name the splits' manifests. */
extern const char *const ns_manifest_keys[NS_SPLITS];

typedef struct {
    ns_split splits[NS_SPLITS];
    /* [pictures][concepts] true concepts or NS_UNKNOWN, for scoring only; NULL if there are none */
    int32_t *truth[NS_SPLITS];
    ns_sample_levels levels; /* that made 8 bits of 16 */
    uint64_t source;         /* as in ns_data_digest */
    int32_t symbols;         /* as ns_find_symbols counts them */
} ns_dataset;

void ns_split_free(ns_split *split);
void ns_dataset_free(ns_dataset *dataset);

#endif
