#include "data/images/dataset_digest.h"

#include "core/memory.h"
#include "core/random.h"
#include "data/cache.h"

/* A sum over the examples, so that their order and ids do not count. */
static uint64_t hash_examples(const ns_split *split, const ns_knowledge *knowledge)
{
    int objects = knowledge->vocabulary.objects, label_size = knowledge->diagram.label_size;
    uint64_t sum = 0;
    for (int64_t example = 0; example < split->examples; example++) {
        uint64_t key =
            ns_hash(0, split->labels + example * label_size, (size_t)label_size * sizeof(int32_t));
        for (int object = 0; object < objects; object++) {
            int32_t image = split->image_of[example * objects + object];
            if (image < 0)
                continue;
            key = split->contents[image] != NS_ANONYMOUS
                      ? ns_subkey(key, split->contents[image])
                      : ns_hash_image(key, &split->images, image);
        }
        sum += key;
    }
    return sum;
}

static uint64_t hash_values(uint64_t key, const ns_split *split, const int32_t *values,
                            int concepts)
{
    uint64_t sum = 0;
    for (int64_t image = 0; values && image < split->images.count; image++)
        sum += ns_hash(split->contents[image], values + image * concepts,
                       (size_t)concepts * sizeof *values);
    return ns_subkey(key, sum);
}

static uint64_t hash_truth(const ns_dataset *dataset, int concepts)
{
    const ns_split *train = &dataset->splits[NS_TRAIN];
    uint64_t key = hash_values(0, train, train->withheld, concepts);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        key = hash_values(key, &dataset->splits[id], dataset->truth[id], concepts);
    return key;
}

ns_data_digest ns_dataset_digest(const ns_dataset *dataset, const ns_knowledge *knowledge)
{
    ns_data_digest digest = {.truth = hash_truth(dataset, knowledge->vocabulary.concepts),
                             .source = dataset->source};
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const ns_split *split = &dataset->splits[id];
        digest.splits[id] = hash_examples(split, knowledge);
        digest.counts[id] = split->images.count;
        digest.contents[id] = ns_duplicate(split->contents, split->images.count, sizeof(uint64_t));
    }
    return digest;
}

uint64_t ns_dataset_hash(const ns_dataset *dataset, const ns_knowledge *knowledge)
{
    int concepts = knowledge->vocabulary.concepts;
    const ns_split *train = &dataset->splits[NS_TRAIN];
    uint64_t key = hash_values(hash_truth(dataset, concepts), train, train->given, concepts);
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        key = ns_subkey(key, hash_examples(&dataset->splits[id], knowledge));
    return key;
}

ns_status ns_dataset_agree(const ns_dataset *dataset, const ns_knowledge *knowledge, uint64_t key,
                           ns_comm *host, ns_error *err)
{
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const ns_split *split = &dataset->splits[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        size_t images = (size_t)split->images.count * sizeof(int32_t);
        key = ns_hash(key, split->image_of, each * knowledge->vocabulary.objects);
        key = ns_hash(key, split->labels, each * knowledge->diagram.label_size);
        key =
            ns_hash(key, split->given, split->given ? images * knowledge->vocabulary.concepts : 0);
    }
    return ns_check_same_data(host, key, "the manifests differ from what rank 0 read", err);
}
