#include "neurorule/inference/inference.h"

#include "core/memory.h"
#include "neurorule/settings.h"

ns_reader *ns_reader_new(ns_scene_model *model)
{
    ns_backend *backend = model->params.backend;
    ns_reader *reader = NS_NEW(ns_reader, 1);
    ns_step_state step = {.temperature =
                              (float)ns_config_real(model->config, "rules.last_temperature")};
    reader->model = model;
    reader->memory = ns_device_arena(backend);
    reader->tape = ns_tape_new(backend, ns_device_copy(&reader->memory, &step, sizeof step), NULL);
    return reader;
}

void ns_reader_free(ns_reader *reader)
{
    if (!reader)
        return;
    ns_tape_free(&reader->tape);
    ns_arena_free(&reader->memory);
    free(reader);
}

float *ns_reader_fetch(ns_reader *reader, const ns_tensor *tensor)
{
    return ns_tape_fetch(&reader->tape, tensor->data, ns_shape_count(tensor->shape));
}

static void classify(ns_entity *entity, const float *log_q, int classes)
{
    entity->category = 0;
    for (int c = 1; c < classes; c++)
        entity->category = log_q[c] > log_q[entity->category] ? c : entity->category;
    entity->score = expf(log_q[entity->category]);
}

static void read_entities(ns_reader *reader, const ns_view *views, int count)
{
    const ns_thoughts *thoughts = &reader->thoughts;
    int64_t classes = reader->model->sizes.classes, row = 0;
    ns_entity *entities = ns_arena_take(&reader->tape.host_memory,
                                        (size_t)ns_rows(thoughts->guards) * sizeof *entities);
    float *guards = ns_reader_fetch(reader, thoughts->guards);
    const float *log_q = thoughts->log_q ? ns_reader_fetch(reader, thoughts->log_q) : NULL;
    for (int i = 0; i < count; i++) {
        reader->readings[i] = (ns_scene_reading){.entities = {views[i].count, entities + row,
                                                              .panoptic = views[i].source.panoptic,
                                                              .segments = views[i].source.segments},
                                                 .guards = guards + row * classes};
        for (int x = 0; x < views[i].count; x++, row++) {
            memmove(guards + row * classes, guards + row * (classes + 1),
                    (size_t)classes * sizeof *guards);
            entities[row] = *ns_view_entity(&views[i], x);
            if (log_q)
                classify(&entities[row], log_q + row * classes, (int)classes);
        }
    }
}

ns_pass ns_pass_for_task(const ns_scene_model *model, ns_model_part rules, bool open)
{
    return (ns_pass){rules, .classify = ns_scene_task_of(model->config) == NS_SGCLS, .open = open};
}

void ns_reader_read(ns_reader *reader, const ns_view *views, int count, ns_pass pass)
{
    ns_scene_model *model = reader->model;
    ns_tape_restart(&reader->tape, NS_TAPE_INFER);
    ns_scene_batch batch = ns_load_scenes(&reader->tape, views, count, model->sizes.given);
    reader->thoughts = ns_model_forward(model, &reader->tape, &batch, pass);
    read_entities(reader, views, count);

    const ns_thoughts *thoughts = &reader->thoughts;
    const float *perceived = ns_reader_fetch(reader, thoughts->perceived);
    const float *fused = ns_reader_fetch(reader, thoughts->fused);
    const float *truth = thoughts->truth ? ns_reader_fetch(reader, thoughts->truth) : NULL;
    const float *concluded = truth ? ns_reader_fetch(reader, thoughts->concluded) : NULL;
    int64_t first = 0;
    for (int i = 0; i < count; i++) {
        ns_scene_reading *reading = &reader->readings[i];
        reading->perceived = perceived + first;
        reading->fused = fused + first;
        reading->truth = truth ? truth + first : NULL;
        reading->concluded = truth ? concluded + first : NULL;
        first += (int64_t)views[i].count * views[i].count * model->sizes.predicates;
    }
}
