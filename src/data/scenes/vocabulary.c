#include "data/scenes/vocabulary.h"

#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/json_stream.h"
#include "kernels/kernel.h"

int ns_name_number(const ns_names *names, const char *name)
{
    for (int i = 0; i < names->count; i++) {
        if (strcmp(names->names[i], name) == 0)
            return i;
    }
    return -1;
}

static void names_to_json(ns_json *json, const char *key, const ns_names *names)
{
    ns_json_array(json, key);
    for (int i = 0; i < names->count; i++)
        ns_json_text(json, NULL, names->names[i]);
    ns_json_end_array(json);
}

void ns_scene_vocabulary_to_json(ns_json *json, const ns_scene_vocabulary *vocabulary)
{
    names_to_json(json, "classes", &vocabulary->classes);
    names_to_json(json, "predicates", &vocabulary->predicates);
    names_to_json(json, "class_ids", &vocabulary->class_ids);
}

ns_status ns_scene_vocabulary_write(const ns_scene_vocabulary *vocabulary, const char *path,
                                    ns_error *err)
{
    ns_output output;
    NS_TRY(ns_output_open(&output, path, err));
    ns_json *json = ns_json_new(true);
    ns_scene_vocabulary_to_json(json, vocabulary);
    char *text = ns_json_finish(json);
    fputs(text, output.stream);
    free(text);
    return ns_output_commit(&output, err);
}

ns_status ns_raw_names_add(ns_raw_names *names, const char *name, ns_diagnostics *diagnostics,
                           const ns_place *at, ns_error *err)
{
    if (names->names.count == names->most)
        return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d %s", at->file, names->most,
                       names->plural);
    int32_t *number = ns_text_slot(&names->numbers, 0, name);
    if (!*name)
        ns_diagnostics_add(diagnostics, NS_FAULT_FIELD, at,
                           "expected a name, as a string that is not empty");
    else if (*number >= 0)
        ns_diagnostics_add(diagnostics, NS_FAULT_DUPLICATE, at, "\"%s\" is among the %s twice",
                           name, names->plural);
    *number = ns_text_list_add(&names->names, name);
    return NS_OK;
}

typedef struct {
    ns_raw_names classes, predicates;
    ns_text_list class_ids;
    ns_diagnostics diagnostics;
    ns_place at;
} reader;

static ns_status read_class(void *owner, const ns_json_value *name, int64_t index NS_UNUSED,
                            ns_error *err)
{
    reader *r = owner;
    return ns_raw_names_add(&r->classes, name->text ? name->text : "", &r->diagnostics, &r->at,
                            err);
}

static ns_status read_predicate(void *owner, const ns_json_value *name, int64_t index NS_UNUSED,
                                ns_error *err)
{
    reader *r = owner;
    return ns_raw_names_add(&r->predicates, name->text ? name->text : "", &r->diagnostics, &r->at,
                            err);
}

static ns_status read_id(void *owner, const ns_json_value *id, int64_t index NS_UNUSED,
                         ns_error *err)
{
    reader *r = owner;
    if (!id->text)
        return ns_fail(err, NS_BAD_INPUT, "%s: class_ids must be strings or numbers", r->at.file);
    ns_text_list_add(&r->class_ids, id->text);
    return NS_OK;
}

static ns_status read_lists(reader *r, const char *path, ns_error *err)
{
    static const ns_json_section sections[] = {{"classes", NS_JSON_ARRAY, true, read_class},
                                               {"predicates", NS_JSON_ARRAY, true, read_predicate},
                                               {"class_ids", NS_JSON_ARRAY, false, read_id},
                                               {0}};
    r->at.file = path;
    NS_TRY(ns_json_sections(path, sections, r, err));
    NS_TRY(ns_diagnostics_check(&r->diagnostics, err));
    int classes = r->classes.names.count, ids = r->class_ids.count;
    if (classes == 0 || r->predicates.names.count == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s: needs at least one class and one predicate", path);
    if (ids > 0 && ids != classes)
        return ns_fail(err, NS_BAD_INPUT, "%s: has %d class_ids for %d classes", path, ids,
                       classes);
    return NS_OK;
}

static ns_names take_over(ns_text_list *list)
{
    ns_names names = ns_text_list_view(list);
    *list = (ns_text_list){0};
    return names;
}

ns_status ns_scene_vocabulary_read(ns_scene_vocabulary *vocabulary, const char *path, ns_error *err)
{
    reader r = {.classes = NS_NO_CLASSES, .predicates = NS_NO_PREDICATES};
    ns_status status = read_lists(&r, path, err);
    *vocabulary = (ns_scene_vocabulary){take_over(&r.classes.names), take_over(&r.predicates.names),
                                        take_over(&r.class_ids)};
    ns_text_map_free(&r.classes.numbers);
    ns_text_map_free(&r.predicates.numbers);
    ns_diagnostics_free(&r.diagnostics);
    return status;
}

void ns_scene_vocabulary_free(ns_scene_vocabulary *vocabulary)
{
    const ns_names lists[] = {vocabulary->classes, vocabulary->predicates, vocabulary->class_ids};
    for (int i = 0; i < NS_COUNT(lists); i++)
        ns_text_list_free(&(ns_text_list){lists[i].count, (char **)lists[i].names});
    *vocabulary = (ns_scene_vocabulary){0};
}
