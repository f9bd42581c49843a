/* Reads the knowledge language (docs/knowledge.md). */
#ifndef NS_LOGIC_PARSER_H
#define NS_LOGIC_PARSER_H

#include "core/error.h"
#include "logic/expression.h"
#include "logic/vocabulary.h"

typedef struct {
    ns_expr_pool pool;
    int64_t *components; /* one expression for each component of the label */
    int label_size;
    /* Slots by first mention, with −1 − k where component k ends; unmentioned slots come last. */
    int32_t *order;
    int order_size;
} ns_formula;

/* Messages start with the column. Free the formula on failure too. */
ns_status ns_formula_parse(ns_formula *formula, const char *text, const ns_vocabulary *vocabulary,
                           ns_error *err);
void ns_formula_free(ns_formula *formula);

#endif
