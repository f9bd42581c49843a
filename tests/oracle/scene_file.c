/* usage: scene-file SEED SCENES boxes|masks detected|given
 * Prints seeded scenes, their predictions and nesy's scores under each protocol, as JSON. */
#include <string.h>

#include "core/memory.h"
#include "tests/support/random_scenes.h"

static void put_entities(ns_json *json, const char *key, const ns_entities *entities,
                         const int32_t *map)
{
    ns_json_object(json, key);
    ns_json_array(json, "rows");
    for (int i = 0; i < entities->count; i++) {
        const ns_entity *entity = &entities->list[i];
        int32_t row[] = {
            [4] = entity->category, (int32_t)(entity->score * RANDOM_LEVELS), entity->crowd};
        for (int k = 0; k < 4; k++)
            row[k] = (int32_t)entity->box[k];
        ns_json_ints(json, NULL, row, NS_COUNT(row));
    }
    ns_json_end_array(json);
    ns_json_ints(json, "map", map, RANDOM_HEIGHT * RANDOM_WIDTH);
    ns_json_end_object(json);
}

static void put_scene(ns_json *json, const random_scene *made)
{
    const ns_scene *scene = &made->scene;
    ns_json_object(json, NULL);
    put_entities(json, "truths", &scene->annotated, made->true_map);
    put_entities(json, "predictions", &scene->detected, made->predicted_map);
    ns_json_array(json, "relations");
    for (int i = 0; i < scene->relation_count; i++) {
        ns_relation r = scene->relations[i];
        for (int repeat = 0; repeat < r.repeats; repeat++)
            ns_json_ints(json, NULL, (int32_t[]){r.subject, r.object, r.predicate}, 3);
    }
    ns_json_end_array(json);
    ns_json_array(json, "probabilities");
    for (int i = 0; i < scene->detected.count * scene->detected.count * RANDOM_PREDICATES; i++)
        ns_json_int(json, NULL, (int64_t)(made->probabilities[i] * RANDOM_LEVELS));
    ns_json_end_array(json);
    ns_json_end_object(json);
}

int main(int count, char **arguments)
{
    static const char *const protocols[] = {"vg", "openpsg", "sgbench", "singlempo"};
    if (count != 5) {
        fputs("usage: scene-file SEED SCENES boxes|masks detected|given\n", stderr);
        return NS_BAD_INPUT;
    }
    random_case recipe = {.seed = strtoull(arguments[1], NULL, 10),
                          .scenes = (int)strtol(arguments[2], NULL, 10),
                          .masks = strcmp(arguments[3], "masks") == 0,
                          .given_regions = strcmp(arguments[4], "given") == 0};
    ns_json *json = ns_json_new(false);
    ns_json_array(json, "scenes");
    for (int i = 0; i < recipe.scenes; i++) {
        random_scene *made = random_scene_new(&recipe, i);
        put_scene(json, made);
        random_scene_free(made);
    }
    ns_json_end_array(json);
    for (int p = 0; p < NS_COUNT(protocols); p++) {
        recipe.protocol = (ns_match_protocol)(NS_PROTOCOL_VG + p);
        random_scores scores = score_random_scenes(&recipe, ns_comm_solo());
        ns_json_object(json, protocols[p]);
        ns_recall_json(json, &scores.recall);
        ns_json_real(json, "ap50", scores.ap50);
        ns_json_end_object(json);
    }
    char *text = ns_json_finish(json);
    puts(text);
    free(text);
    return 0;
}
