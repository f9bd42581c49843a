#include "train/held_out.h"

#include "core/text.h"
#include "train/checkpoint.h"

/* A run's own validation split has been through data.overlap, as it was then. */
ns_status ns_check_unseen(const ns_provenance *run, const char *folder, const ns_config *config,
                          const ns_data_digest *data, ns_split_id last, ns_error *err)
{
    if (strcmp(ns_config_text(config, "data.overlap"), "keep") == 0)
        return NS_OK;
    for (ns_split_id id = NS_VALIDATION; id <= last; id++) {
        bool own = id == NS_VALIDATION && run->data.splits[id] == data->splits[id];
        int64_t seen = own ? 0 : ns_provenance_seen(run, data, id);
        if (seen > 0)
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: was trained on %s of this %s split; keep the examples, the seed "
                           "and the shares that it had, or give pictures that it has not seen",
                           folder, ns_plural(seen, "picture").text, ns_split_names[id]);
    }
    return NS_OK;
}

static bool assigns(const ns_config *config, const char *keys, const char *but)
{
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        if (ns_key_matches(key->name, keys) && !ns_key_matches(key->name, but) &&
            ns_config_is_assigned(config, key->name))
            return true;
    }
    return false;
}

#define DATA_KEYS "data.* knowledge.* open.* seed task"
#define FILE_KEYS "data.validation data.test data.ood1_file data.ood2_file"

static bool asks_for_another(const ns_config *config, ns_split_id id)
{
    return assigns(config, ns_manifest_keys[id], "") ||
           assigns(config, DATA_KEYS, "data.cache " FILE_KEYS);
}

static ns_status check_own(const ns_provenance *run, const char *folder, const ns_config *config,
                           const ns_data_digest *data, ns_error *err)
{
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++) {
        /* Giving a file for one split returns what was held out for it to the others. */
        bool follows = id <= NS_TEST && assigns(config, "data.validation data.test", "");
        if (run->data.splits[id] != data->splits[id] && !asks_for_another(config, id) && !follows)
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: its %s split has changed since it was trained; to score the data "
                           "as it is now, name its file or folder with --set",
                           folder, ns_split_names[id]);
    }
    return NS_OK;
}

/* The checkpoint cannot say which pictures it has learned from, only whether these are the same. */
static ns_status check_by_checkpoint(const char *folder, const ns_config *config,
                                     const ns_data_digest *data, ns_error *err)
{
    uint64_t training;
    if (data->training == 0 || !ns_checkpoint_fingerprint(folder, &training) ||
        training == data->training)
        return NS_OK;
    if (assigns(config, DATA_KEYS, "data.cache") &&
        !assigns(config, "data.train data.annotations data.validation_share data.test_share seed",
                 ""))
        return NS_OK;
    return ns_fail(
        err, NS_BAD_INPUT,
        "%s: its training data has changed, so what is held out now may have trained it; "
        "restore the data, or give a file of other pictures with --set data.test",
        folder);
}

ns_status ns_check_held_out(const char *folder, const ns_config *config, const ns_data_digest *data,
                            ns_error *err)
{
    ns_provenance run;
    ns_status status = ns_provenance_read(&run, folder, err);
    if (status == NS_OK)
        status = run.settings ? check_own(&run, folder, config, data, err)
                              : check_by_checkpoint(folder, config, data, err);
    if (status == NS_OK)
        status = ns_check_unseen(&run, folder, config, data, NS_SPLITS - 1, err);
    ns_provenance_free(&run);
    return status;
}
