/* The files that raw Visual Genome and VG150 share. */
#include <string.h>

#include "core/memory.h"
#include "data/scenes/formats/formats.h"

/* The members of idx_to_label and idx_to_predicate come in any order. */
typedef struct {
    ns_draft_names *names;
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

static ns_status read_label(void *owner, const ns_json_value *entry, int64_t index NS_UNUSED,
                            ns_error *err)
{
    dictionary *d = owner;
    return read_entry(d->path, &d->classes, entry, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *entry, int64_t index NS_UNUSED,
                                ns_error *err)
{
    dictionary *d = owner;
    return read_entry(d->path, &d->predicates, entry, err);
}

/* Id 0 is the background. */
static ns_status add_names(ns_draft *draft, const numbered_names *n, ns_error *err)
{
    for (int id = 1; id <= n->last; id++) {
        if (!n->by_id[id])
            return ns_fail(err, NS_BAD_INPUT, "%s: %s: the id %d is missing", draft->at.file,
                           n->section, id);
        draft->at.list = n->section;
        draft->at.index = id;
        NS_TRY(ns_draft_add_name(draft, n->names, n->by_id[id], err));
    }
    return NS_OK;
}

ns_status ns_read_vg_dictionary(ns_draft *draft, ns_error *err)
{
    dictionary d = {
        draft->sources[NS_SOURCE_DICTIONARY],
        {&draft->classes, "idx_to_label", 0, NS_NEW(char *, NS_MOST_CLASSES + 1)},
        {&draft->predicates, "idx_to_predicate", 0, NS_NEW(char *, NS_MOST_PREDICATES + 1)}};
    const ns_json_section sections[] = {
        {d.classes.section, NS_JSON_OBJECT, true, read_label},
        {d.predicates.section, NS_JSON_OBJECT, true, read_predicate},
        {0}};
    draft->at = (ns_place){.file = d.path};
    ns_status status = ns_json_sections(d.path, sections, &d, err);
    const numbered_names *both[] = {&d.classes, &d.predicates};
    for (int i = 0; i < 2; i++) {
        if (status == NS_OK)
            status = add_names(draft, both[i], err);
        for (int id = 0; id <= both[i]->last; id++)
            free(both[i]->by_id[id]);
        free(both[i]->by_id);
    }
    ns_draft_number_classes(draft, 1);
    return status;
}

void ns_set_vg_picture(ns_draft *draft, int32_t image, const char *url)
{
    /* The pictures come in two folders, which many people merge into the first. */
    static const char *const folders[] = {"VG_100K_2", "VG_100K", NULL};
    const char *given = ns_config_text(draft->config, "data.images");
    char *home = ns_draft_home(draft, NS_SOURCE_ANNOTATIONS);
    char *folder = ns_draft_find_folder(draft, *given ? given : home,
                                        url && strstr(url, "/VG_100K_2/") ? folders : folders + 1);
    draft->images[image].picture = ns_format("%s/%s.jpg", folder, draft->images[image].id);
    free(folder);
    free(home);
}

typedef struct {
    ns_draft *draft;
    const char *const *skipped;
} image_reader;

static ns_status read_image(void *owner, const ns_json_value *record, int64_t index,
                            ns_error *err NS_UNUSED)
{
    image_reader *r = owner;
    ns_draft *draft = r->draft;
    draft->at.image = NULL;
    if (!ns_draft_enter(draft, "", index, record))
        return NS_OK;
    bool early = ns_json_member(record, "id") && !ns_json_member(record, "image_id"); /* 1.0 */
    const char *id = draft->at.image = ns_draft_id(draft, record, early ? "id" : "image_id");
    for (const char *const *skip = r->skipped; id && *skip; skip++) {
        if (strcmp(id, *skip) == 0)
            return NS_OK;
    }
    int32_t image = id ? ns_draft_add_image(draft, id, NS_TRAIN) : -1;
    if (image >= 0) {
        const ns_json_value *url = ns_draft_option(draft, record, "url", NS_JSON_TEXT);
        ns_draft_size(draft, record, &draft->images[image]);
        ns_set_vg_picture(draft, image, url ? url->text : NULL);
    }
    return NS_OK;
}

ns_status ns_read_vg_images(ns_draft *draft, const char *const *skipped, ns_error *err)
{
    draft->at = (ns_place){.file = draft->sources[NS_SOURCE_SIZES]};
    return ns_json_each(draft->at.file, NS_JSON_ARRAY, read_image, &(image_reader){draft, skipped},
                        err);
}
