/* Scene annotations between their files and the store. A format's reader adds images, entities and
 * relations in any order; what it cannot use becomes a diagnostic, and it reads on. */
#ifndef NS_DATA_SCENES_BUILDER_BUILDER_H
#define NS_DATA_SCENES_BUILDER_BUILDER_H

#include "data/scenes/scenes.h"
#include "data/scenes/settings.h"
#include "data/scenes/store.h"
#include "io/json_stream.h"
#include "io/npy.h"

typedef enum { NS_ANNOTATED_BOXES, NS_DETECTED_BOXES, NS_REGION_BOXES, NS_BOX_SETS } ns_box_set;

/* The annotations' record of an image. */
typedef struct {
    char *id;
    char *path;        /* of the image file; or NULL */
    char *panoptic[2]; /* of the annotations and the detections; or NULL */
    const char *file;  /* the annotations that name it */
    int width, height; /* 0: unknown */
    ns_split_id split;
    bool shares_id;              /* another split has an image of this id */
    bool guessed_size;           /* from its boxes */
    bool misscaled[NS_BOX_SETS]; /* those boxes are skipped */
    int32_t dropped[NS_DROP_KINDS];
} ns_raw_image;

typedef struct {
    ns_entity entity; /* a category of −1 drops it */
    int32_t image;
    int32_t features; /* its row in its list's .npy or else in the spill; or −1 */
} ns_raw_entity;

typedef struct {
    int32_t count;
    ns_raw_entity *list;
    ns_npy features; /* if they come from a file of their own */
} ns_raw_entities;

/* It is lost if an end or the predicate is −1. */
typedef struct {
    int32_t image;
    int32_t subject, object; /* annotated entities of that image */
    int32_t predicate;
} ns_raw_relation;

typedef struct {
    const ns_scene_settings *settings;
    const char *sources[NS_SOURCES]; /* borrowed; NULL where there is none */
    char *own_source;                /* one of them that the format has made itself; or NULL */
    ns_diagnostics *diagnostics;
    ns_place at;     /* what is being read */
    bool new_scenes; /* the vocabulary is given, and all images are for NS_TEST */
    bool has_masks;
    bool open_ended;         /* names are free text, of which the vocabulary is a choice */
    bool ends_at_last_pixel; /* annotated boxes are clipped to the side − 1 */
    bool carved[NS_SCENE_SPLITS];
    ns_raw_names classes, predicates;
    int stuff; /* as in ns_scenes */
    ns_text_list class_ids;
    ns_text_map image_numbers; /* by id */
    int32_t image_count, relation_count;
    ns_raw_image *images;
    ns_raw_entities annotated, detected, regions;
    ns_raw_relation *relations;
    int feature_size;
    FILE *spill; /* borrowed: inline features, which may not fit into memory */
    int32_t spilled;
    ns_text_map folder_exists;
    ns_text_list folders[2]; /* absent and present */
    ns_text_list measured;   /* the image files that were asked for their size */
} ns_scene_builder;

/* The settings must outlive it. */
ns_scene_builder ns_scene_builder_new(const ns_scene_settings *settings,
                                      ns_diagnostics *diagnostics);
void ns_scene_builder_free(ns_scene_builder *builder);

#define ns_scene_builder_note(builder, kind, ...) \
    ns_diagnostics_add((builder)->diagnostics, kind, &(builder)->at, __VA_ARGS__)

/* Counts one drop against an image, which may be −1, and returns the kind to note. */
ns_diagnostic ns_scene_builder_drop(ns_scene_builder *builder, int32_t image, ns_diagnostic kind);

/* The same for a reference to what does not exist, which is a fault unless such are skipped. */
ns_diagnostic ns_scene_builder_dangling(ns_scene_builder *builder, int32_t image,
                                        ns_diagnostic kind);

/* Notes that these boxes of the image are not in its pixels, and does what the settings ask. */
void ns_scene_builder_misscaled(ns_scene_builder *builder, ns_box_set set, int32_t image,
                                const char *why);

/* As ns_raw_names_add, at the current place. */
ns_status ns_scene_builder_add_name(ns_scene_builder *builder, ns_raw_names *names,
                                    const char *name, ns_error *err);

/* The same for an element of a JSON array, or a member of an object. */
ns_status ns_scene_builder_add_json_name(ns_scene_builder *builder, ns_raw_names *names,
                                         const ns_json_value *name, ns_error *err);

/* Gives the classes the ids first, first + 1, ... */
void ns_scene_builder_number_classes(ns_scene_builder *builder, int first);

/* The image of that id, or −1. */
int32_t ns_scene_builder_find_image(ns_scene_builder *builder, const char *id);

/* A second image of one id is a fault, and gives −1. */
int32_t ns_scene_builder_add_image(ns_scene_builder *builder, const char *id, ns_split_id split);

/* box is x1, y1, x2, y2; NULL, after a fault, drops the entity. Returns its place in the list. */
int32_t ns_scene_builder_add_entity(ns_scene_builder *builder, ns_raw_entities *entities,
                                    int32_t image, const float *box, int category);

void ns_scene_builder_add_relation(ns_scene_builder *builder, ns_raw_relation relation);

/* Gives an image without a size that of its file, if that can be read. */
void ns_scene_builder_measure(ns_scene_builder *builder, int32_t image);

/* Whether a folder exists. The cache remembers the answer, and is stale once it changes. */
bool ns_scene_builder_has_folder(ns_scene_builder *builder, const char *path);

/* The first of these folders below `root` that exists, or else `root`. The caller frees it. */
char *ns_scene_builder_find_folder(ns_scene_builder *builder, const char *root,
                                   const char *const *names);

/* data.dir, or else the folder of a source. The caller frees it. */
char *ns_scene_builder_home(const ns_scene_builder *builder, ns_source source);

/* name as seen from a folder. The caller frees it. */
char *ns_path_under(const char *folder, const char *name);

#endif
