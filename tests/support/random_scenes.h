/* Seeded scenes with predictions, and their scores. Coarse boxes and scores make ties and IoUs of
 * exactly 0.5 common. There are crowds, duplicates, repeats, self-relations, empty scenes, and
 * scenes with over 100 detections of a class. */
#ifndef NS_TESTS_RANDOM_SCENES_H
#define NS_TESTS_RANDOM_SCENES_H

#include "neurorule/eval/recall.h"

enum {
    RANDOM_WIDTH = 24,
    RANDOM_HEIGHT = 16,
    RANDOM_CLASSES = 4,
    RANDOM_PREDICATES = 6,
    RANDOM_MAX = 128,   /* of entities, and of relations */
    RANDOM_LEVELS = 64, /* scores and probabilities are multiples of 1 / RANDOM_LEVELS */
    RANDOM_TRAINING = 6 /* the first scenes also count as training scenes */
};

typedef struct {
    uint64_t seed;
    int scenes;
    ns_match_protocol protocol;
    bool masks, given_regions;
} random_case;

typedef struct {
    ns_scene scene; /* the predictions are its detected entities */
    ns_entity truths[RANDOM_MAX], predictions[RANDOM_MAX];
    ns_relation relations[RANDOM_MAX];
    int32_t true_map[RANDOM_HEIGHT * RANDOM_WIDTH], predicted_map[RANDOM_HEIGHT * RANDOM_WIDTH];
    float *probabilities;
} random_scene;

random_scene *random_scene_new(const random_case *recipe, int index);
void random_scene_free(random_scene *made);

typedef struct {
    ns_recall_result recall;
    double ap50;
} random_scores;

/* Collective; the ranks take scenes in turn. The predicates are in, on, holding, sitting on, near
 * and behind. Class 3 and the predicate near are held out. */
random_scores score_random_scenes(const random_case *recipe, ns_comm *host);

#endif
