#include "neurorule/scene_ops.h"

ns_tensor *ns_class_table(ns_tape *tape, const ns_scene_layout *layout, int classes,
                          const int32_t *labels, const ns_tensor *log_q)
{
    ns_tensor *table = ns_tape_tensor(tape, (ns_shape){2, {layout->entities, classes + 1}}, false);
    NS_LAUNCH(tape->backend, class_table, layout->entities, classes + 1, labels,
              log_q ? log_q->data : NULL, classes, table->data);
    return table;
}

void ns_class_loss(ns_tape *tape, ns_tensor *log_q, const int32_t *labels)
{
    int64_t count = ns_shape_count(log_q->shape);
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, class_loss, ns_rows(log_q), ns_columns(log_q), tape->step, labels,
              log_q->data, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, log_q, grad);
}

typedef struct {
    ns_join_pairs_args args;
    ns_tensor *features, *joined;
} saved_join;

static void join_backward(ns_tape *tape, const void *saved)
{
    const saved_join *s = saved;
    ns_join_pairs_args args = s->args;
    args.joined = s->joined->grad;
    args.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->features->shape));
    tape->backend->join_pairs_grad(tape->backend, &args, args.layout.entities, args.width);
    ns_tape_add_grad(tape, s->features, args.grad);
}

ns_tensor *ns_join_pairs(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *features,
                         const ns_tensor *inputs)
{
    int width = ns_columns(features), extra = ns_columns(inputs), length = 3 * width + extra;
    ns_tensor *joined =
        ns_tape_tensor(tape, (ns_shape){2, {layout->pairs, length}}, features->needs_grad);
    saved_join s = {{*layout, width, extra, inputs->data, features->data, .joined = joined->data},
                    features,
                    joined};
    tape->backend->join_pairs(tape->backend, &s.args, layout->pairs, length);
    ns_tape_record(tape, joined, join_backward, &s, sizeof s);
    return joined;
}

typedef struct {
    ns_tensor *logits, *truth;
} saved_truth;

/* The slope t (1 − t) is 0 wherever t was forced to 0. */
static void truth_backward(ns_tape *tape, const void *saved)
{
    const saved_truth *s = saved;
    NS_LAUNCH(tape->backend, sigmoid_grad, ns_rows(s->truth), ns_columns(s->truth), s->truth->data,
              .grad = s->truth->grad);
    ns_tape_add_grad(tape, s->logits, s->truth->grad);
}

ns_tensor *ns_predicate_truth(ns_tape *tape, const ns_scene_layout *layout, ns_tensor *logits,
                              int max_pairs, const uint8_t *labels)
{
    ns_backend *backend = tape->backend;
    ns_prune_pairs_args pruning = {*layout, logits->data, labels, ns_columns(logits),
                                   .max_pairs = max_pairs};
    if (max_pairs > 0) {
        pruning.strengths = NS_TAPE_TAKE(tape, float, layout->pairs);
        pruning.kept = NS_TAPE_TAKE(tape, float, layout->pairs);
        backend->pair_strength(backend, &pruning, layout->pairs, 1);
        backend->prune_pairs(backend, &pruning, layout->pairs, 1);
    }
    saved_truth s = {logits, ns_tape_tensor(tape, logits->shape, logits->needs_grad)};
    NS_LAUNCH(backend, predicate_truth, layout->pairs, ns_columns(logits), *layout, logits->data,
              pruning.kept, s.truth->data);
    ns_tape_record(tape, s.truth, truth_backward, &s, sizeof s);
    return s.truth;
}

void ns_relation_loss(ns_tape *tape, ns_tensor *logits, ns_relation_targets targets)
{
    int64_t count = ns_shape_count(logits->shape);
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, relation_loss, ns_rows(logits), ns_columns(logits), tape->step,
              targets.labels, targets.weights, targets.pair_weights, logits->data, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, logits, grad);
}

void ns_choice_loss(ns_tape *tape, ns_tensor *logits, ns_relation_targets targets, float scale)
{
    float *loss = NS_TAPE_TAKE(tape, float, ns_rows(logits));
    float *grad = NS_TAPE_TAKE(tape, float, ns_shape_count(logits->shape));
    NS_LAUNCH(tape->backend, choice_loss, ns_rows(logits), 1,
              {tape->step, targets.labels, targets.weights, targets.pair_weights, logits->data,
               loss, grad},
              ns_columns(logits), scale);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, ns_rows(logits), logits, grad);
}

typedef struct {
    ns_tensor *neural_logits, *rule_logits, *gains, *fused_logits;
} saved_fusion;

static void fuse_backward(ns_tape *tape, const void *saved)
{
    const saved_fusion *s = saved;
    ns_backend *backend = tape->backend;
    int64_t pairs = ns_rows(s->fused_logits), count = ns_shape_count(s->fused_logits->shape);
    int predicates = ns_columns(s->fused_logits);
    ns_fuse_args args = {s->gains->data, predicates, s->neural_logits->data, s->rule_logits->data,
                         .fused_logits = s->fused_logits->grad};
    args.neural_grad = NS_TAPE_TAKE(tape, float, count);
    args.rule_grad = NS_TAPE_TAKE(tape, float, count);
    args.gain_terms = NS_TAPE_TAKE(tape, float, 3 * count);
    backend->fuse_grad(backend, &args, pairs, predicates);
    if (s->gains->needs_grad)
        ns_column_sums(backend, args.gain_terms, pairs, 3 * predicates, s->gains->grad);
    if (s->neural_logits->needs_grad)
        ns_tape_add_grad(tape, s->neural_logits, args.neural_grad);
    ns_tape_add_grad(tape, s->rule_logits, args.rule_grad);
}

ns_tensor *ns_fuse(ns_tape *tape, ns_tensor *neural_logits, ns_tensor *rule_logits,
                   ns_tensor *gains)
{
    saved_fusion s = {neural_logits, rule_logits, gains,
                      ns_tape_tensor(tape, neural_logits->shape, true)};
    NS_LAUNCH(tape->backend, fuse, ns_rows(neural_logits), ns_columns(neural_logits), gains->data,
              ns_columns(neural_logits), neural_logits->data, rule_logits->data,
              .fused_logits = s.fused_logits->data);
    ns_tape_record(tape, s.fused_logits, fuse_backward, &s, sizeof s);
    ns_tape_touch(tape, gains);
    return s.fused_logits;
}
