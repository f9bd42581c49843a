#include "api/predict_concepts.h"

#include <inttypes.h>

#include "api/caller_image.h"
#include "api/json_list.h"
#include "core/memory.h"
#include "grounding/output/predictions.h"
#include "io/images/resize.h"

#define MAX_ROUNDING 0.05f /* of a sum of probabilities */

/* The confidences do not show a wrong naming. */
static void warn_of_verdict(nesy_predictor *p)
{
    const char *verdict = p->concepts.verdict.text;
    if (p->has_warned)
        return;
    p->has_warned = true;
    if (!*verdict)
        ns_log("warning: this model was saved without a verdict, so its concepts may be wrong "
               "however confident they are; nesy audit judges it");
    else if (strcmp(verdict, "identified") != 0)
        ns_log("warning: this run's naming is %.20s, so its concepts may be wrong however "
               "confident they are; see nesy audit",
               verdict);
}

/* Finite features can still overflow in the network. */
static ns_status check_distributions(const ns_prediction *prediction, ns_error *err)
{
    const ns_vocabulary *vocabulary = prediction->vocabulary;
    const float *log_q = prediction->log_q;
    for (int slot = 0; slot < prediction->objects * vocabulary->concepts; slot++) {
        float sum = 0;
        for (int value = 0; value < vocabulary->sizes[slot % vocabulary->concepts]; value++)
            sum += expf(*log_q++);
        if (!(fabsf(sum - 1) < MAX_ROUNDING))
            return ns_fail(err, NS_BAD_INPUT,
                           "example %.200s: the model overflows on it; its numbers are far larger "
                           "than those of training",
                           prediction->id);
    }
    return NS_OK;
}

static ns_status predict_chunk(const nesy_predictor *p, const ns_input_chunk *chunk,
                               ns_prediction_sink sink, ns_error *err)
{
    ns_predictions predictions = ns_predict_chunk(&p->concepts, &p->workspace.context, chunk);
    ns_status status = NS_OK;
    for (int64_t example = 0; status == NS_OK && example < chunk->examples; example++) {
        ns_prediction prediction = ns_predict_example(&p->concepts, chunk, &predictions, example);
        prediction.distributions = sink.distributions;
        status = check_distributions(&prediction, err);
        if (status == NS_OK)
            status = sink.take(sink.self, &prediction, err);
        free(prediction.label);
    }
    ns_predictions_free(&predictions);
    return status;
}

ns_status ns_predict_inputs(nesy_predictor *predictor, ns_inputs *inputs, ns_prediction_sink sink,
                            ns_error *err)
{
    warn_of_verdict(predictor);
    for (;;) {
        ns_input_chunk chunk;
        NS_TRY(ns_inputs_next(inputs, &chunk, err));
        if (chunk.examples == 0)
            return NS_OK;
        NS_TRY(predict_chunk(predictor, &chunk, sink, err));
    }
}

typedef struct {
    const nesy_image *images;
    int64_t count;
    int objects;
    float *probabilities;
} request;

/* Levels and size, as for a file. */
static ns_status load_image(const ns_input_settings *input, const nesy_image *given,
                            const char *name, uint8_t *out, ns_error *err)
{
    const ns_image_set *shape = &input->shape;
    ns_image image = {0};
    if ((shape->features ? ns_vector_from_caller((float *)out, shape->channels, given, err)
                         : ns_image_from_caller(&image, given, err)) != NS_OK)
        return ns_fail(err, NS_BAD_INPUT, "%s: %s", name, err->message);
    if (shape->features)
        return NS_OK;
    ns_status status =
        input->levels.white == 0 ? ns_check_high_bits(ns_image_range(&image), name, err) : NS_OK;
    ns_image_apply_levels(&image, input->levels);
    ns_image_resize(&image, (int32_t[]){0, 0, image.width, image.height},
                    &(ns_image){shape->width, shape->height, shape->channels, .pixels = out});
    free(image.pixels);
    return status;
}

#define TAKE(arena, type, count) ((type *)ns_arena_take(arena, (size_t)(count) * sizeof(type)))

static char *number_text(ns_arena *memory, int64_t number)
{
    char *text = TAKE(memory, char, 24);
    snprintf(text, 24, "%" PRId64, number);
    return text;
}

/* Examples and images are named by their numbers, from 0. */
static ns_status load_chunk(ns_input_chunk *chunk, const nesy_predictor *p, const request *r,
                            int64_t first, int64_t examples, ns_arena *memory, ns_error *err)
{
    int slots = p->concepts.knowledge.vocabulary.objects;
    size_t bytes = ns_bytes_per_image(&p->input.shape);
    *chunk = (ns_input_chunk){.examples = examples,
                              .ids = TAKE(memory, const char *, examples),
                              .objects = TAKE(memory, int32_t, examples),
                              .image_of = TAKE(memory, int32_t, examples * slots),
                              .images = p->input.shape,
                              .origins = TAKE(memory, ns_image_origin, examples * r->objects)};
    chunk->images.count = examples * r->objects;
    chunk->images.pixels = ns_arena_take(memory, (size_t)chunk->images.count * bytes);
    for (int64_t e = 0; e < examples; e++) {
        chunk->ids[e] = number_text(memory, first + e);
        chunk->objects[e] = r->objects;
        for (int object = 0; object < slots; object++)
            chunk->image_of[e * slots + object] =
                object < r->objects ? (int32_t)(e * r->objects + object) : NS_PADDING;
    }
    for (int64_t at = 0; at < chunk->images.count; at++) {
        int64_t number = first * r->objects + at;
        chunk->origins[at] = (ns_image_origin){number_text(memory, number), .row = NS_UNKNOWN};
        char name[40];
        snprintf(name, sizeof name, "images[%" PRId64 "]", number);
        NS_TRY(load_image(&p->input, &r->images[number], name, chunk->images.pixels + at * bytes,
                          err));
    }
    return NS_OK;
}

static ns_status check_request(const nesy_predictor *p, const request *r, ns_error *err)
{
    NS_TRY(ns_predictor_expect(p, NS_GROUNDING, "nesy_predict", err));
    const ns_vocabulary *vocabulary = &p->concepts.knowledge.vocabulary;
    int fewest = NS_MAX(1, vocabulary->objects - vocabulary->optional_objects);
    if (r->objects != 1 && (r->objects < fewest || r->objects > vocabulary->objects))
        return ns_fail(err, NS_BAD_INPUT,
                       "nesy_predict: objects is %d; an example has from %d to %d, or 1 without a "
                       "label",
                       r->objects, fewest, vocabulary->objects);
    if (r->count < 0 || r->count % r->objects != 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "nesy_predict: %" PRId64 " images make no whole examples of %d", r->count,
                       r->objects);
    if (r->count > 0 && !r->images)
        return ns_fail(err, NS_BAD_INPUT, "nesy_predict: images is NULL");
    if (!p->input.shape.features && p->input.shape.channels != 1 && p->input.shape.channels != 3)
        return ns_fail(err, NS_BAD_INPUT, "the model takes %d channels, but images give 1 or 3",
                       p->input.shape.channels);
    return NS_OK;
}

static ns_status add_to_list(void *list, const ns_prediction *prediction, ns_error *err NS_UNUSED)
{
    ns_write_prediction_json(ns_json_list_next(list), prediction);
    return NS_OK;
}

static ns_status predict_all(nesy_predictor *p, const request *r, ns_prediction_sink sink,
                             ns_error *err)
{
    NS_TRY(check_request(p, r, err));
    warn_of_verdict(p);
    int64_t room = ns_images_per_chunk(&p->input.shape);
    int64_t examples = r->count / r->objects, at_once = NS_MAX(1, room / r->objects);
    ns_status status = NS_OK;
    for (int64_t first = 0; status == NS_OK && first < examples; first += at_once) {
        ns_arena memory = ns_host_arena();
        ns_input_chunk chunk;
        status = load_chunk(&chunk, p, r, first, NS_MIN(at_once, examples - first), &memory, err);
        if (status == NS_OK)
            status = predict_chunk(p, &chunk, sink, err);
        ns_arena_free(&memory);
    }
    return status;
}

static ns_status predict(nesy_predictor *p, const void *arguments, FILE *out, ns_error *err)
{
    ns_json_list list = ns_json_list_begin(out, "examples");
    ns_status status =
        predict_all(p, arguments, (ns_prediction_sink){add_to_list, &list, true}, err);
    ns_json_list_end(&list);
    return status;
}

nesy_status nesy_predict(nesy_predictor *predictor, const nesy_image *images, int64_t count,
                         int objects, char **json)
{
    return ns_predictor_call(__func__, predictor, predict, &(request){images, count, objects, NULL},
                             json);
}

static ns_status add_row(void *next, const ns_prediction *prediction, ns_error *err NS_UNUSED)
{
    float **row = next;
    int values = ns_first_value(prediction->vocabulary, prediction->vocabulary->concepts);
    for (int at = 0; at < values; at++)
        *(*row)++ = fminf(1, expf(prediction->log_q[at]));
    return NS_OK;
}

static ns_status predict_rows(nesy_predictor *p, const void *arguments, FILE *out NS_UNUSED,
                              ns_error *err)
{
    const request *r = arguments;
    float *next = r->probabilities;
    return predict_all(p, r, (ns_prediction_sink){add_row, &next, true}, err);
}

nesy_status nesy_predict_probabilities(nesy_predictor *predictor, const nesy_image *images,
                                       int64_t count, float *probabilities)
{
    if (!probabilities && count > 0)
        return ns_refuse_argument(__func__, "probabilities is NULL");
    char *nothing;
    nesy_status status = ns_predictor_call(__func__, predictor, predict_rows,
                                           &(request){images, count, 1, probabilities}, &nothing);
    free(nothing);
    return status;
}
