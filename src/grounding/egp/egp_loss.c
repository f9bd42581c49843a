#include "grounding/egp/egp_loss.h"

float ns_pair_prior_logit(const ns_proxy *proxy)
{
    float same = 0;
    for (int m = 0; m < proxy->clusters; m++)
        same += proxy->weights[m] * proxy->weights[m];
    same = ns_clamp(same, NS_PAIR_S_MARGIN, 1 - NS_PAIR_S_MARGIN);
    return logf(same / (1 - same));
}

ns_pair_term ns_pair_term_new(ns_backend *backend, ns_comm *comm, ns_pair_mode mode,
                              const ns_proxy *proxy, int symbols)
{
    ns_pair_term term = {.comm = comm,
                         .mode = mode,
                         .symbols = symbols,
                         .clusters = proxy->clusters,
                         .prior_logit = ns_pair_prior_logit(proxy),
                         .memory = ns_device_arena(backend)};
    term.responsibilities =
        ns_device_copy(&term.memory, proxy->responsibilities,
                       (size_t)proxy->pictures * proxy->clusters * sizeof(float));
    return term;
}

void ns_pair_term_free(ns_pair_term *term)
{
    ns_arena_free(&term->memory);
}

void ns_pair_term_plan(const ns_pair_term *term, double weight, int64_t own_pictures,
                       ns_step_plan *plan)
{
    /* A local term is a mean over the rank's own pairs, weighted by its share of the batch. */
    double instances = (double)(term->comm->size > 1 ? plan->pictures : own_pictures);
    double share = instances / (double)plan->pictures;
    plan->state.pair_scale =
        instances > 1 ? (float)(weight * share / (instances * (instances - 1))) : 0;
}

static int record_size(const ns_pair_term *term)
{
    return term->symbols + term->clusters + 1;
}

static int first_record(const ns_pair_term *term, const ns_batch *batch, const ns_tensor *log_q)
{
    return (term->comm->rank * batch->pieces + batch->piece) * (int)ns_rows(log_q);
}

static size_t rank_bytes(const ns_pair_term *term, const ns_batch *batch, const ns_tensor *log_q)
{
    return (size_t)(batch->pieces * ns_rows(log_q) * record_size(term)) * sizeof(float);
}

void ns_pair_term_deposit(ns_pair_term *term, ns_tape *tape, const ns_batch *batch,
                          const ns_tensor *log_q, const int32_t *pictures)
{
    if (!term->records)
        term->records =
            ns_arena_take(&term->memory, term->comm->size * rank_bytes(term, batch, log_q));
    NS_LAUNCH(tape->backend, pair_pack, ns_rows(log_q), record_size(term), .symbols = term->symbols,
              .clusters = term->clusters, .pictures = pictures, .log_q = log_q->data,
              .responsibilities = term->responsibilities,
              .records =
                  term->records + (int64_t)first_record(term, batch, log_q) * record_size(term));
}

void ns_pair_term_loss(ns_pair_term *term, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q)
{
    if (batch->piece == 0) {
        size_t bytes = rank_bytes(term, batch, log_q);
        ns_tape_charge(tape, NS_TIME_EXCHANGE);
        term->comm->all_gather(term->comm, term->records, bytes);
        ns_tape_charge(tape, NS_TIME_COMPUTE);
        if (batch->exchanged)
            ns_count_all_gather(batch->exchanged, term->comm, bytes);
    }
    int rows = (int)ns_rows(log_q);
    ns_pair_sums_args sums = {.mode = term->mode,
                              .symbols = term->symbols,
                              .clusters = term->clusters,
                              .prior_logit = term->prior_logit,
                              .records = term->records,
                              .count = term->comm->size * batch->pieces * rows,
                              .first_row = first_record(term, batch, log_q),
                              .rows = rows};
    sums.loss = NS_TAPE_TAKE(tape, float, rows);
    sums.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(log_q->shape));
    tape->backend->pair_sums(tape->backend, &sums);
    NS_LAUNCH(tape->backend, pair_finish, rows, term->symbols, .step = tape->step,
              .record_size = record_size(term),
              .records = term->records + (int64_t)sums.first_row * record_size(term),
              .loss = sums.loss, .grad = sums.grad);
    ns_tape_add_loss(tape, NS_METER_PAIR, sums.loss, rows, log_q, sums.grad);
}

ns_affinities ns_pair_affinities(const ns_pair_term *terms, const ns_vocabulary *vocabulary,
                                 ns_tape *tape, const int32_t *pictures, int rows, float limit)
{
    int objects = vocabulary->objects;
    int64_t instances = (int64_t)rows * objects;
    float *values = NS_TAPE_TAKE(tape, float, instances *objects * vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        NS_LAUNCH(tape->backend, pair_affinities, instances, objects, tape->step, objects,
                  terms[c].clusters, terms[c].prior_logit, limit, pictures,
                  terms[c].responsibilities, values + c * instances * objects);
    return (ns_affinities){values, vocabulary->concepts, rows, objects};
}
