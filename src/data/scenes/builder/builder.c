#include "data/scenes/builder/builder.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/images/image.h"

ns_draft ns_draft_new(const ns_config *config, ns_findings *findings)
{
    return (ns_draft){.config = config,
                      .findings = findings,
                      .skips_dangling = config && ns_config_bool(config, "data.skip_dangling"),
                      .misscaled = config ? ns_config_choice(config, "data.misscaled_boxes") : 0,
                      .classes = {.plural = "classes", .most = NS_MOST_CLASSES},
                      .predicates = {.plural = "predicates", .most = NS_MOST_PREDICATES}};
}

void ns_draft_free(ns_draft *draft)
{
    free(draft->own_source);
    ns_text_list_free(&draft->classes.names);
    ns_text_map_free(&draft->classes.numbers);
    ns_text_list_free(&draft->predicates.names);
    ns_text_map_free(&draft->predicates.numbers);
    ns_text_list_free(&draft->class_ids);
    ns_text_map_free(&draft->image_numbers);
    for (int32_t i = 0; i < draft->image_count; i++) {
        free(draft->images[i].id);
        free(draft->images[i].picture);
        free(draft->images[i].panoptic[0]);
        free(draft->images[i].panoptic[1]);
    }
    free(draft->images);
    ns_draft_entities *sets[] = {&draft->annotated, &draft->detected, &draft->regions};
    for (int i = 0; i < NS_COUNT(sets); i++) {
        free(sets[i]->list);
        ns_npy_close(&sets[i]->features);
    }
    free(draft->relations);
    ns_text_map_free(&draft->folder_exists);
    ns_text_list_free(&draft->folders[0]);
    ns_text_list_free(&draft->folders[1]);
    ns_text_list_free(&draft->measured);
    *draft = (ns_draft){0};
}

ns_finding ns_draft_drop(ns_draft *draft, int32_t image, ns_finding kind)
{
    if (image >= 0)
        draft->images[image].dropped[kind - NS_FIRST_DROP]++;
    return kind;
}

ns_finding ns_draft_dangling(ns_draft *draft, int32_t image, ns_finding kind)
{
    return draft->skips_dangling ? ns_draft_drop(draft, image, kind) : NS_FAULT_DANGLING;
}

void ns_draft_misscaled(ns_draft *draft, ns_box_set set, int32_t image, const char *why)
{
    ns_draft_image *own = &draft->images[image];
    if (draft->misscaled == NS_MISSCALED_KEEP || own->misscaled[set])
        return;
    own->misscaled[set] = true;
    ns_finding kind = draft->misscaled == NS_MISSCALED_SKIP
                          ? ns_draft_drop(draft, image, NS_FOUND_MISSCALED)
                          : NS_FAULT_SCALE;
    if (own->guessed_size)
        ns_draft_note(draft, kind, "%s", why);
    else
        ns_draft_note(draft, kind, "is %d x %d, but %s", own->width, own->height, why);
}

ns_status ns_draft_add_name(ns_draft *draft, ns_draft_names *names, const char *name, ns_error *err)
{
    if (names->names.count == names->most)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d %s", draft->at.file,
                       names->most, names->plural);
    int32_t *number = ns_text_slot(&names->numbers, 0, name);
    if (!*name)
        ns_draft_note(draft, NS_FAULT_FIELD, "expected a name, as a string that is not empty");
    else if (*number >= 0)
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "\"%s\" is among the %s twice", name,
                      names->plural);
    *number = ns_text_list_add(&names->names, name);
    return NS_OK;
}

ns_status ns_draft_add_json_name(ns_draft *draft, ns_draft_names *names, const ns_json_value *name,
                                 ns_error *err)
{
    return ns_draft_add_name(draft, names, name && name->text ? name->text : "", err);
}

void ns_draft_number_classes(ns_draft *draft, int first)
{
    for (int i = 0; i < draft->classes.names.count; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", first + i);
        ns_text_list_add(&draft->class_ids, id);
    }
}

int32_t ns_draft_find_image(ns_draft *draft, const char *id)
{
    return *ns_text_slot(&draft->image_numbers, 0, id);
}

int32_t ns_draft_add_image(ns_draft *draft, const char *id, ns_split_id split)
{
    int32_t *number = ns_text_slot(&draft->image_numbers, 0, id);
    if (*number >= 0) {
        ns_draft_note(draft, NS_FAULT_DUPLICATE, "this image is already in %s",
                      draft->images[*number].file);
        return -1;
    }
    NS_GROW(draft->images, draft->image_count);
    draft->images[draft->image_count] =
        (ns_draft_image){.id = ns_format("%s", id), .file = draft->at.file, .split = split};
    return *number = draft->image_count++;
}

int32_t ns_draft_add_entity(ns_draft *draft, ns_draft_entities *entities, int32_t image,
                            const float *box, int category)
{
    ns_entity entity = {.category = -1, .score = 1, .match = -1};
    if (box && (box[2] < box[0] || box[3] < box[1])) {
        ns_draft_note(draft, NS_FAULT_BOX, "the box has width %g and height %g", box[2] - box[0],
                      box[3] - box[1]);
    } else if (box) {
        memcpy(entity.box, box, sizeof entity.box);
        entity.category = category;
    }
    NS_GROW(entities->list, entities->count);
    entities->list[entities->count] = (ns_draft_entity){entity, image, -1};
    return entities->count++;
}

void ns_draft_add_relation(ns_draft *draft, ns_draft_relation relation)
{
    NS_GROW(draft->relations, draft->relation_count);
    draft->relations[draft->relation_count++] = relation;
}

void ns_draft_measure(ns_draft *draft, int32_t image)
{
    ns_draft_image *own = &draft->images[image];
    if (own->width > 0 || !own->picture ||
        strcmp(ns_config_text(draft->config, "data.missing_size"), "picture") != 0)
        return;
    char *folder = ns_path_beside(own->picture, ".");
    bool may_exist = ns_draft_has_folder(draft, folder);
    free(folder);
    if (!may_exist)
        return;
    ns_text_list_add(&draft->measured, own->picture);
    ns_image header;
    ns_error ignored; /* where pictures are used, their survey reports it */
    if (ns_image_read(&header, own->picture, true, &ignored) == NS_OK) {
        own->width = header.width;
        own->height = header.height;
    }
}

bool ns_draft_has_folder(ns_draft *draft, const char *path)
{
    int32_t *exists = ns_text_slot(&draft->folder_exists, 0, path);
    if (*exists < 0) {
        *exists = ns_exists(path);
        ns_text_list_add(&draft->folders[*exists], path);
    }
    return *exists;
}

char *ns_draft_find_folder(ns_draft *draft, const char *root, const char *const *names)
{
    for (; *names; names++) {
        char *path = ns_path_under(root, *names);
        if (ns_draft_has_folder(draft, path))
            return path;
        free(path);
    }
    return ns_format("%s", root);
}

char *ns_draft_home(const ns_draft *draft, ns_source source)
{
    const char *folder = ns_config_text(draft->config, "data.dir"), *file = draft->sources[source];
    return *folder ? ns_format("%s", folder)
                   : ns_format("%.*s", (int)(strrchr(file, '/') - file), file);
}

char *ns_path_under(const char *folder, const char *name)
{
    return name[0] == '/' ? ns_format("%s", name) : ns_format("%s/%s", folder, name);
}
