#include "logic/expression.h"

#include "core/memory.h"

struct ns_expr_memo {
    int64_t pass; /* of the substitution that set `result` */
    ns_expr result;
    int depth;
};

static ns_expr intern_node(ns_expr_pool *pool, ns_operator kind, int64_t left, int64_t right)
{
    int32_t known = pool->nodes.count;
    ns_expr expr = ns_intern(&pool->nodes, (int64_t[]){kind, left, right}, 3);
    if (expr == known) {
        NS_GROW(pool->memo, known);
        int depth = kind < NS_ADD ? 0 : 1 + NS_MAX(pool->memo[left].depth, pool->memo[right].depth);
        pool->memo[expr] = (struct ns_expr_memo){.depth = depth};
    }
    return expr;
}

ns_expr_node ns_expr_read(const ns_expr_pool *pool, ns_expr expr)
{
    const int64_t *words = ns_interned(&pool->nodes, expr, NULL);
    return (ns_expr_node){(ns_operator)words[0], words[1], words[2]};
}

int ns_expr_depth(const ns_expr_pool *pool, ns_expr expr)
{
    return pool->memo[expr].depth;
}

ns_expr ns_expr_constant(ns_expr_pool *pool, int64_t value)
{
    return intern_node(pool, NS_CONSTANT, value, 0);
}

ns_expr ns_expr_slot(ns_expr_pool *pool, int slot)
{
    return intern_node(pool, NS_SLOT, slot, 0);
}

/* False on overflow or division by zero. */
static bool compute(ns_operator kind, int64_t a, int64_t b, int64_t *out)
{
    switch (kind) {
    case NS_ADD:
        return !__builtin_add_overflow(a, b, out);
    case NS_MULTIPLY:
        return !__builtin_mul_overflow(a, b, out);
    case NS_DIVIDE:
    case NS_MODULO: {
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        bool round_down = a % b != 0 && (a < 0) != (b < 0);
        *out = kind == NS_DIVIDE ? a / b - round_down : a % b + (round_down ? b : 0);
        return true;
    }
    default:
        *out = kind == NS_EQUAL  ? a == b
               : kind == NS_LESS ? a < b
               : kind == NS_AND  ? a && b
               : kind == NS_OR   ? a || b
                                 : !a != !b;
        return true;
    }
}

static bool is_associative(ns_operator kind)
{
    return kind == NS_ADD || kind == NS_MULTIPLY || kind >= NS_AND;
}

/* For an associative operator, `expr` as (rest ∘ constant). A missing side is −1. */
static void split_constant(const ns_expr_pool *pool, ns_operator kind, ns_expr expr, ns_expr *rest,
                           ns_expr *constant)
{
    ns_expr_node node = ns_expr_read(pool, expr);
    bool trailing =
        node.kind == kind && ns_expr_read(pool, (ns_expr)node.right).kind == NS_CONSTANT;
    *rest = node.kind == NS_CONSTANT ? -1 : trailing ? (ns_expr)node.left : expr;
    *constant = node.kind == NS_CONSTANT ? expr : trailing ? (ns_expr)node.right : -1;
}

static ns_expr join(ns_expr_pool *pool, ns_operator kind, ns_expr left, ns_expr right)
{
    if (left < 0 || right < 0)
        return NS_MAX(left, right);
    ns_expr_node a = ns_expr_read(pool, left), b = ns_expr_read(pool, right);
    if (a.kind == NS_UNDEFINED || b.kind == NS_UNDEFINED)
        return intern_node(pool, NS_UNDEFINED, 0, 0);
    if (a.kind != NS_CONSTANT || b.kind != NS_CONSTANT)
        return intern_node(pool, kind, left, right);
    int64_t value;
    if (compute(kind, a.left, b.left, &value))
        return ns_expr_constant(pool, value);
    pool->overflowed |= b.left != 0;
    return intern_node(pool, NS_UNDEFINED, 0, 0);
}

ns_expr ns_expr_apply(ns_expr_pool *pool, ns_operator kind, ns_expr left, ns_expr right)
{
    if (!is_associative(kind))
        return join(pool, kind, left, right);
    /* (x + 3) + (y + 4) becomes (x + y) + 7, however the sum was bracketed. */
    ns_expr rests[2], constants[2];
    split_constant(pool, kind, left, &rests[0], &constants[0]);
    split_constant(pool, kind, right, &rests[1], &constants[1]);
    ns_expr rest = join(pool, kind, rests[0], rests[1]);
    return join(pool, kind, rest, join(pool, kind, constants[0], constants[1]));
}

static ns_expr substitute(ns_expr_pool *pool, ns_expr expr, ns_expr slot, ns_expr value)
{
    if (expr == slot)
        return value;
    if (pool->memo[expr].depth == 0)
        return expr;
    if (pool->memo[expr].pass == pool->pass)
        return pool->memo[expr].result;
    pool->visits++;
    ns_expr_node node = ns_expr_read(pool, expr);
    ns_expr left = substitute(pool, (ns_expr)node.left, slot, value);
    ns_expr right = substitute(pool, (ns_expr)node.right, slot, value);
    ns_expr result = left == node.left && right == node.right
                         ? expr
                         : ns_expr_apply(pool, node.kind, left, right);
    pool->memo[expr].pass = pool->pass;
    pool->memo[expr].result = result;
    return result;
}

void ns_expr_substitute(ns_expr_pool *pool, int64_t *exprs, int count, int slot, int64_t value)
{
    ns_expr variable = ns_expr_slot(pool, slot), constant = ns_expr_constant(pool, value);
    pool->pass++;
    for (int i = 0; i < count; i++)
        exprs[i] = substitute(pool, (ns_expr)exprs[i], variable, constant);
}

void ns_expr_evaluate(const ns_expr_pool *pool, int count, const int32_t *assignment,
                      int64_t *values, bool *defined)
{
    for (ns_expr expr = 0; expr < count; expr++) {
        ns_expr_node node = ns_expr_read(pool, expr);
        if (node.kind < NS_ADD) {
            values[expr] = node.kind == NS_SLOT ? assignment[node.left] : node.left;
            defined[expr] = node.kind != NS_UNDEFINED;
        } else {
            defined[expr] =
                defined[node.left] && defined[node.right] &&
                compute(node.kind, values[node.left], values[node.right], &values[expr]);
        }
    }
}

void ns_expr_pool_free(ns_expr_pool *pool)
{
    ns_interner_free(&pool->nodes);
    free(pool->memo);
    *pool = (ns_expr_pool){0};
}
