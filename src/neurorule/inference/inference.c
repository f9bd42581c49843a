#include "neurorule/inference/inference.h"

#include "core/memory.h"

ns_inference *ns_inference_new(ns_scene_model *model)
{
    ns_backend *backend = model->params.backend;
    ns_inference *inference = NS_NEW(ns_inference, 1);
    ns_step_state step = {.temperature = (float)model->settings->rules.last_temperature};
    inference->model = model;
    inference->memory = ns_device_arena(backend);
    inference->tape =
        ns_tape_new(backend, ns_device_copy(&inference->memory, &step, sizeof step), NULL);
    return inference;
}

void ns_inference_free(ns_inference *inference)
{
    if (!inference)
        return;
    ns_tape_free(&inference->tape);
    ns_arena_free(&inference->memory);
    free(inference);
}

float *ns_inference_fetch(ns_inference *inference, const ns_tensor *tensor)
{
    return ns_tape_fetch(&inference->tape, tensor->data, ns_shape_count(tensor->shape));
}

static void classify(ns_entity *entity, const float *log_q, int classes)
{
    entity->category = 0;
    for (int c = 1; c < classes; c++)
        entity->category = log_q[c] > log_q[entity->category] ? c : entity->category;
    entity->score = expf(log_q[entity->category]);
}

static void read_entities(ns_inference *inference, const ns_view *views, int count)
{
    const ns_model_output *output = &inference->output;
    int64_t classes = inference->model->sizes.classes, row = 0;
    ns_entity *entities = ns_arena_take(&inference->tape.host_memory,
                                        (size_t)ns_rows(output->class_probs) * sizeof *entities);
    float *class_probs = ns_inference_fetch(inference, output->class_probs);
    const float *log_q = output->log_q ? ns_inference_fetch(inference, output->log_q) : NULL;
    for (int i = 0; i < count; i++) {
        inference->predictions[i] = (ns_scene_prediction){
            .entities = {views[i].count, entities + row, .panoptic = views[i].source.panoptic,
                         .segments = views[i].source.segments},
            .class_probs = class_probs + row * classes};
        for (int x = 0; x < views[i].count; x++, row++) {
            memmove(class_probs + row * classes, class_probs + row * (classes + 1),
                    (size_t)classes * sizeof *class_probs);
            entities[row] = *ns_view_entity(&views[i], x);
            if (log_q)
                classify(&entities[row], log_q + row * classes, (int)classes);
        }
    }
}

ns_pass ns_pass_for_task(const ns_scene_model *model, ns_model_part rules, bool open_vocabulary)
{
    return (ns_pass){rules, .classify = model->settings->mode == NS_SGCLS,
                     .open_vocabulary = open_vocabulary};
}

void ns_inference_run(ns_inference *inference, const ns_view *views, int count, ns_pass pass)
{
    ns_scene_model *model = inference->model;
    ns_tape_restart(&inference->tape, NS_TAPE_INFER);
    ns_scene_batch batch =
        ns_load_scenes(&inference->tape, views, count, model->sizes.given,
                       model->settings->rules.pruning, ns_pass_has_chains(model, pass));
    inference->output = ns_model_forward(model, &inference->tape, &batch, pass);
    read_entities(inference, views, count);

    const ns_model_output *output = &inference->output;
    const float *neural_logits = ns_inference_fetch(inference, output->neural_logits);
    const float *fused_logits = ns_inference_fetch(inference, output->fused_logits);
    const float *truth = output->truth ? ns_inference_fetch(inference, output->truth) : NULL;
    const float *rule_logits = truth ? ns_inference_fetch(inference, output->rule_logits) : NULL;
    int64_t first = 0;
    for (int i = 0; i < count; i++) {
        ns_scene_prediction *prediction = &inference->predictions[i];
        prediction->neural_logits = neural_logits + first;
        prediction->fused_logits = fused_logits + first;
        prediction->truth = truth ? truth + first : NULL;
        prediction->rule_logits = truth ? rule_logits + first : NULL;
        prediction->pairs = batch.kept[i];
        first += (int64_t)ns_pair_count(&batch.kept[i]) * model->sizes.predicates;
    }
}
