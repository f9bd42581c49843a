/* Successive halving (Jamieson and Talwalkar, 2016): the rule of a sweep file, and the decisions
 * that follow from the cells' validation figures alone. Nothing here is collective. */
#ifndef NS_TRAIN_HALVING_H
#define NS_TRAIN_HALVING_H

#include "core/config.h"

#define NS_MAX_RUNGS 16
#define NS_LOSS_COLUMN "validation_loss"

/* Round r trains up to rung r, and the one after the last rung to the end. */
typedef struct {
    int rungs; /* 0 for a sweep that drops nothing */
    int epochs[NS_MAX_RUNGS];
    double factor;
    const char *figure; /* a column of log.csv, or NULL for the family's score; the file owns it */
    char place[1024];   /* FILE:LINE, for messages */
} ns_halving;

ns_status ns_halving_read(ns_halving *halving, const struct config_setting_t *group,
                          const char *path, ns_error *err);

/* Fails unless a family with this score logs the figure. */
ns_status ns_halving_check_figure(const ns_halving *halving, const char *score, ns_error *err);

bool ns_halving_is_by_loss(const ns_halving *halving);

/* Cells compete only if their data, task and scoring hash alike. The seeds of a setting do. */
uint64_t ns_bracket_hash(const ns_config *config);
uint64_t ns_setting_hash(const ns_config *config);

/* Of the best validation up to a rung; both NaN if there was none. */
typedef struct {
    double score, loss;
} ns_rung_figure;

typedef struct {
    int bracket, setting; /* each numbered from 0 through the sweep */
    int reached;          /* rungs; a finished cell has reached all */
    bool failed;
    ns_rung_figure *figures; /* [reached] */

    /* What ns_halving_decide finds. */
    int round;    /* the last one that it has been admitted to */
    bool dropped; /* at the rung that ends that round */
} ns_contender;

/* How one cell's setting fared at one rung. */
typedef struct {
    int rung, cell;
    ns_rung_figure mean; /* over its seeds; NaN if one has no figure */
    int place, rivals, kept;
    bool has_failure, dropped;
} ns_decision;

typedef struct {
    ns_decision *items; /* by rung, then cell; the caller frees them */
    int count;
    int expected[NS_MAX_RUNGS + 1]; /* cells in each round, if there are no ties */
} ns_decisions;

/* A bracket's rung is decided once each of its cells there has reached it or failed. */
ns_decisions ns_halving_decide(const ns_halving *halving, ns_contender *cells, int count);

#endif
