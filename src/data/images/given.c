#include "data/images/given.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"

#define KEY "data.labelled_per_value"

/* Walks the images in this order. counts[values] receives how many of each value were given. */
static void give_concept(ns_dataset *dataset, const int32_t *order, int concepts, int concept,
                         int64_t wanted, int64_t *counts)
{
    ns_split *train = &dataset->splits[NS_TRAIN];
    for (int64_t at = 0; at < train->images.count; at++) {
        int64_t cell = (int64_t)order[at] * concepts + concept;
        int32_t value = dataset->truth[NS_TRAIN][cell];
        if (value != NS_UNKNOWN && counts[value] < wanted && train->given[cell] == NS_UNKNOWN) {
            train->given[cell] = value;
            counts[value]++;
        }
    }
}

ns_status ns_give_per_value(ns_dataset *dataset, const ns_dataset_settings *settings,
                            const ns_vocabulary *vocabulary, ns_error *err)
{
    int64_t wanted = settings->labelled_per_value;
    ns_split *train = &dataset->splits[NS_TRAIN];
    if (wanted == 0)
        return NS_OK;
    if (!dataset->truth[NS_TRAIN])
        return ns_config_fail(settings->config, KEY, err, "%s gives no true concepts to hand over",
                              train->file);
    int64_t images = train->images.count;
    if (!train->given) {
        train->given = NS_NEW(int32_t, images * vocabulary->concepts);
        for (int64_t cell = 0; cell < images * vocabulary->concepts; cell++)
            train->given[cell] = NS_UNKNOWN;
    }
    int32_t *order = NS_NEW(int32_t, images);
    ns_permutation(order, images, ns_subkey(settings->seed, NS_FOR_SUPPORT));
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        int64_t *counts = NS_NEW(int64_t, vocabulary->sizes[concept]);
        give_concept(dataset, order, vocabulary->concepts, concept, wanted, counts);
        for (int32_t value = 0; value < vocabulary->sizes[concept]; value++) {
            if (counts[value] < wanted)
                ns_log("%s: training has only %s whose %s is %s", KEY,
                       ns_plural(counts[value], "unlabelled picture").text,
                       vocabulary->names[concept], ns_value_name(vocabulary, concept, value).text);
        }
        free(counts);
    }
    free(order);
    return NS_OK;
}
