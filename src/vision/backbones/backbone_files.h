/* Where a backbone comes from: a Hugging Face folder, or a finished run that has one. Nothing here
 * is collective, and every failure is bad input. */
#ifndef NS_VISION_BACKBONES_BACKBONE_FILES_H
#define NS_VISION_BACKBONES_BACKBONE_FILES_H

#include "vision/backbones/backbone.h"

ns_status ns_backbone_describe(ns_backbone_spec *spec, const char *folder, ns_error *err);

/* Declares the backbone with its spec as one more fixed parameter, for the model file. */
void ns_backbone_declare_with_spec(ns_backbone *backbone, ns_params *params,
                                   const ns_backbone_spec *spec, ns_extent size);

/* Fills the built parameters. Without a back end it only checks the folder. */
ns_status ns_backbone_load(const ns_backbone *backbone, ns_backend *backend, const char *folder,
                           ns_error *err);

/* Reads every tensor. The digest, unless NULL, is of the spec and of the weights' file. */
ns_status ns_backbone_check(const ns_backbone_spec *spec, const char *folder, uint64_t *digest,
                            ns_error *err);

#endif
