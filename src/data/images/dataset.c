#include "data/images/dataset.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "core/random.h"

const char *const ns_manifest_keys[NS_SPLITS] = {"data.train", "data.validation", "data.test",
                                                 "data.ood1_file", "data.ood2_file"};

uint64_t ns_pictures_hash(uint64_t key, const ns_pictures *pictures)
{
    if (pictures->mapped)
        return ns_subkey(key, pictures->digest);
    return ns_hash(key, pictures->pixels, (size_t)pictures->count * ns_picture_bytes(pictures));
}

void ns_pictures_free(ns_pictures *pictures)
{
    if (pictures->mapped)
        munmap(pictures->pixels, pictures->mapped);
    else
        free(pictures->pixels);
    *pictures = (ns_pictures){0};
}

void ns_split_free(ns_split *split)
{
    for (int64_t picture = 0; split->origins && picture < split->pictures.count; picture++)
        free(split->origins[picture].image);
    free(split->origins);
    ns_pictures_free(&split->pictures);
    ns_pictures_free(&split->features);
    free(split->picture_of);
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
