#include "nn/optimizer.h"

ns_optimizer ns_optimizer_new(ns_params *params, ns_arena *device_memory)
{
    size_t bytes = (size_t)params->size * sizeof(float);
    ns_optimizer optimizer = {.params = params};
    optimizer.means = ns_device_filled(device_memory, 0, bytes);
    optimizer.variances = ns_device_filled(device_memory, 0, bytes);
    optimizer.state = ns_device_filled(device_memory, 0, sizeof(ns_update_state));
    return optimizer;
}

void ns_optimizer_restart(ns_optimizer *optimizer)
{
    ns_backend *backend = optimizer->params->backend;
    size_t bytes = (size_t)optimizer->params->size * sizeof(float);
    backend->fill(backend, optimizer->means, 0, bytes);
    backend->fill(backend, optimizer->variances, 0, bytes);
    backend->fill(backend, &optimizer->state->updates, 0, sizeof(int64_t));
}

void ns_optimizer_update(ns_optimizer *optimizer, const ns_optimizer_settings *settings,
                         const ns_step_state *step)
{
    ns_params *params = optimizer->params;
    ns_backend *backend = params->backend;
    NS_LAUNCH(backend, begin_update, 1, 1, params->grads + params->size, optimizer->state);
    bool decoupled = settings->kind == NS_ADAMW;
    ns_update_args args = {.step = step,
                           .state = optimizer->state,
                           .grads = params->grads,
                           .momentum = settings->momentum,
                           .gradient_decay = decoupled ? 0 : settings->weight_decay,
                           .decoupled_decay = decoupled ? settings->weight_decay : 0,
                           .values = params->values,
                           .means = optimizer->means,
                           .variances = optimizer->variances};
    (settings->kind == NS_SGD ? backend->sgd : backend->adam)(
        backend, &args, params->size / NS_PARAM_ROW, NS_PARAM_ROW);
}
