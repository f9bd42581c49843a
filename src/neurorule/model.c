#include "neurorule/model.h"

#include "core/memory.h"

static const char *const shape_names[NS_RULE_SHAPES] = {"pair", "chain2", "chain3", "chain4"};

static void declare(ns_scene_model *m, ns_tensor **out, char *name, int64_t rows, int64_t columns,
                    float spread)
{
    ns_shape shape = columns > 0 ? (ns_shape){2, {rows, columns}} : (ns_shape){1, {rows}};
    int place = ns_params_declare(&m->params, name, shape, spread);
    *out = &m->params.list[place].tensor;
}

static void declare_dense(ns_scene_model *m, ns_dense *dense, const char *name, int outputs,
                          int inputs)
{
    float spread = 1.0f / sqrtf((float)inputs);
    declare(m, &dense->weight, ns_format("%s.weight", name), outputs, inputs, spread);
    declare(m, &dense->bias, ns_format("%s.bias", name), outputs, 0, spread);
}

/* Weights that apply to text start at 0: directions that no seen name has must add no noise. */
static void declare_perception(ns_scene_model *m)
{
    ns_model_sizes sizes = m->sizes;
    int width = m->settings->model.embedding, text = sizes.text;
    int entity_inputs = NS_BOX_INPUTS + sizes.given.features;
    if (sizes.classifies)
        declare_dense(m, &m->classifier, "classifier", text ? text : sizes.classes, entity_inputs);
    declare_dense(m, &m->entity, "entity", width, entity_inputs);
    declare(m, &m->class_embeddings, ns_format("classes.weight"), text ? text : sizes.classes + 1,
            width, text ? 0 : 0.1f);
    const int *hidden = m->settings->model.hidden;
    width = 3 * width + NS_GEOMETRY_INPUTS + sizes.given.evidence;
    for (int i = 0; i < m->settings->model.layers; i++) {
        char name[32];
        snprintf(name, sizeof name, "layers.%d", i);
        declare_dense(m, &m->layers[i], name, hidden[i], width);
        width = hidden[i];
    }
    declare(m, &m->predicates.weight, ns_format("predicates.weight"),
            text ? text : sizes.predicates, width, text ? 0 : 1.0f / sqrtf((float)width));
    declare(m, &m->predicates.bias, ns_format("predicates.bias"), text ? 1 : sizes.predicates, 0,
            0);
}

static void declare_layer(ns_scene_model *m, ns_rule_layer *layer, const char *name, int rules)
{
    layer->rows = NS_MAX(rules, 1);
    declare(m, &layer->weights, ns_format("%s.weights", name), layer->rows, 0, 0);
    declare(m, &layer->biases, ns_format("%s.biases", name), m->sizes.predicates, 0, 0);
    declare(m, &layer->gains, ns_format("%s.gains", name), 3, m->sizes.predicates, 0);
}

static void declare_logits(ns_scene_model *m)
{
    for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++) {
        int64_t count = m->sizes.templates[shape];
        if (count == 0)
            continue;
        declare(m, &m->selection_logits.atoms[shape],
                ns_format("soft.%s.atoms", shape_names[shape]), ns_rule_atoms(shape) * count,
                2 * m->sizes.predicates + 1, 0);
        declare(m, &m->selection_logits.guards[shape],
                ns_format("soft.%s.guards", shape_names[shape]), ns_rule_guards(shape) * count,
                m->sizes.classes + 1, 0);
    }
}

static void declare_tables(ns_scene_model *m)
{
    int classes = m->sizes.classes, predicates = m->sizes.predicates, text = m->sizes.text;
    declare(m, &m->stored_sizes, ns_format("sizes"), NS_SIZE_WORDS, 0, 0);
    declare(m, &m->soft.table, ns_format("soft.rules"), m->soft.rows, NS_RULE_WORDS, 0);
    declare(m, &m->hard.table, ns_format("hard.rules"), m->hard.rows, NS_RULE_WORDS, 0);
    declare(m, &m->support, ns_format("hard.support"), 2, m->hard.rows, 0);
    if (m->sizes.format > 1) {
        declare(m, &m->stored_format, ns_format("format"), 2, 0, 0);
        declare(m, &m->soft.conditions, ns_format("soft.conditions"), m->soft.rows,
                NS_RULE_CONDITIONS, 0);
        declare(m, &m->hard.conditions, ns_format("hard.conditions"), m->hard.rows,
                NS_RULE_CONDITIONS, 0);
        declare(m, &m->costs, ns_format("hard.costs"), m->hard.rows, 0, 0);
        declare(m, &m->training, ns_format("training"), NS_FIRST_PREDICATE_COUNT + predicates, 0,
                0);
    }
    if (m->extractor)
        declare(m, &m->stored_vision_sizes, ns_format("vision.sizes"), NS_VISION_WORDS, 0, 0);
    if (m->extractor && m->extractor->sizes.levels.white > 0)
        declare(m, &m->stored_levels, ns_format("vision.levels"), NS_WORDS(ns_sample_levels), 0, 0);
    if (text == 0)
        return;
    declare(m, &m->class_texts, ns_format("text.classes"), classes + 1, text, 0);
    declare(m, &m->predicate_texts, ns_format("text.predicates"), predicates, text, 0);
    declare(m, &m->held_out_flags, ns_format("text.held_out"), classes + predicates, 0, 0);
}

void ns_model_declare(ns_scene_model *model, const ns_neurorule_settings *settings,
                      ns_model_sizes sizes, const ns_feature_extractor_sizes *vision)
{
    *model = (ns_scene_model){
        .settings = settings, .sizes = sizes, .templates = ns_template_count(&sizes)};
    ns_params *params = &model->params;
    model->extractor = vision ? ns_feature_extractor_new(params, &settings->vision, *vision) : NULL;
    declare_perception(model);
    model->first_of_part[NS_SOFT_RULES] = params->count;
    declare_logits(model);
    declare_layer(model, &model->soft, "soft", model->templates);
    model->first_of_part[NS_HARD_RULES] = params->count;
    declare_layer(model, &model->hard, "hard", sizes.hard_rows);
    model->first_of_part[NS_TABLES] = params->count;
    declare_tables(model);
    for (int i = model->first_of_part[NS_TABLES]; i < params->count; i++)
        params->list[i].tensor.needs_grad = false;
    model->soft.biases->needs_grad = model->hard.biases->needs_grad = settings->rules.bias;
    model->soft.gains->needs_grad = model->hard.gains->needs_grad = settings->rules.learn_fusion;
}

ns_param_group ns_model_group(const ns_scene_model *model, ns_model_part part, float lr_scale)
{
    bool skips = part == NS_PERCEPTION && model->extractor && model->settings->vision.frozen;
    return (ns_param_group){skips ? model->extractor->mask2former->end : model->first_of_part[part],
                            model->first_of_part[part + 1], lr_scale,
                            .for_logits = part != NS_PERCEPTION};
}

float *ns_model_get(const ns_scene_model *model, const ns_tensor *parameter)
{
    int64_t count = ns_shape_count(parameter->shape);
    float *values = NS_NEW(float, count);
    model->params.backend->download(model->params.backend, values, parameter->data,
                                    (size_t)count * sizeof *values);
    return values;
}

void ns_model_set(const ns_scene_model *model, ns_tensor *parameter, const float *values)
{
    ns_set_parameter(model->params.backend, parameter, values);
}

static void set_words(const ns_scene_model *model, ns_tensor *table, const void *records,
                      int64_t words)
{
    float *values = NS_NEW(float, ns_shape_count(table->shape));
    for (int64_t at = 0; at < ns_shape_count(table->shape); at++)
        values[at] = at < words ? (float)((const int32_t *)records)[at] : -1;
    ns_model_set(model, table, values);
    free(values);
}

void ns_to_words(const float *values, int64_t count, void *records)
{
    for (int64_t at = 0; at < count; at++)
        ((int32_t *)records)[at] = fabsf(values[at]) <= NS_MAX_WORD ? (int32_t)values[at] : -1;
}

static bool is_valid(const ns_rule *rule, const ns_model_sizes *sizes)
{
    bool valid = rule->head < sizes->predicates && rule->shape >= 0 && rule->shape < NS_RULE_SHAPES;
    for (int slot = 0; slot < NS_RULE_ATOMS; slot++)
        valid &= rule->atoms[slot] >= 0 && rule->atoms[slot] <= 2 * sizes->predicates;
    for (int slot = 0; slot < NS_RULE_GUARDS; slot++)
        valid &= rule->guards[slot] >= 0 && rule->guards[slot] <= sizes->classes;
    for (int slot = 0; slot < NS_RULE_CONDITIONS; slot++) {
        int32_t code = rule->conditions[slot];
        ns_rule_condition c = ns_condition_of(code);
        valid &= code == 0 ||
                 (code == ns_condition_code(c) && c.kind >= 0 && c.kind < NS_CONDITION_KINDS &&
                  c.name < (c.kind == NS_IS_OF_CLASS ? sizes->classes : sizes->predicates));
    }
    return valid;
}

int ns_rules_from_tables(const float *table, const float *conditions, int rows,
                         const ns_model_sizes *sizes, ns_rule *rules)
{
    for (int64_t r = 0; r < rows; r++) {
        rules[r] = (ns_rule){0};
        ns_to_words(table + r * NS_RULE_WORDS, NS_RULE_WORDS, &rules[r]);
        if (conditions)
            ns_to_words(conditions + r * NS_RULE_CONDITIONS, NS_RULE_CONDITIONS,
                        rules[r].conditions);
        if (rules[r].head < 0)
            return (int)r;
        if (!is_valid(&rules[r], sizes))
            return -1;
    }
    return rows;
}

bool ns_model_index_rules(ns_scene_model *model, ns_rule_layer *layer)
{
    float *table = ns_model_get(model, layer->table);
    float *conditions = layer->conditions ? ns_model_get(model, layer->conditions) : NULL;
    layer->rules = ns_resize(layer->rules, layer->rows, sizeof(ns_rule));
    int count = ns_rules_from_tables(table, conditions, layer->rows, &model->sizes, layer->rules);
    free(table);
    free(conditions);
    ns_rule_set_free(&layer->set);
    layer->set = ns_rule_set_new(model->params.backend, layer->rules, NS_MAX(count, 0),
                                 model->sizes.predicates);
    return count >= 0;
}

/* Each row of the table takes as many words of a rule as it has columns. */
static void set_rule_words(const ns_scene_model *model, ns_tensor *table, const ns_rule *rules,
                           int count, int first_word)
{
    int64_t columns = ns_columns(table);
    int32_t *words = NS_NEW(int32_t, (count + 1) * columns);
    for (int r = 0; r < count; r++)
        memcpy(words + r * columns, (const int32_t *)&rules[r] + first_word,
               (size_t)columns * sizeof *words);
    set_words(model, table, words, count * columns);
    free(words);
}

void ns_model_set_rules(ns_scene_model *model, ns_rule_layer *layer, const ns_rule *rules,
                        int count)
{
    set_rule_words(model, layer->table, rules, count, 0);
    if (layer->conditions)
        set_rule_words(model, layer->conditions, rules, count, NS_RULE_WORDS);
    ns_model_index_rules(model, layer);
}

ns_rule_list ns_model_rules(const ns_scene_model *model, const ns_rule_layer *layer)
{
    ns_rule_list list = ns_rule_list_new();
    float *weights = ns_model_get(model, layer->weights);
    for (; list.count < layer->set.count; list.count++) {
        list.rules[list.count] = layer->rules[list.count];
        list.weights[list.count] = weights[list.count];
    }
    free(weights);
    return list;
}

void ns_model_set_hard_rules(ns_scene_model *model, ns_rule_list *list)
{
    ns_rule_list_sort(list);
    memset(list->weights + list->count, 0, (size_t)(NS_MAX_RULES - list->count) * sizeof(float));
    ns_model_set_rules(model, &model->hard, list->rules, list->count);
    ns_model_set(model, model->hard.weights, list->weights);
}

static void store_texts(ns_scene_model *model, const ns_open_vocabulary *open)
{
    int classes = model->sizes.classes, predicates = model->sizes.predicates;
    ns_backend *backend = model->params.backend;
    backend->upload(backend, model->class_texts->data, open->classes.vectors,
                    (size_t)classes * open->size * sizeof(float));
    ns_model_set(model, model->predicate_texts, open->predicates.vectors);
    float *flags = NS_NEW(float, classes + predicates);
    for (int c = 0; c < classes; c++)
        flags[c] = ns_is_held_out(open->classes.held_out, c);
    for (int p = 0; p < predicates; p++)
        flags[classes + p] = ns_is_held_out(open->predicates.held_out, p);
    ns_model_set(model, model->held_out_flags, flags);
    free(flags);
}

static ns_open_names stored_names(const ns_scene_model *model, const ns_tensor *texts,
                                  const float *flags, int count)
{
    ns_open_names names = {.vectors = ns_model_get(model, texts)};
    for (int name = 0; name < count; name++) {
        if (flags[name] == 0)
            continue;
        names.held_out = names.held_out ? names.held_out : NS_NEW(bool, count);
        names.held_out[name] = true;
    }
    return names;
}

static void derive_transfer(ns_scene_model *model, const bool *has_rules)
{
    int classes = model->sizes.classes, predicates = model->sizes.predicates;
    float *flags = ns_model_get(model, model->held_out_flags);
    ns_open_vocabulary open = {
        model->sizes.text, stored_names(model, model->class_texts, flags, classes),
        stored_names(model, model->predicate_texts, flags + classes, predicates)};
    ns_zero_shot_transfer_free(&model->transfer);
    model->transfer =
        ns_zero_shot_transfer_new(model->params.backend, &open, classes, predicates, has_rules);
    ns_open_vocabulary_free(&open);
    free(flags);
}

static void derive_defined(ns_scene_model *model)
{
    int predicates = model->sizes.predicates;
    float *training = ns_model_get(model, model->training), *flags = NS_NEW(float, predicates);
    free(model->defined);
    model->defined = NULL;
    for (const ns_rule *rule = model->hard.rules; rule < model->hard.rules + model->hard.set.count;
         rule++) {
        if (training[NS_FIRST_PREDICATE_COUNT + rule->head] > 0)
            continue;
        model->defined = model->defined ? model->defined : NS_NEW(bool, predicates);
        model->defined[rule->head] = true;
        flags[rule->head] = 1;
    }
    ns_arena_free(&model->memory);
    model->memory = ns_device_arena(model->params.backend);
    model->defined_on_device =
        model->defined ? ns_device_copy(&model->memory, flags, (size_t)predicates * sizeof *flags)
                       : NULL;
    free(flags);
    free(training);
}

static void connect_extractor(ns_scene_model *model)
{
    ns_feature_extractor *extractor = model->extractor;
    if (!extractor)
        return;
    if (!extractor->tape.backend)
        extractor->tape = ns_tape_new(model->params.backend, NULL, NULL);
    if (model->sizes.text > 0)
        extractor->class_texts = (ns_tensor){{2, {model->sizes.classes, model->sizes.text}},
                                             .data = model->class_texts->data};
    extractor->class_bias = model->transfer.held_out.classes ? &model->transfer.class_bias : NULL;
}

void ns_model_derive(ns_scene_model *model)
{
    bool *has_rules = NS_NEW(bool, model->sizes.predicates);
    const ns_rule_layer *layers[] = {&model->soft, &model->hard};
    for (int i = 0; i < NS_COUNT(layers); i++) {
        for (int r = 0; r < layers[i]->set.count; r++)
            has_rules[layers[i]->rules[r].head] = true;
    }
    if (model->sizes.text > 0)
        derive_transfer(model, has_rules);
    if (model->training)
        derive_defined(model);
    connect_extractor(model);
    free(has_rules);
}

void ns_model_build(ns_scene_model *model, ns_backend *backend, uint64_t key,
                    const ns_rule *templates, const ns_open_vocabulary *open)
{
    ns_params_build(&model->params, backend, key);
    set_words(model, model->stored_sizes, &model->sizes, NS_SIZE_WORDS);
    if (model->stored_format)
        set_words(model, model->stored_format,
                  (int32_t[]){model->sizes.format, model->sizes.hard_rows}, 2);
    ns_model_set_rules(model, &model->soft, templates, model->templates);
    ns_model_set_rules(model, &model->hard, NULL, 0);
    if (model->sizes.text > 0)
        store_texts(model, open);
    if (model->extractor)
        set_words(model, model->stored_vision_sizes, &model->extractor->sizes, NS_VISION_WORDS);
    if (model->extractor && model->stored_levels)
        set_words(model, model->stored_levels, &model->extractor->sizes.levels,
                  NS_WORDS(ns_sample_levels));
    ns_model_derive(model);
}

void ns_model_free(ns_scene_model *model)
{
    ns_rule_layer *layers[] = {&model->soft, &model->hard};
    for (int i = 0; i < NS_COUNT(layers); i++) {
        free(layers[i]->rules);
        ns_rule_set_free(&layers[i]->set);
    }
    ns_feature_extractor_free(model->extractor);
    ns_zero_shot_transfer_free(&model->transfer);
    free(model->defined);
    ns_arena_free(&model->memory);
    ns_params_free(&model->params);
    *model = (ns_scene_model){0};
}
