#include "neurorule/model_file.h"

#include "core/memory.h"

#define IMPOSSIBLE_LOGIT (-30.0f)

/* The caller frees *values, on failure too. */
static ns_status read_values(const ns_model_file *file, const char *name, ns_shape shape,
                             float **values, ns_error *err)
{
    *values = NULL;
    ns_array array = {name, NS_F32, shape, NULL};
    NS_TRY(ns_safetensors_get(file->arrays, &array, err)); /* before taking the memory */
    array.data = *values = NS_NEW(float, ns_shape_count(shape));
    return ns_safetensors_get(file->arrays, &array, err);
}

static ns_status read_words(const ns_model_file *file, const char *name, void *record, int words,
                            ns_error *err)
{
    float *values;
    ns_status status = read_values(file, name, (ns_shape){1, {words}}, &values, err);
    if (status == NS_OK)
        ns_to_words(values, words, record);
    free(values);
    return status;
}

static ns_status check_size(const char *what, int value, int low, int high, ns_error *err)
{
    if (value < low || value > high)
        return ns_fail(err, NS_BAD_INPUT, "sizes: %s is %d; expected %d to %d", what, value, low,
                       high);
    return NS_OK;
}

/* The sizes that a file states. Messages give the cause alone. */
static ns_status check_sizes(const ns_model_sizes *sizes, const ns_feature_extractor_sizes *vision,
                             ns_error *err)
{
    NS_TRY(check_size("the format", sizes->format, 1, NS_MODEL_FORMAT, err));
    NS_TRY(check_size("classes", sizes->classes, 1, NS_MAX_MODEL_CLASSES, err));
    NS_TRY(check_size("predicates", sizes->predicates, 1, NS_MAX_PREDICATES, err));
    NS_TRY(check_size("features", sizes->given.features, 0, NS_MAX_WORD, err));
    if (sizes->given.evidence != 0)
        NS_TRY(check_size("evidence", sizes->given.evidence, sizes->predicates, sizes->predicates,
                          err));
    NS_TRY(check_size("the length of a text embedding", sizes->text, 0, NS_MAX_TEXT_SIZE, err));
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++)
        NS_TRY(check_size("a count of templates", sizes->templates[shape], 0, NS_MAX_RULES, err));
    NS_TRY(check_size("the sum of the templates", ns_template_count(sizes), sizes->format == 1,
                      NS_MAX_RULES, err));
    NS_TRY(check_size("the room for hardened rules", sizes->hard_rows, 0, NS_MAX_RULES, err));
    if (!vision)
        return NS_OK;
    const ns_mask2former_sizes *net = &vision->mask2former;
    NS_TRY(ns_mask2former_check_sizes(net, err));
    if (net->classes != sizes->classes || net->text != sizes->text ||
        net->width != sizes->given.features || sizes->given.evidence != 0)
        return ns_fail(err, NS_BAD_INPUT, "vision.sizes does not fit the rest of the model");
    return NS_OK;
}

ns_status ns_model_file_open(ns_model_file *file, const char *path,
                             const ns_neurorule_settings *settings, const ns_config *config,
                             ns_error *err)
{
    *file = (ns_model_file){.path = ns_format("%s", path)};
    NS_TRY(ns_params_open(&file->arrays, path, err));
    NS_TRY(read_words(file, "sizes", &file->sizes, NS_SIZE_WORDS, err));
    int32_t format[2] = {1, ns_template_count(&file->sizes)};
    if (ns_safetensors_has(file->arrays, "format"))
        NS_TRY(read_words(file, "format", format, NS_COUNT(format), err));
    file->sizes.format = format[0];
    file->sizes.hard_rows = format[1];
    file->has_vision = ns_safetensors_has(file->arrays, "vision.sizes");
    if (file->has_vision)
        NS_TRY(read_words(file, "vision.sizes", &file->vision, NS_VISION_WORDS, err));
    if (ns_safetensors_has(file->arrays, "vision.levels"))
        NS_TRY(read_words(file, "vision.levels", &file->vision.levels, NS_WORDS(ns_sample_levels),
                          err));
    if (file->has_vision != ns_has_vision(&settings->vision))
        return ns_config_fail(config, "vision.model", err, "%s was trained %s vision", path,
                              file->has_vision ? "with" : "without");
    if (check_sizes(&file->sizes, file->has_vision ? &file->vision : NULL, err) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", path, err->message);
    return NS_OK;
}

void ns_model_file_close(ns_model_file *file)
{
    ns_safetensors_close(file->arrays);
    free(file->path);
    *file = (ns_model_file){0};
}

static ns_status refuse_rules(const ns_model_file *file, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s: a rule names a class or predicate that it lacks",
                   file->path);
}

ns_status ns_model_file_rules(const ns_model_file *file, ns_rule_list *list, ns_error *err)
{
    *list = ns_rule_list_new();
    int rows = NS_MAX(file->sizes.hard_rows, 1);
    float *table, *conditions = NULL;
    ns_status status =
        read_values(file, "hard.rules", (ns_shape){2, {rows, NS_RULE_WORDS}}, &table, err);
    if (status == NS_OK && file->sizes.format > 1)
        status = read_values(file, "hard.conditions", (ns_shape){2, {rows, NS_RULE_CONDITIONS}},
                             &conditions, err);
    int count = status == NS_OK
                    ? ns_rules_from_tables(table, conditions, rows, &file->sizes, list->rules)
                    : 0;
    free(table);
    free(conditions);
    NS_TRY(count < 0 ? refuse_rules(file, err) : status);
    list->count = count;
    return ns_safetensors_get(file->arrays,
                              &(ns_array){"hard.weights", NS_F32, {1, {rows}}, list->weights}, err);
}

static ns_status index_rules(ns_scene_model *model, const ns_model_file *file, ns_error *err)
{
    if (!ns_model_index_rules(model, &model->soft) || !ns_model_index_rules(model, &model->hard))
        return refuse_rules(file, err);
    /* The selection logits have a row for each slot of each template. */
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        if (model->soft.set.groups[shape].heads.count != model->sizes.templates[shape])
            return ns_fail(err, NS_BAD_INPUT,
                           "%s: soft.rules does not have the templates that sizes counts",
                           file->path);
    }
    ns_model_derive(model);
    return NS_OK;
}

ns_status ns_model_load(ns_scene_model *model, const ns_neurorule_settings *settings,
                        ns_backend *backend, const ns_model_file *file, ns_error *err)
{
    ns_model_declare(model, settings, file->sizes, file->has_vision ? &file->vision : NULL);
    NS_TRY(ns_params_check(&model->params, file->arrays, err)); /* before taking their memory */
    ns_params_build(&model->params, backend, 0);
    NS_TRY(ns_params_take(&model->params, file->arrays, err));
    return index_rules(model, file, err);
}

/* The dimension of a parameter that goes by names. Any entries past the names, such as "no object",
 * correspond in order. */
typedef struct {
    int dimension;
    const int32_t *from; /* [ours], or NULL for the same numbers */
    int ours, theirs;
} name_axis;

static ns_status take(ns_scene_model *model, const ns_model_file *file, const char *name,
                      ns_tensor *tensor, name_axis axis, ns_error *err)
{
    ns_shape shape = tensor->shape;
    int64_t count = shape.sizes[axis.dimension], outer = axis.dimension > 0 ? shape.sizes[0] : 1;
    int64_t inner = ns_shape_count(shape) / outer / count;
    int64_t their_count = shape.sizes[axis.dimension] += axis.theirs - axis.ours;
    if (!model->params.values)
        return ns_safetensors_get(file->arrays, &(ns_array){name, NS_F32, shape, NULL}, err);
    float *theirs, *ours = ns_model_get(model, tensor);
    ns_status status = read_values(file, name, shape, &theirs, err);
    for (int64_t at = 0; status == NS_OK && at < outer * count; at++) {
        int64_t own = at % count, from = own >= axis.ours    ? own - axis.ours + axis.theirs
                                         : axis.from         ? axis.from[own]
                                         : own < axis.theirs ? own
                                                             : -1;
        if (from >= 0)
            memcpy(ours + at * inner, theirs + (at / count * their_count + from) * inner,
                   (size_t)inner * sizeof *ours);
    }
    ns_model_set(model, tensor, ours);
    free(ours);
    free(theirs);
    return status;
}

static name_axis by_predicate(const ns_scene_model *model, const ns_model_file *file,
                              ns_name_map map, int dimension)
{
    return (name_axis){dimension, map.predicates, model->sizes.predicates, file->sizes.predicates};
}

/* With text, no weight goes by a name. */
static name_axis axis_of(const ns_scene_model *model, const ns_model_file *file, ns_name_map map,
                         const ns_tensor *x)
{
    ns_dense queries = model->extractor ? model->extractor->mask2former->classifier : (ns_dense){0};
    if (model->sizes.text == 0 && (x == model->predicates.weight || x == model->predicates.bias))
        return by_predicate(model, file, map, 0);
    if (model->sizes.text == 0 &&
        (x == model->class_embeddings || x == model->classifier.weight ||
         x == model->classifier.bias || x == queries.weight || x == queries.bias))
        return (name_axis){0, map.classes, model->sizes.classes, file->sizes.classes};
    return (name_axis){0};
}

ns_status ns_model_take_perception(ns_scene_model *model, const ns_model_file *file,
                                   ns_name_map map, ns_error *err)
{
    for (ns_param *p = model->params.list;
         p < model->params.list + model->first_of_part[NS_SOFT_RULES]; p++) {
        bool classifier =
            &p->tensor == model->classifier.weight || &p->tensor == model->classifier.bias;
        if (!classifier || file->sizes.classifies)
            NS_TRY(
                take(model, file, p->name, &p->tensor, axis_of(model, file, map, &p->tensor), err));
    }
    return NS_OK;
}

ns_status ns_model_take_fusion(ns_scene_model *model, ns_rule_layer *layer,
                               const ns_model_file *file, ns_name_map map, ns_error *err)
{
    NS_TRY(take(model, file, "hard.biases", layer->biases, by_predicate(model, file, map, 0), err));
    return take(model, file, "hard.gains", layer->gains, by_predicate(model, file, map, 1), err);
}

/* A new predicate has no example, perception never sees it, and with text it is held out. Format 1
 * does not say which of its own had examples. */
static void set_new_predicates(ns_scene_model *model, int known)
{
    int predicates = model->sizes.predicates, classes = model->sizes.classes;
    float *values = NS_NEW(float, classes + predicates + NS_FIRST_PREDICATE_COUNT);
    for (int p = 0; p < known; p++)
        values[NS_FIRST_PREDICATE_COUNT + p] = 1;
    ns_model_set(model, model->training, values);
    for (int at = 0; at < classes + predicates; at++)
        values[at] = model->sizes.text > 0 ? 1 : IMPOSSIBLE_LOGIT;
    ns_model_set(model, model->sizes.text > 0 ? model->held_out_flags : model->predicates.bias,
                 values);
    free(values);
}

static ns_status take_tables(ns_scene_model *model, const ns_model_file *file, ns_error *err)
{
    int added = model->sizes.predicates - file->sizes.predicates;
    ns_tensor *growing[] = {model->predicate_texts, model->held_out_flags,
                            file->sizes.format > 1 ? model->training : NULL};
    ns_tensor *same[] = {model->class_texts, added == 0 ? model->soft.table : NULL,
                         added == 0 && file->sizes.format > 1 ? model->soft.conditions : NULL};
    for (int i = model->first_of_part[NS_SOFT_RULES]; i < model->params.count; i++) {
        ns_param *p = &model->params.list[i];
        int rows = (int)p->tensor.shape.sizes[0];
        bool grows = false, stays = added == 0 && i < model->first_of_part[NS_HARD_RULES];
        for (int k = 0; k < NS_COUNT(same); k++) {
            grows |= &p->tensor == growing[k];
            stays |= &p->tensor == same[k];
        }
        if (grows || stays)
            NS_TRY(take(model, file, p->name, &p->tensor,
                        (name_axis){0, NULL, rows, rows - grows * added}, err));
    }
    return NS_OK;
}

ns_status ns_model_load_with_rules(ns_scene_model *model, const ns_neurorule_settings *settings,
                                   ns_backend *backend, const ns_model_file *file, int predicates,
                                   ns_rule_list *rules, ns_error *err)
{
    ns_model_sizes sizes = file->sizes;
    sizes.format = NS_MODEL_FORMAT;
    sizes.hard_rows = rules->count;
    sizes.predicates = predicates;
    if (predicates > file->sizes.predicates)
        memset(sizes.templates, 0, sizeof sizes.templates);
    ns_model_declare(model, settings, sizes, file->has_vision ? &file->vision : NULL);
    NS_TRY(ns_model_take_perception(model, file, (ns_name_map){0}, err)); /* only checks */
    ns_params_build(&model->params, backend, 0);
    ns_model_set_rules(model, &model->soft, NULL, 0);
    set_new_predicates(model, file->sizes.predicates);
    NS_TRY(ns_model_take_perception(model, file, (ns_name_map){0}, err));
    NS_TRY(ns_model_take_fusion(model, &model->hard, file, (ns_name_map){0}, err));
    NS_TRY(take_tables(model, file, err));
    ns_model_set_hard_rules(model, rules);
    return index_rules(model, file, err);
}
