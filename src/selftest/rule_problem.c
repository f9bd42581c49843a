#include "selftest/rule_problem.h"

#include "core/memory.h"
#include "tensor/ops.h"

static void draw_rules(ns_rule_problem *p, ns_random *random)
{
    ns_rule_problem_size size = p->size;
    p->rules = NS_NEW(ns_rule, size.rules);
    for (int r = 0; r < size.rules; r++) {
        ns_rule *rule = &p->rules[r];
        int kind = (int)((int64_t)r * NS_RULE_SHAPES * size.predicates / size.rules);
        *rule = (ns_rule){.head = kind % size.predicates, .shape = kind / size.predicates};
        for (int slot = 0; slot < ns_rule_atoms(rule->shape); slot++) {
            do
                rule->atoms[slot] = ns_random_below(random, 2 * size.predicates + 1);
            while (!ns_atom_allowed(rule, size.predicates, slot, rule->atoms[slot]));
        }
        for (int slot = 0; slot < ns_rule_guards(rule->shape); slot++) {
            int guard = ns_random_below(random, 3 * size.classes);
            rule->guards[slot] = NS_MIN(guard, size.classes);
        }
        for (int slot = size.conditions ? ns_random_below(random, NS_RULE_CONDITIONS + 1) : 0;
             slot-- > 0;) {
            ns_rule_condition c = {.kind = ns_random_below(random, NS_CONDITION_KINDS)};
            c.name =
                ns_random_below(random, c.kind == NS_IS_OF_CLASS ? size.classes : size.predicates);
            c.inverse = ns_random_below(random, 2);
            c.negated = ns_random_below(random, 2);
            rule->conditions[slot] = ns_condition_code(c);
        }
    }
}

static ns_scene_pairs draw_pairs(ns_rule_problem *p, int count, ns_random *random)
{
    if (p->size.pairs_per_entity == 0)
        return ns_all_pairs(count);
    ns_entity *entities = NS_NEW(ns_entity, count);
    for (int at = 0; at < 2 * count; at++)
        entities[at / 2].box[at % 2] = entities[at / 2].box[2 + at % 2] = ns_random_unit(random);
    ns_view view;
    ns_view_scene(&view, &(ns_scene){.annotated = {count, .list = entities}}, NS_VIEW_ANNOTATED,
                  (ns_held_out){0});
    ns_scene_pairs pairs =
        ns_prune_pairs(&view, (ns_pruning){0, p->size.pairs_per_entity}, &p->host_memory);
    free(entities);
    return pairs;
}

static void declare(ns_rule_problem *p, int64_t rows, int64_t columns, float mean, float spread)
{
    int place = ns_params_declare(&p->params, ns_format("parameter %d", p->params.count),
                                  (ns_shape){2, {rows, columns}}, spread);
    p->params.list[place].mean = mean;
}

/* Each row favours its rule's atom or guard, so that bodies are far from 0. */
static void favour_own_body(const ns_rule_problem *p, const ns_rule_group *group, ns_tensor *logits,
                            bool atoms)
{
    ns_backend *backend = p->params.backend;
    int options = ns_columns(logits), count = group->heads.count;
    size_t bytes = (size_t)ns_shape_count(logits->shape) * sizeof(float);
    float *values = ns_alloc(1, bytes);
    backend->download(backend, values, logits->data, bytes);
    for (int64_t row = 0; row < ns_rows(logits); row++) {
        const ns_rule *rule = &p->rules[group->first + row % count];
        int slot = (int)(row / count);
        values[row * options + (atoms ? rule->atoms : rule->guards)[slot]] += logf((float)options);
        for (int atom = 0; atoms && atom < options; atom++) {
            if (!ns_atom_allowed(rule, p->size.predicates, slot, atom))
                values[row * options + atom] = NS_MASKED_LOGIT;
        }
    }
    backend->upload(backend, logits->data, values, bytes);
    free(values);
}

static void draw_parameters(ns_rule_problem *p, ns_backend *backend, int64_t pairs,
                            ns_random *random)
{
    ns_rule_problem_size size = p->size;
    declare(p, pairs, size.predicates, 0, 3);
    declare(p, 1, size.rules, 0.5f, 2);
    declare(p, 1, size.predicates, -1, 1);
    for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++) {
        int64_t count = p->set.groups[shape].heads.count;
        declare(p, ns_rule_atoms(shape) * count, 2 * size.predicates + 1, 0, 1);
        declare(p, ns_rule_guards(shape) * count, size.classes + 1, 0, 1);
    }
    ns_params_build(&p->params, backend, ns_random_next(random));
    ns_param *next = p->params.list;
    p->neural_logits = &next++->tensor;
    p->weights = &next++->tensor;
    p->biases = &next++->tensor;
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        favour_own_body(p, &p->set.groups[shape], p->logits.atoms[shape] = &next++->tensor, true);
        favour_own_body(p, &p->set.groups[shape], p->logits.guards[shape] = &next++->tensor, false);
    }
}

static void draw_constants(ns_rule_problem *p, int64_t entities, int64_t pairs, ns_random *random)
{
    int64_t classes = entities * p->size.classes, triplets = pairs * p->size.predicates;
    int64_t ones = NS_MAX(pairs, p->size.predicates);
    float *values = NS_NEW(float, classes + ones);
    uint8_t *labels = NS_NEW(uint8_t, triplets);
    for (int64_t at = 0; at < classes + ones; at++)
        values[at] = at < classes ? -ns_random_unit(random) : 1;
    for (int64_t at = 0; at < triplets; at++)
        labels[at] = (uint8_t)ns_random_below(random, NS_IGNORED + 1);
    p->log_q = (ns_tensor){
        {2, {entities, p->size.classes}},
        .data = ns_device_copy(&p->memory, values, (size_t)(classes + ones) * sizeof *values)};
    p->targets.weights = p->targets.pair_weights = p->log_q.data + classes;
    p->targets.labels = ns_device_copy(&p->memory, labels, (size_t)triplets);
    free(labels);
    free(values);
}

ns_rule_problem *ns_rule_problem_new(ns_backend *backend, ns_rule_problem_size size,
                                     ns_random *random)
{
    ns_rule_problem *p = NS_NEW(ns_rule_problem, 1);
    p->size = size;
    p->memory = ns_device_arena(backend);
    p->host_memory = ns_host_arena();
    p->pairs = NS_NEW(ns_scene_pairs, size.scenes);
    int64_t entities = 0, pairs = 0;
    for (int scene = 0; scene < size.scenes; scene++) {
        entities += size.entities[scene];
        p->pairs[scene] = draw_pairs(p, size.entities[scene], random);
        pairs += ns_pair_count(&p->pairs[scene]);
    }
    draw_rules(p, random);
    p->set = ns_rule_set_new(backend, p->rules, size.rules, size.predicates);
    draw_parameters(p, backend, pairs, random);
    draw_constants(p, entities, pairs, random);
    ns_step_state step = {.mean_scale = 1, .penalty_scale = 0.7f, .temperature = size.temperature};
    p->tape = ns_tape_new(backend, ns_device_copy(&p->memory, &step, sizeof step),
                          p->params.grads + p->params.size);
    ns_tape_restart(&p->tape, NS_TAPE_TRAIN);
    return p;
}

void ns_rule_problem_free(ns_rule_problem *problem)
{
    ns_tape_free(&problem->tape);
    ns_arena_free(&problem->memory);
    ns_params_free(&problem->params);
    ns_rule_set_free(&problem->set);
    ns_arena_free(&problem->host_memory);
    free(problem->pairs);
    free(problem->rules);
    free(problem);
}

ns_tensor *ns_rule_problem_run(ns_rule_problem *problem, bool soft, bool literal_exists)
{
    ns_tape *tape = &problem->tape;
    ns_scene_layout layout = ns_lay_out_pairs(tape, problem->pairs, problem->size.scenes, true);
    problem->classes = ns_class_table(tape, &layout, problem->size.classes, NULL, &problem->log_q);
    problem->truth = ns_predicate_truth(tape, &layout, problem->neural_logits, 0, NULL);
    if (soft)
        problem->beta = ns_selection_weights(tape, &problem->logits);
    problem->module =
        (ns_rule_module){&problem->set, soft ? &problem->beta : NULL,
                         literal_exists ? NS_EXISTS_LITERAL : NS_EXISTS_POWER, problem->weights};
    ns_rule_scores rule_scores =
        ns_apply_rules(tape, &problem->module, &layout, problem->truth, problem->classes);
    return ns_add_bias(tape, rule_scores.sums, problem->biases);
}
