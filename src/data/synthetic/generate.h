/* The formats whose images a generator draws from the seed. */
#ifndef NS_DATA_SYNTHETIC_GENERATE_H
#define NS_DATA_SYNTHETIC_GENERATE_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "data/images/settings.h"
#include "logic/knowledge.h"

/* Collective. The ranks share the drawing, and each gets all. Free the data set on failure too. */
ns_status ns_dataset_generate(ns_dataset *dataset, const ns_dataset_settings *settings,
                              const ns_knowledge *knowledge, ns_comm *host, int threads,
                              ns_error *err);

/* Not collective. The same, but the images get no pixels. */
ns_status ns_outline_generated(ns_dataset *dataset, const ns_dataset_settings *settings,
                               const ns_knowledge *knowledge, ns_error *err);

/* The scene that an example of that data set was cropped from, with its boxes[objects]. The caller
 * frees the pixels. */
ns_image ns_generated_scene(const ns_dataset *dataset, const ns_dataset_settings *settings,
                            const ns_knowledge *knowledge, ns_split_id id, int64_t example,
                            int32_t (*boxes)[4]);

#endif
