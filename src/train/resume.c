#include "train/resume.h"

#include "core/config_syntax.h"
#include "core/memory.h"
#include "core/text.h"
#include "train/checkpoint.h"
#include "train/edition.h"
#include "train/folder.h"
#include "train/provenance.h"

const char *const ns_run_state_names[NS_RUN_STATES] = {
    "not started", "running", "broken off", "failed", "finished", "paused", "dropped"};

/* It only says where, how fast or under what name a run is made, or how it is applied. */
static bool is_incidental(const ns_key *key)
{
    return ns_key_matches(key->name,
                          "name threads device gpu.graphs gpu.recompute comm.* egp.cache "
                          "data.cache train.max_seconds train.checkpoint_steps "
                          "train.micro_batch detector.*");
}

static bool is_limit(const ns_key *key)
{
    return ns_key_matches(key->name, "train.epochs train.max_steps train.patience "
                                     "train.untimed_steps train.timed_steps train.timed_seconds");
}

/* train.max_steps only cuts a run short, so a change that does not reach it changes nothing. */
static bool shapes_the_steps(const ns_key *key)
{
    return ns_key_matches(key->name, "train.epochs train.patience");
}

bool ns_key_is_input(const ns_key *key)
{
    return key->type == NS_KEY_PATH && !is_incidental(key);
}

static bool is_binding(const ns_key *key)
{
    return !is_incidental(key) && !is_limit(key) && !ns_key_is_input(key);
}

/* A run without provenance has no digest of pretrained weights. */
static bool is_binding_without_provenance(const ns_key *key)
{
    return is_binding(key) ||
           ns_key_matches(key->name, "model.weights egp.proxy.weights vision.weights");
}

static bool differ(const ns_config *a, const ns_config *b, ns_key_filter *counts)
{
    char *list = ns_config_differences(a, b, counts);
    bool any = list != NULL;
    free(list);
    return any;
}

/* The provenance counts before config.cfg, which may have been edited to resume from. */
static ns_status read_settings(ns_config **saved, const char *folder, const ns_config *like,
                               ns_error *err)
{
    *saved = NULL;
    ns_provenance provenance;
    ns_status status = ns_provenance_read(&provenance, folder, err);
    if (status == NS_OK && provenance.settings) {
        char *path = ns_run_path(folder, NS_RUN_PROVENANCE);
        status = ns_config_read_string(*saved = ns_config_new_like(like), provenance.settings, path,
                                       err);
        ns_edition_apply(*saved);
        free(path);
    } else if (status == NS_OK) {
        status = ns_folder_read_config(saved, folder, like, err);
    }
    ns_provenance_free(&provenance);
    return status;
}

ns_status ns_check_unedited(const char *folder, const ns_config *config, ns_error *err)
{
    ns_config *saved;
    ns_status status = read_settings(&saved, folder, config, err);
    const ns_key *key;
    for (int i = 0; status == NS_OK && (key = ns_config_key(config, i)) != NULL; i++) {
        if (is_binding(key) && ns_config_is_set(config, key->name) &&
            !ns_config_same(saved, config, key->name))
            status = ns_config_fail(config, key->name, err,
                                    "has been edited since the run was trained; restore it, and "
                                    "give changes with --set");
    }
    ns_config_free(saved);
    return status;
}

static ns_status compare_settings(ns_resumption *r, const char *folder, const ns_config *saved,
                                  const ns_config *config, ns_error *err)
{
    char *binding = ns_config_differences(
        saved, config,
        ns_folder_has(folder, NS_RUN_PROVENANCE) ? is_binding : is_binding_without_provenance);
    char *limits = ns_config_differences(saved, config, is_limit);
    ns_status status =
        binding ? ns_fail(err, NS_BAD_INPUT, "%s/%s: cannot resume with other settings: %s", folder,
                          NS_RUN_CONFIG, binding)
                : NS_OK;
    r->moved = differ(saved, config, ns_key_is_input);
    r->new_limits = limits != NULL;
    r->needs_steps = r->has_results && differ(saved, config, shapes_the_steps);
    r->finished = r->has_results && !r->new_limits && ns_folder_has(folder, NS_RUN_MODEL);
    ns_error_set(&r->limits, "%s", limits ? limits : "");
    free(binding);
    free(limits);
    return status;
}

static ns_status refuse_missing(const char *folder, const char *file, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s: cannot resume: %s is missing", folder, file);
}

static ns_status need_checkpoint(const ns_resumption *r, const char *folder, ns_error *err)
{
    return r->finished || ns_folder_has_checkpoint(folder)
               ? NS_OK
               : refuse_missing(folder, NS_RUN_CHECKPOINT, err);
}

static bool scales_its_rate(const ns_config *config)
{
    int64_t reference = ns_config_int(config, "train.reference_batch");
    return reference != 0 && reference != ns_config_int(config, "train.batch");
}

ns_status ns_resume_check_settings(ns_resumption *resumption, const char *folder,
                                   const ns_config *config, ns_error *err)
{
    *resumption = (ns_resumption){.has_results = ns_folder_has(folder, NS_RUN_METRICS)};
    if (!ns_folder_holds_work(folder))
        return NS_OK;
    if (!ns_folder_has(folder, NS_RUN_CONFIG))
        return refuse_missing(folder, NS_RUN_CONFIG, err);
    ns_config *saved;
    ns_status status = read_settings(&saved, folder, config, err);
    /* No reference batch is the same as the run's own. */
    if (status == NS_OK && !scales_its_rate(saved) && !scales_its_rate(config)) {
        char *same = ns_format("train.reference_batch=%d",
                               (int)ns_config_int(config, "train.reference_batch"));
        status = ns_config_set(saved, same, err);
        free(same);
    }
    if (status == NS_OK)
        status = compare_settings(resumption, folder, saved, config, err);
    ns_config_free(saved);
    NS_TRY(status);
    return need_checkpoint(resumption, folder, err);
}

static ns_status refuse_change(const char *folder, const char *what, ns_error *err)
{
    return ns_fail(
        err, NS_BAD_INPUT,
        "%s: cannot resume: %s changed since it was trained; --overwrite trains it again", folder,
        what);
}

static ns_status compare_data(ns_resumption *r, const char *folder, const ns_data_digest *then,
                              const ns_data_digest *now, ns_error *err)
{
    if (then->training != now->training)
        return refuse_change(folder, "the data has", err);
    if (then->weights != now->weights)
        return refuse_change(folder, "the pretrained weights have", err);
    bool same_splits = memcmp(then->splits, now->splits, sizeof now->splits) == 0;
    if (!r->finished || (same_splits && then->truth == now->truth))
        return NS_OK;
    r->finished = false;
    if (r->moved)
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: cannot resume: the data that it was scored on has changed; nesy eval "
                   "scores it on what --set names, and --overwrite trains it again",
                   folder);
}

/* The checkpoint knows only what training read. */
static ns_status compare_with_checkpoint(ns_resumption *r, const char *folder,
                                         const ns_data_digest *now, ns_error *err)
{
    uint64_t training;
    if (r->finished && ns_checkpoint_fingerprint(folder, &training) && training != now->training)
        return refuse_change(folder, "the data has", err);
    r->finished &= !r->moved;
    return NS_OK;
}

ns_status ns_resume_check_data(ns_resumption *resumption, const char *folder,
                               const ns_data_digest *data, ns_error *err)
{
    if (!ns_folder_holds_work(folder))
        return NS_OK;
    ns_provenance provenance;
    ns_status status = ns_provenance_read(&provenance, folder, err);
    if (status == NS_OK)
        status = provenance.settings ? compare_data(resumption, folder, &provenance.data, data, err)
                                     : compare_with_checkpoint(resumption, folder, data, err);
    ns_provenance_free(&provenance);
    NS_TRY(status);
    return need_checkpoint(resumption, folder, err);
}

static bool read_failure(const char *folder, ns_error *why)
{
    char *path = ns_run_path(folder, NS_RUN_FAILURE), *text;
    size_t size;
    bool failed = ns_read_file(path, sizeof why->message, &text, &size, why) == NS_OK;
    ns_error_set(why, "%.*s", failed ? (int)strcspn(text, "\n") : 0, failed ? text : "");
    free(text);
    free(path);
    return failed;
}

ns_run_state ns_resume_inspect(ns_resumption *resumption, const char *folder,
                               const ns_config *config, ns_error *why)
{
    *resumption = (ns_resumption){0};
    why->message[0] = '\0';
    if (ns_folder_is_locked(folder))
        return NS_RUN_RUNNING;
    if (ns_resume_check_settings(resumption, folder, config, why) != NS_OK)
        return NS_RUN_FAILED;
    return resumption->finished        ? NS_RUN_FINISHED
           : read_failure(folder, why) ? NS_RUN_FAILED
           : ns_folder_is_used(folder) ? NS_RUN_BROKEN_OFF
                                       : NS_RUN_NOT_STARTED;
}
