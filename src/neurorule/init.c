#include "neurorule/init.h"

#include "core/memory.h"
#include "neurorule/rules/class_mining.h"
#include "neurorule/rules/mining.h"

#define LOGIT_DEVIATION 0.5f
#define RULE_BIAS (-3.0f)

typedef enum { RANDOM, MINED, WRITTEN } origin;

typedef struct {
    const ns_neurorule_task *task;
    int count;
    ns_rule rules[NS_MAX_RULES];
    float weights[NS_MAX_RULES];
    origin origins[NS_MAX_RULES];
} templates;

typedef struct {
    ns_miner *bodies;
    ns_class_miner classes;
} miners;

static miners run_miners(const ns_neurorule_task *task)
{
    ns_model_sizes sizes = task->sizes;
    miners m = {ns_miner_new(task->triplets_of, sizes.predicates, sizes.classes),
                ns_class_miner_new(sizes.predicates, sizes.classes)};
    bool more = task->settings.rules.mine && task->settings.rules.count > 0;
    for (int64_t example = 0; more && example < task->example_count; example++) {
        ns_view view;
        ns_neurorule_task_view(task, example, &view);
        ns_class_miner_add(&m.classes, &view);
        more = ns_miner_add(m.bodies, &view);
    }
    return m;
}

/* Half start from relations, and all other pairs but one from classes. */
static int mine_bodies(miners *m, ns_rule_shape shape, int head, int learned, ns_rule *rules)
{
    if (shape == NS_CHAIN_4 || learned == 0)
        return 0;
    int mined = ns_miner_best(m->bodies, head, shape, (learned + 1) / 2, rules);
    if (shape == NS_PAIR_RULE)
        mined += ns_class_miner_best(&m->classes, head, learned - mined - 1, rules + mined);
    return mined;
}

static void add_templates(templates *t, miners *m, ns_rule_shape shape, int head)
{
    const ns_neurorule_task *task = t->task;
    int learned = ns_learned_template_count(&task->rules, head, shape);
    int mined = mine_bodies(m, shape, head, learned, t->rules + t->count);
    for (int i = 0; i < learned; i++, t->count++) {
        t->rules[t->count].head = head;
        t->rules[t->count].shape = (int32_t)shape;
        t->weights[t->count] = task->settings.rules.residual ? 0 : 1;
        t->origins[t->count] = i < mined ? MINED : RANDOM;
    }
    for (int i = 0; i < task->rules.written.count; i++) {
        if (task->rules.written.rules[i].head != head ||
            task->rules.written.rules[i].shape != (int32_t)shape)
            continue;
        t->rules[t->count] = task->rules.written.rules[i];
        t->weights[t->count] = task->rules.written.weights[i];
        t->origins[t->count++] = WRITTEN;
    }
}

static float atom_logit(const templates *t, int r, int slot, int atom, ns_random *random)
{
    const ns_rule *rule = &t->rules[r];
    int predicates = t->task->sizes.predicates;
    bool given = t->origins[r] != RANDOM && atom == rule->atoms[slot];
    if (t->origins[r] == WRITTEN)
        return given ? 0 : NS_MASKED_LOGIT;
    if (!ns_atom_allowed(rule, predicates, slot, atom) ||
        (atom < 2 * predicates &&
         ns_is_held_out(t->task->open.predicates.held_out, atom % predicates)))
        return NS_MASKED_LOGIT;
    return LOGIT_DEVIATION * ns_random_normal(random) +
           (given ? logf(2.0f * (float)predicates) + 1 : 0);
}

static float guard_logit(const templates *t, int r, int slot, int guard,
                         ns_random *random NS_UNUSED)
{
    int classes = t->task->sizes.classes;
    if (t->origins[r] == WRITTEN)
        return guard == t->rules[r].guards[slot] ? 0 : NS_MASKED_LOGIT;
    if (guard == (t->origins[r] == MINED ? t->rules[r].guards[slot] : classes))
        return logf((float)classes) + 1;
    return ns_is_held_out(t->task->open.classes.held_out, guard) ? NS_MASKED_LOGIT : 0;
}

static void init_logits(const ns_scene_model *model, const templates *t, const ns_rule_group *group,
                        ns_tensor *logits, ns_random *random,
                        float (*logit)(const templates *, int, int, int, ns_random *))
{
    if (!logits)
        return;
    int count = group->heads.count, options = ns_columns(logits);
    float *values = NS_NEW(float, ns_shape_count(logits->shape)), *at = values;
    for (int row = 0; row < ns_rows(logits); row++) {
        for (int option = 0; option < options; option++)
            *at++ = logit(t, group->first + row % count, row / count, option, random);
    }
    ns_model_set(model, logits, values);
    free(values);
}

/* b is each predicate's prior log-odds, or with text their mean; d = 0, and u + v = 1 unless both
 * are 1. */
static void init_biases(ns_scene_model *model, const ns_neurorule_task *task)
{
    int predicates = task->sizes.predicates, seen = 0;
    float *values = NS_NEW(float, 3 * (int64_t)predicates), sum = 0;
    for (int p = 0; p < predicates; p++) {
        double present = (double)task->triplets_of[p];
        values[p] = (float)log((present + 0.5) / ((double)task->pairs - present + 0.5));
        sum += present > 0 ? values[p] : 0;
        seen += present > 0;
    }
    ns_model_set(model, model->predicates.bias,
                 task->sizes.text ? &(float){sum / (float)seen} : values);
    for (int p = 0; p < predicates; p++)
        values[p] = model->soft.biases->needs_grad ? RULE_BIAS : 0;
    ns_model_set(model, model->soft.biases, values);
    for (int p = 0; p < predicates; p++) {
        values[predicates + p] = task->settings.rules.residual ? 1 : task->settings.rules.trust;
        values[p] = 1 - task->settings.rules.trust;
    }
    ns_model_set(model, model->soft.gains, values);
    for (int p = 0; p < predicates; p++)
        values[NS_FIRST_PREDICATE_COUNT + p] = (float)task->triplets_of[p];
    values[NS_TRAINED_STEPS] = values[NS_VALIDATION_TRIPLETS] = 0;
    if (model->training)
        ns_model_set(model, model->training, values);
    free(values);
}

void ns_model_init(ns_scene_model *model, const ns_neurorule_task *task, ns_backend *backend,
                   uint64_t key)
{
    templates *t = NS_NEW(templates, 1);
    t->task = task;
    miners m = run_miners(task);
    for (ns_rule_shape shape = 0; shape < NS_RULE_SHAPES; shape++) {
        for (int head = 0; head < task->sizes.predicates; head++)
            add_templates(t, &m, shape, head);
    }
    ns_miner_free(m.bodies);
    ns_class_miner_free(&m.classes);

    ns_model_declare(model, &task->settings, task->sizes,
                     task->has_vision ? &task->extractor_sizes : NULL);
    ns_model_build(model, backend, key, t->rules, &task->open);
    ns_random random = {ns_subkey(key, NS_FOR_SAMPLER), 0};
    for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
        const ns_rule_group *group = &model->soft.set.groups[shape];
        init_logits(model, t, group, model->selection_logits.atoms[shape], &random, atom_logit);
        init_logits(model, t, group, model->selection_logits.guards[shape], &random, guard_logit);
    }
    ns_model_set(model, model->soft.weights, t->weights);
    init_biases(model, task);
    free(t);
}
