#include "logic/knowledge.h"

#include "core/memory.h"

ns_status ns_knowledge_compile(ns_knowledge *knowledge, const char *text, ns_vocabulary vocabulary,
                               ns_error *err)
{
    *knowledge = (ns_knowledge){.vocabulary = vocabulary, .memory = ns_host_arena()};
    NS_TRY(ns_formula_parse(&knowledge->formula, text, &vocabulary, err));
    knowledge->parsed_expressions = knowledge->formula.pool.nodes.count;
    return ns_diagram_compile(&knowledge->diagram, &knowledge->formula, &vocabulary,
                              &knowledge->memory, err);
}

void ns_knowledge_free(ns_knowledge *knowledge)
{
    ns_formula_free(&knowledge->formula);
    ns_arena_free(&knowledge->memory);
}

bool ns_knowledge_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label)
{
    const ns_formula *formula = &knowledge->formula;
    int64_t *values = NS_NEW(int64_t, knowledge->parsed_expressions);
    bool *defined = NS_NEW(bool, knowledge->parsed_expressions), has_label = true;
    ns_expr_evaluate(&formula->pool, knowledge->parsed_expressions, assignment, values, defined);
    for (int i = 0; i < formula->label_size; i++) {
        int64_t expr = formula->components[i];
        label[i] = (int32_t)values[expr];
        has_label &= defined[expr] && label[i] == values[expr];
    }
    free(values);
    free(defined);
    return has_label;
}

bool ns_knowledge_satisfiable(const ns_knowledge *knowledge, const int32_t *label)
{
    const ns_diagram *diagram = &knowledge->diagram;
    float *log_ones = NS_NEW(float, diagram->width + diagram->nodes);
    float log_count = ns_diagram_log_mass(diagram, log_ones, label, log_ones + diagram->width);
    free(log_ones);
    return log_count > -INFINITY;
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
