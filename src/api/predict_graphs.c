#include "api/predict_graphs.h"

#include <inttypes.h>

#include "api/caller_image.h"
#include "api/json_list.h"
#include "api/photographs.h"
#include "core/memory.h"
#include "neurorule/model.h"
#include "neurorule/output/graphs.h"

#define MAX_FRACTION 1.5f /* boxes that all end below it are not in pixels */

ns_triplet_choice ns_top_triplets(const nesy_predictor *predictor, int top)
{
    return (ns_triplet_choice){
        .top_k = top,
        .graph_constraint = ns_scene_predictor_settings(&predictor->scenes)->eval.graph_constraint};
}

ns_status ns_predict_graph(nesy_predictor *predictor, ns_scene_graph *graph, const ns_scene *next,
                           ns_error *err)
{
    ns_scene_predictor *model = &predictor->scenes;
    graph->vocabulary = &model->vocabulary;
    graph->defined = model->rule_base.defined;
    if (ns_scene_predictor_has_vision(model))
        NS_TRY(ns_scene_predictor_extract(model, &graph->scene, next, err));
    graph->prediction = ns_scene_predictor_run(model, &graph->scene, graph->detected);
    return NS_OK;
}

/* What the model takes of a scene. */
typedef struct {
    ns_names classes;
    bool image, finds_entities, finds_classes;
    int features;
} needs;

/* A caller's scene, with what it owns. */
typedef struct {
    ns_scene scene;
    char id[24];
    ns_image image;
    ns_entity entities[NS_MAX_ENTITIES];
    float *features;
} own_scene;

static ns_status take_class(ns_entity *entity, const char *name, const needs *model, ns_error *err)
{
    if (!name)
        return model->finds_classes ? NS_OK : ns_fail(err, NS_BAD_INPUT, "its class_name is NULL");
    if ((entity->category = ns_name_number(&model->classes, name)) >= 0)
        return NS_OK;
    ns_suggestion suggestion = {.word = name};
    for (int i = 0; i < model->classes.count; i++)
        ns_suggest(&suggestion, model->classes.names[i]);
    return ns_fail(err, NS_BAD_INPUT, "the model has no class \"%.80s\"; did you mean \"%.80s\"?",
                   name, suggestion.nearest);
}

/* A box is clipped to the image, but its centre must lie inside. */
static ns_status take_box(ns_entity *entity, const float box[4], const ns_scene *scene,
                          ns_error *err)
{
    for (int axis = 0; axis < 2; axis++) {
        float side = (float)(axis ? scene->height : scene->width), low = box[axis],
              high = box[axis + 2];
        if (!(low <= high && low + high >= 0 && low + high <= 2 * side))
            return ns_fail(
                err, NS_BAD_INPUT,
                "[%g, %g, %g, %g] is no box x1, y1, x2, y2 in an image %d wide and %d high", box[0],
                box[1], box[2], box[3], scene->width, scene->height);
        entity->box[axis] = NS_MAX(low, 0);
        entity->box[axis + 2] = NS_MIN(high, side);
    }
    return NS_OK;
}

static ns_status take_entity(own_scene *own, int at, const nesy_entity *given, const needs *model,
                             ns_error *err)
{
    ns_entity *entity = &own->entities[at];
    *entity = (ns_entity){.score = given->score, .match = -1};
    NS_TRY(take_class(entity, given->class_name, model, err));
    NS_TRY(take_box(entity, given->box, &own->scene, err));
    if (!(given->score > 0 && given->score <= 1))
        return ns_fail(err, NS_BAD_INPUT, "its score is %g; expected above 0 and at most 1",
                       given->score);
    if (model->features == 0)
        return NS_OK;
    if (!given->features)
        return ns_fail(err, NS_BAD_INPUT, "its features are NULL");
    memcpy(own->features + (int64_t)at * model->features, given->features,
           (size_t)model->features * sizeof(float));
    return ns_check_finite(given->features, model->features, err);
}

static ns_status take_entities(own_scene *own, const nesy_scene *given, const needs *model,
                               ns_error *err)
{
    int count = given->entity_count;
    if (count < 0 || count > NS_MAX_ENTITIES)
        return ns_fail(err, NS_BAD_INPUT, "has %d entities; the limit is %d", count,
                       NS_MAX_ENTITIES);
    if (count > 0 && model->finds_entities)
        return ns_fail(err, NS_BAD_INPUT,
                       "has entities, but this model finds its own in the image");
    if (count > 0 && !given->entities)
        return ns_fail(err, NS_BAD_INPUT, "its entities are NULL");
    if (count > 0 && given->feature_count != model->features)
        return ns_fail(err, NS_BAD_INPUT, "has %d features of an entity, but the model takes %d",
                       given->feature_count, model->features);
    own->features = NS_NEW(float, (int64_t)count * model->features);
    float reach = 0;
    for (int at = 0; at < count; at++) {
        if (take_entity(own, at, &given->entities[at], model, err) != NS_OK)
            return ns_fail(err, NS_BAD_INPUT, "entities[%d]: %s", at, err->message);
        reach = fmaxf(reach, fmaxf(own->entities[at].box[2], own->entities[at].box[3]));
    }
    if (count > 0 && reach < MAX_FRACTION && NS_MAX(own->scene.width, own->scene.height) > 1)
        return ns_fail(err, NS_BAD_INPUT,
                       "its boxes look like fractions of the image; give pixels");
    own->scene.annotated = (ns_entities){count, own->entities, own->features, .panoptic = ""};
    return NS_OK;
}

static ns_status take_scene(own_scene *own, const nesy_scene *given, const needs *model,
                            ns_error *err)
{
    ns_scene *scene = &own->scene;
    *scene = (ns_scene){.id = own->id,
                        .image = "",
                        .width = given->width,
                        .height = given->height,
                        .detected.panoptic = ""};
    if (model->image && !given->image)
        return ns_fail(err, NS_BAD_INPUT, "has no image, which a model with vision needs");
    if (!model->image && given->image && given->entity_count != 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "has an image and entities, but this model has no vision; give the entities "
                       "alone, or the image alone for a detector");
    if (given->image) {
        if (ns_image_from_caller(&own->image, given->image, err) != NS_OK)
            return ns_fail(err, NS_BAD_INPUT, "image: %s", err->message);
        if ((scene->width != 0 || scene->height != 0) &&
            (scene->width != own->image.width || scene->height != own->image.height))
            return ns_fail(err, NS_BAD_INPUT, "is %d wide and %d high, but its image is %d and %d",
                           scene->width, scene->height, own->image.width, own->image.height);
        scene->width = own->image.width;
        scene->height = own->image.height;
        scene->decoded = &own->image;
    }
    if (scene->width < 1 || scene->height < 1)
        return ns_fail(err, NS_BAD_INPUT, "needs its width and height");
    return take_entities(own, given, model, err);
}

static ns_status find_needs(needs *found, const nesy_predictor *p, ns_error *err)
{
    ns_feature_sizes given = ns_scene_predictor_model(&p->scenes)->sizes.given;
    ns_sgg_mode mode = ns_scene_predictor_settings(&p->scenes)->mode;
    bool vision = ns_scene_predictor_has_vision(&p->scenes);
    *found = (needs){p->scenes.vocabulary.classes, vision, vision && mode == NS_SGDET,
                     mode == NS_SGCLS, vision ? 0 : given.features};
    if (given.evidence > 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: was trained on planted scenes, and reads evidence that only those have",
                       p->folder);
    return NS_OK;
}

typedef struct {
    const nesy_scene *scenes;
    int64_t count;
    int top;
} request;

static ns_status predict_scene(nesy_predictor *p, const request *r, int64_t number,
                               const needs *model, ns_json_list *list, ns_error *err)
{
    own_scene own = {0};
    snprintf(own.id, sizeof own.id, "%" PRId64, number);
    ns_status status = take_scene(&own, &r->scenes[number], model, err);
    bool photograph = own.scene.decoded && !model->image;
    if (status == NS_OK && photograph)
        status = ns_require_detector(p, "image", err);
    if (status == NS_OK && photograph)
        status = ns_detect(p->detector, &own.scene, err);
    ns_scene_graph graph = {
        .source = "memory", .scene = own.scene, .detected = model->finds_entities || photograph};
    ns_triplet_choice choice = ns_top_triplets(p, r->top);
    if (status == NS_OK)
        status = ns_predict_graph(p, &graph, NULL, err);
    if (status == NS_OK)
        status = ns_choose_triplets(&graph, &choice, err);
    if (status == NS_OK)
        ns_write_graph_json(ns_json_list_next(list), &graph);
    else
        ns_error_set(err, "scenes[%s]: %s", own.id, err->message);
    free(graph.triplets);
    free(own.features);
    free(own.image.pixels);
    return status;
}

static ns_status predict(nesy_predictor *p, const void *arguments, FILE *out, ns_error *err)
{
    const request *r = arguments;
    NS_TRY(ns_predictor_expect(p, NS_NEURORULE, "nesy_predict_graphs", err));
    if (r->top < 1 || r->top > NS_MAX_TRIPLETS)
        return ns_fail(err, NS_BAD_INPUT, "nesy_predict_graphs: top is %d; expected 1 to %d",
                       r->top, NS_MAX_TRIPLETS);
    if (r->count < 0 || (r->count > 0 && !r->scenes))
        return ns_fail(err, NS_BAD_INPUT, "nesy_predict_graphs: scenes is NULL, or count negative");
    needs model;
    NS_TRY(find_needs(&model, p, err));
    ns_json_list list = ns_json_list_begin(out, "graphs");
    ns_status status = NS_OK;
    for (int64_t number = 0; status == NS_OK && number < r->count; number++)
        status = predict_scene(p, r, number, &model, &list, err);
    ns_detector_log_dropped(p->detector);
    NS_TRY(status);
    ns_json_list_end(&list);
    return NS_OK;
}

nesy_status nesy_predict_graphs(nesy_predictor *predictor, const nesy_scene *scenes, int64_t count,
                                int top, char **json)
{
    return ns_predictor_call(__func__, predictor, predict, &(request){scenes, count, top}, json);
}
