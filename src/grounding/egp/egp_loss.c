#include "grounding/egp/egp_loss.h"

float ns_egp_prior_logit(const ns_proxy *proxy)
{
    float same = 0;
    for (int m = 0; m < proxy->clusters; m++)
        same += proxy->weights[m] * proxy->weights[m];
    same = ns_clamp(same, NS_EGP_S_MARGIN, 1 - NS_EGP_S_MARGIN);
    return logf(same / (1 - same));
}

ns_egp_loss ns_egp_loss_new(ns_backend *backend, ns_comm *comm, ns_egp_form form,
                            const ns_proxy *proxy, int symbols)
{
    ns_egp_loss egp = {.comm = comm,
                       .form = form,
                       .symbols = symbols,
                       .clusters = proxy->clusters,
                       .prior_logit = ns_egp_prior_logit(proxy),
                       .memory = ns_device_arena(backend)};
    egp.responsibilities = ns_device_view(&egp.memory, proxy->responsibilities,
                                          (size_t)proxy->images * proxy->clusters * sizeof(float));
    return egp;
}

void ns_egp_loss_free(ns_egp_loss *egp)
{
    ns_arena_free(&egp->memory);
}

void ns_egp_loss_plan(const ns_egp_loss *egp, double weight, int64_t own_images, ns_step_plan *plan)
{
    /* A local loss is a mean over the rank's own pairs, weighted by its share of the batch. */
    double instances = (double)(egp->comm->size > 1 ? plan->images : own_images);
    double share = instances / (double)plan->images;
    plan->state.egp_scale =
        instances > 1 ? (float)(weight * share / (instances * (instances - 1))) : 0;
}

static int record_size(const ns_egp_loss *egp)
{
    return egp->symbols + egp->clusters + 1;
}

static int first_record(const ns_egp_loss *egp, const ns_batch *batch, const ns_tensor *log_q)
{
    return (egp->comm->rank * batch->micro_steps + batch->micro_step) * (int)ns_rows(log_q);
}

static size_t rank_bytes(const ns_egp_loss *egp, const ns_batch *batch, const ns_tensor *log_q)
{
    return (size_t)(batch->micro_steps * ns_rows(log_q) * record_size(egp)) * sizeof(float);
}

void ns_egp_loss_record(ns_egp_loss *egp, ns_tape *tape, const ns_batch *batch,
                        const ns_tensor *log_q, const int32_t *images)
{
    if (!egp->records)
        egp->records = ns_arena_take(&egp->memory, egp->comm->size * rank_bytes(egp, batch, log_q));
    NS_LAUNCH(tape->backend, egp_pack, ns_rows(log_q), record_size(egp), .symbols = egp->symbols,
              .clusters = egp->clusters, .images = images, .log_q = log_q->data,
              .responsibilities = egp->responsibilities,
              .records =
                  egp->records + (int64_t)first_record(egp, batch, log_q) * record_size(egp));
}

void ns_egp_loss_forward(ns_egp_loss *egp, ns_tape *tape, const ns_batch *batch, ns_tensor *log_q)
{
    if (batch->micro_step == 0) {
        size_t bytes = rank_bytes(egp, batch, log_q);
        ns_tape_timer_switch(tape, NS_TIME_EXCHANGE);
        egp->comm->all_gather(egp->comm, egp->records, bytes);
        ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
        if (batch->exchanged)
            ns_count_all_gather(batch->exchanged, egp->comm, bytes);
    }
    int rows = (int)ns_rows(log_q);
    ns_egp_sums_args sums = {.form = egp->form,
                             .symbols = egp->symbols,
                             .clusters = egp->clusters,
                             .prior_logit = egp->prior_logit,
                             .records = egp->records,
                             .count = egp->comm->size * batch->micro_steps * rows,
                             .first_row = first_record(egp, batch, log_q),
                             .rows = rows};
    sums.loss = NS_TAPE_TAKE(tape, float, rows);
    sums.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(log_q->shape));
    tape->backend->egp_sums(tape->backend, &sums);
    NS_LAUNCH(tape->backend, egp_finish, rows, egp->symbols, .step = tape->step,
              .record_size = record_size(egp),
              .records = egp->records + (int64_t)sums.first_row * record_size(egp),
              .loss = sums.loss, .grad = sums.grad);
    ns_tape_add_loss(tape, NS_METER_REGULARISER, sums.loss, rows, log_q, sums.grad);
}

ns_affinities ns_egp_affinities(const ns_egp_loss *losses, const ns_vocabulary *vocabulary,
                                ns_tape *tape, const int32_t *images, int rows, float limit)
{
    int objects = vocabulary->objects;
    int64_t instances = (int64_t)rows * objects;
    float *values = NS_TAPE_TAKE(tape, float, instances *objects * vocabulary->concepts);
    for (int c = 0; c < vocabulary->concepts; c++)
        NS_LAUNCH(tape->backend, egp_affinities, instances, objects, tape->step, objects,
                  losses[c].clusters, losses[c].prior_logit, limit, images,
                  losses[c].responsibilities, values + c * instances * objects);
    return (ns_affinities){values, vocabulary->concepts, rows, objects};
}
