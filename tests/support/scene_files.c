#include "tests/support/scene_files.h"

#include <png.h>

#include "data/scenes/load.h"

const char test_coco[] =
    "{'images': [{'id': 1, 'file_name': 'a.jpg', 'width': 100, 'height': 80},\n"
    "            {'id': 2, 'width': 50, 'height': 50}, {'id': 3, 'width': 9, 'height': 9}],\n"
    " 'annotations': [{'id': 10, 'image_id': 1, 'category_id': 7, 'bbox': [10, 5, 20, 40]},\n"
    "                 {'id': 20, 'image_id': 2, 'category_id': 7, 'bbox': [1, 2, 3, 4]},\n"
    "                 {'id': 11, 'image_id': 1, 'category_id': 3, 'bbox': [5, 30, 60, 45]},\n"
    "                 {'id': 12, 'image_id': 1, 'category_id': 9, 'bbox': [12, 0, 10, 8]}],\n"
    " 'rel_annotations': [{'image_id': 1, 'subject_id': 10, 'object_id': 12, 'predicate_id': 2},\n"
    "                     {'image_id': 1, 'subject_id': 10, 'object_id': 11, 'predicate_id': 1}],\n"
    " 'categories': [{'id': 7, 'name': 'man'}, {'id': 3, 'name': 'horse'},\n"
    "                {'id': 9, 'name': 'hat'}],\n"
    " 'rel_categories': [{'id': 1, 'name': 'rides'}, {'id': 2, 'name': 'wears'}]}\n";

const char *test_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = ns_vformat(format, args);
    va_end(args);
    const char *kept = memcpy(HOST(char, strlen(text) + 1), text, strlen(text) + 1);
    free(text);
    return kept;
}

const char *test_edit(const char *text, const char *old, const char *replacement)
{
    const char *at = strstr(text, old);
    if (!at)
        ns_fatal("the test's text has no %s", old);
    return test_format("%.*s%s%s", (int)(at - text), text, replacement, at + strlen(old));
}

const char *test_json(const char *name, const char *text)
{
    char *json = HOST(char, strlen(text) + 1);
    for (size_t i = 0; text[i]; i++)
        json[i] = (char)(text[i] == '\'' ? '"' : text[i]);
    return test_file(name, json, strlen(json));
}

const char *test_npy(const char *name, const char *header, const void *data, size_t size)
{
    enum { HEADER_BYTES = 128 };
    char *bytes = HOST(char, HEADER_BYTES + 1 + size);
    snprintf(bytes, HEADER_BYTES + 1, "\x93NUMPY\1%c%c%c%-117s\n", 0, HEADER_BYTES - 10, 0, header);
    memcpy(bytes + HEADER_BYTES, data, size);
    return test_file(name, bytes, HEADER_BYTES + size);
}

const char *test_panoptic(const char *name, const int32_t *ids, int width, int height)
{
    uint8_t *pixels = HOST(uint8_t, 3 * width * height);
    for (int i = 0; i < 3 * width * height; i++)
        pixels[i] = (uint8_t)(ids[i / 3] >> 8 * (i % 3));
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (unsigned)width,
                       .height = (unsigned)height,
                       .format = PNG_FORMAT_RGB};
    if (!png_image_write_to_file(&image, test_path(name), 0, pixels, 0, NULL))
        ns_fatal("cannot write %s", name);
    return test_path(name);
}

ns_config *test_scene_config(const char *assignments)
{
    static const ns_key seed[] = {{"seed", NS_KEY_INT, "1", .high = 100}, {0}};
    ns_config *config = ns_config_new();
    ns_config_declare(config, seed);
    ns_config_declare(config, ns_scene_keys);
    char *all = ns_format("data.format=coco data.dir=@ data.cache=@/cache data.validation_share=0 "
                          "data.test_share=0 %s",
                          assignments);
    ns_error err;
    for (char *rest = all, *one; (one = strsep(&rest, " ")) != NULL;) {
        const char *assignment = strchr(one, '@') ? test_edit(one, "@", test_path(".")) : one;
        if (*one && ns_config_set(config, assignment, &err) != NS_OK)
            ns_fatal("%s", err.message);
    }
    free(all);
    return config;
}

ns_status test_load(ns_scenes *scenes, const char *assignments, ns_error *err)
{
    ns_scenes_free(scenes);
    ns_config *config = test_scene_config(assignments);
    ns_status status = ns_scenes_load(scenes, config, ns_comm_solo(), err);
    ns_config_free(config);
    return status;
}

bool test_found(const ns_scenes *scenes, ns_diagnostic kind, int64_t count, const char *words)
{
    const ns_diagnostics *diagnostics = &scenes->store->diagnostics;
    const char *first = diagnostics->counts[kind] > 0 ? diagnostics->places[kind].texts[0] : "";
    if (diagnostics->counts[kind] == count && strstr(first, words))
        return true;
    printf("\nexpected %ld of %s with \"%s\", got %ld: %s\n", (long)count,
           ns_diagnostic_kinds[kind].name, words, (long)diagnostics->counts[kind], first);
    return false;
}

bool test_box_is(const ns_entity *entity, float x1, float y1, float x2, float y2)
{
    return test_near(entity->box, (float[]){x1, y1, x2, y2}, 4, 1e-6);
}

bool test_relation_is(const ns_scene *scene, int index, ns_relation expected)
{
    return index < scene->relation_count &&
           memcmp(&scene->relations[index], &expected, sizeof expected) == 0;
}

void test_faults(const char *name, const char *text, const char *assignments,
                 const test_fault *faults, int count)
{
    ns_scenes scenes = {0};
    ns_error err;
    for (int i = 0; i < count; i++) {
        test_json(name, test_edit(text, faults[i].old, faults[i].replacement));
        ASSERT_REFUSED(test_load(&scenes, assignments, &err), faults[i].words);
    }
    test_json(name, text);
    ns_scenes_free(&scenes);
}
