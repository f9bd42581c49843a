#include "grounding/logic_ops.h"

void ns_semantic_loss(ns_tape *tape, const ns_concept_log_probs *log_probs)
{
    int64_t rows = log_probs->rows;
    ns_semantic_loss_args args = {.batch = log_probs->logic};
    args.scratch = NS_TAPE_TAKE(tape, float, rows * 2 * args.batch.diagram.nodes);
    args.loss = NS_TAPE_TAKE(tape, float, rows);
    args.grad = NS_TAPE_TAKE(tape, float, rows *args.batch.diagram.width);
    tape->backend->semantic_loss(tape->backend, &args, rows, 1);
    ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, rows, log_probs->log_q, args.grad);
}

void ns_assignment_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                        const int32_t *assignments)
{
    int64_t rows = log_probs->rows;
    ns_assignment_loss_args args = {.batch = log_probs->logic, .assignments = assignments};
    args.loss = NS_TAPE_TAKE(tape, float, rows);
    args.grad = NS_TAPE_TAKE(tape, float, rows *args.batch.diagram.width);
    tape->backend->assignment_loss(tape->backend, &args, rows, 1);
    ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, rows, log_probs->log_q, args.grad);
}

void ns_advance_chains(ns_tape *tape, const ns_concept_log_probs *log_probs,
                       ns_advance_chains_args settings)
{
    int64_t cells = (int64_t)log_probs->rows * settings.chains;
    const ns_diagram *diagram = &log_probs->logic.diagram;
    settings.batch = log_probs->logic;
    settings.affinities = log_probs->affinities;
    settings.scratch = NS_TAPE_TAKE(tape, float, cells *(diagram->nodes + diagram->width));
    settings.proposals = NS_TAPE_TAKE(tape, int32_t, cells * diagram->slots);
    tape->backend->advance_chains(tape->backend, &settings, log_probs->rows, settings.chains);
}

void ns_visit_loss(ns_tape *tape, const ns_concept_log_probs *log_probs,
                   ns_advance_chains_args settings)
{
    int64_t count = ns_shape_count(log_probs->log_q->shape);
    settings.visits = NS_TAPE_TAKE(tape, float, count *settings.chains);
    ns_advance_chains(tape, log_probs, settings);
    float *loss = NS_TAPE_TAKE(tape, float, count), *grad = NS_TAPE_TAKE(tape, float, count);
    NS_LAUNCH(tape->backend, visit_loss, log_probs->rows, log_probs->logic.diagram.width,
              log_probs->logic, settings.chains, settings.steps, settings.visits, loss, grad);
    ns_tape_add_loss(tape, NS_METER_MAIN, loss, count, log_probs->log_q, grad);
}

void ns_entropy_loss(ns_tape *tape, const ns_concept_log_probs *log_probs, bool conditional,
                     float weight)
{
    int64_t rows = log_probs->rows;
    ns_entropy_loss_args args = {log_probs->logic, conditional, .weight = weight};
    args.scratch = NS_TAPE_TAKE(tape, float, rows * 4 * args.batch.diagram.nodes);
    args.loss = NS_TAPE_TAKE(tape, float, rows);
    args.grad = NS_TAPE_TAKE(tape, float, rows *args.batch.diagram.width);
    tape->backend->entropy_loss(tape->backend, &args, rows, 1);
    ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, rows, log_probs->log_q, args.grad);
}
