#include "tests/support/scene_sets.h"

#include "core/random.h"
#include "core/text.h"
#include "tests/support/image_files.h"
#include "train/edition.h"

static int image_of(const test_scene_set *set, int image)
{
    return set->first + image % (set->distinct ? set->distinct : set->images);
}

static void write_images(FILE *out, const test_scene_set *set)
{
    for (int i = 0; i < set->images; i++) {
        fprintf(out, "%s{%s'id': %d", i ? "," : "",
                set->size ? set->size : "'width': 64, 'height': 64, ", set->first_id + i);
        int file = set->own_files ? set->first_id + i : image_of(set, i);
        if (set->files)
            fprintf(out, ", 'file_name': '%s'",
                    strstr(set->files, "%d") ? test_edit(set->files, "%d", test_format("%d", file))
                                             : set->files);
        fputc('}', out);
    }
}

static void write_entities(FILE *out, const test_scene_set *set)
{
    for (int i = 0; i < set->images; i++) {
        int layout = set->own_layouts ? set->first_id + i : image_of(set, i);
        ns_random random = {set->one_layout ? 0 : (uint64_t)layout, 0};
        for (int e = 0; e < set->entities; e++) {
            fprintf(out, "%s{'id': %d, 'image_id': %d, 'category_id': %d, 'bbox': [",
                    i + e ? "," : "", e, set->first_id + i, e % 3);
            for (int k = 0; k < 4; k++) {
                int value = k < 2 ? ns_random_below(&random, 44) : 8 + ns_random_below(&random, 13);
                fprintf(out, "%g%s", (float)value * set->scale, k < 3 ? "," : "]}");
            }
        }
    }
}

const char *test_write_scenes(const char *name, test_scene_set set)
{
    set.entities = set.entities ? set.entities : 3;
    set.scale = set.scale > 0 ? set.scale : 1;
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    fputs("{'categories': [{'id': 0, 'name': 'a'}, {'id': 1, 'name': 'b'}, {'id': 2, 'name': 'c'}],"
          " 'rel_categories': [{'id': 0, 'name': 'p'}, {'id': 1, 'name': 'q'}], 'images': [",
          out);
    write_images(out, &set);
    fputs("], 'annotations': [", out);
    write_entities(out, &set);
    fputs("], 'rel_annotations': [", out);
    for (int i = 0; i < set.images; i++) {
        for (int e = 1; e < set.entities; e++)
            fprintf(out, "%s{'image_id': %d, 'subject_id': 0, 'object_id': %d, 'predicate_id': %d}",
                    i + e > 1 ? "," : "", set.first_id + i, e, e % 2);
    }
    fputs("]}", out);
    char *text = ns_text_end(&builder);
    const char *kept = test_format("%s", text);
    free(text);
    test_json(name, kept);
    return kept;
}

void test_noise_png(const char *name, int seed, int side, int channels)
{
    uint8_t *pixels = HOST(uint8_t, side * side * channels);
    for (int at = 0; at < side * side * channels; at++)
        pixels[at] =
            (uint8_t)ns_random_bits(ns_subkey(1, (uint64_t)seed), (uint32_t)(at / channels));
    test_png(name, pixels, side, side, channels);
}

void test_neurorule_task_free(ns_neurorule_task *task)
{
    ns_config *config = (ns_config *)task->config;
    ns_neurorule_task_free(task);
    ns_config_free(config);
}

ns_status test_load_neurorule_task(ns_neurorule_task *task, const char *assignments, ns_error *err)
{
    test_neurorule_task_free(task);
    ns_config *config = ns_neurorule_config();
    char *all = ns_format("data.format=coco data.dir=@ data.cache=@/cache threads=1 rules.count=4 "
                          "model.embedding=4 model.hidden=[] %s",
                          assignments);
    for (char *rest = all, *one; (one = strsep(&rest, " ")) != NULL;) {
        const char *assignment = strchr(one, '@') ? test_edit(one, "@", test_path(".")) : one;
        if (*one && ns_config_set(config, assignment, err) != NS_OK)
            ns_fatal("%s", err->message);
    }
    free(all);
    ns_edition_apply(config);
    return ns_neurorule_task_load(task, config, true, ns_comm_solo(), err);
}

ns_status test_load_model(ns_scene_model *model, const ns_neurorule_task *task, const char *path,
                          ns_error *err)
{
    *model = (ns_scene_model){0};
    ns_model_file file;
    ns_status status = ns_model_file_open(&file, path, &task->settings, task->config, err);
    if (status == NS_OK)
        status = ns_model_load(model, &task->settings, BACKEND, &file, err);
    ns_model_file_close(&file);
    return status;
}

int64_t test_dropped(const ns_neurorule_task *task, ns_split_id split, ns_diagnostic kind)
{
    return task->scenes.store->tallies[split].dropped[kind - NS_FIRST_DROP];
}
