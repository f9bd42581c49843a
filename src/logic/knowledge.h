/* A task's knowledge: which labels each assignment of concepts satisfies. */
#ifndef NS_LOGIC_KNOWLEDGE_H
#define NS_LOGIC_KNOWLEDGE_H

#include "backend/backend.h"
#include "core/config.h"
#include "logic/mdd/compile.h"

typedef struct {
    ns_vocabulary vocabulary;
    ns_formula formula;
    ns_diagram diagram; /* in host memory */
    /* [nodes] the least and greatest value that the next part of the label takes below a node. */
    int32_t (*next_part)[2];
    ns_arena memory;
} ns_knowledge;

/* From rules[count] for the label columns, of which the first is "label". The names and arrays in
 * vocabulary and rules must outlive the knowledge. On failure *column is the rule at fault. Free it
 * on failure too. */
ns_status ns_knowledge_build(ns_knowledge *knowledge, ns_vocabulary vocabulary,
                             const ns_label_rule *rules, int count, int *column, ns_error *err);

/* The same for one formula without declared values. */
ns_status ns_knowledge_compile(ns_knowledge *knowledge, const char *text, ns_vocabulary vocabulary,
                               ns_error *err);

extern const ns_key ns_knowledge_keys[];

/* The config must outlive the knowledge. Free it on failure too. */
ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err);
void ns_knowledge_free(ns_knowledge *knowledge);

/* Whether an assignment alone decides all that is given about an example: the number of objects is
 * fixed, and there is one label column, which is no relation. */
bool ns_knowledge_is_function(const ns_knowledge *knowledge);

/* A label that says only how many objects there are. Every assignment that has a label satisfies
 * it. */
void ns_label_blank(const ns_knowledge *knowledge, int objects, int32_t *label);

/* The label of an example that has all its objects, with further columns blank; for a relation, the
 * first label that the assignment satisfies. False if there is none. Evaluates the formula itself,
 * so values outside the concepts are safe, though comparisons may take them for values inside. */
bool ns_knowledge_label(const ns_knowledge *knowledge, const int32_t *assignment, int32_t *label);

/* Whether some assignment satisfies this label. */
bool ns_knowledge_satisfiable(const ns_knowledge *knowledge, const int32_t *label);

/* The same diagram with its arrays in a device arena. */
ns_diagram ns_diagram_to_device(const ns_diagram *diagram, ns_arena *device_memory);

#endif
