/* Turns indexed images into pixels or feature vectors of one shape. */
#ifndef NS_DATA_MANIFEST_IMAGE_READER_H
#define NS_DATA_MANIFEST_IMAGE_READER_H

#include "data/manifest/image_index.h"
#include "io/images/image.h"
#include "io/npy.h"

#define NS_MAX_VECTOR_LENGTH 65536
#define NS_NO_FAULT INT32_MAX

/* The first image that could not be read. Start from {NS_NO_FAULT}. */
typedef struct {
    int32_t image;
    ns_error error; /* names its row */
} ns_image_fault;

/* The sizes of a whole file's image or vectors, from its header. */
ns_status ns_image_file_shape(const char *path, ns_image_set *shape, ns_error *err);

/* What decoding an image has shown. Entries of the cache hold these bytes. */
typedef struct {
    uint64_t content;      /* as in content.h */
    ns_sample_range range; /* of its file */
    int32_t width, height,
        channels; /* of its file, or a vector's length; 0 if that does not open */
    int16_t is_vector, is_sound;
} ns_image_facts;

typedef struct {
    int32_t file;
    bool has_failed, is_stack;
    ns_image image;
    ns_sample_range range;
    ns_npy npy;
} ns_image_source;

/* As many as OpenMP would use; 1 in a build without it, such as the fuzzers'. */
int ns_default_threads(void);

/* Leave `kept` zero. To inspect images of any kind, leave the shape so too. */
typedef struct {
    const ns_image_index *image_index;
    ns_image_set shape;
    ns_sample_levels levels;
    int threads;
    ns_image_source kept; /* the file read last, for a call that goes on with it */
} ns_image_reader;

/* Fills out[count][bytes of the shape]. Neighbours in `images` that share a file decode it once.
 * Images after a known fault are passed over. */
void ns_image_reader_read(ns_image_reader *reader, const int32_t *images, int32_t count,
                          uint8_t *out, ns_image_fault *fault);

/* Fills facts[count], and goes on past faults. */
void ns_image_reader_inspect(ns_image_reader *reader, const int32_t *images, int32_t count,
                             ns_image_facts *facts);

/* Says, with its row, why the inspection found that image bad. */
void ns_image_reader_explain(ns_image_reader *reader, int32_t image, ns_error *err);
void ns_image_reader_close(ns_image_reader *reader);

#endif
