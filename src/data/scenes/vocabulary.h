/* The names of the classes and predicates, and their file:
 * {"classes": [...], "predicates": [...], "class_ids": [...]} */
#ifndef NS_DATA_SCENES_VOCABULARY_H
#define NS_DATA_SCENES_VOCABULARY_H

#include "core/text_map.h"
#include "data/scenes/diagnostics.h"
#include "io/json.h"

#define NS_MAX_CLASSES 20000
#define NS_MAX_PREDICATES 1000

typedef struct {
    ns_names classes, predicates;
    ns_names class_ids; /* each class's category_id in detections; none if only names will do */
} ns_scene_vocabulary;

/* The number of a name, or −1. */
int ns_name_number(const ns_names *names, const char *name);

/* A vocabulary as a small JSON file. Free one that was read, on failure too, and no other. */
ns_status ns_scene_vocabulary_write(const ns_scene_vocabulary *vocabulary, const char *path,
                                    ns_error *err);
ns_status ns_scene_vocabulary_read(ns_scene_vocabulary *vocabulary, const char *path,
                                   ns_error *err);
void ns_scene_vocabulary_free(ns_scene_vocabulary *vocabulary);
/* That file's members, into the object that is open. */
void ns_scene_vocabulary_to_json(ns_json *json, const ns_scene_vocabulary *vocabulary);

/* The classes or the predicates, while they are read. */
typedef struct {
    const char *plural;
    int most;
    ns_text_list names;
    ns_text_map numbers; /* by name or alias, in scope 0 */
} ns_raw_names;

#define NS_NO_CLASSES ((ns_raw_names){.plural = "classes", .most = NS_MAX_CLASSES})
#define NS_NO_PREDICATES ((ns_raw_names){.plural = "predicates", .most = NS_MAX_PREDICATES})

/* Gives the next number to a name. An empty or repeated name is a fault; too many are an error. */
ns_status ns_raw_names_add(ns_raw_names *names, const char *name, ns_diagnostics *diagnostics,
                           const ns_place *at, ns_error *err);

#endif
