#include "api/config.h"

#include "core/memory.h"
#include "data/array_folder.h"
#include "grounding/family.h"
#include "neurorule/family.h"
#include "train/edition.h"

#define MAX_RUN_CONFIG (64 << 20)

static const ns_family *const families[NS_FAMILIES] = {
    [NS_GROUNDING] = &ns_grounding_family, [NS_NEURORULE] = &ns_neurorule_family};

const ns_family *ns_family_of(const nesy_config *config)
{
    return families[config->family];
}

ns_status ns_apply_assignments(ns_config *keys, const char *const *assignments, ns_error *err)
{
    for (const char *const *at = assignments; at && *at; at++)
        NS_TRY(ns_config_set(keys, *at, err));
    return NS_OK;
}

static ns_status read_sources(ns_config *keys, const ns_config_sources *sources, ns_error *err)
{
    NS_TRY(sources->text ? ns_config_read_string(keys, sources->text, sources->path, err)
                         : ns_config_read(keys, sources->path, err));
    if (sources->sweep)
        NS_TRY(ns_sweep_configure(sources->sweep, sources->cell, keys, err));
    return ns_apply_assignments(keys, sources->assignments, err);
}

/* The family decides which keys there are, so a first reading looks at the common ones only. */
static ns_status find_family(ns_family_id *family, const ns_config_sources *sources, ns_error *err)
{
    ns_config *common = ns_config_new();
    ns_config_declare(common, ns_run_keys);
    ns_config_ignore_unknown_keys(common);
    ns_status status = read_sources(common, sources, err);
    if (status == NS_OK)
        *family = ns_run_settings_from(common).family;
    ns_config_free(common);
    return status;
}

static ns_status drop_on_failure(nesy_config **config, ns_status status)
{
    if (status != NS_OK) {
        nesy_config_free(*config);
        *config = NULL;
    }
    return status;
}

ns_status ns_config_from_sources(nesy_config **config, const nesy_session *session,
                                 const ns_config_sources *sources, ns_error *err)
{
    *config = NULL;
    ns_family_id family = NS_GROUNDING;
    NS_TRY(find_family(&family, sources, err));
    *config = NS_NEW(nesy_config, 1);
    **config = (nesy_config){session, family, families[family]->new_config(),
                             .path = ns_format("%s", sources->path)};
    return drop_on_failure(config, read_sources((*config)->keys, sources, err));
}

static ns_status load_on_all_ranks(nesy_config **config, const nesy_session *session,
                                   ns_config_sources sources, ns_error *err)
{
    ns_status status = ns_config_from_sources(config, session, &sources, err);
    return drop_on_failure(config, ns_comm_agree(session->world, status, err));
}

static ns_status find_model(const char *folder, ns_error *err)
{
    if (!ns_folder_has(folder, NS_RUN_CONFIG))
        return ns_fail(err, NS_BAD_INPUT, "%s: not a run folder: it has no %s", folder,
                       NS_RUN_CONFIG);
    if (ns_folder_has(folder, NS_RUN_MODEL))
        return NS_OK;
    ns_error_set(err, "%s: has no %s yet; finish it with nesy train --resume", folder,
                 NS_RUN_MODEL);
    ns_mention_replaced(folder, err);
    return NS_BAD_INPUT;
}

/* 0 if it cannot be read. */
static uint64_t hash_file(const char *path)
{
    char *bytes;
    size_t size;
    if (ns_read_file(path, MAX_RUN_CONFIG, &bytes, &size, &(ns_error){""}) != NS_OK)
        return 0;
    uint64_t hash = ns_hash(0, bytes, size);
    free(bytes);
    return hash;
}

ns_status ns_config_of_run(nesy_config **config, const nesy_session *session, const char *folder,
                           const char *const *assignments, ns_error *err)
{
    *config = NULL;
    NS_TRY(ns_comm_agree(session->world, find_model(folder, err), err));
    /* Another caller than the program may change its working folder. */
    char *run = session->program_started > 0 ? ns_format("%s", folder) : ns_absolute_path(folder);
    char *path = ns_run_path(run, NS_RUN_CONFIG);
    uint64_t hash = hash_file(path);
    ns_status status = load_on_all_ranks(
        config, session, (ns_config_sources){path, .assignments = assignments}, err);
    free(path);
    if (*config) {
        ns_use_arrays_of_run((*config)->keys, run);
        (*config)->run = run;
        (*config)->run_hash = hash;
    } else {
        free(run);
    }
    return status;
}

ns_status ns_require_run(const nesy_config *config, ns_error *err)
{
    if (!config->run)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: is a config file; load a run with nesy_config_load_run", config->path);
    if (hash_file(config->path) != config->run_hash)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: has been replaced or removed since its config was loaded; load it again",
            config->run);
    return find_model(config->run, err);
}

ns_status ns_expect_family(const char *folder, ns_family_id is, ns_family_id needed,
                           const char *who, ns_error *err)
{
    static const char *const names[NS_FAMILIES] = {"grounding", "NeuroRule"};
    return is == needed ? NS_OK
                        : ns_fail(err, NS_BAD_INPUT, "%s: is a %s run, and %s needs a %s run",
                                  folder, names[is], who, names[needed]);
}

ns_status ns_config_finalize(ns_config **keys, const nesy_config *config, ns_error *err)
{
    *keys = ns_config_copy(config->keys);
    NS_TRY(ns_config_complete(*keys, err));
    ns_edition_apply(*keys);
    if (ns_family_of(config)->finalize_config)
        ns_family_of(config)->finalize_config(*keys);
    if (!*ns_config_text(*keys, "name")) {
        char *stem = ns_path_stem(config->path);
        ns_config_set_text(*keys, "name", stem);
        free(stem);
    }
    return NS_OK;
}

typedef struct {
    nesy_config **config;
    const nesy_session *session;
    const char *path;
    const char *const *assignments;
    bool is_run;
    const char *text;
} loading;

static ns_status load(void *arguments, ns_error *err)
{
    const loading *l = arguments;
    if (l->is_run)
        return ns_config_of_run(l->config, l->session, l->path, l->assignments, err);
    return load_on_all_ranks(
        l->config, l->session,
        (ns_config_sources){l->path, .assignments = l->assignments, .text = l->text}, err);
}

static nesy_status call_load(const char *function, loading arguments)
{
    if (arguments.config)
        *arguments.config = NULL;
    if (!arguments.session)
        return ns_refuse_argument(function, "the session is NULL");
    const char *fault =
        arguments.config && arguments.path ? NULL : "the config or the path is NULL";
    /* A config file may lie elsewhere on each host; what it holds is compared when it is used. */
    return ns_call_collectively(arguments.session, fault, load, &arguments, "%s(%s)", function,
                                arguments.is_run && !fault ? arguments.path : "");
}

nesy_status nesy_config_load(nesy_config **config, nesy_session *session, const char *path,
                             const char *const *assignments)
{
    return call_load(__func__, (loading){config, session, path, assignments, false, NULL});
}

nesy_status nesy_config_parse(nesy_config **config, nesy_session *session, const char *text,
                              const char *const *assignments)
{
    return call_load(__func__,
                     (loading){config, session, text ? "config" : NULL, assignments, false, text});
}

nesy_status nesy_config_load_run(nesy_config **config, nesy_session *session, const char *folder,
                                 const char *const *assignments)
{
    return call_load(__func__, (loading){config, session, folder, assignments, true, NULL});
}

typedef struct {
    nesy_config *config;
    const char *key, *value;
} setting;

static ns_status set(void *arguments, ns_error *err)
{
    const setting *s = arguments;
    ns_config *changed = ns_config_copy(s->config->keys);
    char *assignment = ns_format("%s=%s", s->key, s->value);
    ns_status status = ns_config_set(changed, assignment, err);
    free(assignment);
    if (status == NS_OK && ns_run_settings_from(changed).family != s->config->family)
        status = ns_config_fail(changed, "family", err,
                                "decides which keys there are; give it to nesy_config_load");
    ns_config_free(status == NS_OK ? s->config->keys : changed);
    if (status == NS_OK)
        s->config->keys = changed;
    return status;
}

nesy_status nesy_config_set(nesy_config *config, const char *key, const char *value)
{
    if (!config || !key || !value)
        return ns_refuse_argument(__func__, "the config, the key or the value is NULL");
    if (strchr(key, '='))
        return ns_refuse_argument(__func__, "the key holds a =; give the value apart");
    return ns_call(config->session, set, &(setting){config, key, value});
}

typedef struct {
    const nesy_config *config;
    const char *key;
    char **value;
} question;

static ns_status get(void *arguments, ns_error *err)
{
    const question *q = arguments;
    ns_config *keys;
    ns_status status = ns_config_finalize(&keys, q->config, err);
    if (status == NS_OK && !ns_config_has(keys, q->key))
        status = ns_fail(err, NS_BAD_INPUT, "%s: has no key %.120s", q->config->path, q->key);
    if (status == NS_OK)
        *q->value = ns_config_value_text(keys, q->key);
    ns_config_free(keys);
    return status;
}

nesy_status nesy_config_get(const nesy_config *config, const char *key, char **value)
{
    if (value)
        *value = NULL;
    if (!config || !key || !value)
        return ns_refuse_argument(__func__, "the config, the key or the value is NULL");
    return ns_call(config->session, get, &(question){config, key, value});
}

void nesy_config_free(nesy_config *config)
{
    if (!config)
        return;
    ns_config_free(config->keys);
    free(config->path);
    free(config->run);
    free(config);
}
