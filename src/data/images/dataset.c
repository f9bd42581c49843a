#include "data/images/dataset.h"

#include <stdlib.h>

const char *const ns_manifest_keys[NS_SPLITS] = {"data.train", "data.validation", "data.test",
                                                 "data.ood1_file", "data.ood2_file"};

static void free_sources(ns_example_origin *sources, int64_t count)
{
    for (int64_t at = 0; sources && at < count; at++) {
        free(sources[at].id);
        free(sources[at].label);
    }
    free(sources);
}

void ns_split_free(ns_split *split)
{
    free_sources(split->example_origins, split->examples);
    free_sources(split->unsatisfiable, split->dropped[NS_UNSATISFIABLE]);
    for (int64_t image = 0; split->origins && image < split->images.count; image++)
        free(split->origins[image].image);
    free(split->origins);
    ns_image_set_free(&split->images);
    ns_image_set_free(&split->features);
    free(split->image_of);
    free(split->labels);
    free(split->file);
    free(split->place);
    free(split->given);
    free(split->withheld);
    free(split->contents);
    *split = (ns_split){0};
}

void ns_dataset_free(ns_dataset *dataset)
{
    for (int id = 0; id < NS_SPLITS; id++) {
        ns_split_free(&dataset->splits[id]);
        free(dataset->truth[id]);
    }
    *dataset = (ns_dataset){0};
}
