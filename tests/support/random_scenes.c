#include "tests/support/random_scenes.h"

#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "neurorule/eval/average_precision.h"

static bool one_in(ns_random *random, int odds)
{
    return ns_random_below(random, odds) == 0;
}

static float level(ns_random *random, int low, int high)
{
    return (float)(low + ns_random_below(random, high - low + 1)) / RANDOM_LEVELS;
}

static ns_entity any_entity(ns_random *random)
{
    static const int sides[] = {RANDOM_WIDTH, RANDOM_HEIGHT};
    ns_entity entity = {.category = ns_random_below(random, RANDOM_CLASSES), .score = 1};
    for (int axis = 0; axis < 2; axis++) {
        int side = 4 + 2 * ns_random_below(random, 3);
        int start = 2 * ns_random_below(random, (sides[axis] - side) / 2 + 1);
        entity.box[axis] = (float)start;
        entity.box[axis + 2] = (float)(start + side);
    }
    return entity;
}

/* Cuts up to half off one side. */
static ns_entity shrunk(ns_random *random, ns_entity entity)
{
    int edge = ns_random_below(random, 4), axis = edge % 2;
    int side = (int)(entity.box[axis + 2] - entity.box[axis]);
    float cut = (float)ns_random_below(random, NS_MIN(side / 2 + 2, side));
    entity.box[edge] += edge < 2 ? cut : -cut;
    return entity;
}

/* Each entity takes the pixels of its box that are still free. */
static void paint(int32_t *map, const ns_entities *entities)
{
    memset(map, -1, sizeof(int32_t[RANDOM_HEIGHT * RANDOM_WIDTH]));
    for (int i = entities->count - 1; i >= 0; i--) {
        const float *box = entities->list[i].box;
        for (int y = (int)box[1]; y < (int)box[3]; y++) {
            for (int x = (int)box[0]; x < (int)box[2]; x++)
                map[y * RANDOM_WIDTH + x] = i;
        }
    }
}

static void annotate(random_scene *made, ns_random *random)
{
    int count = ns_random_below(random, 10), related = 0;
    for (int t = 0; t < count; t++) {
        bool twin = t > 0 && one_in(random, 5);
        made->truths[t] = twin ? shrunk(random, made->truths[t - 1]) : any_entity(random);
        made->truths[t].crowd = one_in(random, 8);
    }
    for (int i = 0; i < count * count * RANDOM_PREDICATES && related < RANDOM_MAX; i++) {
        int pair = i / RANDOM_PREDICATES, predicate = i % RANDOM_PREDICATES;
        if (one_in(random, 10 + 8 * predicate))
            made->relations[related++] = (ns_relation){pair / count, pair % count, predicate,
                                                       .repeats = one_in(random, 4) ? 3 : 1};
    }
    made->scene.annotated = (ns_entities){.count = count, .list = made->truths};
    made->scene.relations = made->relations;
    made->scene.relation_count = related;
}

/* sources[i] becomes the truth that prediction i imitates, or −1. */
static void detect(random_scene *made, bool given, bool crowded, ns_random *random, int *sources)
{
    int truths = made->scene.annotated.count;
    int count = given ? truths : crowded ? RANDOM_MAX : ns_random_below(random, 2 * truths + 4);
    for (int i = 0; i < count; i++) {
        ns_entity *entity = &made->predictions[i];
        sources[i] = truths > 0 && (given || !one_in(random, 8)) ? i % truths : -1;
        *entity = sources[i] < 0 ? any_entity(random) : made->truths[sources[i]];
        if (!given)
            *entity = shrunk(random, *entity);
        if (one_in(random, 6))
            entity->category = ns_random_below(random, RANDOM_CLASSES);
        if (crowded && !given && !one_in(random, 8))
            entity->category = 0;
        entity->score = 8 * level(random, 4, 8);
    }
    made->scene.detected = (ns_entities){.count = count, .list = made->predictions};
}

static void guess_relations(random_scene *made, const int *sources, ns_random *random)
{
    int count = made->scene.detected.count;
    float *row = made->probabilities = NS_NEW(float, (int64_t)RANDOM_PREDICATES *count *count);
    for (int pair = 0; pair < count * count; pair++, row += RANDOM_PREDICATES) {
        for (int p = 0; p < RANDOM_PREDICATES; p++)
            row[p] = level(random, 0, 40);
        for (int i = 0; i < made->scene.relation_count; i++) {
            ns_relation truth = made->relations[i];
            if (truth.subject == sources[pair / count] && truth.object == sources[pair % count])
                row[truth.predicate] = level(random, 24, RANDOM_LEVELS);
        }
    }
}

random_scene *random_scene_new(const random_case *recipe, int index)
{
    ns_random random = {.key = ns_subkey(recipe->seed, (uint64_t)index)};
    random_scene *made = NS_NEW(random_scene, 1);
    made->scene = (ns_scene){.width = RANDOM_WIDTH, .height = RANDOM_HEIGHT};
    int sources[RANDOM_MAX] = {0};
    annotate(made, &random);
    detect(made, recipe->given_regions, index % 40 == 7, &random, sources);
    guess_relations(made, sources, &random);
    paint(made->true_map, &made->scene.annotated);
    paint(made->predicted_map, &made->scene.detected);
    /* nesy does not read given masks, and so takes it that none is empty. */
    for (int i = 0; recipe->given_regions && i < made->scene.annotated.count; i++)
        made->true_map[i] = made->predicted_map[i] = i;
    return made;
}

void random_scene_free(random_scene *made)
{
    free(made->probabilities);
    free(made);
}

static ns_frequency *count_training(const random_case *recipe)
{
    ns_frequency *training = ns_frequency_new(RANDOM_PREDICATES);
    for (int i = 0; i < RANDOM_TRAINING; i++) {
        random_scene *made = random_scene_new(recipe, i);
        ns_frequency_add(training, &made->scene, NULL);
        random_scene_free(made);
    }
    return training;
}

static ns_recall_settings settings_of(const random_case *recipe, const ns_frequency *training)
{
    static const char *const names[] = {"in", "on", "holding", "sitting on", "near", "behind"};
    static const bool held_classes[RANDOM_CLASSES] = {[3] = true};
    static const bool held_predicates[RANDOM_PREDICATES] = {[4] = true};
    ns_config *config = ns_config_new();
    ns_config_declare(config, ns_scene_eval_keys);
    ns_scene_eval_settings eval = ns_scene_eval_settings_from(config, recipe->protocol);
    ns_recall_settings settings =
        ns_recall_settings_new(&eval, (ns_names){RANDOM_PREDICATES, names});
    ns_config_free(config);
    settings.masks = recipe->masks;
    settings.given_regions = recipe->given_regions;
    settings.training = training;
    settings.held_out = (ns_held_out){held_classes, held_predicates};
    return settings;
}

random_scores score_random_scenes(const random_case *recipe, ns_comm *host)
{
    ns_frequency *training = count_training(recipe);
    ns_recall_settings settings = settings_of(recipe, training);
    ns_recall_tally recall = ns_recall_tally_new(&settings);
    ns_ap_tally precision = ns_ap_tally_new(RANDOM_CLASSES);
    for (int i = host->rank; i < recipe->scenes; i += host->size) {
        random_scene *made = random_scene_new(recipe, i);
        const ns_scene *scene = &made->scene;
        ns_mask_maps maps = {made->true_map, made->predicted_map};
        ns_scene_match match = ns_recall_match(&settings, scene, &scene->detected, &maps);
        ns_recall_add(&recall, &match, &(ns_scene_pairs){.entities = match.predicted.count},
                      made->probabilities);
        ns_ap_add(&precision, i, scene, &scene->detected, recipe->masks ? &maps : NULL);
        ns_scene_match_free(&match);
        random_scene_free(made);
    }
    ns_recall_sum(&recall, 1, host);
    random_scores scores = {ns_recall_result_of(&recall), ns_ap50(&precision, host)};
    ns_ap_tally_free(&precision);
    ns_recall_tally_free(&recall);
    ns_recall_settings_free(&settings);
    ns_frequency_free(training);
    return scores;
}
