#include "grounding/methods/image_decoder.h"

#include "core/memory.h"
#include "io/images/png.h"

#define MAX_CONVOLUTIONS 16
#define MAX_DRAWN 64

static int decoder_inputs(const ns_classifier *classifier)
{
    return classifier->style_dims + classifier->joined * ns_classifier_values(classifier);
}

ns_status ns_decoder_check(const ns_classifier *classifier, const ns_int_table *channels,
                           const char *key, ns_error *err)
{
    NS_TRY(ns_classifier_needs_images(classifier, err));
    if (channels->columns < 1 || channels->columns > MAX_CONVOLUTIONS)
        return ns_config_fail(classifier->settings->config, key, err, "expected 1 to %d layers",
                              MAX_CONVOLUTIONS);
    return NS_OK;
}

ns_status ns_decoder_declare(ns_classifier *classifier, const ns_int_table *channels,
                             const char *key, float dropout, ns_error *err)
{
    NS_TRY(ns_decoder_check(classifier, channels, key, err));
    const ns_config *config = classifier->settings->config;
    int count = channels->columns;
    const ns_image_set *like = &classifier->like;
    ns_conv_shape convs[MAX_CONVOLUTIONS];
    ns_conv_shape last = {
        .out_h = like->height * classifier->joined, .out_w = like->width, .out_c = like->channels};
    /* The wider kernel leads back to an odd side evenly. */
    for (int i = 0; i < count; i++)
        last = convs[i] = ns_halving_conv(last.out_h, last.out_w, last.out_c, channels->values[i],
                                          last.out_h % 2 && last.out_w % 2 ? 5 : 4);
    ns_net *net = &classifier->net;
    classifier->decoder = net->count;
    ns_net_branch(net, 1, 1, decoder_inputs(classifier));
    ns_net_add_linear(net, (int64_t)last.out_h * last.out_w * last.out_c)->activation =
        classifier->style_dims > 0 ? NS_IDENTITY : NS_RELU;
    for (int i = count - 1; i >= 0; i--) {
        ns_layer *layer = ns_net_add_mirror(net, convs[i]);
        layer->activation = i > 0 ? NS_RELU : NS_SIGMOID;
        layer->dropout = i > 0 ? dropout : 0;
    }
    return ns_net_check_size(net, err) == NS_OK ? NS_OK : ns_config_blame(config, key, err);
}

ns_tensor *ns_decode(const ns_classifier *classifier, ns_tape *tape, ns_tensor *style,
                     ns_tensor *symbols)
{
    ns_tensor *x = style ? ns_join_columns(tape, (ns_tensor *[]){style, symbols}, 2) : symbols;
    return ns_net_run(&classifier->net, classifier->decoder, classifier->net.count, tape, x);
}

/* Row k has combination k in every object, with the last concept changing fastest. */
static float *list_symbols(const ns_classifier *classifier, int count)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    int64_t length = decoder_inputs(classifier), values = ns_classifier_values(classifier);
    float *rows = NS_NEW(float, count *length);
    for (int at = 0; at < count * classifier->joined; at++) {
        int rest = at / classifier->joined;
        float *object =
            rows + rest * length + classifier->style_dims + at % classifier->joined * values;
        for (int c = vocabulary->concepts - 1; c >= 0; rest /= vocabulary->sizes[c--])
            object[ns_first_value(vocabulary, c) + rest % vocabulary->sizes[c]] = 1;
    }
    return rows;
}

uint8_t *ns_symbols_png(const ns_classifier *classifier, ns_backend *backend, size_t *size)
{
    const ns_vocabulary *vocabulary = &classifier->knowledge->vocabulary;
    const ns_image_set *like = &classifier->like;
    if (classifier->decoder == 0 || like->channels > 4)
        return NULL;
    int count = 1, height = like->height * classifier->joined;
    for (int c = 0; c < vocabulary->concepts; c++)
        count = NS_MIN(MAX_DRAWN, count * vocabulary->sizes[c]);
    if (NS_MAX(height, (int64_t)count * like->width) > NS_PNG_MAX_SIDE)
        return NULL;
    ns_tape tape = ns_tape_new(backend, NULL, NULL);
    ns_tensor *x = ns_tape_tensor(&tape, (ns_shape){2, {count, decoder_inputs(classifier)}}, false);
    float *symbols = list_symbols(classifier, count);
    backend->upload(backend, x->data, symbols, (size_t)ns_shape_count(x->shape) * sizeof(float));
    int64_t line = (int64_t)like->width * like->channels, total = line * count * height;
    float *drawn = NS_NEW(float, total);
    backend->download(backend, drawn, ns_decode(classifier, &tape, NULL, x)->data,
                      (size_t)total * sizeof *drawn);
    uint8_t *strip = NS_NEW(uint8_t, total);
    for (int64_t at = 0; at < total; at++)
        strip[(at / line % height * count + at / line / height) * line + at % line] =
            (uint8_t)lrintf(255 * fminf(fmaxf(drawn[at], 0), 1));
    uint8_t *png = ns_png_encode(strip, height, count * like->width, like->channels, size);
    free(strip);
    free(drawn);
    free(symbols);
    ns_tape_free(&tape);
    return png;
}
