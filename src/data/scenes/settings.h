/* The data.* keys of a NeuroRule config, parsed once. */
#ifndef NS_DATA_SCENES_SETTINGS_H
#define NS_DATA_SCENES_SETTINGS_H

#include "data/depth.h"
#include "data/overlap.h"

extern const ns_key ns_scene_keys[];

typedef enum {
    NS_VRD_FORMAT,
    NS_PSG_FORMAT,
    NS_VISUAL_GENOME_FORMAT,
    NS_VG150_FORMAT,
    NS_COCO_FORMAT,
    NS_PLANTED_FORMAT,
    NS_RENDERED_FORMAT,
    NS_GQA_FORMAT,
    NS_SCENE_FORMATS
} ns_scene_format_id;
#define NS_SCENE_FORMAT_NAMES "vrd, psg, visual_genome, vg150, coco, planted, rendered, gqa"

/* What becomes of boxes that are plainly not in their image's pixels. */
typedef enum { NS_MISSCALED_STOP, NS_MISSCALED_SKIP, NS_MISSCALED_KEEP } ns_misscaled;
#define NS_MISSCALED_NAMES "stop, skip, keep"

/* What gives an image its size where the annotations do not. */
typedef enum { NS_SIZE_FROM_FILE, NS_SIZE_FROM_BOXES } ns_missing_size;
#define NS_MISSING_SIZE_NAMES "picture, boxes"

#define NS_MAX_FEATURES 16384

/* The files that a format may read. The first three are numbered like their splits. */
typedef enum {
    NS_SOURCE_TRAIN,
    NS_SOURCE_VALIDATION,
    NS_SOURCE_TEST,
    NS_SOURCE_ANNOTATIONS,
    NS_SOURCE_CLASSES,
    NS_SOURCE_PREDICATES,
    NS_SOURCE_DICTIONARY,
    NS_SOURCE_CLASS_ALIASES,
    NS_SOURCE_PREDICATE_ALIASES,
    NS_SOURCE_SIZES,
    NS_SOURCE_TEST_SIZES,
    NS_SOURCE_OBJECTS,
    NS_SOURCE_DETECTIONS, /* from here on, for every format */
    NS_SOURCE_FEATURES,
    NS_SOURCE_REGIONS,
    NS_SOURCE_REGION_FEATURES,
    NS_SOURCES,
} ns_source;

/* NULL for a file that is only looked for in data.dir, or beside the annotations. */
extern const char *const ns_source_keys[NS_SOURCES];

/* It borrows from the config. A path that is not given is "". */
typedef struct {
    const ns_config *config; /* to blame a key, and to find the cache */
    uint64_t hash;           /* of the keys that a cache of the annotations depends on */
    ns_scene_format_id format;
    const char *format_name;
    uint64_t seed;
    int threads; /* 0: this rank's share of the cores */
    ns_data_depth depth;
    bool uses_images; /* the model looks at the image files */

    const char *dir, *images, *panoptic; /* folders */
    const char *sources[NS_SOURCES];

    double validation_share, test_share;
    int64_t vg150_validation; /* −1: as the benchmark, if the data is large enough */
    ns_overlap overlap;

    bool skip_dangling, skip_bad_images;
    ns_misscaled misscaled;
    ns_missing_size missing_size;
    int max_entities, max_detections;
    int commonest_classes, commonest_predicates; /* of visual_genome and gqa */
    bool left_right; /* GQA's commonest predicates include left and right */

    int64_t scenes[NS_TEST + 1]; /* to plant or render */
    struct {
        int base_predicates, feature_size;
        float density;
        bool detections, rival;
    } planted;
    struct {
        int64_t seed, side;
    } rendered;
} ns_scene_settings;

/* Also reads `seed`, `threads` and `vision.model`, where the config has such keys. */
ns_scene_settings ns_scene_settings_from(const ns_config *config);

#endif
