#include "train/edition.h"

#include <stdlib.h>

#include "core/memory.h"
#include "train/folder.h"

#define KEY "defaults"

const ns_key ns_edition_keys[] = {
    {KEY, NS_KEY_INT, "2", .low = 1, .high = 2,
     .meaning = "The edition of the defaults. 1 gives those of release 0.1.0. A resumed run keeps "
                "its own."},
    {0},
};

/* A run's config sets every key of its time and family, also these, which nobody types together. */
static bool was_written_by_a_run(const ns_config *config)
{
    static const char *const keys[] = {"family",
                                       "comm.timeout",
                                       "train.checkpoint_steps",
                                       "egp.naming_budget",
                                       "method.stage2_weight_decay",
                                       "rules.last_temperature",
                                       "loss.max_class_weight"};
    bool all = true;
    for (int i = 0; i < NS_COUNT(keys); i++)
        all &= !ns_config_has(config, keys[i]) || ns_config_is_set(config, keys[i]);
    return all;
}

void ns_edition_apply(ns_config *config)
{
    if (was_written_by_a_run(config))
        ns_config_set_default(config, KEY, "1");
    if (ns_config_int(config, KEY) == 1)
        ns_config_use_former(config);
}

ns_status ns_folder_read_config(ns_config **saved, const char *folder, const ns_config *like,
                                ns_error *err)
{
    char *path = ns_run_path(folder, NS_RUN_CONFIG);
    ns_status status = ns_config_read(*saved = ns_config_new_like(like), path, err);
    free(path);
    NS_TRY(status);
    ns_edition_apply(*saved);
    return ns_config_complete(*saved, err);
}

/* Without a checkpoint or a model, a run starts afresh. */
static bool is_of_first_edition(const ns_config *like, const char *folder)
{
    if (!ns_folder_holds_work(folder))
        return false;
    ns_config *saved;
    ns_error ignored; /* resuming reports it */
    bool first = ns_folder_read_config(&saved, folder, like, &ignored) == NS_OK &&
                 ns_config_int(saved, KEY) == 1;
    ns_config_free(saved);
    return first;
}

void ns_edition_adopt(ns_config *config, const char *folder, ns_comm *host)
{
    bool first = host->rank == 0 && is_of_first_edition(config, folder);
    host->broadcast(host, &first, sizeof first, 0);
    if (!first || ns_config_int(config, KEY) == 1)
        return;
    ns_config_set_default(config, KEY, "1");
    ns_edition_apply(config);
}
