#include "vision/backbones/backbone.h"

#include "core/memory.h"
#include "tensor/trace.h"

/* Pixels in one pass: enough to fill matrix products, and on a CPU few enough for its caches. */
#define CPU_PIXELS (4 * 224 * 224)
#define GPU_PIXELS (32 * 224 * 224)

const char *ns_backbone_name(const ns_backbone_spec *spec)
{
    static const char *const names[] = {"none", "ResNet-18", "Swin", "ViT", "DINOv2"};
    return spec->resnet == NS_RESNET_50 ? "ResNet-50" : names[spec->architecture];
}

int ns_backbone_feature_count(const ns_backbone_spec *spec)
{
    return spec->architecture == NS_RESNET ? (spec->resnet == NS_RESNET_50 ? 2048 : 512)
           : spec->architecture == NS_SWIN ? spec->swin.width << (NS_STAGES - 1)
                                           : spec->vit.width;
}

ns_backbone_spec ns_plain_resnet(ns_resnet_kind kind)
{
    return (ns_backbone_spec){NS_RESNET, (int32_t)kind, .colours = NS_IMAGENET_COLOURS};
}

void ns_backbone_declare(ns_backbone *backbone, ns_params *params, const ns_backbone_spec *spec,
                         ns_extent size)
{
    *backbone = (ns_backbone){*spec, size, .features = ns_backbone_feature_count(spec)};
    int first = params->count;
    ns_scope scope = {params, "backbone."};
    if (spec->architecture == NS_RESNET)
        backbone->resnet = ns_resnet_declare(params, (ns_resnet_kind)spec->resnet);
    else if (spec->architecture == NS_SWIN)
        ns_swin_declare(&backbone->swin, &scope, spec->swin, NS_SWIN_POOLED);
    else
        ns_vit_declare(&backbone->vit, &scope, spec->vit, spec->epsilon,
                       spec->architecture == NS_DINOV2);
    backbone->params = params->list + first;
    backbone->param_count = params->count - first;
}

static const ns_tensor *traced_colours(ns_tape *tape, const float values[3])
{
    return ns_trace_constant(tape, NS_F32, (ns_shape){1, {3}}, NS_TAPE_UPLOAD(tape, values, 3));
}

/* Swin pads to whole patches. */
static ns_tensor *prepare(const ns_backbone *backbone, ns_tape *tape, ns_tensor *images)
{
    images = ns_resize_bicubic(tape, ns_tape_detach(tape, images), backbone->size, NS_CUBIC_PILLOW);
    ns_extent size = backbone->spec.architecture == NS_SWIN
                         ? ns_swin_padded(&backbone->swin, backbone->size)
                         : backbone->size;
    ns_tensor *x =
        ns_tape_tensor(tape, (ns_shape){4, {ns_rows(images), size.height, size.width, 3}}, false);
    NS_LAUNCH(tape->backend, standardise, ns_rows(x) * size.height, 3 * size.width, backbone->size,
              size, (int)images->shape.sizes[3], backbone->spec.colours, NULL, images->data,
              x->data);
    if (tape->trace) {
        const ns_tensor *mean = traced_colours(tape, backbone->spec.colours.mean);
        const ns_tensor *deviation = traced_colours(tape, backbone->spec.colours.deviation);
        NS_TRACE(tape, x, "standardise_colours", NS_INPUTS(images, mean, deviation),
                 .options = {{"height", size.height}, {"width", size.width}});
    }
    return x;
}

ns_tensor *ns_backbone_features(const ns_backbone *backbone, ns_tape *tape, ns_tensor *images)
{
    ns_tensor *x = prepare(backbone, tape, images);
    if (backbone->spec.architecture == NS_RESNET)
        return ns_resnet_features(&backbone->resnet, tape, x);
    if (backbone->spec.architecture == NS_SWIN)
        return ns_swin_features(&backbone->swin, tape, x);
    return ns_vit_features(&backbone->vit, tape, x);
}

int ns_backbone_batch(const ns_backbone *backbone, const ns_backend *backend)
{
    int pixels = ns_is_gpu(backend) ? GPU_PIXELS : CPU_PIXELS;
    return NS_MAX(1, pixels / NS_MAX(32 * 32, backbone->size.height * backbone->size.width));
}
