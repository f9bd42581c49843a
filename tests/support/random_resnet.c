#include "tests/support/random_resnet.h"

#include "core/file.h"
#include "core/memory.h"
#include "vision/backbones/resnet.h"

typedef struct {
    ns_array arrays[100];
    int count;
    ns_random random;
} writer;

static void add(writer *w, char *name, ns_shape shape, float mean, float spread)
{
    float *values = NS_NEW(float, ns_shape_count(shape));
    for (int64_t at = 0; at < ns_shape_count(shape); at++)
        values[at] = mean + spread * (2 * ns_random_unit(&w->random) - 1);
    w->arrays[w->count++] = (ns_array){name, NS_F32, shape, values};
}

static void add_layer(writer *w, const char *prefix, const char *conv, const char *norm,
                      ns_dense layer)
{
    static const char *const parts[] = {"weight", "running_var", "bias", "running_mean"};
    const int64_t *sizes = layer.weight->shape.sizes;
    add(w, ns_format("%s%s.weight", prefix, conv),
        (ns_shape){4, {sizes[0], sizes[3], sizes[1], sizes[2]}}, 0,
        sqrtf(2.0f / (float)ns_columns(layer.weight)));
    for (int i = 0; i < NS_COUNT(parts); i++)
        add(w, ns_format("%s%s.%s", prefix, norm, parts[i]), layer.bias->shape, i < 2 ? 1.0f : 0.0f,
            0.1f);
}

ns_status test_write_resnet(const char *folder, ns_error *err)
{
    NS_TRY(ns_make_folder(folder, err));
    ns_params params = {0};
    ns_resnet net = ns_resnet_declare(&params, NS_RESNET_18);
    writer w = {0};
    add_layer(&w, "", "conv1", "bn1", net.stem);
    for (const ns_resnet_block *block = net.blocks; block < net.blocks + net.block_count; block++) {
        ns_scope at = ns_within(&(ns_scope){0}, "layer%d.%d", block->stage + 1, block->place);
        add_layer(&w, at.prefix, "conv1", "bn1", block->convs[0]);
        add_layer(&w, at.prefix, "conv2", "bn2", block->convs[1]);
        if (block->shortcut.weight)
            add_layer(&w, at.prefix, "downsample.0", "downsample.1", block->shortcut);
    }
    char *weights = ns_format("%s/model.safetensors", folder),
         *config = ns_format("%s/config.json", folder);
    ns_output output;
    ns_status status =
        ns_safetensors_write(weights, (ns_file_format){"test", 1}, w.arrays, w.count, err);
    if (status == NS_OK && (status = ns_output_open(&output, config, err)) == NS_OK) {
        fputs("{\"architecture\": \"resnet18\"}\n", output.stream);
        status = ns_output_commit(&output, err);
    }
    for (int i = 0; i < w.count; i++) {
        free((void *)w.arrays[i].name);
        free(w.arrays[i].data);
    }
    free(weights);
    free(config);
    ns_params_free(&params);
    return status;
}
