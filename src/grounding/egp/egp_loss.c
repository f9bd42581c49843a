#include "grounding/egp/egp_loss.h"

float ns_egp_prior_logit(const ns_proxy *proxy)
{
    float same = 0;
    for (int m = 0; m < proxy->clusters; m++)
        same += proxy->weights[m] * proxy->weights[m];
    same = ns_clamp(same, NS_PAIR_S_MARGIN, 1 - NS_PAIR_S_MARGIN);
    return logf(same / (1 - same));
}

ns_egp_loss ns_egp_loss_new(ns_backend *backend, ns_comm *comm, ns_egp_form mode,
                            const ns_proxy *proxy, int symbols)
{
    ns_egp_loss term = {.comm = comm,
                        .mode = mode,
                        .symbols = symbols,
                        .clusters = proxy->clusters,
                        .prior_logit = ns_egp_prior_logit(proxy),
                        .memory = ns_device_arena(backend)};
    term.responsibilities = ns_device_copy(&term.memory, proxy->responsibilities,
                                           (size_t)proxy->images * proxy->clusters * sizeof(float));
    return term;
}

void ns_egp_loss_free(ns_egp_loss *term)
{
    ns_arena_free(&term->memory);
}

void ns_egp_loss_plan(const ns_egp_loss *term, double weight, int64_t own_images,
                      ns_step_plan *plan)
{
    /* A local term is a mean over the rank's own pairs, weighted by its share of the batch. */
    double instances = (double)(term->comm->size > 1 ? plan->images : own_images);
    double share = instances / (double)plan->images;
    plan->state.egp_scale =
        instances > 1 ? (float)(weight * share / (instances * (instances - 1))) : 0;
}

static int record_size(const ns_egp_loss *term)
{
    return term->symbols + term->clusters + 1;
}

static int first_record(const ns_egp_loss *term, const ns_batch *batch, const ns_tensor *log_q)
{
    return (term->comm->rank * batch->micro_steps + batch->micro_step) * (int)ns_rows(log_q);
}

static size_t rank_bytes(const ns_egp_loss *term, const ns_batch *batch, const ns_tensor *log_q)
{
    return (size_t)(batch->micro_steps * ns_rows(log_q) * record_size(term)) * sizeof(float);
}

void ns_egp_loss_record(ns_egp_loss *term, ns_tape *tape, const ns_batch *batch,
                        const ns_tensor *log_q, const int32_t *images)
{
    if (!term->records)
        term->records =
            ns_arena_take(&term->memory, term->comm->size * rank_bytes(term, batch, log_q));
    NS_LAUNCH(tape->backend, egp_pack, ns_rows(log_q), record_size(term), .symbols = term->symbols,
              .clusters = term->clusters, .images = images, .log_q = log_q->data,
              .responsibilities = term->responsibilities,
              .records =
                  term->records + (int64_t)first_record(term, batch, log_q) * record_size(term));
}

void ns_egp_loss_forward(ns_egp_loss *term, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q)
{
    if (batch->micro_step == 0) {
        size_t bytes = rank_bytes(term, batch, log_q);
        ns_tape_timer_switch(tape, NS_TIME_EXCHANGE);
        term->comm->all_gather(term->comm, term->records, bytes);
        ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
        if (batch->exchanged)
            ns_count_all_gather(batch->exchanged, term->comm, bytes);
    }
    int rows = (int)ns_rows(log_q);
    ns_egp_sums_args sums = {.mode = term->mode,
                             .symbols = term->symbols,
                             .clusters = term->clusters,
                             .prior_logit = term->prior_logit,
                             .records = term->records,
                             .count = term->comm->size * batch->micro_steps * rows,
                             .first_row = first_record(term, batch, log_q),
                             .rows = rows};
    sums.loss = NS_TAPE_TAKE(tape, float, rows);
    sums.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(log_q->shape));
    tape->backend->egp_sums(tape->backend, &sums);
    NS_LAUNCH(tape->backend, egp_finish, rows, term->symbols, .step = tape->step,
              .record_size = record_size(term),
              .records = term->records + (int64_t)sums.first_row * record_size(term),
              .loss = sums.loss, .grad = sums.grad);
    ns_tape_add_loss(tape, NS_METER_REGULARISER, sums.loss, rows, log_q, sums.grad);
}

ns_affinities ns_egp_affinities(const ns_egp_loss *terms, const ns_vocabulary *vocabulary,
                                ns_tape *tape, const int32_t *images, int rows, float limit)
{
    int objects = vocabulary->objects;
    int64_t instances = (int64_t)rows * objects;
    float *values = NS_TAPE_TAKE(tape, float, instances *objects * vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        NS_LAUNCH(tape->backend, egp_affinities, instances, objects, tape->step, objects,
                  terms[c].clusters, terms[c].prior_logit, limit, images, terms[c].responsibilities,
                  values + c * instances * objects);
    return (ns_affinities){values, vocabulary->concepts, rows, objects};
}
