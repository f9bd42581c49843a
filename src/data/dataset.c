#include "data/dataset.h"

#include <stdlib.h>

const char *const ns_split_names[NS_SPLITS] = {"train", "validation", "test", "ood1", "ood2"};

void ns_dataset_free(ns_dataset *dataset)
{
    for (int id = 0; id < NS_SPLITS; id++) {
        ns_split *split = &dataset->splits[id];
        free(split->picture_of);
        free(split->labels);
        free(split->pictures.pixels);
        free(split->file);
        free(split->place);
        free(dataset->truth[id]);
    }
    *dataset = (ns_dataset){0};
}
