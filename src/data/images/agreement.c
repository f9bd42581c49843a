#include "data/images/agreement.h"

#include "core/random.h"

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
    uint64_t first = key;
    host->broadcast(host, &first, sizeof first, 0);
    ns_status status = NS_OK;
    if (first != key)
        status = ns_fail(err, NS_BAD_INPUT, "the manifests differ from what rank 0 read");
    return ns_comm_agree(host, status, err);
}
