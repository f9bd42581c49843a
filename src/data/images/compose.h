/* Composes examples from classed images: the config says which classes appear together, and the
 * knowledge gives each combination its label. */
#ifndef NS_DATA_IMAGES_COMPOSE_H
#define NS_DATA_IMAGES_COMPOSE_H

#include "comm/comm.h"
#include "data/images/dataset.h"
#include "data/images/settings.h"
#include "logic/knowledge.h"

/* Collective. Reads data.dir. The result depends on the config alone. Free it on failure too. */
ns_status ns_dataset_compose(ns_dataset *dataset, const ns_dataset_settings *settings,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err);

#endif
