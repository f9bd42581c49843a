/* What a NeuroRule model makes of new scenes. */
#ifndef NS_API_PREDICT_GRAPHS_H
#define NS_API_PREDICT_GRAPHS_H

#include "api/predictor.h"

#define NS_MAX_TRIPLETS 100000
#define NS_PREDICTED_TRIPLETS 20 /* unless --top says otherwise */

/* So many triplets, under the run's eval.graph_constraint. */
ns_triplet_choice ns_top_triplets(const nesy_predictor *predictor, int top);

/* Fills in a graph that has its source, its scene and `detected`, but for the triplets. It is valid
 * until the next call. `next` is NULL, or a scene to prepare, which must last until the predictor
 * closes or runs again. */
ns_status ns_predict_graph(nesy_predictor *predictor, ns_scene_graph *graph, const ns_scene *next,
                           ns_error *err);

#endif
