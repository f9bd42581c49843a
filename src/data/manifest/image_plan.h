/* What follows from the inspection for the images of each split: their shape, levels and keys. */
#ifndef NS_DATA_MANIFEST_IMAGE_PLAN_H
#define NS_DATA_MANIFEST_IMAGE_PLAN_H

#include "data/manifest/image_inspection.h"
#include "data/manifest/manifest_splits.h"

typedef struct {
    const ns_selection *selection;
    const ns_inspection *inspection;
    const ns_dataset_settings *settings;
    ns_comm *host;
    int threads;
    ns_extent later_size; /* as in ns_dataset_load_for_size */
    ns_sample_levels levels;
} ns_image_plan;

/* Collective. Every rank gets the first fault that any has; NS_BAD_INPUT if there is one. */
ns_status ns_share_fault(ns_comm *host, ns_image_fault *fault, ns_error *err);

/* The images of the splits in a bit mask, each once, in the order of their files. The caller
 * frees them. */
int32_t *ns_images_by_file(const ns_selection *selection, unsigned splits, int32_t *count);

/* A split's key changes with the paths, contents and boxes of its images and of training's,
 * which decide the shape, and with the settings. Its origin leaves out the contents. */
void ns_image_plan_keys(const ns_image_plan *plan, uint64_t keys[NS_SPLITS],
                        uint64_t origins[NS_SPLITS]);

/* The shape that the settings or the training images call for. Without data.channels it has 3
 * channels if any file has, though the pixels may yet all be grey. */
ns_image_set ns_image_plan_shape(const ns_image_plan *plan);

/* data.levels, or else those of the training images; none unless some have 16 bits. */
ns_sample_levels ns_image_plan_levels(const ns_image_plan *plan);

#endif
