#include "tensor/latent.h"

typedef struct {
    ns_tensor *x, *y;
    union {
        ns_draw_latent_args latent;
        ns_gumbel_args gumbel;
    };
} saved_draw;

static void latent_backward(ns_tape *tape, const void *saved)
{
    const saved_draw *s = saved;
    ns_draw_latent_args args = s->latent;
    args.u = s->y->grad;
    args.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    tape->backend->draw_latent_grad(tape->backend, &args, ns_rows(s->y), args.dims);
    ns_tape_add_grad(tape, s->x, args.grad);
}

ns_tensor *ns_draw_latent(ns_tape *tape, ns_tensor *moments, const int32_t *owners, float weight)
{
    int dims = ns_columns(moments) / 2;
    int64_t rows = ns_rows(moments), count = rows * dims;
    saved_draw s = {.x = moments,
                    .y = ns_tape_tensor(tape, (ns_shape){2, {rows, dims}}, moments->needs_grad)};
    s.latent = (ns_draw_latent_args){tape->step, owners,        tape->row_keys, dims,
                                     weight,     moments->data, .u = s.y->data};
    s.latent.loss = NS_TAPE_TAKE(tape, float, count);
    s.latent.grad = NS_TAPE_TAKE(tape, float, 2 * count);
    tape->backend->draw_latent(tape->backend, &s.latent, rows, dims);
    ns_tape_add_loss(tape, NS_METER_MAIN, s.latent.loss, count, moments, s.latent.grad);
    ns_tape_record(tape, s.y, latent_backward, &s, sizeof s);
    return s.y;
}

static void gumbel_backward(ns_tape *tape, const void *saved)
{
    const saved_draw *s = saved;
    ns_gumbel_args args = s->gumbel;
    args.y = s->y->grad;
    args.grad = NS_TAPE_TAKE(tape, float, ns_shape_count(s->x->shape));
    tape->backend->gumbel_grad(tape->backend, &args, ns_rows(s->y), args.slots / args.group);
    ns_tape_add_grad(tape, s->x, args.grad);
}

ns_tensor *ns_gumbel(ns_tape *tape, ns_tensor *log_q, ns_gumbel_layout layout)
{
    saved_draw s = {.x = log_q, .y = ns_tape_tensor(tape, log_q->shape, log_q->needs_grad)};
    s.gumbel =
        (ns_gumbel_args){tape->step,  tape->row_keys, layout.first, layout.slots, layout.group,
                         layout.hard, log_q->data,    s.y->data,    NULL};
    tape->backend->gumbel(tape->backend, &s.gumbel, ns_rows(log_q), layout.slots / layout.group);
    ns_tape_record(tape, s.y, gumbel_backward, &s, sizeof s);
    return s.y;
}
