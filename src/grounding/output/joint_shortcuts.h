/* The part of nesy audit that is about maps over joint values. */
#ifndef NS_GROUNDING_OUTPUT_JOINT_SHORTCUTS_H
#define NS_GROUNDING_OUTPUT_JOINT_SHORTCUTS_H

#include <stdio.h>

#include "io/json.h"
#include "logic/shortcuts/joint_audit.h"

void ns_print_joint_audit(FILE *out, const ns_joint_audit *audit);

/* The object "joint". */
void ns_joint_audit_json(ns_json *json, const ns_joint_audit *audit);

/* Such as " (fewer may do)", by ns_remedy_kind. */
extern const char *const ns_remedy_notes[];

#endif
