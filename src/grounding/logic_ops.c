#include "grounding/logic_ops.h"

void ns_semantic_loss(ns_tape *tape, const ns_beliefs *beliefs)
{
    int64_t rows = beliefs->rows;
    ns_semantic_loss_args args = {.batch = beliefs->logic};
    args.scratch = NS_TAPE_TAKE(tape, float, rows * 2 * args.batch.diagram.nodes);
    args.loss = NS_TAPE_TAKE(tape, float, rows);
    args.grad = NS_TAPE_TAKE(tape, float, rows *args.batch.diagram.width);
    tape->backend->semantic_loss(tape->backend, &args, rows, 1);
    ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, rows, beliefs->log_q, args.grad);
}

void ns_assignment_loss(ns_tape *tape, const ns_beliefs *beliefs, const int32_t *assignments)
{
    int64_t rows = beliefs->rows;
    ns_assignment_loss_args args = {.batch = beliefs->logic, .assignments = assignments};
    args.loss = NS_TAPE_TAKE(tape, float, rows);
    args.grad = NS_TAPE_TAKE(tape, float, rows *args.batch.diagram.width);
    tape->backend->assignment_loss(tape->backend, &args, rows, 1);
    ns_tape_add_loss(tape, NS_METER_MAIN, args.loss, rows, beliefs->log_q, args.grad);
}

void ns_advance_chains(ns_tape *tape, const ns_beliefs *beliefs, ns_advance_chains_args settings)
{
    int64_t rows = beliefs->rows;
    const ns_diagram *diagram = &beliefs->logic.diagram;
    settings.batch = beliefs->logic;
    settings.scratch = NS_TAPE_TAKE(tape, float, rows *(diagram->nodes + diagram->width));
    settings.proposals = NS_TAPE_TAKE(tape, int32_t, rows * diagram->slots);
    tape->backend->advance_chains(tape->backend, &settings, rows, 1);
}
