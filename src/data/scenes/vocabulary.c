/* A vocabulary file: {"classes": [...], "predicates": [...], "class_ids": [...]} */
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "data/scenes/builder/builder.h"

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

static ns_status read_class(void *owner, const ns_json_value *name, int64_t index NS_UNUSED,
                            ns_error *err)
{
    ns_scene_builder *builder = owner;
    return ns_scene_builder_add_json_name(builder, &builder->classes, name, err);
}

static ns_status read_predicate(void *owner, const ns_json_value *name, int64_t index NS_UNUSED,
                                ns_error *err)
{
    ns_scene_builder *builder = owner;
    return ns_scene_builder_add_json_name(builder, &builder->predicates, name, err);
}

static ns_status read_id(void *owner, const ns_json_value *id, int64_t index NS_UNUSED,
                         ns_error *err)
{
    ns_scene_builder *builder = owner;
    if (!id->text)
        return ns_fail(err, NS_BAD_INPUT, "%s: class_ids must be strings or numbers",
                       builder->at.file);
    ns_text_list_add(&builder->class_ids, id->text);
    return NS_OK;
}

static ns_status read_lists(ns_scene_builder *builder, const char *path, ns_error *err)
{
    static const ns_json_section sections[] = {{"classes", NS_JSON_ARRAY, true, read_class},
                                               {"predicates", NS_JSON_ARRAY, true, read_predicate},
                                               {"class_ids", NS_JSON_ARRAY, false, read_id},
                                               {0}};
    builder->at.file = path;
    NS_TRY(ns_json_sections(path, sections, builder, err));
    NS_TRY(ns_diagnostics_check(builder->diagnostics, err));
    int classes = builder->classes.names.count, ids = builder->class_ids.count;
    if (classes == 0 || builder->predicates.names.count == 0)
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
    ns_diagnostics diagnostics = {0};
    ns_scene_builder builder = ns_scene_builder_new(NULL, &diagnostics);
    ns_status status = read_lists(&builder, path, err);
    *vocabulary =
        (ns_scene_vocabulary){take_over(&builder.classes.names),
                              take_over(&builder.predicates.names), take_over(&builder.class_ids)};
    ns_scene_builder_free(&builder);
    ns_diagnostics_free(&diagnostics);
    return status;
}

void ns_scene_vocabulary_free(ns_scene_vocabulary *vocabulary)
{
    const ns_names lists[] = {vocabulary->classes, vocabulary->predicates, vocabulary->class_ids};
    for (int i = 0; i < NS_COUNT(lists); i++)
        ns_text_list_free(&(ns_text_list){lists[i].count, (char **)lists[i].names});
    *vocabulary = (ns_scene_vocabulary){0};
}
