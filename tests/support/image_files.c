#include "tests/support/image_files.h"

#include "io/images/png.h"

const char *test_text(const char *name, const char *text)
{
    return test_file(name, text, strlen(text));
}

const char *test_png(const char *name, const uint8_t *pixels, int height, int width, int channels)
{
    size_t size;
    uint8_t *bytes = ns_png_encode(pixels, height, width, channels, &size);
    const char *path = test_file(name, bytes, size);
    free(bytes);
    return path;
}

const char *test_flat_png(const char *name, int height, int width, uint8_t shade)
{
    size_t size = (size_t)height * width;
    return test_png(name, memset(HOST(uint8_t, size), shade, size), height, width, 1);
}

void test_numbered_pngs(int count)
{
    for (int i = 0; i < count; i++)
        test_flat_png(test_format("%d.png", i), 4, 6, (uint8_t)i);
}

int test_shade(const ns_image_set *images, int64_t image)
{
    return images->pixels[image * ns_bytes_per_image(images)];
}

ns_status test_load_data(test_data *data, const char *assignments, ns_comm *host, ns_error *err)
{
    test_data_free(data);
    data->config = test_config(NULL);
    char *all = ns_format("data.format=manifest data.train=@/train.csv data.validation=@/train.csv "
                          "data.test_share=0 data.cache=@/cache threads=1 %s",
                          assignments);
    for (char *rest = all, *one; (one = strsep(&rest, " ")) != NULL;) {
        const char *assignment = strchr(one, '@') ? test_edit(one, "@", test_path(".")) : one;
        if (*one && ns_config_set(data->config, assignment, err) != NS_OK)
            ns_fatal("%s", err->message);
    }
    free(all);
    NS_TRY(ns_knowledge_from_config(&data->knowledge, data->config, err));
    return ns_dataset_load(&data->dataset, data->config, &data->knowledge, host, err);
}

void test_data_free(test_data *data)
{
    ns_dataset_free(&data->dataset);
    if (data->config)
        ns_knowledge_free(&data->knowledge);
    ns_config_free(data->config);
    *data = (test_data){0};
}

uint64_t test_data_hash(const test_data *data)
{
    const ns_knowledge *knowledge = &data->knowledge;
    uint64_t key = 0;
    for (ns_split_id id = NS_TRAIN; id < NS_SPLITS; id++) {
        const ns_split *split = &data->dataset.splits[id];
        const int32_t *truth = data->dataset.truth[id];
        size_t each = (size_t)split->examples * sizeof(int32_t);
        size_t images = (size_t)split->images.count;
        key = ns_image_set_hash(key, &split->images);
        key = ns_hash(key, split->images.pixels, images * ns_bytes_per_image(&split->images));
        key = ns_hash(key, split->image_of, each * knowledge->vocabulary.objects);
        key = ns_hash(key, split->labels, each * knowledge->diagram.label_size);
        key = ns_hash(key, truth,
                      truth ? images * knowledge->vocabulary.concepts * sizeof *truth : 0);
    }
    return key;
}
