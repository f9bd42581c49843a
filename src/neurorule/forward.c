#include "neurorule/forward.h"

#include "neurorule/scene_ops.h"
#include "tensor/ops.h"

#define TEXT_TEMPERATURE 0.07f

/* The first `rows` rows of x, as a constant. */
static ns_tensor *constant_view(ns_tape *tape, const ns_tensor *x, int64_t rows)
{
    ns_tensor *view = ns_arena_take(&tape->host_memory, sizeof *view);
    *view = (ns_tensor){{2, {rows, ns_columns(x)}}, .data = x->data};
    return view;
}

static ns_tensor *classify(ns_scene_model *model, ns_tape *tape, ns_tensor *entities, bool open)
{
    ns_tensor *logits = ns_linear(tape, entities, model->classifier.weight, model->classifier.bias);
    if (model->sizes.text > 0)
        logits = ns_matmul(tape, ns_unit_rows(tape, logits, 1 / TEXT_TEMPERATURE),
                           constant_view(tape, model->class_texts, model->sizes.classes), true);
    if (!open && model->transfer.held_out.classes)
        ns_add_bias(tape, logits, &model->transfer.class_bias);
    return ns_log_softmax(tape, logits);
}

static void neural_forward(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                           ns_pass pass, ns_model_output *out)
{
    bool text = model->sizes.text > 0;
    if (pass.classify)
        out->log_q = classify(model, tape, batch->entities, pass.open);
    out->guards =
        ns_class_table(tape, &batch->layout, model->sizes.classes, batch->classes, out->log_q);
    ns_tensor *names = text ? ns_matmul(tape, out->guards, model->class_texts, false) : out->guards;
    ns_tensor *of_box = ns_linear(tape, batch->entities, model->entity.weight, model->entity.bias);
    ns_tensor *of_class = ns_matmul(tape, names, model->class_embeddings, false);
    ns_tensor *x =
        ns_join_pairs(tape, &batch->layout, ns_add(tape, of_box, of_class), batch->pairs);
    float dropout = model->settings->model.dropout;
    for (const ns_dense *layer = model->layers;
         layer < model->layers + model->settings->model.layers; layer++)
        x = ns_activate(tape, ns_linear(tape, x, layer->weight, layer->bias), NS_RELU, dropout);
    out->embeddings = text
                          ? ns_matmul(tape, model->predicate_texts, model->predicates.weight, false)
                          : model->predicates.weight;
    out->neural_logits =
        ns_add_bias(tape, ns_matmul(tape, x, out->embeddings, true), model->predicates.bias);
}

static void reason(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch, ns_pass pass,
                   ns_model_output *out)
{
    const ns_neurorule_settings *settings = model->settings;
    ns_zero_shot_transfer *transfer = &model->transfer;
    bool soft = pass.rules == NS_SOFT_RULES;
    ns_rule_layer *layer = soft ? &model->soft : &model->hard;
    out->module =
        (ns_rule_module){&layer->set, .weights = layer->weights, .exists = settings->rules.exists};
    if (soft) {
        ns_rule_selection *beta = ns_arena_take(&tape->host_memory, sizeof *beta);
        *beta = ns_selection_weights(tape, &model->logits);
        out->module.beta = beta;
    }
    if (pass.open && transfer->held_out.classes)
        out->guards = ns_matmul(tape, out->guards, &transfer->guards, false);
    if (settings->rules.detach)
        out->fused_logits = constant_view(tape, out->neural_logits, batch->layout.pairs);

    for (int round = 0; round < settings->rules.depth; round++) {
        out->truth = ns_predicate_truth(tape, &batch->layout, out->fused_logits,
                                        settings->rules.max_pairs, batch->labels);
        out->rule_scores =
            ns_apply_rules(tape, &out->module, &batch->layout, out->truth, out->guards);
        ns_tensor *sums = out->rule_scores.sums;
        if (pass.open && transfer->held_out.predicates)
            sums = ns_matmul(tape, sums, &transfer->rules, true);
        out->rule_logits = ns_add_bias(tape, sums, layer->biases);
        out->fused_logits = ns_fuse(tape, out->neural_logits, out->rule_logits, layer->gains);
    }
}

ns_model_output ns_model_forward(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                                 ns_pass pass)
{
    ns_model_output out = {0};
    ns_tape_mode mode = tape->mode;
    /* Dropout stays: without it the fusion learns to undo the regularisation. */
    tape->mode = pass.frozen && mode == NS_TAPE_TRAIN ? NS_TAPE_NO_GRAD : mode;
    neural_forward(model, tape, batch, pass, &out);
    tape->mode = mode;
    out.fused_logits = out.neural_logits;
    if (pass.rules != NS_PERCEPTION)
        reason(model, tape, batch, pass, &out);
    return out;
}
