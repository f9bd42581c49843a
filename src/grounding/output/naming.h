/* What cluster naming has found before the classifier trains. */
#ifndef NS_GROUNDING_OUTPUT_NAMING_H
#define NS_GROUNDING_OUTPUT_NAMING_H

#include "grounding/egp/naming/naming.h"
#include "grounding/task.h"
#include "io/json.h"

/* One line; the caller frees it. */
char *ns_naming_text(const ns_grounding_task *task, const ns_naming *naming);

/* Its fields of the object "naming". */
void ns_naming_fields(ns_json *json, const ns_grounding_task *task, const ns_naming *naming);

#endif
