#include "selftest/mask_problem.h"

#include "core/memory.h"

#define DROP_PATH 0.3f

/* Each mask is a random box, which covers those before it. */
static ns_targets draw_targets(ns_mask_problem *p, int masks, ns_extent size, bool as_boxes,
                               ns_random *random)
{
    size_t area = (size_t)size.height * size.width;
    int32_t *classes = ns_arena_take(&p->host_memory, 5 * (size_t)masks * sizeof *classes),
            *boxes = classes + masks;
    int16_t *places =
        memset(ns_arena_take(&p->host_memory, area * sizeof *places), 0xff, area * sizeof *places);
    for (int mask = 0; mask < masks; mask++) {
        int32_t *box = boxes + 4 * mask;
        classes[mask] = ns_random_below(random, p->model->sizes.classes);
        for (int axis = 0; axis < 2; axis++) {
            int half = (axis ? size.height : size.width) / 2;
            box[axis] = ns_random_below(random, half);
            box[axis + 2] = box[axis] + 1 + ns_random_below(random, half);
        }
        for (int y = box[1]; y < box[3]; y++) {
            for (int x = box[0]; x < box[2]; x++)
                places[y * size.width + x] = (int16_t)mask;
        }
    }
    ns_targets targets = {
        .count = masks, .classes = classes, .masks.size = size, .key = ns_random_next(random)};
    if (as_boxes)
        targets.masks.boxes =
            ns_device_copy(&p->device_memory, boxes, 4 * (size_t)masks * sizeof *boxes);
    else
        targets.masks.places = ns_device_copy(&p->device_memory, places, area * sizeof *places);
    return targets;
}

ns_mask_problem *ns_mask_problem_new(ns_backend *backend, ns_mask2former_sizes sizes,
                                     ns_mask_problem_size size, ns_random *random)
{
    ns_mask_problem *p = NS_NEW(ns_mask_problem, 1);
    *p = (ns_mask_problem){.points = size.points,
                           .host_memory = ns_host_arena(),
                           .device_memory = ns_device_arena(backend)};
    p->model = ns_mask2former_declare(&p->params, sizes);
    /* Offsets that start at whole pixels would put samples on the interpolation's kinks. */
    for (int i = 0; i < p->params.count; i++)
        p->params.list[i].spread = fmaxf(p->params.list[i].spread, 0.02f);
    ns_params_build(&p->params, backend, ns_random_next(random));
    ns_pixel_decoder_init(&p->model->pixel_decoder, backend);
    p->tape = ns_tape_new(backend, NULL, p->params.grads + p->params.size);
    size_t bytes = (size_t)size.images * size.size.height * size.size.width * 3;
    uint8_t *pixels = ns_arena_take(&p->host_memory, bytes);
    for (size_t at = 0; at < bytes; at++)
        pixels[at] = (uint8_t)ns_random_below(random, 256);
    uint64_t *keys = ns_arena_take(&p->host_memory, (size_t)size.images * sizeof *keys);
    p->targets = ns_arena_take(&p->host_memory, (size_t)size.images * sizeof *p->targets);
    for (int n = 0; n < size.images; n++) {
        p->targets[n] = draw_targets(p, size.masks, size.size, n % 2, random);
        keys[n] = p->targets[n].key;
    }
    p->call.input =
        (ns_swin_input){pixels, size.images, size.size, size.recompute, DROP_PATH, keys};
    return p;
}

void ns_mask_problem_free(ns_mask_problem *problem)
{
    ns_tape_free(&problem->tape);
    ns_arena_free(&problem->host_memory);
    ns_arena_free(&problem->device_memory);
    ns_params_free(&problem->params);
    free(problem->model);
    free(problem);
}

void ns_mask_problem_step(ns_mask_problem *problem)
{
    ns_tape *tape = &problem->tape;
    int64_t images = problem->call.input.count;
    ns_tape_restart(tape, NS_TAPE_TRAIN);
    ns_mask2former_output segments = ns_mask2former_forward(problem->model, tape, &problem->call);
    ns_match_queries(tape, &segments, problem->targets, problem->points);
    ns_segmentation_loss(tape, &segments, problem->targets, problem->points, images,
                         images * problem->targets->count);
    ns_tape_backward(tape);
}
