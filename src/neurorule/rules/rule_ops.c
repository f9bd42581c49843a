#include "neurorule/rules/rule_ops.h"

#include "core/memory.h"
#include "tensor/ops.h"

_Static_assert(NS_RULE_GROUPS == NS_RULE_SHAPES, "the kernels take a group of each shape");

static ns_rule_group new_group(ns_arena *memory, const ns_rule *rules, int count, int predicates)
{
    int64_t atoms = count, guards = atoms + (int64_t)NS_RULE_ATOMS * count,
            conditions = guards + (int64_t)NS_RULE_GUARDS * count,
            firsts = conditions + (int64_t)NS_RULE_CONDITIONS * count;
    int32_t *table = NS_NEW(int32_t, firsts + predicates + 1);
    bool conditional = false;
    for (int r = 0; r < count; r++) {
        table[r] = rules[r].head;
        table[firsts + rules[r].head + 1]++;
        for (int64_t slot = 0; slot < NS_RULE_ATOMS; slot++)
            table[atoms + slot * count + r] = rules[r].atoms[slot];
        for (int64_t slot = 0; slot < NS_RULE_GUARDS; slot++)
            table[guards + slot * count + r] = rules[r].guards[slot];
        for (int64_t slot = 0; slot < NS_RULE_CONDITIONS; slot++)
            table[conditions + slot * count + r] = rules[r].conditions[slot];
        conditional |= rules[r].conditions[0] != 0;
    }
    for (int p = 0; p < predicates; p++)
        table[firsts + p + 1] += table[firsts + p];
    const int32_t *device =
        ns_device_copy(memory, table, (size_t)(firsts + predicates + 1) * sizeof *table);
    free(table);
    return (ns_rule_group){.heads = {count, predicates, device, device + firsts},
                           .atoms = device + atoms,
                           .guards = device + guards,
                           .conditions = conditional ? device + conditions : NULL};
}

ns_rule_set ns_rule_set_new(ns_backend *backend, const ns_rule *rules, int count, int predicates)
{
    ns_rule_set set = {count, predicates, .memory = ns_device_arena(backend)};
    for (int shape = 0, end = 0; shape < NS_RULE_SHAPES; shape++) {
        int first = end;
        while (end < count && rules[end].shape == shape)
            end++;
        set.groups[shape] = new_group(&set.memory, rules + first, end - first, predicates);
        set.groups[shape].first = first;
    }
    return set;
}

void ns_rule_set_free(ns_rule_set *set)
{
    ns_arena_free(&set->memory);
    *set = (ns_rule_set){0};
}

typedef struct {
    ns_tensor *logits[2 * NS_RULE_SHAPES], *beta[2 * NS_RULE_SHAPES];
    int count;
} saved_softmax;

static void launch_softmax(ns_backend *backend, const saved_softmax *s, bool backward)
{
    ns_soft_choice_args args = {0};
    int64_t rows = 0;
    for (int at = 0; at < s->count; at++) {
        const ns_tensor *logits = s->logits[at], *beta = s->beta[at];
        if (backward && !beta->grad)
            continue;
        args.tables[at] = (ns_choices){(int)ns_rows(logits), ns_columns(logits), logits->data,
                                       beta->data,           beta->grad,         logits->grad};
        rows += ns_rows(logits);
    }
    if (rows > 0)
        (backward ? backend->soft_choice_grad : backend->soft_choice)(backend, &args, rows, 1);
}

static void softmax_backward(ns_tape *tape, const void *saved)
{
    launch_softmax(tape->backend, saved, true);
}

static ns_tensor *add_softmax(ns_tape *tape, saved_softmax *s, ns_tensor *logits)
{
    if (!logits)
        return NULL;
    s->logits[s->count] = logits;
    return s->beta[s->count++] = ns_tape_tensor(tape, logits->shape, true);
}

ns_rule_selection ns_selection_weights(ns_tape *tape, const ns_rule_selection *logits)
{
    ns_rule_selection beta;
    saved_softmax s = {0};
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        beta.atoms[shape] = add_softmax(tape, &s, logits->atoms[shape]);
        beta.guards[shape] = add_softmax(tape, &s, logits->guards[shape]);
    }
    launch_softmax(tape->backend, &s, false);
    /* A parameter always has a gradient, so this runs whichever β gets one. */
    if (s.count > 0 && s.beta[0]->needs_grad)
        ns_tape_record(tape, s.logits[0], softmax_backward, &s, sizeof s);
    for (int at = 0; at < s.count; at++)
        ns_tape_touch(tape, s.logits[at]);
    return beta;
}

typedef struct {
    ns_scene_layout layout;
    ns_tensor *truth, *table;
} saved_table;

static void table_backward(ns_tape *tape, const void *saved)
{
    const saved_table *s = saved;
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->truth->shape));
    NS_LAUNCH(tape->backend, atom_table_grad, s->layout.pairs, ns_columns(s->truth), s->layout,
              ns_columns(s->truth), .truth = grad, .table = s->table->grad);
    ns_tape_add_grad(tape, s->truth, grad);
}

/* [pairs][2P + 1]: t_P, its inverse, and the neutral atom. */
static ns_tensor *atom_table(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *truth,
                             bool for_chains)
{
    int predicates = ns_columns(truth), atoms = 2 * predicates + 1;
    saved_table s = {
        *layout, truth,
        ns_tape_tensor(tape, (ns_shape){2, {layout->pairs, atoms}}, truth->needs_grad)};
    NS_LAUNCH(tape->backend, atom_table, layout->pairs, atoms, *layout, predicates, for_chains,
              truth->data, s.table->data);
    ns_tape_record(tape, s.table, table_backward, &s, sizeof s);
    return s.table;
}

static ns_tensor *pick(ns_tape *tape, const ns_tensor *table, const int32_t *picks, int count)
{
    ns_tensor *picked = ns_tape_tensor(tape, (ns_shape){2, {ns_rows(table), count}}, false);
    NS_LAUNCH(tape->backend, pick_columns, ns_rows(table), count, table->data, ns_columns(table),
              picks, picked->data);
    return picked;
}

typedef struct {
    ns_bodies_args args;
    ns_tensor *atoms, *guards, *bodies;
} saved_bodies;

static void bodies_backward(ns_tape *tape, const void *saved)
{
    const saved_bodies *s = saved;
    ns_bodies_args args = s->args;
    args.body_grad = s->bodies->grad;
    args.atom_grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->atoms->shape));
    args.guard_grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->guards->shape));
    args.spare = NS_TAPE_TAKE(tape, float, ns_shape_count(s->bodies->shape));
    tape->backend->bodies_grad(tape->backend, &args);
    ns_tape_add_grad(tape, s->atoms, args.atom_grad);
    ns_tape_add_grad(tape, s->guards, args.guard_grad);
}

/* t_body[pairs][rules of the shape], Eqs. (8) and (9), from the atoms A_l = Σ_P β_{l,P} t_P. */
static ns_tensor *rule_bodies(ns_tape *tape, const ns_rule_module *module, ns_rule_shape shape,
                              const ns_scene_layout *layout, ns_tensor *table,
                              ns_tensor *class_probs)
{
    const ns_rule_group *group = &module->set->groups[shape];
    const ns_rule_selection *beta = module->beta;
    int count = group->heads.count, hops = ns_rule_guards(shape) - 1;
    saved_bodies s = {.args = {*layout, count, hops, NS_EXISTS_MAXIMUM, .step = tape->step}};
    if (beta) {
        s.args.exists = module->exists;
        s.atoms = ns_matmul(tape, table, beta->atoms[shape], true);
        s.guards = ns_matmul(tape, class_probs, beta->guards[shape], true);
    } else {
        s.atoms = pick(tape, table, group->atoms, ns_rule_atoms(shape) * count);
        s.guards = pick(tape, class_probs, group->guards, ns_rule_guards(shape) * count);
    }
    s.bodies = ns_tape_tensor(tape, (ns_shape){2, {layout->pairs, count}}, s.atoms->needs_grad);
    s.args.atoms = s.atoms->data;
    s.args.guards = s.guards->data;
    s.args.bodies = s.bodies->data;
    s.args.workspace =
        NS_TAPE_TAKE(tape, float, ns_workspace_matrices(&s.args) * ns_shape_count(s.bodies->shape));
    tape->backend->bodies(tape->backend, &s.args);
    ns_tape_record(tape, s.bodies, bodies_backward, &s, sizeof s);
    return s.bodies;
}

/* A constant [pairs][NS_RELATION_KINDS][P]. */
static const float *condition_table(ns_tape *tape, const ns_scene_layout *layout,
                                    const ns_tensor *truth)
{
    int predicates = ns_columns(truth);
    ns_condition_table_args args = {.of = {*layout, predicates, .truth = truth->data}};
    args.of.tops = NS_TAPE_TAKE(tape, float, 4 * (int64_t)layout->entities * predicates);
    args.table = NS_TAPE_TAKE(tape, float, NS_RELATION_KINDS *ns_shape_count(truth->shape));
    tape->backend->rival_tops(tape->backend, &args.of, layout->entities, 1);
    tape->backend->condition_table(tape->backend, &args, layout->pairs, predicates);
    return args.table;
}

typedef struct {
    ns_apply_conditions_args args;
    ns_tensor *bodies, *conditioned;
} saved_conditions;

static void conditions_backward(ns_tape *tape, const void *saved)
{
    const saved_conditions *s = saved;
    ns_apply_conditions_args args = s->args;
    args.x = args.y = s->conditioned->grad;
    tape->backend->apply_conditions(tape->backend, &args, args.layout.pairs, args.rules);
    ns_tape_add_grad(tape, s->bodies, args.y);
}

/* The arguments lack x and y. */
static ns_tensor *apply_conditions(ns_tape *tape, ns_apply_conditions_args args, ns_tensor *bodies)
{
    saved_conditions s = {args, bodies, ns_tape_tensor(tape, bodies->shape, bodies->needs_grad)};
    s.args.x = bodies->data;
    s.args.y = s.conditioned->data;
    tape->backend->apply_conditions(tape->backend, &s.args, args.layout.pairs, args.rules);
    ns_tape_record(tape, s.conditioned, conditions_backward, &s, sizeof s);
    return s.conditioned;
}

typedef struct {
    const ns_rule_group *group;
    ns_tensor *weights, *bodies, *sums;
} saved_sum;

static ns_weighted_bodies weighted_bodies(const saved_sum *s)
{
    if (!s->bodies)
        return (ns_weighted_bodies){.rules = s->group->heads};
    return (ns_weighted_bodies){s->group->heads, s->weights->data + s->group->first,
                                s->bodies->data};
}

static void sum_backward(ns_tape *tape, const void *saved)
{
    const saved_sum *s = saved;
    ns_backend *backend = tape->backend;
    const ns_rule_group *group = s->group;
    int64_t pairs = ns_rows(s->bodies), count = ns_shape_count(s->bodies->shape);
    float *body_grad = NS_TAPE_TAKE(tape, float, count), *terms = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(backend, sum_rules_grad, pairs, group->heads.count, weighted_bodies(s), s->sums->grad,
              body_grad, terms);
    ns_column_sums(backend, terms, pairs, group->heads.count, s->weights->grad + group->first);
    if (s->bodies->needs_grad)
        ns_tape_add_grad(tape, s->bodies, body_grad);
}

ns_rule_scores ns_apply_rules(ns_tape *tape, const ns_rule_module *module,
                              const ns_scene_layout *layout, ns_tensor *truth,
                              ns_tensor *class_probs)
{
    ns_rule_scores out = {.sums = ns_tape_tensor(tape, truth->shape, true)};
    ns_sum_rules_args scores = {.sums = out.sums->data};
    ns_tensor *tables[2] = {NULL};
    ns_apply_conditions_args conditions = {*layout, ns_columns(truth), ns_columns(class_probs) - 1,
                                           .class_probs = class_probs->data};
    for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++) {
        saved_sum s = {&module->set->groups[shape], module->weights, .sums = out.sums};
        bool chain = shape != NS_PAIR_RULE;
        if (s.group->heads.count > 0) {
            if (!tables[chain])
                tables[chain] = atom_table(tape, layout, truth, chain);
            s.bodies = rule_bodies(tape, module, shape, layout, tables[chain], class_probs);
            conditions.rules = s.group->heads.count;
            conditions.conditions = s.group->conditions;
            if (conditions.conditions && !conditions.table)
                conditions.table = condition_table(tape, layout, truth);
            if (conditions.conditions)
                s.bodies = apply_conditions(tape, conditions, s.bodies);
            ns_tape_record(tape, s.sums, sum_backward, &s, sizeof s);
            ns_tape_touch(tape, s.weights);
        }
        out.bodies[shape] = s.bodies;
        scores.groups[shape] = weighted_bodies(&s);
    }
    tape->backend->sum_rules(tape->backend, &scores, ns_rows(out.sums), ns_columns(out.sums));
    return out;
}

void ns_define_predicates(ns_tape *tape, const float *defined, const ns_tensor *sums,
                          ns_tensor *fused_logits)
{
    NS_LAUNCH(tape->backend, define_predicates, ns_rows(sums), ns_columns(sums), defined,
              sums->data, fused_logits->data);
}

void ns_sparsity_penalty(ns_tape *tape, const ns_rule_module *module, const float *scales)
{
    ns_backend *backend = tape->backend;
    const ns_rule_set *set = module->set;
    if (set->count == 0)
        return;
    float *loss = NS_TAPE_TAKE(tape, float, set->count);
    for (const ns_rule_group *group = set->groups; group < set->groups + NS_RULE_SHAPES; group++) {
        if (group->heads.count > 0)
            NS_LAUNCH(backend, sparsity, 1, group->heads.count, tape->step, group->heads, scales,
                      module->weights->data + group->first, loss + group->first,
                      module->weights->grad + group->first);
    }
    ns_column_sums(backend, loss, set->count, 1, tape->meters + NS_METER_MAIN);
}

void ns_semantic_penalty(ns_tape *tape, const ns_rule_module *module, const ns_tensor *embeddings,
                         float scale)
{
    ns_backend *backend = tape->backend;
    int predicates = module->set->predicates;
    float *gram = NS_TAPE_TAKE(tape, float, predicates *predicates);
    backend->gemm(backend, &(ns_gemm_args){predicates, predicates, ns_columns(embeddings),
                                           .transpose_b = true, .a = embeddings->data,
                                           .b = embeddings->data, .c = gram, .precise = true});
    for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++) {
        ns_tensor *beta = module->beta->atoms[shape];
        if (!beta)
            continue;
        ns_semantic_penalty_args args = {tape->step,           module->set->groups[shape].heads,
                                         ns_rule_atoms(shape), scale,
                                         beta->data,           .gram = gram};
        int count = args.rules.count;
        args.mixes = NS_TAPE_TAKE(tape, float, count *predicates);
        args.overlaps = NS_TAPE_TAKE(tape, float, count *predicates);
        args.loss = NS_TAPE_TAKE(tape, float, count);
        args.beta_grad = NS_TAPE_TAKE(tape, float, ns_shape_count(beta->shape));
        backend->predicate_shares(backend, &args, count, predicates);
        backend->gemm(backend, &(ns_gemm_args){count, predicates, predicates, .a = args.mixes,
                                               .b = gram, .c = args.overlaps, .precise = true});
        backend->semantic_penalty(backend, &args, count, 1);
        ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, count, beta, args.beta_grad);
    }
}
