/* The concept labels that a verdict asks for. */
#ifndef NS_GROUNDING_OUTPUT_QUESTIONS_H
#define NS_GROUNDING_OUTPUT_QUESTIONS_H

#include "grounding/task.h"
#include "grounding/verdict/verdict.h"
#include "io/json.h"

/* The images that it asks about, each once. The caller frees them. */
int32_t *ns_asked_images(const ns_verdict *verdict, int *count);

/* A line for each of the first few images, and how to hand the answers back. */
void ns_print_questions(FILE *out, const ns_grounding_task *task, const ns_verdict *verdict);

/* The file for data.concept_labels: a row for each of those images, then the labels so far. */
void ns_write_questions_csv(FILE *out, const ns_grounding_task *task, const ns_verdict *verdict);

/* Such as "cats/1.png, box [0, 0, 9, 9]". The caller frees it. */
char *ns_image_text(const ns_split *train, int32_t image);

/* Their fields of the object "naming". */
void ns_questions_fields(ns_json *json, const ns_grounding_task *task, const ns_verdict *verdict);

#endif
