/* The triplets that a model ranks highest in one scene. */
#ifndef NS_NEURORULE_INFERENCE_SCENE_GRAPH_H
#define NS_NEURORULE_INFERENCE_SCENE_GRAPH_H

#include "io/images/image.h"
#include "neurorule/eval/ranking.h"
#include "neurorule/inference/scene_prediction.h"

/* It owns its triplets alone. */
typedef struct {
    const ns_scene_vocabulary *vocabulary;
    const char *source; /* the split or the file that the scene is from */
    ns_scene scene;
    bool detected; /* which of the scene's entities the model got */
    ns_scene_prediction prediction;
    int count;
    ns_ranked_triplet *triplets; /* best first */
    const bool *defined;   /* NULL, or by predicate: these are offered beside a pair's likeliest */
    const ns_image *image; /* to draw over; or NULL */
} ns_scene_graph;

typedef struct {
    int top_k;
    double min_score;
    bool graph_constraint;
    /* NULL, or "SUBJECT,PREDICATE,OBJECT". An entity is a number, a class or a label; an empty part
     * fits all. */
    const char *pattern;
} ns_triplet_choice;

/* Fills in the triplets, which the caller frees. Only a pattern can fail, with the cause alone. */
ns_status ns_choose_triplets(ns_scene_graph *graph, const ns_triplet_choice *choice, ns_error *err);

/* Where the triplet is in the prediction's [M][P] arrays. Its pair must have been kept. */
static inline int64_t ns_triplet_place(const ns_scene_graph *graph, int subject, int object,
                                       int predicate)
{
    int64_t row = ns_row_of(&graph->prediction.pairs, subject, object);
    return row * graph->vocabulary->predicates.count + predicate;
}

double ns_triplet_probability(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

/* The annotated entity that this one is or matches, or −1. */
int ns_annotated_entity(const ns_scene_graph *graph, int entity);
bool ns_triplet_is_annotated(const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

const char *ns_entity_class(const ns_scene_graph *graph, int entity);

/* "person#3", printable. The caller frees it. */
char *ns_entity_label(const ns_scene_graph *graph, int entity);

#endif
