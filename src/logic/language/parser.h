/* Reads the knowledge language (docs/guide/knowledge.md) into a tree. */
#ifndef NS_LOGIC_LANGUAGE_PARSER_H
#define NS_LOGIC_LANGUAGE_PARSER_H

#include "core/arena.h"
#include "core/error.h"
#include "logic/language/expression.h"

/* The comments list each kind's children. */
typedef enum {
    NS_SYNTAX_NUMBER,
    NS_SYNTAX_NAME,
    NS_SYNTAX_CALL,     /* the arguments */
    NS_SYNTAX_INDEX,    /* a list, an index */
    NS_SYNTAX_LIST,     /* the members */
    NS_SYNTAX_EACH,     /* a member, then clauses: FOR, or a condition */
    NS_SYNTAX_FOR,      /* what its name goes through */
    NS_SYNTAX_RANGE,    /* first, last */
    NS_SYNTAX_IN,       /* a value, a list */
    NS_SYNTAX_CHAIN,    /* operands of one level; all but the first have an `infix` */
    NS_SYNTAX_NOT,      /* the operand */
    NS_SYNTAX_NEGATE,   /* the operand */
    NS_SYNTAX_IMPLIES,  /* condition, consequence */
    NS_SYNTAX_IF,       /* condition, then, else */
    NS_SYNTAX_BLOCK,    /* definitions, then the result */
    NS_SYNTAX_LET,      /* the value */
    NS_SYNTAX_FUNCTION, /* the parameters' names, then the body */
} ns_syntax_kind;

typedef struct {
    const char *spelling;
    int level;
    ns_operator kind;
    bool invert, negate_right;
} ns_infix;

typedef struct ns_syntax {
    ns_syntax_kind kind;
    const char *at; /* where it starts in the text */
    const char *name;
    bool quoted;
    int64_t number;
    bool is_fraction;
    const ns_infix *infix;
    int children;
    struct ns_syntax *first, *last, *next;
} ns_syntax;

/* The tree lives in the host arena, and is a BLOCK. On failure *fault is the place in the text,
 * and the message gives the cause alone. */
ns_status ns_syntax_parse(const ns_syntax **tree, const char *text, ns_arena *memory,
                          const char **fault, ns_error *err);

/* Whether the name can be written without quotes. */
bool ns_is_plain_name(const char *name);

#endif
