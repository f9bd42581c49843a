#include "logic/knowledge.h"

#include <string.h>

#include "core/memory.h"

#define MAX_CONCEPTS 64
#define MAX_COLUMNS 16

const ns_key ns_knowledge_keys[] = {
    {"knowledge.objects", NS_KEY_INT, "2", .low = 1, .high = 1000},
    {"knowledge.fewest_objects", NS_KEY_INT, "0", .high = 1000},
    {"knowledge.concepts", NS_KEY_NAMED, NULL, .low = 2, .high = 256},
    {"knowledge.label", NS_KEY_TEXT, .default_value = NULL},
    {"knowledge.file", NS_KEY_PATH, "", .fills = "knowledge.label"},
    {"knowledge.extra_labels", NS_KEY_NAMED_TEXT, .default_value = "{}"},
    {"knowledge.values", NS_KEY_NAMED, "{}", .low = 2, .high = 256},
    {0},
};

static void bound_next_parts(ns_knowledge *knowledge)
{
    const ns_diagram *d = &knowledge->diagram;
    int32_t(*bounds)[2] = ns_arena_take(&knowledge->memory, (size_t)d->nodes * sizeof *bounds);
    bounds[d->nodes - 1][0] = bounds[d->nodes - 1][1] = 0;
    for (int node = d->nodes - 2, layer = d->layers - 1; node >= 0; node--) {
        layer -= node < d->layer_first[layer];
        bounds[node][0] = INT32_MAX;
        bounds[node][1] = INT32_MIN;
        for (int edge = d->edge_first[node]; edge < d->edge_first[node + 1]; edge++) {
            int32_t own[] = {d->edge_value[edge], d->edge_value[edge]};
            const int32_t *next = d->layer_source[layer] < 0 ? own : bounds[d->edge_child[edge]];
            bounds[node][0] = NS_MIN(bounds[node][0], next[0]);
            bounds[node][1] = NS_MAX(bounds[node][1], next[1]);
        }
    }
    knowledge->next_part = bounds;
}

ns_status ns_knowledge_build(ns_knowledge *knowledge, ns_vocabulary vocabulary,
                             const ns_label_rule *rules, int count, int *column, ns_error *err)
{
    *knowledge = (ns_knowledge){.vocabulary = vocabulary, .memory = ns_host_arena()};
    NS_TRY(ns_formula_build(&knowledge->formula, &vocabulary, rules, count, column, err));
    NS_TRY(ns_diagram_compile(&knowledge->diagram, &knowledge->formula, &vocabulary,
                              &knowledge->memory, column, err));
    bound_next_parts(knowledge);
    return NS_OK;
}

ns_status ns_knowledge_compile(ns_knowledge *knowledge, const char *text, ns_vocabulary vocabulary,
                               ns_error *err)
{
    ns_label_rule rule = {text, {.owner = "label"}};
    return ns_knowledge_build(knowledge, vocabulary, &rule, 1, &(int){0}, err);
}

static ns_status read_vocabulary(const ns_config *config, ns_vocabulary *vocabulary, ns_error *err)
{
    const ns_int_table *concepts = ns_config_table(config, "knowledge.concepts");
    if (concepts->columns == 0)
        return ns_config_fail(
            config, "knowledge.concepts", err,
            "expected a concept and its number of values, such as { digit = 10; }");
    if (concepts->columns > MAX_CONCEPTS)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "%d concepts are past the limit of %d", concepts->columns,
                              MAX_CONCEPTS);
    int most = (int)ns_config_int(config, "knowledge.objects");
    int fewest = (int)ns_config_int(config, "knowledge.fewest_objects");
    if (fewest > most)
        return ns_config_fail(config, "knowledge.fewest_objects", err,
                              "%d is more than knowledge.objects, which is the most (%d)", fewest,
                              most);
    *vocabulary = (ns_vocabulary){most,
                                  concepts->columns,
                                  concepts->names,
                                  concepts->values,
                                  .optional_objects = fewest ? most - fewest : 0,
                                  .value_names = concepts->texts};
    return NS_OK;
}

/* Each column of a manifest needs a name of its own, in any case. */
static bool is_taken(const char *name, const ns_vocabulary *vocabulary, const ns_label_rule *rules,
                     int count)
{
    static const char *const fixed[] = {"example", "image", "row", "x1", "y1", "x2", "y2"};
    bool taken = false;
    for (int i = 0; i < NS_COUNT(fixed); i++)
        taken |= strcasecmp(name, fixed[i]) == 0;
    for (int i = 0; i < vocabulary->concepts; i++)
        taken |= strcasecmp(name, vocabulary->names[i]) == 0;
    for (int i = 0; i < count; i++)
        taken |= strcasecmp(name, rules[i].values.owner) == 0;
    return taken;
}

static ns_status read_rules(const ns_config *config, const ns_vocabulary *vocabulary,
                            ns_label_rule rules[MAX_COLUMNS], int *count, ns_error *err)
{
    const ns_int_table *extra = ns_config_table(config, "knowledge.extra_labels");
    if (extra->columns >= MAX_COLUMNS)
        return ns_config_fail(config, "knowledge.extra_labels", err,
                              "%d labels are past the limit of %d", extra->columns,
                              MAX_COLUMNS - 1);
    rules[0] = (ns_label_rule){ns_config_text(config, "knowledge.label"), {.owner = "label"}};
    *count = 1;
    for (int i = 0; i < extra->columns; i++) {
        if (is_taken(extra->names[i], vocabulary, rules, *count))
            return ns_config_fail(config, "knowledge.extra_labels", err,
                                  "%s is already the name of a concept or column", extra->names[i]);
        rules[(*count)++] = (ns_label_rule){extra->texts[i][0], {.owner = extra->names[i]}};
    }
    const ns_int_table *values = ns_config_table(config, "knowledge.values");
    for (int i = 0; i < values->columns; i++) {
        ns_suggestion suggestion = {.word = values->names[i]};
        int column = 0;
        for (; column < *count && strcmp(rules[column].values.owner, suggestion.word) != 0;
             column++)
            ns_suggest(&suggestion, rules[column].values.owner);
        if (column == *count)
            return ns_config_fail(config, "knowledge.values", err,
                                  "%s is no label column; did you mean %s?", suggestion.word,
                                  suggestion.nearest);
        rules[column].values = (ns_domain){values->names[i], values->values[i], values->texts[i]};
    }
    return NS_OK;
}

ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err)
{
    *knowledge = (ns_knowledge){0};
    ns_vocabulary vocabulary;
    ns_label_rule rules[MAX_COLUMNS];
    int count, column;
    NS_TRY(read_vocabulary(config, &vocabulary, err));
    NS_TRY(read_rules(config, &vocabulary, rules, &count, err));
    if (ns_knowledge_build(knowledge, vocabulary, rules, count, &column, err) == NS_OK)
        return NS_OK;
    if (column == 0)
        return ns_config_blame(config, "knowledge.label", err);
    return ns_config_fail(config, "knowledge.extra_labels", err, "%s: %s",
                          rules[column].values.owner, err->message);
}

void ns_knowledge_free(ns_knowledge *knowledge)
{
    ns_formula_free(&knowledge->formula);
    ns_arena_free(&knowledge->memory);
}

bool ns_knowledge_is_function(const ns_knowledge *knowledge)
{
    return knowledge->vocabulary.optional_objects == 0 && knowledge->formula.column_count == 1 &&
           knowledge->formula.columns[0].form != NS_RELATION_LABEL;
}

void ns_label_blank(const ns_knowledge *knowledge, int objects, int32_t *label)
{
    const ns_formula *formula = &knowledge->formula;
    for (int part = 0; part < formula->label_size; part++) {
        int object = knowledge->vocabulary.objects - (formula->label_size - part);
        const ns_label_part *own = &formula->parts[part];
        label[part] = own->column < 0 ? object < objects : ns_blank_value(own);
    }
}

static bool first_related_label(const ns_knowledge *knowledge, const int32_t *assignment,
                                int32_t *label)
{
    for (label[0] = 0; label[0] < knowledge->formula.parts[0].values.size; label[0]++) {
        if (ns_diagram_holds(&knowledge->diagram, assignment, label))
            return true;
    }
    return false;
}

bool ns_knowledge_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label)
{
    const ns_formula *formula = &knowledge->formula;
    ns_label_blank(knowledge, knowledge->vocabulary.objects, label);
    if (formula->columns[0].form == NS_RELATION_LABEL)
        return first_related_label(knowledge, assignment, label);

    int32_t *variables = ns_resize(NULL, formula->slots + formula->label_size, sizeof *variables);
    memcpy(mempcpy(variables, assignment, (size_t)formula->slots * sizeof *variables), label,
           (size_t)formula->label_size * sizeof *variables);
    ns_expr_value *values = ns_resize(NULL, formula->pool.count, sizeof *values);
    ns_expr_evaluate(&formula->pool, variables, values);
    bool has_label = true;
    for (int part = 0; has_label && part < formula->columns[0].parts; part++) {
        ns_expr_value own = values[formula->parts[part].expr];
        has_label = own.defined && own.value >= -INT32_MAX && own.value <= INT32_MAX;
        label[part] = has_label ? (int32_t)own.value : 0;
    }
    free(variables);
    free(values);
    return has_label;
}

/* A search in depth, which enters no node twice and none that cannot reach the label's next part.
 */
bool ns_knowledge_satisfiable(const ns_knowledge *knowledge, const int32_t *label)
{
    const ns_diagram *d = &knowledge->diagram;
    struct {
        int32_t wanted, edge, end;
    } *path = ns_resize(NULL, d->layers + 1, sizeof *path);
    path[d->layers].wanted = NS_BLANK_PART;
    for (int layer = d->layers - 1; layer >= 0; layer--) {
        int source = d->layer_source[layer];
        path[layer].wanted = source < 0 ? label[-1 - source] : path[layer + 1].wanted;
    }
    uint8_t *entered = NS_NEW(uint8_t, d->nodes / 8 + 1);
    path[0].edge = 0;
    path[0].end = d->edge_first[1];
    int layer = 0;
    while (layer >= 0 && layer < d->layers) {
        if (path[layer].edge == path[layer].end) {
            layer--;
            continue;
        }
        int32_t edge = path[layer].edge++, child = d->edge_child[edge];
        int32_t here = path[layer].wanted, next = path[layer + 1].wanted;
        const int32_t *bounds = knowledge->next_part[child];
        if ((d->layer_source[layer] < 0 && here != NS_BLANK_PART && here != d->edge_value[edge]) ||
            (next != NS_BLANK_PART && (next < bounds[0] || next > bounds[1])) ||
            entered[child / 8] >> child % 8 & 1)
            continue;
        entered[child / 8] |= 1 << child % 8;
        if (++layer < d->layers) {
            path[layer].edge = d->edge_first[child];
            path[layer].end = d->edge_first[child + 1];
        }
    }
    free(path);
    free(entered);
    return layer == d->layers;
}

static const int32_t *copy_ints(ns_arena *memory, const int32_t *host, int count)
{
    return ns_device_copy(memory, host, (size_t)count * sizeof *host);
}

ns_diagram ns_diagram_to_device(const ns_diagram *diagram, ns_arena *device_memory)
{
    ns_diagram d = *diagram;
    d.slot_first = copy_ints(device_memory, d.slot_first, d.slots + 1);
    d.layer_source = copy_ints(device_memory, d.layer_source, d.layers);
    d.layer_first = copy_ints(device_memory, d.layer_first, d.layers + 1);
    d.edge_first = copy_ints(device_memory, d.edge_first, d.nodes);
    d.edge_value = copy_ints(device_memory, d.edge_value, d.edges);
    d.edge_child = copy_ints(device_memory, d.edge_child, d.edges);
    return d;
}
