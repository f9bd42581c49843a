/* A sweep file: a grid over configs, variants, keys and seeds (docs/guide/clusters.md).
 * Not collective. */
#ifndef NS_TRAIN_SWEEP_H
#define NS_TRAIN_SWEEP_H

#include "train/halving.h"

typedef struct ns_sweep ns_sweep;

/* Free *out on failure too. */
ns_status ns_sweep_read(ns_sweep **out, const char *path, ns_error *err);
void ns_sweep_free(ns_sweep *sweep);

/* Cells are numbered from 0, with the seed changing fastest and the config slowest. */
int ns_sweep_cells(const ns_sweep *sweep);

const ns_halving *ns_sweep_halving(const ns_sweep *sweep);

/* Its place in `configs`. */
int ns_sweep_config_number(const ns_sweep *sweep, int cell);

/* Whether this cell is among a few that together try every value on every config. */
bool ns_sweep_is_sample(const ns_sweep *sweep, int cell);

/* Whether the grid or the seeds give values to this key. */
bool ns_sweep_varies(const ns_sweep *sweep, const char *key);

/* The caller frees these. The folder is relative, and stays the same when the grid gains values. */
char *ns_sweep_config_path(const ns_sweep *sweep, int cell);
char *ns_sweep_folder(const ns_sweep *sweep, int cell);

/* Applies the cell's settings and its name to its config, which has been read. */
ns_status ns_sweep_configure(const ns_sweep *sweep, int cell, ns_config *config, ns_error *err);

#endif
