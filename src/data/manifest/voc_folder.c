#include "data/manifest/voc_folder.h"

#include "core/file.h"
#include "core/memory.h"
#include "data/cache.h"
#include "data/manifest/image_reader.h"
#include "io/folder_walk.h"
#include "io/voc.h"
#include "logic/labels.h"

typedef struct {
    ns_manifest *manifest;
    const ns_dataset_settings *settings; /* NULL for a new input */
    ns_concept_table *truth;
    int concept; /* that the objects' names give, or NS_UNKNOWN */
    size_t root; /* the length of the folder's path, with its slash */
    const char **labels;
    int32_t with_image; /* files for which one was found */
    ns_error lacking;   /* of the first for which none was */
} reader;

/* NULL if there is none. The caller frees the path. */
static char *find_image(const char *path)
{
    static const char *const places[] = {"", "../", "../JPEGImages/", "../images/"};
    static const char *const endings[] = {"jpg", "jpeg", "png",  "JPG", "JPEG", "PNG",
                                          "tif", "tiff", "webp", "TIF", "TIFF", "WEBP"};
    char *stem = ns_path_stem(path), *found = NULL;
    for (int at = 0; !found && at < NS_COUNT(places) * NS_COUNT(endings); at++) {
        found = ns_format("%.*s%s%s.%s", (int)(basename(path) - path), path,
                          places[at / NS_COUNT(endings)], stem, endings[at % NS_COUNT(endings)]);
        if (!ns_exists(found)) {
            free(found);
            found = NULL;
        }
    }
    free(stem);
    return found;
}

/* An image that is missing is listed with the other bad ones, by a name that it could have had. */
static char *image_of(reader *r, const char *path)
{
    char *image = find_image(path);
    r->with_image += image != NULL;
    if (!image && !*r->lacking.message)
        ns_error_set(&r->lacking,
                     "%s: found no " NS_IMAGE_FORMATS
                     " file of that name beside it, one folder up, or in "
                     "../JPEGImages or ../images",
                     path);
    return image ? image : ns_format("%.*s.jpg", (int)(strrchr(path, '.') - path), path);
}

/* Boxes drawn on an image that was since scaled or turned would cut out the wrong things. */
static ns_status check_image(const ns_voc *voc, const char *path, const char *image, ns_error *err)
{
    ns_image_set shape;
    if (voc->width <= 0 || voc->height <= 0 ||
        ns_source_stat(image, &(struct stat){0}, err) != NS_OK ||
        ns_image_file_shape(image, &shape, err) != NS_OK)
        return NS_OK;
    if (shape.width != voc->width || shape.height != voc->height)
        return ns_fail(
            err, NS_BAD_INPUT,
            "%s: its <size> is %d x %d, but %s is %d x %d when upright; if the boxes fit "
            "that picture, correct or remove the <size>",
            path, voc->width, voc->height, image, shape.width, shape.height);
    return NS_OK;
}

/* The label that data.label_codes files under this code, or else the code itself. */
static const char *decode(const reader *r, const char *code)
{
    const ns_int_table *codes = r->settings->label_codes;
    for (int at = 0; at < codes->columns; at++) {
        if (strcasecmp(codes->texts[at][0], code) == 0)
            return codes->names[at];
    }
    return code;
}

/* The caller frees *code, on failure too. */
static ns_status find_label(const reader *r, const char *path, char **code, ns_error *err)
{
    bool by_folder = r->settings->label_from == NS_LABEL_FROM_FOLDER;
    const char *name = by_folder ? path + r->root : basename(path);
    int length = by_folder ? (int)strcspn(name, "/") : 1;
    if (!name[length])
        return ns_fail(err, NS_BAD_INPUT,
                       "%s: is in no sub-folder, whose name data.label_from makes the label", path);
    while (((unsigned char)name[length] & 0xc0) == 0x80) /* the rest of a UTF-8 character */
        length++;
    *code = ns_format("%.*s", length, name);
    r->labels[0] = decode(r, *code);
    const ns_knowledge *knowledge = r->manifest->knowledge;
    int32_t *label = NS_NEW(int32_t, knowledge->diagram.label_size);
    ns_status status =
        ns_label_read(knowledge, knowledge->vocabulary.objects, r->labels, label, &(int){0}, err);
    free(label);
    if (status != NS_OK)
        ns_error_set(err,
                     "%s: \"%.80s\", its %s, is no label and not in data.label_codes; "
                     "data.label_from says where the label is",
                     path, *code, by_folder ? "folder" : "first letter");
    return status;
}

static ns_status note_name(const reader *r, const char *name, int32_t image, ns_error *err)
{
    const ns_vocabulary *vocabulary = &r->manifest->knowledge->vocabulary;
    int32_t value;
    NS_TRY(ns_value_read(vocabulary, r->concept, name, &value, err));
    NS_TRY(ns_concept_table_reach(r->truth, image + 1, vocabulary->concepts, err));
    int32_t *known = &r->truth->values[(int64_t)image * vocabulary->concepts + r->concept];
    if (*known != NS_UNKNOWN && *known != value)
        return ns_fail(err, NS_BAD_INPUT, "an earlier object with the same box is a %s",
                       ns_value_name(vocabulary, r->concept, *known).text);
    *known = value;
    return NS_OK;
}

static ns_status add_objects(const reader *r, const ns_voc *voc, const char *path,
                             const char *image, ns_error *err)
{
    ns_manifest *m = r->manifest;
    int32_t example = ns_text_number(&m->ids, path + r->root);
    int source = ns_text_list_add(&m->image_index->sources, path);
    NS_GROW(m->files, example);
    m->files[example] = m->image_index->sources.texts[source];
    ns_image_region region = {.file = ns_image_index_file(m->image_index, image),
                              .row = NS_UNKNOWN};
    for (const ns_voc_object *o = voc->objects; o < voc->objects + voc->count; o++) {
        memcpy(region.box, o->box, sizeof region.box);
        ns_status status =
            ns_manifest_add(m, example, region, image + r->root, o->line, r->labels, err);
        if (status == NS_OK && r->concept != NS_UNKNOWN && o->name)
            status = note_name(r, o->name, m->objects[m->count - 1].image, err);
        if (status != NS_OK)
            return ns_manifest_blame(m, example, o->line, err);
    }
    return NS_OK;
}

static ns_status add_file(void *context, const char *path, ns_error *err)
{
    reader *r = context;
    ns_voc voc;
    ns_status status = ns_voc_read(&voc, path, err);
    r->manifest->without_objects += voc.count == 0;
    if (status == NS_OK && voc.count > 0) {
        char *image = image_of(r, path), *code = NULL;
        status = check_image(&voc, path, image, err);
        if (status == NS_OK && r->settings)
            status = find_label(r, path, &code, err);
        if (status == NS_OK)
            status = add_objects(r, &voc, path, image, err);
        free(code);
        free(image);
    }
    ns_voc_free(&voc);
    return status;
}

static ns_status read_all(reader *r, ns_error *err)
{
    ns_manifest *m = r->manifest;
    r->labels = NS_NEW(const char *, ns_label_columns(m->knowledge));
    for (int column = 0; column < ns_label_columns(m->knowledge); column++)
        r->labels[column] = "";
    ns_status status =
        r->settings ? ns_walk_folder(m->path, ".xml", add_file, r, err) : add_file(r, m->path, err);
    free(r->labels);
    NS_TRY(status);
    if (m->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: holds no Pascal VOC annotation with an <object>",
                       m->path);
    if (r->with_image == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s", r->lacking.message);
    return ns_manifest_finish(m, !r->settings, err);
}

static ns_status check_settings(reader *r, ns_error *err)
{
    const ns_vocabulary *vocabulary = &r->manifest->knowledge->vocabulary;
    const char *name = r->settings->name_concept;
    for (int at = 0; at < vocabulary->concepts; at++) {
        if (strcmp(vocabulary->names[at], name) == 0)
        r->concept = at;
    }
    if (*name && r->concept == NS_UNKNOWN)
        return ns_config_fail(r->settings->config, "data.name_concept", err,
                              "knowledge.concepts has no %.80s", name);
    const ns_int_table *codes = r->settings->label_codes;
    for (int at = 0; at < codes->columns; at++) {
        const char *first = decode(r, codes->texts[at][0]);
        if (first != codes->names[at])
            return ns_config_fail(r->settings->config, "data.label_codes", err,
                                  "%s and %s both have the code \"%.80s\"", first, codes->names[at],
                                  codes->texts[at][0]);
    }
    return NS_OK;
}

ns_status ns_voc_folder_read(ns_manifest *manifest, const ns_dataset_settings *settings,
                             ns_concept_table *truth, ns_error *err)
{
    /* With a final slash, the images lie beside the path as they lie beside a CSV. */
    char *folder = ns_format("%s/", manifest->path);
    int source = ns_text_list_add(&manifest->image_index->sources, folder);
    free(folder);
    manifest->path = manifest->image_index->sources.texts[source];
    reader r = {manifest, settings, truth, NS_UNKNOWN, .root = strlen(manifest->path)};
    NS_TRY(check_settings(&r, err));
    return read_all(&r, err);
}

ns_status ns_voc_input_read(ns_manifest *manifest, ns_error *err)
{
    return read_all(&(reader){manifest, .concept = NS_UNKNOWN}, err);
}
