/* A run that successive halving pauses at a rung, and what its folder tells of that. Nothing here
 * is collective. */
#ifndef NS_TRAIN_PAUSE_H
#define NS_TRAIN_PAUSE_H

#include "train/halving.h"

/* The latest epoch after which the run has been paused, or 0. Its log is final up to there. */
int ns_paused_epoch(const char *folder);
ns_status ns_note_pause(const char *folder, int epoch, ns_error *err);

/* Reads figures[rungs], those of the first rungs, from the log. `score` is the family's. */
ns_status ns_read_rung_figures(ns_rung_figure *figures, int rungs, const ns_halving *halving,
                               const char *folder, const char *score, ns_error *err);

#endif
