#include "data/images/outline.h"

#include <errno.h>
#include <string.h>

#include "data/images/given.h"
#include "data/manifest/image_outline.h"
#include "data/synthetic/generate.h"

static ns_status blacken(ns_split *split, ns_error *err)
{
    split->is_outline = true;
    split->images.file = fopen("/dev/zero", "re");
    return split->images.file ? NS_OK : ns_fail(err, NS_FAILED, "/dev/zero: %s", strerror(errno));
}

ns_status ns_dataset_outline(ns_dataset *dataset, const ns_config *config, ns_extent later_size,
                             const ns_knowledge *knowledge, ns_comm *host, ns_error *err)
{
    *dataset = (ns_dataset){0};
    ns_dataset_settings settings = ns_dataset_settings_from(config);
    if (settings.format == NS_MNIST_FORMAT)
        return ns_dataset_load_for_size(dataset, config, later_size, knowledge, host, err);
    NS_TRY(ns_dataset_settings_check(&settings, later_size.height > 0, err));
    NS_TRY(settings.generator
               ? ns_outline_generated(dataset, &settings, knowledge, err)
               : ns_outline_manifests(dataset, &settings, later_size, knowledge, err));
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++)
        NS_TRY(blacken(&dataset->splits[id], err));
    return ns_give_per_value(dataset, &settings, &knowledge->vocabulary, err);
}
