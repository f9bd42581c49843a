/* The EGP paper's grounding model q_θ(z_i | x_i): a network that gives an image a distribution over
 * the values of each concept. Its outputs are those of the concepts side by side. The method may
 * build it in its own way. */
#ifndef NS_GROUNDING_CLASSIFIER_H
#define NS_GROUNDING_CLASSIFIER_H

#include "grounding/settings.h"
#include "nn/net.h"
#include "nn/scaler.h"
#include "vision/backbones/frozen_backbone.h"

/* Some images, and the classifier's outputs for them. */
struct ns_classifier_output {
    ns_tensor *pixels;
    const int32_t *owners; /* device, NS_PADDING for a row that only fills up; NULL in inference */
    const int32_t *examples; /* device, where the images are whole examples */
    ns_tensor *logits;       /* [images][values of all concepts] */
    ns_tensor *style;        /* what a decoder gets beside the symbols, or NULL */
};

struct ns_classifier {
    const ns_grounding_settings *settings;
    const ns_knowledge *knowledge;
    ns_image_set like;    /* the shape alone */
    ns_net net;           /* all that a model file holds, but for a frozen backbone */
    ns_backbone backbone; /* before the layers, if it has one */
    bool extracted;   /* the backbone is frozen and kept outside, so the input is its features */
    ns_scaler scaler; /* of feature vectors, or of pictures of low contrast */
    int layers;       /* the first so many lead to the logits */
    int decoder;      /* the first layer of a decoder, which runs to the end; 0 if there is none */
    int style_dims;
    int joined;      /* objects that it sees as one image, each below the last: 1 or all */
    int own_weights; /* the place of the method's first parameter outside the layers */
};

/* Declared, not yet built. It borrows its arguments. Free its net on failure too. */
ns_status ns_classifier_declare(ns_classifier *classifier, const ns_grounding_settings *settings,
                                const ns_image_set *like, const ns_knowledge *knowledge,
                                ns_error *err);

/* model.pretrained's backbone, and its input size: data.size, or else its own. */
ns_status ns_describe_pretrained(ns_backbone_spec *spec, ns_extent *size,
                                 const ns_grounding_settings *settings, ns_error *err);

/* The key to blame for a backbone. */
const char *ns_backbone_key(const ns_model_settings *model);

static inline bool ns_classifier_has_backbone(const ns_classifier *classifier)
{
    return classifier->backbone.spec.architecture != NS_NO_BACKBONE;
}

/* Collective. Gives it its first weights, and the statistics of the training split, which must have
 * any features by then. `init` is a model file whose weights it is to take next, or NULL. */
ns_status ns_classifier_init(ns_classifier *classifier, const ns_split *train,
                             const ns_safetensors *init, const ns_context *context, ns_error *err);

/* Builds it from a model file instead, and the frozen backbone too if it takes extracted features.
 */
ns_status ns_classifier_load(ns_classifier *classifier, ns_frozen_backbone *frozen_backbone,
                             ns_backend *backend, const ns_safetensors *file, ns_error *err);

/* The split as ns_classifier_forward takes it. It borrows the arrays. */
ns_split ns_classifier_input(const ns_classifier *classifier, const ns_split *split);

/* Sets the logits of output->pixels, and any style. */
void ns_classifier_forward(const ns_classifier *classifier, ns_tape *tape,
                           ns_classifier_output *output);

/* For methods: adds the layers that the keys under `model` describe. */
ns_status ns_classifier_add_layers(ns_classifier *classifier, ns_error *err);

/* For methods: bad input if it is given feature vectors. */
ns_status ns_classifier_needs_images(const ns_classifier *classifier, ns_error *err);

static inline int ns_classifier_values(const ns_classifier *classifier)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    return ns_first_value(vocabulary, vocabulary->concepts);
}

/* ln q of each concept, from the network's outputs. The list lasts until the tape restarts. */
ns_tensor **ns_log_probs_by_concept(ns_tape *tape, const ns_vocabulary *vocabulary,
                                    ns_tensor *logits);

/* The same, side by side. */
ns_tensor *ns_joined_log_probs(ns_tape *tape, const ns_vocabulary *vocabulary, ns_tensor *logits);

/* Collective. Reads the split's images and which examples show them, and no label. */
ns_predictions ns_classify(const ns_classifier *classifier, const ns_context *context,
                           const ns_split *split);

#endif
