/* From a config to a finished run folder. */
#ifndef NS_API_TRAIN_H
#define NS_API_TRAIN_H

#include "api/workspace.h"

/* Collective. Loads, trains and scores. A finished run is left alone, and gives no metrics. In a
 * sweep, failure.txt also tells of failures before training began. */
ns_status ns_workspace_train(ns_workspace *workspace, const char *folder, ns_run_mode mode,
                             ns_error *err);

#endif
