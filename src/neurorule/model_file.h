/* Reads a model file: whole, or into a model of another vocabulary. Nothing here is collective. */
#ifndef NS_NEURORULE_MODEL_FILE_H
#define NS_NEURORULE_MODEL_FILE_H

#include "neurorule/model.h"

typedef struct {
    char *path;
    ns_safetensors *arrays;
    ns_model_sizes sizes;
    bool has_vision;
    ns_feature_extractor_sizes vision;
} ns_model_file;

/* The config is only there to be blamed, if one of the two has vision and the other has not. Close
 * it on failure too. */
ns_status ns_model_file_open(ns_model_file *file, const char *path,
                             const ns_neurorule_settings *settings, const ns_config *config,
                             ns_error *err);
void ns_model_file_close(ns_model_file *file);

/* Its hardened rules. Free the list on failure too. */
ns_status ns_model_file_rules(const ns_model_file *file, ns_rule_list *list, ns_error *err);

/* Declares, builds and fills the model. Free it on failure too. */
ns_status ns_model_load(ns_scene_model *model, const ns_neurorule_settings *settings,
                        ns_backend *backend, const ns_model_file *file, ns_error *err);

/* The same with other hardened rules, over `predicates`: the file's, and then any that the rules
 * define. With such, the model has no soft rules. */
ns_status ns_model_load_with_rules(ns_scene_model *model, const ns_neurorule_settings *settings,
                                   ns_backend *backend, const ns_model_file *file, int predicates,
                                   ns_rule_list *rules, ns_error *err);

/* For each of a model's names, its number in a file, or −1. */
typedef struct {
    const int32_t *classes, *predicates;
} ns_name_map;

/* Gives a model the file's vision and perception; a name that the file lacks keeps its values. Of a
 * model that is only declared, it checks the shapes. */
ns_status ns_model_take_perception(ns_scene_model *model, const ns_model_file *file,
                                   ns_name_map map, ns_error *err);

/* Likewise gives a layer the biases and gains of the file's hardened rules. */
ns_status ns_model_take_fusion(ns_scene_model *model, ns_rule_layer *layer,
                               const ns_model_file *file, ns_name_map map, ns_error *err);

#endif
