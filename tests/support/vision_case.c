#include "tests/support/vision_case.h"

#include "core/memory.h"
#include "io/images/image_file.h"
#include "neurorule/settings.h"
#include "vision/backbones/backbone_files.h"
#include "vision/backbones/frozen_backbone.h"
#include "vision/mask2former/losses.h"
#include "vision/mask2former/weights.h"

/* A gradient that is 0 but for rounding is measured against this share of the largest one. */
#define FAINT 1e-2

enum { IMAGES, HEIGHT, WIDTH, CLASSES, MASKS, POINTS, SIZES };
enum { CHANNELS = CLASSES, SCALED_HEIGHT, SCALED_WIDTH }; /* in a backbone's case */

typedef struct {
    ns_safetensors *file;
    ns_tape tape;
    int sizes[SIZES];
} vision_case;

static float *entry(vision_case *t, const char *name, int64_t count)
{
    float *values = NS_TAPE_HOST(&t->tape, float, count);
    ns_error err;
    if (ns_safetensors_get_reals(t->file, &(ns_array){name, NS_F32, {1, {count}}, values}, &err))
        ns_fatal("%s", err.message);
    return values;
}

static ns_status begin(vision_case *t, ns_backend *backend, const char *path, ns_error *err)
{
    t->tape = ns_tape_new(backend, NULL, NULL);
    NS_TRY(ns_safetensors_open(&t->file, path, NS_FOREIGN_FORMAT, err));
    const float *sizes = entry(t, "sizes", SIZES);
    for (int i = 0; i < SIZES; i++)
        t->sizes[i] = (int)sizes[i];
    return NS_OK;
}

static double largest(const float *values, const float *minus, int64_t count)
{
    double top = 0;
    for (int64_t at = 0; at < count; at++) {
        double size = fabs((double)values[at] - (minus ? minus[at] : 0));
        top = isnan(size) ? INFINITY : fmax(top, size);
    }
    return top;
}

static double error_of(vision_case *t, const float *device, const float *expected, int64_t count)
{
    return largest(ns_tape_fetch(&t->tape, device, count), expected, count) /
           largest(expected, NULL, count);
}

static void compare_logits(vision_case *t, const ns_mask2former_output *s,
                           test_vision_errors *errors)
{
    int64_t queries = s->queries.queries, classes = queries * ns_columns(s->logits);
    int64_t masks = queries * ns_extent_of(s->features).height * ns_extent_of(s->features).width;
    const float *class_logits = entry(t, "class_logits", t->sizes[IMAGES] * classes);
    const float *mask_logits = entry(t, "mask_logits", t->sizes[IMAGES] * masks);
    for (int n = 0; n < t->sizes[IMAGES]; n++) {
        int64_t row = ns_query_row(&s->queries, n, s->queries.predictions - 1, 0);
        errors->class_logits =
            fmax(errors->class_logits, error_of(t, s->logits->data + row * ns_columns(s->logits),
                                                class_logits + n * classes, classes));
        errors->mask_logits = fmax(errors->mask_logits, error_of(t, ns_mask_logits(&t->tape, s, n),
                                                                 mask_logits + n * masks, masks));
    }
}

/* The first image's logits that steer attention, of one prediction after another. */
static void write_steering(vision_case *t, const ns_mask2former_output *s, const char *folder)
{
    char *path = ns_format("%s/steering.f32", folder);
    FILE *out = fopen(path, "wb");
    if (!out)
        ns_fatal("cannot write %s", path);
    for (int prediction = 0; prediction < s->queries.predictions; prediction++) {
        int shrinking = 1 << (NS_LEVELS - prediction % NS_LEVELS);
        ns_extent size = ns_extent_of(s->features);
        size = (ns_extent){(int)ns_ceil_div(size.height, shrinking),
                           (int)ns_ceil_div(size.width, shrinking)};
        ns_mask2former_output until = {ns_resize_maps(&t->tape, s->features, size),
                                       .queries = s->queries};
        until.queries.predictions = prediction + 1;
        int64_t count = (int64_t)s->queries.queries * size.height * size.width;
        fwrite(ns_tape_fetch(&t->tape, ns_mask_logits(&t->tape, &until, 0), count), sizeof(float),
               (size_t)count, out);
    }
    fclose(out);
    free(path);
}

/* Image n has the key n + 1. */
static double add_loss(vision_case *t, const ns_mask2former_output *segments)
{
    int images = t->sizes[IMAGES], area = t->sizes[HEIGHT] * t->sizes[WIDTH], masks = 0;
    const float *places = entry(t, "places", images * area),
                *classes = entry(t, "classes", images * t->sizes[MASKS]);
    ns_targets *targets = NS_TAPE_HOST(&t->tape, ns_targets, images);
    for (int n = 0; n < images; n++, classes += t->sizes[MASKS]) {
        int16_t *own = NS_TAPE_HOST(&t->tape, int16_t, area);
        int32_t *labels = NS_TAPE_HOST(&t->tape, int32_t, t->sizes[MASKS]);
        for (int at = 0; at < area; at++)
            own[at] = (int16_t)*places++;
        targets[n] = (ns_targets){.classes = labels,
                                  .masks = {{t->sizes[HEIGHT], t->sizes[WIDTH]},
                                            .places = NS_TAPE_UPLOAD(&t->tape, own, area)},
                                  .key = (uint64_t)n + 1};
        for (int m = 0; m < t->sizes[MASKS] && classes[m] >= 0; m++, masks++)
            labels[targets[n].count++] = (int32_t)classes[m];
    }
    ns_match_queries(&t->tape, segments, targets, t->sizes[POINTS]);
    ns_segmentation_loss(&t->tape, segments, targets, t->sizes[POINTS], images, masks);
    return error_of(t, t->tape.meters + NS_METER_MAIN, entry(t, "loss", 1), 1);
}

/* The expected gradients replace the weights. */
static ns_status compare_gradients(vision_case *t, const ns_mask2former *model, const char *folder,
                                   test_vision_errors *errors, ns_error *err)
{
    char *inner = ns_format("%s/gradients", folder);
    ns_status status = ns_mask2former_init(model, inner, NULL, err);
    free(inner);
    const ns_params *params = model->params;
    const float *ours = ns_tape_fetch(&t->tape, params->grads, params->size),
                *theirs = ns_tape_fetch(&t->tape, params->values, params->size);
    double faint = FAINT * largest(theirs, NULL, params->size);
    double worst = 0, gap = 0, length = 0;
    for (const ns_param *p = params->list; p < params->list + params->count; p++) {
        int64_t count = ns_shape_count(p->tensor.shape);
        worst = fmax(worst, largest(ours + p->offset, theirs + p->offset, count) /
                                fmax(largest(theirs + p->offset, NULL, count), faint));
        for (int64_t at = p->offset; at < p->offset + count; at++) {
            gap += pow(ours[at] - theirs[at], 2);
            length += pow(theirs[at], 2);
        }
    }
    errors->gradients = worst;
    errors->whole_gradient = sqrt(gap / length);
    return status;
}

static ns_status run_mask2former(vision_case *t, const ns_mask2former *model, const char *folder,
                                 bool recompute, test_vision_errors *errors, ns_error *err)
{
    NS_TRY(ns_mask2former_init(model, folder, NULL, err));
    bool learns = ns_safetensors_has(t->file, "loss");
    t->tape.meters = model->params->grads + model->params->size;
    ns_tape_restart(&t->tape, learns ? NS_TAPE_TRAIN : NS_TAPE_INFER);
    int64_t count = (int64_t)t->sizes[IMAGES] * t->sizes[HEIGHT] * t->sizes[WIDTH] * 3;
    const float *values = entry(t, "pixels", count);
    uint8_t *pixels = NS_TAPE_HOST(&t->tape, uint8_t, count);
    for (int64_t at = 0; at < count; at++)
        pixels[at] = (uint8_t)values[at];
    ns_mask2former_call call = {
        .input = {
            pixels, t->sizes[IMAGES], {t->sizes[HEIGHT], t->sizes[WIDTH]}, .recompute = recompute}};
    ns_mask2former_output segments = ns_mask2former_forward(model, &t->tape, &call);
    compare_logits(t, &segments, errors);
    if (!learns) {
        write_steering(t, &segments, folder);
        return NS_OK;
    }
    errors->loss = add_loss(t, &segments);
    ns_tape_backward(&t->tape);
    return compare_gradients(t, model, folder, errors, err);
}

ns_status test_run_mask2former(test_vision_errors *errors, ns_backend *backend, const char *folder,
                               bool recompute, ns_error *err)
{
    *errors = (test_vision_errors){NAN, NAN, NAN, NAN, NAN};
    ns_config *config = ns_neurorule_config();
    ns_config_set_text(config, "vision.weights", folder);
    char *path = ns_format("%s/case.safetensors", folder);
    vision_case t = {0};
    ns_mask2former_sizes sizes;
    ns_status status = begin(&t, backend, path, err);
    if (status == NS_OK)
        status = ns_mask2former_sizes_from(&sizes, config, err);
    if (status == NS_OK) {
        sizes.classes = t.sizes[CLASSES];
        ns_params params = {0};
        ns_mask2former *model = ns_mask2former_declare(&params, sizes);
        ns_params_build(&params, backend, 0);
        status = run_mask2former(&t, model, folder, recompute, errors, err);
        free(model);
        ns_params_free(&params);
    }
    ns_safetensors_close(t.file);
    ns_tape_free(&t.tape);
    ns_config_free(config);
    free(path);
    return status;
}

/* The pixels have the first sizes, and the backbone scales them to the last two. */
ns_status test_run_backbone(double *error, ns_backend *backend, const char *folder,
                            const char *path, ns_error *err)
{
    ns_backbone_spec spec;
    NS_TRY(ns_backbone_describe(&spec, folder, err));
    vision_case t = {0};
    ns_frozen_backbone frozen = {0};
    ns_status status = begin(&t, backend, path, err);
    if (status == NS_OK) {
        ns_frozen_backbone_open(
            &frozen, &spec, (ns_extent){t.sizes[SCALED_HEIGHT], t.sizes[SCALED_WIDTH]}, backend);
        status = ns_backbone_load(&frozen.backbone, backend, folder, err);
    }
    if (status == NS_OK) {
        ns_shape shape = {4, {t.sizes[IMAGES], t.sizes[HEIGHT], t.sizes[WIDTH], t.sizes[CHANNELS]}};
        float *values = entry(&t, "pixels", ns_shape_count(shape));
        for (int64_t at = 0; at < ns_shape_count(shape); at++)
            values[at] /= 255;
        ns_tensor *features = ns_backbone_features(&frozen.backbone, &t.tape,
                                                   ns_tape_constant(&t.tape, shape, values));
        int64_t count = shape.sizes[0] * frozen.backbone.features;
        *error = error_of(&t, features->data, entry(&t, "features", count), count);
    }
    ns_safetensors_close(t.file);
    ns_tape_free(&t.tape);
    ns_frozen_backbone_close(&frozen);
    return status;
}

ns_status test_run_detr(test_detr_errors *errors, ns_detr *detr, const char *picture,
                        const char *path, ns_error *err)
{
    ns_image image;
    NS_TRY(ns_image_read(&image, picture, false, err));
    ns_detr_output output = ns_detr_run(detr, &image);
    free(image.pixels);
    vision_case t = {.tape = ns_tape_new(detr->tape.backend, NULL, NULL)};
    ns_status status = ns_safetensors_open(&t.file, path, NS_FOREIGN_FORMAT, err);
    if (status == NS_OK) {
        int64_t queries = detr->config.queries, logits = queries * (detr->config.labels.count + 1);
        errors->logits = largest(output.logits, entry(&t, "logits", logits), logits);
        errors->boxes = largest(output.boxes, entry(&t, "boxes", 4 * queries), 4 * queries);
    }
    ns_safetensors_close(t.file);
    ns_tape_free(&t.tape);
    return status;
}
