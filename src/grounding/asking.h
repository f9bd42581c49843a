/* The concept labels that would settle an ambiguous naming. */
#ifndef NS_GROUNDING_ASKING_H
#define NS_GROUNDING_ASKING_H

#include "grounding/contest.h"
#include "grounding/naming.h"

/* Fills in the questions. contests[bindings] face the best map, and get the expected answers as
 * evidence. Each may take the budget. */
void ns_ask(ns_naming *naming, ns_contest *contests, int bindings, int64_t budget);

#endif
