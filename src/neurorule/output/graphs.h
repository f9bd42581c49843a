/* Predicted scene graphs, one after another, as JSON lines, CSV and DOT
 * (docs/models/neurorule.md). */
#ifndef NS_NEURORULE_OUTPUT_GRAPHS_H
#define NS_NEURORULE_OUTPUT_GRAPHS_H

#include "neurorule/inference/scene_graph.h"

#define NS_TRIPLES_HEADER                                                                 \
    "source,image,subject,subject_class,predicate,object,object_class,probability,score," \
    "subject_x1,subject_y1,subject_x2,subject_y2,object_x1,object_y1,object_x2,object_y2\n"

void ns_write_graph_json(FILE *out, const ns_scene_graph *graph);
void ns_write_graph_triples(FILE *out, const ns_scene_graph *graph);
void ns_write_graph_dot(FILE *out, const ns_scene_graph *graph);

/* Members for the object that is open: the image with its entities, and one triplet. */
void ns_json_scene(ns_json *json, const ns_scene_graph *graph);
void ns_json_triplet(ns_json *json, const ns_scene_graph *graph, const ns_ranked_triplet *triplet);

#endif
