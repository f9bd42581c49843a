#include "neurorule/loss.h"

#include "core/memory.h"
#include "neurorule/scene_ops.h"

/* Eq. (6) */
void ns_add_rule_regulariser(const ns_neurorule_loss *loss, ns_tape *tape,
                             const ns_model_output *output)
{
    ns_sparsity_penalty(tape, &output->module, loss->sparsity_scales); /* Eq. (1) */
    if (output->module.beta && loss->semantic_scale > 0)               /* Eqs. (2) to (5) */
        ns_semantic_penalty(tape, &output->module, output->predicate_embeddings,
                            loss->semantic_scale);
}

static void add_bce(const ns_neurorule_loss *loss, ns_tape *tape, const ns_scene_batch *batch,
                    ns_tensor *logits)
{
    ns_relation_targets targets = {batch->labels, loss->predicate_weights, batch->pair_weights};
    ns_relation_loss(tape, logits, targets);
    if (loss->choice_scale > 0)
        ns_choice_loss(tape, logits, targets, loss->choice_scale);
}

/* The −log P of Eq. (7). BCE(z) ties each atom to its name, and BCE(ρ) keeps the rules learning
 * where perception would do alone. */
void ns_add_likelihood_loss(const ns_neurorule_loss *loss, ns_tape *tape,
                            const ns_scene_batch *batch, const ns_model_output *output,
                            ns_pass pass)
{
    if (!pass.frozen)
        add_bce(loss, tape, batch, output->neural_logits);
    if (!pass.frozen && pass.classify)
        ns_class_loss(tape, output->log_q, batch->classes);
    if (pass.rules == NS_PERCEPTION)
        return;
    if (!loss->residual)
        add_bce(loss, tape, batch, output->rule_logits);
    add_bce(loss, tape, batch, output->fused_logits);
}

ns_neurorule_loss ns_neurorule_loss_new(const ns_neurorule_task *task, ns_backend *backend)
{
    const ns_neurorule_settings *settings = &task->settings;
    int predicates = task->sizes.predicates;
    float rules = (float)NS_MAX(ns_template_count(&task->sizes), 1);
    float sparsity = settings->loss.sparsity == NS_SPARSITY_SUM ? 1 : 1 / rules;
    float *weights = NS_NEW(float, 2 * (int64_t)predicates), *scales = weights + predicates;
    for (int p = 0; p < predicates; p++) {
        weights[p] = task->predicate_weights[p];
        /* A written rule for a held-out predicate has no data to keep its α up. */
        scales[p] = ns_is_held_out(task->open.predicates.held_out, p) ? 0 : sparsity;
    }
    ns_neurorule_loss loss = {.semantic_scale = settings->loss.semantic / rules,
                              .choice_scale = settings->loss.choice,
                              .residual = settings->rules.residual,
                              .memory = ns_device_arena(backend)};
    loss.predicate_weights =
        ns_device_copy(&loss.memory, weights, 2 * (size_t)predicates * sizeof *weights);
    loss.sparsity_scales = loss.predicate_weights + predicates;
    free(weights);
    return loss;
}

void ns_neurorule_loss_free(ns_neurorule_loss *loss)
{
    ns_arena_free(&loss->memory);
}
