#include "grounding/input_shape.h"

#include "core/memory.h"
#include "data/images/mnist.h"
#include "io/fields.h"
#include "io/json.h"
#include "train/folder.h"

#define MAX_VALUES (1 << 28)

ns_status ns_input_shape_write(const ns_image_set *like, ns_sample_levels levels,
                               const char *folder, ns_error *err)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_int(json, "height", like->height);
    ns_json_int(json, "width", like->width);
    ns_json_int(json, "channels", like->channels);
    ns_json_bool(json, "features", like->features);
    if (levels.white > 0) {
        ns_json_int(json, "black", levels.black);
        ns_json_int(json, "white", levels.white);
    }
    char *text = ns_json_finish(json);
    ns_status status = ns_folder_write(folder, NS_RUN_INPUT, text, err);
    free(text);
    return status;
}

static ns_status read_from_data(ns_image_set *like, const char *folder,
                                const ns_model_data_settings *data, ns_error *err)
{
    ns_mnist mnist;
    ns_status status = ns_mnist_read(&mnist, data->dir, err);
    const ns_image_set *train = &mnist.train.images;
    *like = (ns_image_set){0, train->height, train->width, .channels = train->channels};
    ns_mnist_free(&mnist);
    if (status != NS_OK)
        ns_error_set(err, "%s: has no %s, so data.dir must give the pictures' size: %s", folder,
                     NS_RUN_INPUT, err->message);
    return status;
}

static ns_status read_file(ns_image_set *like, const char *path, ns_error *err)
{
    ns_fields fields;
    NS_TRY(ns_fields_read_json(&fields, path, err));
    double version = ns_field_number(&fields, "format_version");
    double height = ns_field_number(&fields, "height"), width = ns_field_number(&fields, "width");
    double channels = ns_field_number(&fields, "channels");
    bool features = ns_field_number(&fields, "features") == 1;
    ns_fields_free(&fields);
    if (version > NS_JSON_VERSION)
        return ns_fail(err, NS_BAD_INPUT, "%s: is from a newer release of nesy", path);
    if (!(height >= 1 && width >= 1 && channels >= 1 && height * width * channels <= MAX_VALUES))
        return ns_fail(err, NS_BAD_INPUT, "%s: expected a picture's height, width and channels",
                       path);
    *like = (ns_image_set){0, (int)height, (int)width, (int)channels, .features = features};
    return NS_OK;
}

ns_status ns_input_shape_read(ns_image_set *like, const char *folder,
                              const ns_model_data_settings *data, ns_error *err)
{
    if (!ns_folder_has(folder, NS_RUN_INPUT) && data->format == NS_MNIST_FORMAT)
        return read_from_data(like, folder, data, err);
    char *path = ns_run_path(folder, NS_RUN_INPUT);
    ns_status status = read_file(like, path, err);
    free(path);
    return status;
}

ns_status ns_restore_levels(ns_config *config, const char *folder, ns_error *err)
{
    if (ns_config_table(config, "data.levels")->columns > 0 || !ns_folder_has(folder, NS_RUN_INPUT))
        return NS_OK;
    char *path = ns_run_path(folder, NS_RUN_INPUT);
    ns_fields fields;
    ns_status status = ns_fields_read_json(&fields, path, err);
    if (status == NS_OK && ns_field_find(&fields, "white")) {
        char *levels =
            ns_format("data = { levels = [%g, %g]; };", ns_field_number(&fields, "black"),
                      ns_field_number(&fields, "white"));
        status = ns_config_read_string(config, levels, path, err);
        free(levels);
    }
    ns_fields_free(&fields);
    free(path);
    return status;
}
