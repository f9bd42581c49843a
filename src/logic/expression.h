/* Integer expressions over slots. Equal expressions share one number, and building folds
 * constants, so two partial assignments that leave the same work leave the same expression. */
#ifndef NS_LOGIC_EXPRESSION_H
#define NS_LOGIC_EXPRESSION_H

#include <stdbool.h>

#include "core/intern.h"

typedef int32_t ns_expr;

/* A truth value is 0 or 1, and any other number counts as true. */
typedef enum {
    NS_CONSTANT,  /* left is the value */
    NS_SLOT,      /* left is the slot */
    NS_UNDEFINED, /* a division by zero; it spreads through every operator */
    NS_ADD,
    NS_MULTIPLY,
    NS_DIVIDE, /* rounds down */
    NS_MODULO, /* has the divisor's sign */
    NS_EQUAL,
    NS_LESS,
    NS_AND,
    NS_OR,
    NS_XOR,
} ns_operator;

typedef struct {
    ns_operator kind;
    int64_t left, right; /* operands are older, so their numbers are lower */
} ns_expr_node;

/* Start from {0}. */
typedef struct {
    ns_interner nodes;
    bool overflowed; /* some folded value left int64 */
    int64_t visits;  /* nodes walked by substitution */
    struct ns_expr_memo *memo;
    int64_t pass;
} ns_expr_pool;

ns_expr ns_expr_constant(ns_expr_pool *pool, int64_t value);
ns_expr ns_expr_slot(ns_expr_pool *pool, int slot);
ns_expr ns_expr_apply(ns_expr_pool *pool, ns_operator kind, ns_expr left, ns_expr right);
ns_expr_node ns_expr_read(const ns_expr_pool *pool, ns_expr expr);
int ns_expr_depth(const ns_expr_pool *pool, ns_expr expr);

/* Replaces each of exprs[count] by what remains of it once the slot has this value. */
void ns_expr_substitute(ns_expr_pool *pool, int64_t *exprs, int count, int slot, int64_t value);

/* The value of every expression numbered below `count`, for one assignment; `defined` says which
 * have one. Touches nothing in the pool. */
void ns_expr_evaluate(const ns_expr_pool *pool, int count, const int32_t *assignment,
                      int64_t *values, bool *defined);

void ns_expr_pool_free(ns_expr_pool *pool);

#endif
