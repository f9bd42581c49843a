#include "data/load.h"

#include "data/compose.h"
#include "data/mnist.h"

#define MOST_EXAMPLES 1e8

const ns_key ns_data_keys[] = {
    {"data.format", NS_KEY_CHOICE, "mnist", .choices = "mnist"},
    {"data.dir", NS_KEY_PATH, .fallback = NULL},
    {"data.combinations", NS_KEY_TABLE, "()", .high = NS_MOST_CLASSES - 1},
    {"data.ood1", NS_KEY_TABLE, "()", .high = NS_MOST_CLASSES - 1},
    {"data.ood2", NS_KEY_TABLE, "()", .high = NS_MOST_CLASSES - 1},
    {"data.train_examples", NS_KEY_INT, "0", .high = MOST_EXAMPLES},
    {"data.validation_examples", NS_KEY_INT, "0", .high = MOST_EXAMPLES},
    {"data.test_examples", NS_KEY_INT, "5000", .low = 1, .high = MOST_EXAMPLES},
    {"data.validation_share", NS_KEY_REAL, "0.1", .low = 0.001, .high = 0.9},
    {0},
};

ns_status ns_dataset_load(ns_dataset *dataset, const ns_config *config,
                          const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    return ns_comm_agree(host, ns_dataset_compose(dataset, config, knowledge, err), err);
}
