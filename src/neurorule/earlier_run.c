#include "neurorule/earlier_run.h"

#include "core/memory.h"
#include "train/folder.h"

/* For each of `names`, its number in `others`, or −1. */
static int32_t *match_names(ns_names names, ns_names others, int *unmatched)
{
    ns_text_map numbers = {0};
    for (int i = 0; i < others.count; i++)
        *ns_text_slot(&numbers, 0, others.names[i]) = i;
    int32_t *matches = NS_NEW(int32_t, names.count);
    for (int i = 0; i < names.count; i++)
        *unmatched += (matches[i] = *ns_text_slot(&numbers, 0, names.names[i])) < 0;
    ns_text_map_free(&numbers);
    return matches;
}

typedef struct {
    const int32_t *classes, *predicates; /* the new number of each earlier name */
    const ns_scene_vocabulary *from, *to;
} renumbering;

/* False if the new vocabulary lacks one of its names. */
static bool renumber(ns_rule *rule, const renumbering *map)
{
    int before = map->from->predicates.count, predicates = map->to->predicates.count;
    int classes = map->to->classes.count;
    ns_rule old = *rule;
    bool whole = (rule->head = map->predicates[old.head]) >= 0;
    for (int slot = 0; slot < ns_rule_atoms(old.shape); slot++) {
        int side = old.atoms[slot] / before,
            name = side < 2 ? map->predicates[old.atoms[slot] % before] : 0;
        rule->atoms[slot] = side * predicates + name;
        whole &= name >= 0;
    }
    for (int slot = 0; slot < ns_rule_guards(old.shape); slot++) {
        rule->guards[slot] =
            old.guards[slot] == map->from->classes.count ? classes : map->classes[old.guards[slot]];
        whole &= rule->guards[slot] >= 0;
    }
    memset(rule->conditions, 0, sizeof rule->conditions);
    for (int slot = 0; whole && slot < NS_RULE_CONDITIONS && old.conditions[slot] != 0; slot++) {
        ns_rule_condition c = ns_condition_of(old.conditions[slot]);
        c.name = (c.kind == NS_IS_OF_CLASS ? map->classes : map->predicates)[c.name];
        whole = c.name >= 0 && ns_rule_add_literal(rule, c, predicates, classes);
    }
    return whole && ns_rule_normalise(rule, predicates, classes);
}

static ns_status read_rules(ns_earlier_run *run, const ns_model_file *file,
                            const ns_scene_vocabulary *from, const ns_scene_vocabulary *to,
                            ns_error *err)
{
    int unused = 0, entries = NS_FIRST_PREDICATE_COUNT + file->sizes.predicates;
    int32_t *classes = match_names(from->classes, to->classes, &unused);
    int32_t *predicates = match_names(from->predicates, to->predicates, &unused);
    float *training = NS_NEW(float, entries);
    ns_rule_list list;
    ns_status status = ns_model_file_rules(file, &list, err);
    if (status == NS_OK && file->sizes.format > 1)
        status = ns_safetensors_get(file->arrays,
                                    &(ns_array){"training", NS_F32, {1, {entries}}, training}, err);
    run->rules = ns_rule_list_new();
    run->definitions = ns_rule_list_new();
    for (int r = 0; status == NS_OK && r < list.count; r++) {
        bool defines =
            file->sizes.format > 1 && training[NS_FIRST_PREDICATE_COUNT + list.rules[r].head] == 0;
        if (renumber(&list.rules[r], &(renumbering){classes, predicates, from, to}))
            ns_rule_list_add(defines ? &run->definitions : &run->rules, &list.rules[r],
                             list.weights[r]);
    }
    ns_rule_list_free(&list);
    free(training);
    free(classes);
    free(predicates);
    return status;
}

static ns_status match(ns_earlier_run *run, const ns_model_file *file,
                       const ns_scene_vocabulary *own, const ns_scene_vocabulary *vocabulary,
                       ns_error *err)
{
    if (own->classes.count != file->sizes.classes ||
        own->predicates.count != file->sizes.predicates)
        return ns_fail(err, NS_BAD_INPUT, "%s: does not have the names that %s lists", file->path,
                       NS_RUN_VOCABULARY);
    run->vision = file->vision;
    run->classes = match_names(vocabulary->classes, own->classes, &run->new_classes);
    run->predicates = match_names(vocabulary->predicates, own->predicates, &run->new_predicates);
    return read_rules(run, file, own, vocabulary, err);
}

ns_status ns_earlier_run_read(ns_earlier_run *run, const ns_neurorule_settings *settings,
                              const ns_config *config, const ns_scene_vocabulary *vocabulary,
                              ns_error *err)
{
    const char *folder = settings->train.init;
    if (!ns_folder_has(folder, NS_RUN_MODEL) || !ns_folder_has(folder, NS_RUN_VOCABULARY))
        return ns_fail(err, NS_BAD_INPUT, "%s: is no finished NeuroRule run: it has no %s", folder,
                       ns_folder_has(folder, NS_RUN_MODEL) ? NS_RUN_VOCABULARY : NS_RUN_MODEL);
    run->model = ns_run_path(folder, NS_RUN_MODEL);
    char *names = ns_run_path(folder, NS_RUN_VOCABULARY);
    ns_scene_vocabulary own;
    ns_model_file file = {0};
    ns_status status = ns_scene_vocabulary_read(&own, names, err);
    if (status == NS_OK)
        status = ns_model_file_open(&file, run->model, settings, config, err);
    if (status == NS_OK)
        status = match(run, &file, &own, vocabulary, err);
    ns_model_file_close(&file);
    ns_scene_vocabulary_free(&own);
    free(names);
    return status;
}

void ns_earlier_run_free(ns_earlier_run *run)
{
    free(run->model);
    free(run->classes);
    free(run->predicates);
    ns_rule_list_free(&run->rules);
    ns_rule_list_free(&run->definitions);
    *run = (ns_earlier_run){0};
}

static ns_status check_fit(const ns_scene_model *model, const ns_model_file *file, ns_error *err)
{
    const ns_model_sizes *ours = &model->sizes, *theirs = &file->sizes;
    char name[32];
    snprintf(name, sizeof name, "layers.%d.weight", model->settings->model.layers);
    if (ours->text != theirs->text)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: has text embeddings of %d numbers, but open.embeddings gives %d",
                       file->path, theirs->text, ours->text);
    if (ours->given.features != theirs->given.features ||
        ours->given.evidence != theirs->given.evidence)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: reads %d features of an entity and %d of a pair, but the data has %d and %d",
            file->path, theirs->given.features, theirs->given.evidence, ours->given.features,
            ours->given.evidence);
    if (ns_safetensors_has(file->arrays, name))
        return ns_fail(err, NS_BAD_INPUT, "%s: has more layers than model.hidden", file->path);
    return NS_OK;
}

static ns_status apply(const ns_earlier_run *run, ns_scene_model *model, const ns_model_file *file,
                       ns_error *err)
{
    ns_name_map map = {run->classes, run->predicates};
    NS_TRY(check_fit(model, file, err));
    if (ns_model_take_perception(model, file, map, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s; model.embedding and model.hidden must be that run's",
                       err->message);
    ns_rule_layer *layer = &model->soft;
    if (!model->params.values || !layer->biases->needs_grad)
        return NS_OK;
    float *gains = ns_model_get(model, layer->gains);
    ns_status status = ns_model_take_fusion(model, layer, file, map, err);
    if (!layer->gains->needs_grad)
        ns_model_set(model, layer->gains, gains);
    free(gains);
    return status;
}

ns_status ns_earlier_run_apply(const ns_earlier_run *run, ns_scene_model *model,
                               const ns_config *config, ns_error *err)
{
    ns_model_file file;
    ns_status status = ns_model_file_open(&file, run->model, model->settings, config, err);
    if (status == NS_OK)
        status = apply(run, model, &file, err);
    ns_model_file_close(&file);
    return status == NS_OK ? NS_OK : ns_config_blame(config, "train.init", err);
}
