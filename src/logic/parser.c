#include "logic/parser.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

#define DEEPEST_NESTING 200
#define LONGEST_CHAIN 5000

typedef struct {
    const char *text, *at;
    const ns_vocabulary *vocabulary;
    ns_formula *formula;
    bool *mentioned; /* [slots] */
    int nesting;
    ns_error *err;
} parser;

enum {
    OR_LEVEL,
    XOR_LEVEL,
    AND_LEVEL,
    NOT_LEVEL,
    COMPARE_LEVEL,
    SUM_LEVEL,
    PRODUCT_LEVEL,
    SIGN_LEVEL
};

typedef struct {
    const char *spelling;
    int level;
    ns_operator kind;
    bool swap, invert, negate_right;
} infix;

/* A spelling stands before any that it starts with. */
static const infix infixes[] = {
    {"or", OR_LEVEL, .kind = NS_OR},
    {"xor", XOR_LEVEL, .kind = NS_XOR},
    {"and", AND_LEVEL, .kind = NS_AND},
    {"==", COMPARE_LEVEL, .kind = NS_EQUAL},
    {"!=", COMPARE_LEVEL, .kind = NS_EQUAL, .invert = true},
    {"<=", COMPARE_LEVEL, .kind = NS_LESS, .swap = true, .invert = true},
    {">=", COMPARE_LEVEL, .kind = NS_LESS, .invert = true},
    {"<", COMPARE_LEVEL, .kind = NS_LESS},
    {">", COMPARE_LEVEL, .kind = NS_LESS, .swap = true},
    {"+", SUM_LEVEL, .kind = NS_ADD},
    {"-", SUM_LEVEL, .kind = NS_ADD, .negate_right = true},
    {"*", PRODUCT_LEVEL, .kind = NS_MULTIPLY},
    {"/", PRODUCT_LEVEL, .kind = NS_DIVIDE},
    {"%", PRODUCT_LEVEL, .kind = NS_MODULO},
};

#define fail_here(p, ...)                                                             \
    (ns_error_set((p)->err, __VA_ARGS__),                                             \
     ns_fail((p)->err, NS_BAD_INPUT, "column %d: %s", (int)((p)->at - (p)->text) + 1, \
             (p)->err->message))

static size_t name_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static void skip_space(parser *p)
{
    while (isspace((unsigned char)*p->at))
        p->at++;
}

static bool take(parser *p, const char *spelling)
{
    skip_space(p);
    size_t length = strlen(spelling);
    if (strncmp(p->at, spelling, length) != 0 ||
        (isalpha((unsigned char)*spelling) && name_length(p->at) != length))
        return false;
    p->at += length;
    return true;
}

static ns_status unexpected(parser *p, const char *expected)
{
    skip_space(p);
    if (!*p->at)
        return fail_here(p, "expected %s, but the expression ends", expected);
    return fail_here(p, "expected %s, found \"%.*s\"", expected,
                     (int)NS_MIN(strcspn(p->at, " \t\n"), 20), p->at);
}

static ns_status expect(parser *p, const char *spelling, const char *description)
{
    return take(p, spelling) ? NS_OK : unexpected(p, description);
}

static ns_expr with_constant(parser *p, ns_operator kind, ns_expr expr, int64_t value)
{
    ns_expr_pool *pool = &p->formula->pool;
    return ns_expr_apply(pool, kind, expr, ns_expr_constant(pool, value));
}

static void append_to_order(ns_formula *formula, int32_t source)
{
    NS_GROW(formula->order, formula->order_size);
    formula->order[formula->order_size++] = source;
}

static void mention(parser *p, int slot)
{
    if (!p->mentioned[slot])
        append_to_order(p->formula, slot);
    p->mentioned[slot] = true;
}

static ns_status parse_level(parser *p, int level, ns_expr *out);

static ns_status find_concept(parser *p, int *concept)
{
    const ns_vocabulary *vocabulary = p->vocabulary;
    char *name = ns_format("%.*s", (int)name_length(p->at), p->at);
    ns_suggestion suggestion = {.word = name};
    for (*concept = 0; *concept < vocabulary->concepts; ++*concept) {
        if (strcmp(name, vocabulary->names[*concept]) == 0)
            break;
        ns_suggest(&suggestion, vocabulary->names[*concept]);
    }
    ns_status status = NS_OK;
    if (*concept == vocabulary->concepts)
        status = fail_here(p, "unknown concept %.60s; did you mean %s?", name, suggestion.nearest);
    else
        p->at += strlen(name);
    free(name);
    return status;
}

static ns_status parse_slot(parser *p, ns_expr *out)
{
    int concept, objects = p->vocabulary->objects;
    NS_TRY(find_concept(p, &concept));
    NS_TRY(expect(p, "[", "an object number in [ ]"));
    const char *index_text = p->at;
    ns_expr index;
    NS_TRY(parse_level(p, OR_LEVEL, &index));
    ns_expr_node node = ns_expr_read(&p->formula->pool, index);
    if (node.kind != NS_CONSTANT || node.left < 0 || node.left >= objects) {
        p->at = index_text;
        return fail_here(p, "expected an object number from 0 to %d (knowledge.objects is %d)",
                         objects - 1, objects);
    }
    int slot = (int)node.left * p->vocabulary->concepts + concept;
    mention(p, slot);
    *out = ns_expr_slot(&p->formula->pool, slot);
    return expect(p, "]", "]");
}

static ns_status parse_atom(parser *p, ns_expr *out)
{
    if (take(p, "(")) {
        NS_TRY(parse_level(p, OR_LEVEL, out));
        return expect(p, ")", "an operator or )");
    }
    if (isdigit((unsigned char)*p->at)) {
        char *end;
        errno = 0;
        int64_t value = strtoll(p->at, &end, 10);
        if (errno)
            return fail_here(p, "this number needs more than 64 bits");
        p->at = end;
        *out = ns_expr_constant(&p->formula->pool, value);
        return NS_OK;
    }
    return name_length(p->at) > 0 ? parse_slot(p, out) : unexpected(p, "a number, a concept or (");
}

/* `not x` and `-x`. */
static ns_status parse_prefixed(parser *p, int level, ns_expr *out)
{
    bool is_not = level == NOT_LEVEL;
    if (++p->nesting > 2 * DEEPEST_NESTING) /* a bracket passes both levels */
        return fail_here(p, "nested more than %d deep", DEEPEST_NESTING);
    if (take(p, is_not ? "not" : "-")) {
        NS_TRY(parse_prefixed(p, level, out));
        *out =
            is_not ? with_constant(p, NS_EQUAL, *out, 0) : with_constant(p, NS_MULTIPLY, *out, -1);
    } else {
        NS_TRY(is_not ? parse_level(p, level + 1, out) : parse_atom(p, out));
    }
    p->nesting--;
    return NS_OK;
}

static const infix *take_infix(parser *p, int level)
{
    for (const infix *op = infixes; op < infixes + NS_COUNT(infixes); op++) {
        if (op->level == level && take(p, op->spelling))
            return op;
    }
    return NULL;
}

static ns_status parse_level(parser *p, int level, ns_expr *out)
{
    if (level == NOT_LEVEL || level == SIGN_LEVEL)
        return parse_prefixed(p, level, out);
    ns_expr_pool *pool = &p->formula->pool;
    NS_TRY(parse_level(p, level + 1, out));
    const infix *op;
    for (int count = 0; (op = take_infix(p, level)) != NULL; count++) {
        if (level == COMPARE_LEVEL && count > 0) {
            p->at -= strlen(op->spelling);
            return fail_here(p, "comparisons do not chain; join them with and");
        }
        ns_expr right;
        NS_TRY(parse_level(p, level + 1, &right));
        if (op->negate_right)
            right = with_constant(p, NS_MULTIPLY, right, -1);
        *out = ns_expr_apply(pool, op->kind, op->swap ? right : *out, op->swap ? *out : right);
        if (op->invert)
            *out = with_constant(p, NS_EQUAL, *out, 0);
        if (ns_expr_depth(pool, *out) > LONGEST_CHAIN)
            return fail_here(p, "more than %d operators in one chain", LONGEST_CHAIN);
    }
    return NS_OK;
}

static ns_status parse_label(parser *p)
{
    ns_formula *formula = p->formula;
    bool is_vector = take(p, "[");
    do {
        ns_expr component;
        NS_TRY(parse_level(p, OR_LEVEL, &component));
        NS_GROW(formula->components, formula->label_size);
        formula->components[formula->label_size++] = component;
        append_to_order(formula, -formula->label_size);
    } while (is_vector && take(p, ","));
    if (is_vector)
        NS_TRY(expect(p, "]", "an operator, a comma or ]"));
    skip_space(p);
    return *p->at ? unexpected(p, "an operator or the end") : NS_OK;
}

ns_status ns_formula_parse(ns_formula *formula, const char *text, const ns_vocabulary *vocabulary,
                           ns_error *err)
{
    *formula = (ns_formula){0};
    int slots = vocabulary->objects * vocabulary->concepts;
    parser p = {.text = text,
                .at = text,
                .vocabulary = vocabulary,
                .formula = formula,
                .mentioned = NS_NEW(bool, slots),
                .err = err};
    ns_status status = parse_label(&p);
    for (int slot = 0; slot < slots; slot++)
        mention(&p, slot);
    free(p.mentioned);
    return status;
}

void ns_formula_free(ns_formula *formula)
{
    ns_expr_pool_free(&formula->pool);
    free(formula->components);
    free(formula->order);
    *formula = (ns_formula){0};
}
