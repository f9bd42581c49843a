#include "data/scenes/builder/builder.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/images/image_file.h"

ns_scene_builder ns_scene_builder_new(const ns_scene_settings *settings,
                                      ns_diagnostics *diagnostics)
{
    return (ns_scene_builder){.settings = settings,
                              .diagnostics = diagnostics,
                              .classes = NS_NO_CLASSES,
                              .predicates = NS_NO_PREDICATES};
}

void ns_scene_builder_free(ns_scene_builder *builder)
{
    free(builder->own_source);
    ns_text_list_free(&builder->classes.names);
    ns_text_map_free(&builder->classes.numbers);
    ns_text_list_free(&builder->predicates.names);
    ns_text_map_free(&builder->predicates.numbers);
    ns_text_list_free(&builder->class_ids);
    ns_text_map_free(&builder->image_numbers);
    for (int32_t i = 0; i < builder->image_count; i++) {
        free(builder->images[i].id);
        free(builder->images[i].path);
        free(builder->images[i].panoptic[0]);
        free(builder->images[i].panoptic[1]);
    }
    free(builder->images);
    ns_raw_entities *sets[] = {&builder->annotated, &builder->detected, &builder->regions};
    for (int i = 0; i < NS_COUNT(sets); i++) {
        free(sets[i]->list);
        ns_npy_close(&sets[i]->features);
    }
    free(builder->relations);
    ns_text_map_free(&builder->folder_exists);
    ns_text_list_free(&builder->folders[0]);
    ns_text_list_free(&builder->folders[1]);
    ns_text_list_free(&builder->measured);
    *builder = (ns_scene_builder){0};
}

ns_diagnostic ns_scene_builder_drop(ns_scene_builder *builder, int32_t image, ns_diagnostic kind)
{
    if (image >= 0)
        builder->images[image].dropped[kind - NS_FIRST_DROP]++;
    return kind;
}

ns_diagnostic ns_scene_builder_dangling(ns_scene_builder *builder, int32_t image,
                                        ns_diagnostic kind)
{
    return builder->settings->skip_dangling ? ns_scene_builder_drop(builder, image, kind)
                                            : NS_FAULT_DANGLING;
}

void ns_scene_builder_misscaled(ns_scene_builder *builder, ns_box_set set, int32_t image,
                                const char *why)
{
    ns_raw_image *own = &builder->images[image];
    if (builder->settings->misscaled == NS_MISSCALED_KEEP || own->misscaled[set])
        return;
    own->misscaled[set] = true;
    ns_diagnostic kind = builder->settings->misscaled == NS_MISSCALED_SKIP
                             ? ns_scene_builder_drop(builder, image, NS_FOUND_MISSCALED)
                             : NS_FAULT_SCALE;
    if (own->guessed_size)
        ns_scene_builder_note(builder, kind, "%s", why);
    else
        ns_scene_builder_note(builder, kind, "is %d x %d, but %s", own->width, own->height, why);
}

ns_status ns_scene_builder_add_name(ns_scene_builder *builder, ns_raw_names *names,
                                    const char *name, ns_error *err)
{
    return ns_raw_names_add(names, name, builder->diagnostics, &builder->at, err);
}

ns_status ns_scene_builder_add_json_name(ns_scene_builder *builder, ns_raw_names *names,
                                         const ns_json_value *name, ns_error *err)
{
    return ns_scene_builder_add_name(builder, names, name && name->text ? name->text : "", err);
}

void ns_scene_builder_number_classes(ns_scene_builder *builder, int first)
{
    for (int i = 0; i < builder->classes.names.count; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", first + i);
        ns_text_list_add(&builder->class_ids, id);
    }
}

int32_t ns_scene_builder_find_image(ns_scene_builder *builder, const char *id)
{
    return *ns_text_slot(&builder->image_numbers, 0, id);
}

int32_t ns_scene_builder_add_image(ns_scene_builder *builder, const char *id, ns_split_id split)
{
    int32_t *number = ns_text_slot(&builder->image_numbers, 0, id);
    if (*number >= 0) {
        ns_scene_builder_note(builder, NS_FAULT_DUPLICATE, "this image is already in %s",
                              builder->images[*number].file);
        return -1;
    }
    NS_GROW(builder->images, builder->image_count);
    builder->images[builder->image_count] =
        (ns_raw_image){.id = ns_format("%s", id), .file = builder->at.file, .split = split};
    return *number = builder->image_count++;
}

int32_t ns_scene_builder_add_entity(ns_scene_builder *builder, ns_raw_entities *entities,
                                    int32_t image, const float *box, int category)
{
    ns_entity entity = {.category = -1, .score = 1, .match = -1};
    if (box && (box[2] < box[0] || box[3] < box[1])) {
        ns_scene_builder_note(builder, NS_FAULT_BOX, "the box has width %g and height %g",
                              box[2] - box[0], box[3] - box[1]);
    } else if (box) {
        memcpy(entity.box, box, sizeof entity.box);
        entity.category = category;
    }
    NS_GROW(entities->list, entities->count);
    entities->list[entities->count] = (ns_raw_entity){entity, image, -1};
    return entities->count++;
}

void ns_scene_builder_add_relation(ns_scene_builder *builder, ns_raw_relation relation)
{
    NS_GROW(builder->relations, builder->relation_count);
    builder->relations[builder->relation_count++] = relation;
}

void ns_scene_builder_measure(ns_scene_builder *builder, int32_t image)
{
    ns_raw_image *own = &builder->images[image];
    if (own->width > 0 || !own->path || builder->settings->missing_size != NS_SIZE_FROM_FILE)
        return;
    char *folder = ns_path_beside(own->path, ".");
    bool may_exist = ns_scene_builder_has_folder(builder, folder);
    free(folder);
    if (!may_exist)
        return;
    ns_text_list_add(&builder->measured, own->path);
    ns_image header;
    ns_error ignored; /* where image files are used, their scan reports it */
    if (ns_image_read(&header, own->path, true, &ignored) == NS_OK) {
        own->width = header.width;
        own->height = header.height;
    }
}

bool ns_scene_builder_has_folder(ns_scene_builder *builder, const char *path)
{
    int32_t *exists = ns_text_slot(&builder->folder_exists, 0, path);
    if (*exists < 0) {
        *exists = ns_exists(path);
        ns_text_list_add(&builder->folders[*exists], path);
    }
    return *exists;
}

char *ns_scene_builder_find_folder(ns_scene_builder *builder, const char *root,
                                   const char *const *names)
{
    for (; *names; names++) {
        char *path = ns_path_under(root, *names);
        if (ns_scene_builder_has_folder(builder, path))
            return path;
        free(path);
    }
    return ns_format("%s", root);
}

char *ns_scene_builder_home(const ns_scene_builder *builder, ns_source source)
{
    const char *folder = builder->settings->dir, *file = builder->sources[source];
    return *folder ? ns_format("%s", folder)
                   : ns_format("%.*s", (int)(strrchr(file, '/') - file), file);
}

char *ns_path_under(const char *folder, const char *name)
{
    return name[0] == '/' ? ns_format("%s", name) : ns_format("%s/%s", folder, name);
}
