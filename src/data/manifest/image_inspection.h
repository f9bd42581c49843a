/* Decodes every indexed image before the splits are made: to find the bad ones and the
 * copies, and the sizes and levels of the rest. */
#ifndef NS_DATA_MANIFEST_IMAGE_INSPECTION_H
#define NS_DATA_MANIFEST_IMAGE_INSPECTION_H

#include "comm/comm.h"
#include "data/images/settings.h"
#include "data/manifest/image_reader.h"

typedef struct {
    uint64_t *identities;  /* [files] as by ns_digest_files; 0 for one that is not there */
    ns_image_facts *facts; /* [images] */
} ns_inspection;

/* Collective. The images before each of ends[parts] have an entry of their own in data.cache, so
 * that a new test file decodes nothing else. Free it on failure too. */
ns_status ns_inspect_images(ns_inspection *inspection, const ns_image_index *image_index,
                            const int32_t *ends, int parts, const ns_dataset_settings *settings,
                            ns_comm *host, int threads, ns_error *err);
void ns_inspection_free(ns_inspection *inspection);

/* Logs the bad ones among the reader's images, with their rows. Unless they are to be skipped, it
 * fails if there is any. */
ns_status ns_report_bad_images(ns_image_reader *reader, const ns_image_facts *facts, bool skips,
                               ns_error *err);

/* The images from `begin` to `end` that are wanted, or all for NULL, in the order of their files.
 * The caller frees them. */
int32_t *ns_order_by_file(const ns_image_index *image_index, const bool *wanted, int32_t begin,
                          int32_t end, int32_t *count);

#endif
