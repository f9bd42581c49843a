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

static void update_group(const ns_optimizer *optimizer, const ns_optimizer_settings *settings,
                         ns_param_group group, const ns_step_state *step)
{
    const ns_params *params = optimizer->params;
    ns_backend *backend = params->backend;
    int64_t begin = params->list[group.first].offset;
    int64_t end = group.end < params->count ? params->list[group.end].offset : params->size;
    bool decoupled = settings->kind == NS_ADAMW;
    float decay = group.nimble ? 0 : settings->weight_decay;
    ns_update_args args = {.step = step,
                           .state = optimizer->state,
                           .grads = params->grads + begin,
                           .momentum = settings->momentum,
                           .gradient_decay = decoupled ? 0 : decay,
                           .decoupled_decay = decoupled ? decay : 0,
                           .rate_scale = group.rate_scale,
                           .nimble = group.nimble,
                           .rectified = settings->kind == NS_RADAM,
                           .values = params->values + begin,
                           .means = optimizer->means + begin,
                           .variances = optimizer->variances + begin};
    (settings->kind == NS_SGD ? backend->sgd : backend->adam)(
        backend, &args, (end - begin) / NS_PARAM_ROW, NS_PARAM_ROW);
}

void ns_optimizer_update(ns_optimizer *optimizer, const ns_optimizer_settings *settings,
                         const ns_step_state *step)
{
    ns_params *params = optimizer->params;
    NS_LAUNCH(params->backend, begin_update, 1, 1, params->grads + params->size, optimizer->state);
    for (int first = 0, end = 0; settings->group_count == 0 && first < params->count;
         first = ++end) {
        while (end < params->count && params->list[end].tensor.needs_grad)
            end++;
        if (end > first)
            update_group(optimizer, settings, (ns_param_group){first, end, .rate_scale = 1}, step);
    }
    for (int i = 0; i < settings->group_count; i++)
        update_group(optimizer, settings, settings->groups[i], step);
}
