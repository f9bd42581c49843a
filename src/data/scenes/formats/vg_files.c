#include "data/scenes/formats/vg_files.h"

#include <string.h>

#include "core/memory.h"
#include "data/scenes/builder/fields.h"

/* The members of idx_to_label and idx_to_predicate come in any order. */
typedef struct {
    ns_raw_names *names;
    const char *section;
    int last;
    char **by_id; /* [names->most + 1] */
} numbered_names;

typedef struct {
    const char *path;
    numbered_names classes, predicates;
} dictionary;

static ns_status read_entry(const char *path, numbered_names *n, const ns_json_value *entry,
                            ns_error *err)
{
    char *end;
    long id = strtol(entry->key, &end, 10);
    if (end == entry->key || *end || id < 0 || id > n->names->most || !entry->text)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: %s: at \"%.80s\", expected an id from 1 to %d and a name", path,
                       n->section, entry->key, n->names->most);
    if (n->by_id[id])
        return ns_fail(err, NS_BAD_INPUT, "%s: %s: the id %ld is given twice", path, n->section,
                       id);
    n->by_id[id] = ns_format("%s", entry->text);
    n->last = NS_MAX(n->last, (int)id);
    return NS_OK;
}

/* In GQA-200's arrays, a name's place is its id. */
static ns_status read_element(const char *path, numbered_names *n, const ns_json_value *name,
                              int64_t id, ns_error *err)
{
    if (id == 0 && (!name->text || strcmp(name->text, "__background__") != 0))
        return ns_fail(err, NS_BAD_INPUT, "%s: %s[0]: expected \"__background__\"", path,
                       n->section);
    if (id > n->names->most)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d %s", path, n->names->most,
                       n->names->plural);
    n->by_id[n->last = (int)id] = ns_format("%s", name->text ? name->text : "");
    return NS_OK;
}

static ns_status read_label(void *owner, const ns_json_value *entry, int64_t index, ns_error *err)
{
    dictionary *d = owner;
    return entry->key ? read_entry(d->path, &d->classes, entry, err)
                      : read_element(d->path, &d->classes, entry, index, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *entry, int64_t index,
                                ns_error *err)
{
    dictionary *d = owner;
    return entry->key ? read_entry(d->path, &d->predicates, entry, err)
                      : read_element(d->path, &d->predicates, entry, index, err);
}

/* Id 0 is the background. */
static ns_status add_names(ns_scene_builder *builder, const numbered_names *n, ns_error *err)
{
    for (int id = 1; id <= n->last; id++) {
        if (!n->by_id[id])
            return ns_fail(err, NS_BAD_INPUT, "%s: %s: the id %d is missing", builder->at.file,
                           n->section, id);
        builder->at.list = n->section;
        builder->at.index = id;
        NS_TRY(ns_scene_builder_add_name(builder, n->names, n->by_id[id], err));
    }
    return NS_OK;
}

ns_status ns_read_vg_dictionary(ns_scene_builder *builder, ns_error *err)
{
    const char *path = builder->sources[NS_SOURCE_DICTIONARY];
    bool arrays =
        builder->settings->format == NS_GQA_FORMAT && !ns_json_has_section(path, "idx_to_label");
    ns_json_type type = arrays ? NS_JSON_ARRAY : NS_JSON_OBJECT;
    dictionary d = {path,
                    {&builder->classes, arrays ? "ind_to_classes" : "idx_to_label", 0,
                     NS_NEW(char *, NS_MAX_CLASSES + 1)},
                    {&builder->predicates, arrays ? "ind_to_predicates" : "idx_to_predicate", 0,
                     NS_NEW(char *, NS_MAX_PREDICATES + 1)}};
    const ns_json_section sections[] = {{d.classes.section, type, true, read_label},
                                        {d.predicates.section, type, true, read_predicate},
                                        {0}};
    builder->at = (ns_place){.file = d.path};
    ns_status status = ns_json_sections(d.path, sections, &d, err);
    const numbered_names *both[] = {&d.classes, &d.predicates};
    for (int i = 0; i < 2; i++) {
        if (status == NS_OK)
            status = add_names(builder, both[i], err);
        for (int id = 0; id <= both[i]->last; id++)
            free(both[i]->by_id[id]);
        free(both[i]->by_id);
    }
    ns_scene_builder_number_classes(builder, 1);
    return status;
}

int32_t ns_add_vg_object(ns_scene_builder *builder, int32_t image, const ns_json_value *object,
                         int32_t word)
{
    float box[4] = {0};
    bool whole = ns_scene_builder_real(builder, object, "x", &box[0]) &&
                 ns_scene_builder_real(builder, object, "y", &box[1]) &&
                 ns_scene_builder_real(builder, object, "w", &box[2]) &&
                 ns_scene_builder_real(builder, object, "h", &box[3]);
    box[2] += box[0];
    box[3] += box[1];
    return ns_scene_builder_add_entity(builder, &builder->annotated, image, whole ? box : NULL,
                                       word);
}

void ns_set_vg_image(ns_scene_builder *builder, int32_t image, const char *url)
{
    /* The images come in two folders, which many people merge into the first. */
    static const char *const folders[] = {"VG_100K_2", "VG_100K", NULL};
    const char *given = builder->settings->images;
    char *home = ns_scene_builder_home(builder, NS_SOURCE_ANNOTATIONS);
    char *folder = ns_scene_builder_find_folder(
        builder, *given ? given : home, url && strstr(url, "/VG_100K_2/") ? folders : folders + 1);
    builder->images[image].path = ns_format("%s/%s.jpg", folder, builder->images[image].id);
    free(folder);
    free(home);
}

typedef struct {
    ns_scene_builder *builder;
    const char *const *skipped;
} image_reader;

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index,
                            ns_error *err NS_UNUSED)
{
    image_reader *r = owner;
    ns_scene_builder *builder = r->builder;
    builder->at.image = NULL;
    if (!ns_scene_builder_enter(builder, "", index, record))
        return NS_OK;
    bool early = ns_json_member(record, "id") && !ns_json_member(record, "image_id"); /* 1.0 */
    const char *id = builder->at.image =
        ns_scene_builder_id(builder, record, early ? "id" : "image_id");
    for (const char *const *skip = r->skipped; id && *skip; skip++) {
        if (strcmp(id, *skip) == 0)
            return NS_OK;
    }
    int32_t image = id ? ns_scene_builder_add_image(builder, id, NS_TRAIN) : -1;
    if (image >= 0) {
        const ns_json_value *url = ns_scene_builder_option(builder, record, "url", NS_JSON_TEXT);
        ns_scene_builder_size(builder, record, &builder->images[image]);
        ns_set_vg_image(builder, image, url ? url->text : NULL);
    }
    return NS_OK;
}

ns_status ns_read_vg_images(ns_scene_builder *builder, const char *const *skipped, ns_error *err)
{
    builder->at = (ns_place){.file = builder->sources[NS_SOURCE_SIZES]};
    return ns_json_each(builder->at.file, NS_JSON_ARRAY, read_image,
                        &(image_reader){builder, skipped}, err);
}
