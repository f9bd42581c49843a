/* Rule bodies, NeuroRule's Eqs. (8) and (9), from the kernels of kernels/neurorule/bodies.h. Both
 * back ends run this for bodies without a matrix form. */
#include "backend/backend.h"

/* B_hop */
static float *paths(const ns_bodies_args *args, int hop)
{
    return hop == args->hops
               ? args->bodies
               : args->workspace + (int64_t)(hop - 1) * args->layout.pairs * args->rules;
}

void ns_bodies_by_hops(ns_backend *backend, const ns_bodies_args *args)
{
    int pairs = args->layout.pairs;
    NS_LAUNCH(backend, first_hop, pairs, args->rules, *args, .after = paths(args, 1));
    for (int l = 2; l <= args->hops; l++)
        NS_LAUNCH(backend, hop, pairs, 1, *args, l, paths(args, l - 1), paths(args, l),
                  .sums = args->workspace + (int64_t)(args->hops - 1) * pairs * args->rules);
}

void ns_bodies_grad_by_hops(ns_backend *backend, const ns_bodies_args *args)
{
    int pairs = args->layout.pairs, entities = args->layout.entities;
    ns_hop_args step = {*args, args->hops, .flow_before = args->spare,
                        .flow_after = args->body_grad};
    backend->body_grad(backend, &step, pairs, args->rules);
    for (; step.hop > 1; step.hop--) {
        step.before = paths(args, step.hop - 1);
        step.after = paths(args, step.hop);
        backend->guard_grad(backend, &step, entities, 1);
        backend->hop_grad(backend, &step, pairs, 1);
        float *previous = step.flow_after;
        step.flow_after = step.flow_before;
        step.flow_before = previous;
    }
    backend->first_hop_grad(backend, &step, pairs, args->rules);
    backend->guard_grad(backend, &step, 2 * (int64_t)entities, 1);
}
