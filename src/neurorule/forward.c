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

/* ln q[entities][C]. With text, a logit is the cosine with the name's embedding, over 0.07. */
static ns_tensor *classify(ns_scene_model *model, ns_tape *tape, ns_tensor *entities, ns_pass pass)
{
    ns_tensor *logits = ns_linear(tape, entities, model->classifier.weight, model->classifier.bias);
    if (model->sizes.text > 0)
        logits = ns_matmul(tape, ns_unit_rows(tape, logits, 1 / TEXT_TEMPERATURE),
                           constant_view(tape, model->class_texts, model->sizes.classes), true);
    if (!pass.open_vocabulary && model->transfer.held_out.classes)
        ns_add_bias(tape, logits, &model->transfer.class_bias);
    return ns_log_softmax(tape, logits);
}

/* f[entities][embedding] = linear(box, features) + Σ_c q_c E_c */
static ns_tensor *embed_entities(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                                 ns_tensor *class_probs)
{
    ns_tensor *names = model->sizes.text > 0
                           ? ns_matmul(tape, class_probs, model->class_texts, false)
                           : class_probs;
    ns_tensor *of_box = ns_linear(tape, batch->entities, model->entity.weight, model->entity.bias);
    ns_tensor *of_class = ns_matmul(tape, names, model->class_embeddings, false);
    return ns_add(tape, of_box, of_class);
}

/* z_P(s, o) = W_P · g(s, o) + b_P, where g is ReLU layers on [f_s; f_o; f_s ⊙ f_o; geometry]. */
static void score_predicates(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                             ns_pass pass, ns_model_output *out)
{
    const ns_neurorule_settings *settings = model->settings;
    if (pass.classify)
        out->log_q = classify(model, tape, batch->entities, pass);
    out->class_probs =
        ns_class_table(tape, &batch->layout, model->sizes.classes, batch->classes, out->log_q);
    ns_tensor *f = embed_entities(model, tape, batch, out->class_probs);

    ns_tensor *g = ns_join_pairs(tape, &batch->layout, f, batch->pairs);
    for (const ns_dense *layer = model->layers; layer < model->layers + settings->model.layers;
         layer++)
        g = ns_activate(tape, ns_linear(tape, g, layer->weight, layer->bias), NS_RELU,
                        settings->model.dropout);

    ns_tensor *w = model->predicates.weight;
    if (model->sizes.text > 0) /* W_P is a linear map of the name's embedding */
        w = ns_matmul(tape, model->predicate_texts, w, false);
    out->predicate_embeddings = w;
    out->neural_logits = ns_add_bias(tape, ns_matmul(tape, g, w, true), model->predicates.bias);
}

/* H rounds of t → t_body → ρ → y, which share their parameters and z. */
static void chain_rules(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                        ns_pass pass, ns_model_output *out)
{
    const ns_neurorule_settings *settings = model->settings;
    const ns_scene_layout *layout = &batch->layout;
    ns_zero_shot_transfer *transfer = &model->transfer;
    bool soft = pass.rules == NS_SOFT_RULES;
    ns_rule_layer *layer = soft ? &model->soft : &model->hard;
    out->module =
        (ns_rule_module){&layer->set, .exists = settings->rules.exists, .weights = layer->weights};
    if (soft) {
        ns_rule_selection *beta = ns_arena_take(&tape->host_memory, sizeof *beta);
        *beta = ns_selection_weights(tape, &model->selection_logits);
        out->module.beta = beta;
    }
    if (pass.open_vocabulary && transfer->held_out.classes)
        out->class_probs = ns_matmul(tape, out->class_probs, &transfer->guards, false);

    ns_tensor *z = out->neural_logits;
    ns_tensor *y = settings->rules.detach ? constant_view(tape, z, layout->pairs) : z;
    if (settings->rules.residual) /* perception then learns as it would without rules */
        z = y;
    for (int round = 0; round < settings->rules.depth; round++) {
        out->truth = ns_predicate_truth(tape, layout, y, settings->rules.max_pairs, batch->labels);
        /* Eqs. (8) to (10) */
        out->rule_scores = ns_apply_rules(tape, &out->module, layout, out->truth, out->class_probs);
        ns_tensor *sums = out->rule_scores.sums;
        if (pass.open_vocabulary && transfer->held_out.predicates)
            sums = ns_matmul(tape, sums, &transfer->rules, true);
        out->rule_logits = ns_add_bias(tape, sums, layer->biases);
        y = ns_fuse(tape, z, out->rule_logits, layer->gains);
        if (!soft && model->defined)
            ns_define_predicates(tape, model->defined_on_device, sums, y);
    }
    out->fused_logits = y;
}

bool ns_pass_has_chains(const ns_scene_model *model, ns_pass pass)
{
    const ns_rule_set *set = pass.rules == NS_SOFT_RULES ? &model->soft.set : &model->hard.set;
    return pass.rules != NS_PERCEPTION && set->count > set->groups[NS_PAIR_RULE].heads.count;
}

ns_model_output ns_model_forward(ns_scene_model *model, ns_tape *tape, const ns_scene_batch *batch,
                                 ns_pass pass)
{
    ns_model_output out = {0};
    ns_tape_mode mode = tape->mode;
    /* Frozen perception keeps its dropout: without it the fusion learns to undo the regularisation.
     */
    tape->mode = pass.frozen && mode == NS_TAPE_TRAIN ? NS_TAPE_NO_GRAD : mode;
    score_predicates(model, tape, batch, pass, &out);
    tape->mode = mode;
    out.fused_logits = out.neural_logits;
    if (pass.rules != NS_PERCEPTION)
        chain_rules(model, tape, batch, pass, &out);
    return out;
}
