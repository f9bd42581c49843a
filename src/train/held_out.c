#include "train/held_out.h"

#include "core/text.h"
#include "data/content.h"
#include "data/overlap.h"
#include "train/checkpoint.h"

#define FILE_KEYS "data.validation data.test data.ood1_file data.ood2_file"
#define DEALING_KEYS                                                                     \
    "data.train data.annotations data.validation_share data.test_share data.split_rows " \
    "data.vg150_validation"

/* A run's own validation split has been through data.overlap, as it was then. */
ns_status ns_check_unseen(const ns_provenance *run, const char *folder, const ns_config *config,
                          const ns_data_digest *data, ns_split_id last, ns_error *err)
{
    if (ns_overlap_of(config) == NS_OVERLAP_KEEP)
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

/* Whether --set names a file, or gives another value than the run's, for one of these keys. */
static bool asks_for(const ns_config *config, const ns_config *own, const char *keys,
                     const char *but)
{
    const ns_key *key;
    for (int i = 0; (key = ns_config_key(config, i)) != NULL; i++) {
        if (ns_key_matches(key->name, keys) && !ns_key_matches(key->name, but) &&
            ns_config_is_assigned(config, key->name) &&
            (key->type == NS_KEY_PATH || !ns_config_same(config, own, key->name)))
            return true;
    }
    return false;
}

static bool draws_by_seed(const ns_config *config)
{
    return ns_key_matches(ns_config_text(config, "data.format"),
                          "mnist kandinsky objectmath facades planted");
}

/* Giving a file for validation or test returns what was held out for it to the others. */
static bool asks_for_another(const ns_config *config, const ns_config *own, ns_split_id id)
{
    return asks_for(config, own, ns_manifest_keys[id], "") ||
           asks_for(config, own, "data.validation data.test", "") ||
           asks_for(config, own, "data.* knowledge.* open.*",
                    "data.cache data.skip_bad_pictures " FILE_KEYS) ||
           (draws_by_seed(config) && asks_for(config, own, "seed", ""));
}

ns_status ns_check_held_out(const ns_provenance *run, const char *folder, const ns_config *config,
                            const ns_config *own, const ns_data_digest *data, ns_error *err)
{
    for (ns_split_id id = NS_VALIDATION; id < NS_SPLITS; id++) {
        if (run->data.splits[id] != data->splits[id] && !asks_for_another(config, own, id))
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: its %s split has changed since it was trained; to score the data "
                           "as it is now, name its file or folder with --set",
                           folder, ns_split_names[id]);
    }
    return ns_check_unseen(run, folder, config, data, NS_SPLITS - 1, err);
}

bool ns_differs_from_checkpoint(const char *folder, const ns_data_digest *data)
{
    uint64_t training;
    return data->training != 0 && ns_checkpoint_fingerprint(folder, &training) &&
           training != data->training;
}

ns_status ns_check_without_provenance(const char *folder, const ns_config *config,
                                      const ns_config *own, bool is_intact, ns_error *err)
{
    bool deals_anew =
        (asks_for(config, own, "data.overlap", "") && ns_overlap_of(config) == NS_OVERLAP_SPLIT) ||
        asks_for(config, own, DEALING_KEYS, "") ||
        (ns_key_matches(ns_config_text(config, "data.format"), "mnist") &&
         asks_for(config, own, "seed", ""));
    if (!deals_anew && (is_intact || !ns_config_same(config, own, "data.dir")))
        return NS_OK;
    return ns_fail(
        err, NS_BAD_INPUT,
        "%s: its training data has changed, or the rules or concept labels with it, so what is "
        "held out now may have trained it; restore them, and keep the seed and the shares",
        folder);
}
