#include "neurorule/rules/support.h"

#include "core/memory.h"
#include "neurorule/rules/loss_change.h"

typedef struct {
    const ns_neurorule_task *task;
    const ns_scene_model *model;
    ns_rule_measures *sums;
    float *weights, scales[NS_MAX_RULES]; /* α and v α */
    float pair_bodies[NS_MAX_RULES];
    const float *bodies[NS_RULE_SHAPES];
} measurer;

/* Adds each rule's cost in one pair's logits, of which scales[r] · body is its term. */
static void add_costs(measurer *m, const float *logits, const float *scales, const uint8_t *labels,
                      float scene_weight)
{
    const ns_neurorule_task *task = m->task;
    ns_pair_choice choice =
        ns_pair_choice_of(logits, labels, task->predicate_weights, task->sizes.predicates);
    for (int r = 0; r < m->model->hard.set.count; r++) {
        int head = m->model->hard.rules[r].head;
        float term = scales[r] * m->pair_bodies[r];
        double weight = labels[head] == NS_PRESENT ? task->predicate_weights[head] : 0;
        if (fabsf(term) > NS_NEGLIGIBLE_TERM && labels[head] != NS_IGNORED)
            m->sums->costs[r] +=
                scene_weight * ns_triplet_loss_change(logits[head], -term, weight, choice,
                                                      task->settings.loss.choice);
    }
}

static void take_bodies(measurer *m, const uint8_t *labels)
{
    const ns_rule_layer *layer = &m->model->hard;
    for (int r = 0; r < layer->set.count; r++) {
        float body = m->pair_bodies[r] = *m->bodies[layer->rules[r].shape]++;
        m->sums->support[r] += body;
        m->sums->hits[r] += labels[layer->rules[r].head] == NS_PRESENT ? body : 0;
    }
}

static void add_scene(measurer *m, const ns_view *view, const ns_scene_prediction *prediction)
{
    int64_t pairs = ns_pair_count(&prediction->pairs), predicates = m->task->sizes.predicates;
    uint8_t *labels = NS_NEW(uint8_t, pairs * predicates);
    float weight = ns_label_scene(view, &prediction->pairs, &m->task->labelling, labels);
    for (int64_t at = 0; at < pairs * predicates; at++)
        m->sums->triplets += labels[at] == NS_PRESENT;
    for (int64_t at = 0; at < pairs * predicates; at += predicates) {
        take_bodies(m, labels + at);
        add_costs(m, prediction->fused_logits + at, m->scales, labels + at, weight);
        if (!m->task->settings.rules.residual)
            add_costs(m, prediction->rule_logits + at, m->weights, labels + at, weight);
    }
    free(labels);
}

ns_status ns_measure_rules(ns_rule_measures *measures, ns_scene_model *model,
                           const ns_neurorule_task *task, ns_comm *host, bool open_vocabulary,
                           ns_detection_cache *cache, ns_error *err)
{
    memset(measures, 0, sizeof *measures);
    measurer m = {task, model, measures, .weights = ns_model_get(model, model->hard.weights)};
    float *gains = ns_model_get(model, model->hard.gains);
    for (int r = 0; r < model->hard.set.count; r++)
        m.scales[r] = m.weights[r] * gains[model->sizes.predicates + model->hard.rules[r].head];
    ns_inference *inference = ns_inference_new(model);
    ns_scene_loader *loader = ns_scene_loader_new(model, &task->scenes, NS_VALIDATION);
    loader->held_out = open_vocabulary ? (ns_held_out){0} : model->transfer.held_out;
    loader->detection_cache = cache;
    while (ns_scene_loader_next(loader, host)) {
        ns_inference_run(inference, loader->views, loader->count,
                         ns_pass_for_task(model, NS_HARD_RULES, open_vocabulary));
        for (int shape = 0; shape < NS_RULE_SHAPES; shape++) {
            const ns_tensor *bodies = inference->output.rule_scores.bodies[shape];
            m.bodies[shape] = bodies ? ns_inference_fetch(inference, bodies) : NULL;
        }
        for (int i = 0; i < loader->count; i++)
            add_scene(&m, &loader->views[i], &inference->predictions[i]);
    }
    host->all_reduce(host, measures, sizeof *measures / sizeof(double), NS_F64);
    ns_inference_free(inference);
    free(gains);
    free(m.weights);
    return ns_scene_loader_close(loader, host, err);
}
