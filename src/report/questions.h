/* What cluster naming has found, and the concept labels that it asks for. */
#ifndef NS_REPORT_QUESTIONS_H
#define NS_REPORT_QUESTIONS_H

#include "grounding/naming.h"
#include "grounding/task.h"
#include "io/json.h"

/* One line; the caller frees it. */
char *ns_verdict_text(const ns_task *task, const ns_naming *naming);

/* A line for each question, and how to hand the answers back. */
void ns_print_questions(FILE *out, const ns_task *task, const ns_naming *naming);

/* The file for data.concept_labels: the labels given so far, and a row for each question. */
void ns_write_questions_csv(FILE *out, const ns_task *task, const ns_naming *naming);

/* An object that gives each concept's proxy in this binding. */
void ns_binding_json(ns_json *json, const char *name, const ns_task *task, int binding);

/* The object "naming". */
void ns_naming_json(ns_json *json, const ns_task *task, const ns_naming *naming);

/* The pictures side by side as a PNG file, which the caller frees; NULL if there are none. */
uint8_t *ns_questions_png(const ns_task *task, const ns_naming *naming, size_t *size);

#endif
