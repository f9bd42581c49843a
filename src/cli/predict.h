/* nesy predict for each family. Each chooses, opens and fills the outlets. */
#ifndef NS_CLI_PREDICT_H
#define NS_CLI_PREDICT_H

#include "cli/outputs.h"
#include "cli/workspace.h"

ns_status ns_predict_concepts(ns_workspace *workspace, ns_outputs *outputs, ns_error *err);
ns_status ns_predict_scenes(const ns_invocation *call, ns_outputs *outputs, ns_error *err);

#endif
