/* Turns a catalogue's pictures into pixels or feature vectors of one shape. */
#ifndef NS_DATA_MANIFEST_IMAGE_READER_H
#define NS_DATA_MANIFEST_IMAGE_READER_H

#include <sys/stat.h>

#include "data/manifest/image_index.h"
#include "io/images/image.h"
#include "io/npy.h"

#define NS_MOST_VECTOR_LENGTH 65536
#define NS_NO_FAULT INT32_MAX

/* The first picture that could not be read. Start from {NS_NO_FAULT}. */
typedef struct {
    int32_t picture;
    ns_error error; /* names its row */
} ns_picture_fault;

/* Keeps the earlier of the two faults. `cause` gets the row put before it. Threads may share one.
 */
void ns_note_fault(ns_picture_fault *fault, const ns_catalogue *catalogue, int32_t picture,
                   ns_error *cause);

/* Fails unless it is a regular file. */
ns_status ns_picture_file_stat(const char *path, struct stat *info, ns_error *err);

/* The sizes of a whole file's picture or vectors, from its header. */
ns_status ns_picture_file_shape(const char *path, ns_pictures *shape, ns_error *err);

/* What decoding a picture has shown. Entries of the cache hold these bytes. */
typedef struct {
    uint64_t content;      /* as in content.h */
    ns_sample_range range; /* of its file */
    int32_t width, height,
        channels; /* of its file, or a vector's length; 0 if that does not open */
    int16_t is_vector, is_sound;
} ns_picture_facts;

typedef struct {
    int32_t file;
    bool has_failed;
    ns_image image;
    ns_sample_range range;
    ns_npy npy;
} ns_picture_source;

/* As many as OpenMP would use; 1 in a build without it, such as the fuzzers'. */
int ns_default_threads(void);

/* Leave `kept` zero. To inspect pictures of any kind, leave the shape so too. */
typedef struct {
    const ns_catalogue *catalogue;
    ns_pictures shape;
    ns_sample_levels levels;
    int threads;
    ns_picture_source kept; /* the file read last, for a call that goes on with it */
} ns_picture_reader;

/* Fills out[count][bytes of the shape]. Neighbours in `pictures` that share a file decode it once.
 * Pictures after a known fault are passed over. */
void ns_picture_reader_read(ns_picture_reader *reader, const int32_t *pictures, int32_t count,
                            uint8_t *out, ns_picture_fault *fault);

/* Fills facts[count], and goes on past faults. */
void ns_picture_reader_inspect(ns_picture_reader *reader, const int32_t *pictures, int32_t count,
                               ns_picture_facts *facts);

/* Says, with its row, why the inspection found that picture bad. */
void ns_picture_reader_explain(ns_picture_reader *reader, int32_t picture, ns_error *err);
void ns_picture_reader_close(ns_picture_reader *reader);

#endif
