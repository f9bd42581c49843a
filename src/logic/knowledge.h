/* A task's knowledge: which label each assignment of concepts has. */
#ifndef NS_LOGIC_KNOWLEDGE_H
#define NS_LOGIC_KNOWLEDGE_H

#include "backend/backend.h"
#include "core/config.h"
#include "logic/compile.h"

typedef struct {
    ns_vocabulary vocabulary;
    ns_formula formula;
    int parsed_expressions; /* the pool's size before compiling */
    ns_diagram diagram;     /* in host memory */
    ns_arena memory;
} ns_knowledge;

/* The vocabulary's arrays must outlive the knowledge. Free it on failure too. */
ns_status ns_knowledge_compile(ns_knowledge *knowledge, const char *text, ns_vocabulary vocabulary,
                               ns_error *err);

extern const ns_key ns_knowledge_keys[];

/* The config must outlive the knowledge. Free it on failure too. */
ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err);
void ns_knowledge_free(ns_knowledge *knowledge);

/* Evaluates the formula itself, so values may lie outside the concepts. False if it has no value.
 */
bool ns_knowledge_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label);

/* Whether some assignment has this label. */
bool ns_knowledge_satisfiable(const ns_knowledge *knowledge, const int32_t *label);

/* The same diagram with its arrays in a device arena. */
ns_diagram ns_diagram_to_device(const ns_diagram *diagram, ns_arena *device_memory);

#endif
