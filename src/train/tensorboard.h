/* A run as TensorBoard shows it. Only rank 0 calls these.
 *
 * A cell of log.csv is a point of MODEL/COLUMN at its line's step. MODEL is "train" in all phases
 * of the main model, and the phase for a side model, which counts its own steps. Where a model
 * counts anew, it is another: "proxy-2". The curves are made from log.csv again by every job. */
#ifndef NS_TRAIN_TENSORBOARD_H
#define NS_TRAIN_TENSORBOARD_H

#include "core/error.h"

typedef struct ns_tensorboard ns_tensorboard;

/* Writes nothing. Call it before log.csv changes, whose time stands in for unknown ones. The phases
 * of side models are separated by spaces, or NULL. Both texts must outlive it. */
ns_tensorboard *ns_tensorboard_new(const char *folder, const char *side_phases);

/* Accepts NULL. */
void ns_tensorboard_free(ns_tensorboard *board);

/* Replaces the folder's events by those of its config and log. */
ns_status ns_tensorboard_begin(ns_tensorboard *board, ns_error *err);

/* For each new line of the log. Until it has begun this only notes the time, and the line must be
 * in the file by then. */
ns_status ns_tensorboard_log(ns_tensorboard *board, const char *line, ns_error *err);

/* Adds the gallery, and the figures of the splits in the text of metrics.json. */
ns_status ns_tensorboard_finish(ns_tensorboard *board, const char *metrics, ns_error *err);

#endif
