#include "data/scenes/formats/planted.h"

#include <inttypes.h>
#include <math.h>

#include "core/memory.h"
#include "core/random.h"
#include "data/scenes/box_matching.h"
#include "data/scenes/store_file.h"

#define ENTITIES 8
#define CLASSES 4
#define HEADS 6
#define SIDE 1000
#define NOISE_HEAD_DENSITY 0.05f
#define BASE_LOGIT 4.0f
#define HEAD_LOGIT (-3.0f)
#define MAX_BYTES 2e9

/* The imitated detector. */
#define FEATURE_NOISE 0.5f
#define MISS_RATE 0.1f
#define WRONG_CLASS_RATE 0.05f
#define JITTER 0.05f /* of a side, at most */
#define MAX_FALSE 2
#define MAX_DETECTIONS (ENTITIES + MAX_FALSE)

typedef struct {
    int bases, predicates;
    float density;
    ns_entity entities[ENTITIES];
    bool *truth;     /* [ENTITIES][ENTITIES][predicates] */
    float *evidence; /* likewise */
    ns_relation *relations;
    int feature_size;
    bool detects, rival;
    float *class_features; /* [CLASSES + 1][feature_size]; the last is of no entity */
    float *features;       /* [ENTITIES + MAX_DETECTIONS][feature_size] */
    ns_entity detections[MAX_DETECTIONS];
} generator;

static bool *truth(const generator *g, int predicate, int subject, int object)
{
    return &g->truth[(subject * ENTITIES + object) * g->predicates + predicate];
}

/* No predicate holds between an entity and itself, and no chain returns to x. */
static void derive_heads(const generator *g, int x, int y, ns_random *random)
{
    bool *heads = truth(g, g->bases, x, y);
    heads[0] = *truth(g, 0, y, x);
    heads[1] = *truth(g, 1, x, y) && *truth(g, 2, x, y);
    heads[2] = *truth(g, 2, x, y) && g->entities[x].category == 0;
    heads[3] = heads[4] = false;
    for (int z = 0; z < ENTITIES; z++) {
        heads[3] |= *truth(g, 0, x, z) && *truth(g, 3, z, y);
        for (int w = 0; w < ENTITIES; w++)
            heads[4] |= w != x && *truth(g, 1, x, z) && *truth(g, 4, w, z) && *truth(g, 5, w, y);
    }
    heads[5] = ns_random_unit(random) < NOISE_HEAD_DENSITY;
    if (!g->rival)
        return;
    heads[HEADS] = *truth(g, 0, x, y);
    for (int z = 0; z < ENTITIES; z++)
        heads[HEADS] &= z == x || !*truth(g, 1, z, y);
}

static ns_entity draw_entity(ns_random *random)
{
    ns_entity entity = {.category = ns_random_below(random, CLASSES), .score = 1, .match = -1};
    for (int axis = 0; axis < 2; axis++) {
        int length = SIDE / 20 + ns_random_below(random, SIDE / 2);
        entity.box[axis] = (float)ns_random_below(random, SIDE - length);
        entity.box[axis + 2] = entity.box[axis] + (float)length;
    }
    return entity;
}

/* Returns the number of relations. */
static int draw_scene(generator *g, ns_random *random)
{
    for (int i = 0; i < ENTITIES; i++)
        g->entities[i] = draw_entity(random);
    for (int pair = 0; pair < ENTITIES * ENTITIES; pair++) {
        for (int p = 0; p < g->predicates; p++) {
            int at = pair * g->predicates + p;
            bool base = p < g->bases;
            g->truth[at] =
                base && pair / ENTITIES != pair % ENTITIES && ns_random_unit(random) < g->density;
            g->evidence[at] =
                base ? (g->truth[at] ? BASE_LOGIT : -BASE_LOGIT) + ns_random_normal(random)
                     : HEAD_LOGIT;
        }
    }
    int count = 0;
    for (int x = 0; x < ENTITIES; x++) {
        for (int y = 0; y < ENTITIES; y++) {
            if (x != y)
                derive_heads(g, x, y, random);
            for (int p = 0; p < g->predicates; p++) {
                if (*truth(g, p, x, y))
                    g->relations[count++] = (ns_relation){x, y, p, 1};
            }
        }
    }
    return count;
}

static ns_entity detect(const ns_entity *entity, ns_random *random)
{
    ns_entity detection = *entity;
    for (int i = 0; i < 4; i++) {
        float side = entity->box[2 + i % 2] - entity->box[i % 2];
        float moved = entity->box[i] + JITTER * side * (2 * ns_random_unit(random) - 1);
        detection.box[i] = fminf(fmaxf(moved, 0), SIDE);
    }
    if (ns_random_unit(random) < WRONG_CLASS_RATE)
        detection.category =
            (entity->category + 1 + ns_random_below(random, CLASSES - 1)) % CLASSES;
    detection.score = 0.6f + 0.4f * ns_random_unit(random);
    return detection;
}

static int by_falling_score(const void *first, const void *second)
{
    const ns_entity *a = first, *b = second;
    return (a->score < b->score) - (a->score > b->score);
}

/* Returns the number of detections. */
static int draw_detections(generator *g, const ns_entities *annotated, ns_random *random)
{
    int count = 0;
    for (int i = 0; i < ENTITIES; i++) {
        if (ns_random_unit(random) >= MISS_RATE)
            g->detections[count++] = detect(&g->entities[i], random);
    }
    for (int left = ns_random_below(random, MAX_FALSE + 1); left > 0; left--) {
        g->detections[count] = draw_entity(random);
        g->detections[count++].score = 0.6f * ns_random_unit(random);
    }
    qsort(g->detections, (size_t)count, sizeof *g->detections, by_falling_score);
    ns_match_detections(g->detections, count, annotated);
    return count;
}

static void draw_features(generator *g, int row, int category, ns_random *random)
{
    int size = g->feature_size;
    for (int i = 0; i < size; i++)
        g->features[row * size + i] =
            g->class_features[category * size + i] + FEATURE_NOISE * ns_random_normal(random);
}

/* Each part has a stream of its own, so that asking for one changes no other. */
static void imitate_detector(generator *g, ns_scene *scene, uint64_t key)
{
    ns_random boxes = {ns_subkey(key, 0), 0}, features = {ns_subkey(key, 1), 0};
    if (g->detects)
        scene->detected.count = draw_detections(g, &scene->annotated, &boxes);
    for (int i = 0; i < ENTITIES; i++)
        draw_features(g, i, g->entities[i].category, &features);
    for (int i = 0; i < scene->detected.count; i++) {
        int match = g->detections[i].match;
        draw_features(g, ENTITIES + i, match < 0 ? CLASSES : g->entities[match].category,
                      &features);
    }
}

static void add_names(ns_text_list *names, const char *stem, int count)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", stem, i);
        ns_text_list_add(names, name);
    }
}

static void write_split(generator *g, ns_store_writer *writer, ns_split_id split, int64_t count,
                        uint64_t key)
{
    for (int64_t i = 0; i < count; i++) {
        char id[48];
        snprintf(id, sizeof id, "%s-%" PRId64, ns_split_names[split], i);
        ns_random random = {ns_subkey(ns_subkey(key, split), (uint64_t)i), 0};
        ns_scene scene = {.id = id,
                          .image = "",
                          .width = SIDE,
                          .height = SIDE,
                          .annotated = {ENTITIES, g->entities, g->features, .panoptic = ""},
                          .detected = {0, g->detections, g->features + ENTITIES * g->feature_size,
                                       .panoptic = ""},
                          .relation_count = draw_scene(g, &random),
                          .relations = g->relations,
                          .evidence = g->evidence};
        imitate_detector(g, &scene, ns_random_next(&random));
        ns_store_add(writer, split, &scene);
    }
}

ns_status ns_write_planted(const ns_scene_settings *settings, FILE *out, ns_error *err)
{
    const int64_t *counts = settings->scenes;
    generator g = {.bases = settings->planted.base_predicates,
                   .density = settings->planted.density,
                   .feature_size = settings->planted.feature_size,
                   .detects = settings->planted.detections,
                   .rival = settings->planted.rival};
    g.predicates = g.bases + HEADS + g.rival;
    int cells = ENTITIES * ENTITIES * g.predicates;
    int features = (ENTITIES + MAX_DETECTIONS) * g.feature_size;
    double bytes = (double)(counts[0] + counts[1] + counts[2]) *
                   ((double)(cells + features) * sizeof(float) +
                    (double)cells * g.density * sizeof(ns_relation));
    if (bytes > MAX_BYTES)
        return ns_config_fail(settings->config, "data.train_scenes", err,
                              "so many scenes would take %.1f GB a rank; the limit is %.0f GB",
                              bytes / 1e9, MAX_BYTES / 1e9);
    g.truth = NS_NEW(bool, cells);
    g.evidence = NS_NEW(float, cells);
    g.relations = NS_NEW(ns_relation, cells);
    g.features = NS_NEW(float, features);
    g.class_features = NS_NEW(float, (CLASSES + 1) * g.feature_size);
    uint64_t key = ns_subkey(settings->seed, NS_FOR_DATA);
    ns_random random = {ns_subkey(key, NS_SCENE_SPLITS), 0};
    for (int i = 0; i < (CLASSES + 1) * g.feature_size; i++)
        g.class_features[i] = ns_random_normal(&random);
    ns_text_list classes = {0}, predicates = {0}, ids = {0};
    add_names(&classes, "class", CLASSES);
    add_names(&ids, "", CLASSES);
    add_names(&predicates, "b", g.bases);
    add_names(&predicates, "h", HEADS + g.rival);
    ns_store_writer writer = {.out = out,
                              .vocabulary = {ns_text_list_view(&classes),
                                             ns_text_list_view(&predicates),
                                             ns_text_list_view(&ids)},
                              .feature_size = g.feature_size,
                              .has_detections = g.detects,
                              .has_evidence = true};
    for (int split = 0; split < NS_SCENE_SPLITS; split++)
        write_split(&g, &writer, split, counts[split], key);
    ns_store_end(&writer, &(ns_diagnostics){0});
    ns_text_list_free(&classes);
    ns_text_list_free(&predicates);
    ns_text_list_free(&ids);
    free(g.truth);
    free(g.evidence);
    free(g.relations);
    free(g.features);
    free(g.class_features);
    return NS_OK;
}
