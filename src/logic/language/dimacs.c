#include "logic/language/dimacs.h"

#include <ctype.h>
#include <string.h>

#include "core/memory.h"

#define BLANKS " \t"
#define SPACE " \t\r\n\f\v"
#define MAX_VARIABLES 10000
#define SHORT_CLAUSE 8

typedef struct {
    int32_t *literals, size;
    int32_t undecided, first_place; /* of its variables, while they are ordered */
} clause;

typedef struct {
    const char *at;
    int variables, count;
    clause *clauses;
    ns_error *err;
} cnf;

#define fail(file, ...) ns_fail((file)->err, NS_BAD_INPUT, __VA_ARGS__)

bool ns_is_dimacs(const char *text)
{
    for (const char *line = text; *(line += strspn(line, SPACE)); line += strcspn(line, "\r\n")) {
        size_t gap = strspn(line + 1, BLANKS), length = strspn(line, "-0123456789" BLANKS);
        if (tolower((unsigned char)*line) == 'p' && gap > 0 &&
            strncasecmp(line + 1 + gap, "cnf", 3) == 0)
            return true;
        if (length >= 3 && strchr("\r\n", line[length]) &&
            strncmp(line + length - 2, " 0", 2) == 0 && isdigit((unsigned char)line[length - 3]))
            return true;
    }
    return false;
}

/* Moves to the next word that is in no comment; false at the end, which SATLIB marks with %. */
static bool next_word(cnf *file)
{
    while (tolower((unsigned char)*(file->at += strspn(file->at, SPACE))) == 'c')
        file->at += strcspn(file->at, "\r\n");
    return *file->at && *file->at != '%';
}

static bool take_word(cnf *file, const char *word)
{
    file->at += strspn(file->at, BLANKS);
    size_t length = strcspn(file->at, SPACE);
    bool found = length == strlen(word) && strncasecmp(file->at, word, length) == 0;
    file->at += found ? length : 0;
    return found;
}

/* Stays at the number, so that a message can point at it. */
static ns_status see_number(cnf *file, const char *expected, long low, long high, long *number)
{
    file->at += strspn(file->at, BLANKS);
    int length = (int)strcspn(file->at, SPACE);
    char *end;
    *number = strtol(file->at, &end, 10);
    if (length == 0 || end != file->at + length || *number < low || *number > high)
        return fail(file, "expected %s from %ld to %ld, found \"%.*s\"", expected, low, high,
                    NS_MIN(length, 20), file->at);
    return NS_OK;
}

static void pass_word(cnf *file)
{
    file->at += strcspn(file->at, SPACE);
}

static ns_status read_header(cnf *file, const ns_vocabulary *vocabulary, long *clauses)
{
    if (!next_word(file) || !take_word(file, "p") || !take_word(file, "cnf"))
        return fail(file, "expected the DIMACS header, p cnf VARIABLES CLAUSES");
    for (int concept = 0; concept < vocabulary->concepts; concept ++) {
        if (vocabulary->sizes[concept] != 2)
            return fail(file, "DIMACS needs concepts of 2 values, but %s has %d",
                        vocabulary->names[concept], vocabulary->sizes[concept]);
    }
    long variables;
    NS_TRY(see_number(file, "a number of variables", 1, MAX_VARIABLES, &variables));
    if (variables != (long)vocabulary->objects * vocabulary->concepts)
        return fail(file,
                    "there are %ld variables, but an example has %s of %s; change "
                    "knowledge.objects or knowledge.concepts",
                    variables, ns_plural(vocabulary->objects, "object").text,
                    ns_plural(vocabulary->concepts, "concept").text);
    file->variables = (int)variables;
    pass_word(file);
    NS_TRY(see_number(file, "a number of clauses", 0, INT32_MAX, clauses));
    pass_word(file);
    return NS_OK;
}

/* The last clause may lack its 0. */
static ns_status read_clauses(cnf *file, long announced)
{
    for (bool is_open = false; next_word(file); pass_word(file)) {
        long literal;
        NS_TRY(see_number(file, "a literal", -file->variables, file->variables, &literal));
        if (!is_open && file->count == announced)
            return fail(file, "the header announces %s, but another starts here",
                        ns_plural(announced, "clause").text);
        if (!is_open) {
            NS_GROW(file->clauses, file->count);
            file->clauses[file->count++] = (clause){0};
        }
        clause *own = &file->clauses[file->count - 1];
        is_open = literal != 0;
        if (is_open) {
            NS_GROW(own->literals, own->size);
            own->literals[own->size++] = (int32_t)literal;
            own->undecided++;
        }
    }
    if (file->count < announced)
        return fail(file,
                    "the header announces %s, but there are %d; is the file cut off, or a 0 "
                    "missing?",
                    ns_plural(announced, "clause").text, file->count);
    return NS_OK;
}

/* What deciding one of its variables is worth: it opens the clause, or brings its end nearer. */
static int64_t worth(const clause *own)
{
    if (own->undecided == own->size && own->size > 1)
        return -(1 << (SHORT_CLAUSE - 3));
    return 1 << (SHORT_CLAUSE - NS_MIN(NS_MAX(own->undecided, 1), SHORT_CLAUSE));
}

typedef struct {
    clause **clauses;
    int count;
    int64_t worth;
    bool is_near, is_placed; /* near: it shares a clause with a placed variable */
} variable;

static void place(variable *variables, int slot, int at)
{
    variables[slot].is_placed = true;
    for (int i = 0; i < variables[slot].count; i++) {
        clause *own = variables[slot].clauses[i];
        int64_t before = worth(own);
        if (own->undecided-- == own->size)
            own->first_place = at;
        for (int k = 0; worth(own) != before && k < own->size; k++) {
            variables[abs(own->literals[k]) - 1].worth += worth(own) - before;
            variables[abs(own->literals[k]) - 1].is_near = true;
        }
    }
}

/* Greedily, the near variable that is worth most. A state has a bit for each open clause. */
static void choose_order(cnf *file, int32_t *order)
{
    variable *variables = NS_NEW(variable, file->variables);
    for (int c = 0; c < file->count; c++) {
        for (int k = 0; k < file->clauses[c].size; k++) {
            variable *own = &variables[abs(file->clauses[c].literals[k]) - 1];
            NS_GROW(own->clauses, own->count);
            own->clauses[own->count++] = &file->clauses[c];
            own->worth += worth(&file->clauses[c]);
        }
    }
    for (int at = 0; at < file->variables; at++) {
        const variable *best = NULL;
        for (const variable *own = variables; own < variables + file->variables; own++) {
            if (!own->is_placed && (!best || own->is_near > best->is_near ||
                                    (own->is_near == best->is_near && own->worth > best->worth)))
                best = own;
        }
        order[at] = (int32_t)(best - variables);
        place(variables, order[at], at);
    }
    for (int slot = 0; slot < file->variables; slot++)
        free(variables[slot].clauses);
    free(variables);
}

static int by_first_place(const void *a, const void *b)
{
    return ((const clause *)a)->first_place - ((const clause *)b)->first_place;
}

static ns_expr any_literal(ns_expr_pool *pool, const clause *own)
{
    ns_expr *literals = NS_NEW(ns_expr, own->size + 1);
    for (int k = 0; k < own->size; k++) {
        ns_expr slot = ns_expr_variable(pool, abs(own->literals[k]) - 1, 2);
        literals[k] = own->literals[k] > 0 ? slot : ns_expr_not(pool, slot);
    }
    literals[own->size] = ns_expr_constant(pool, 0);
    ns_expr any = ns_expr_join(pool, NS_OR, literals, own->size + 1);
    free(literals);
    return any;
}

/* Clauses that open together are neighbours in the tree, so a step rebuilds little of it. */
static ns_expr all_clauses(ns_expr_pool *pool, cnf *file)
{
    if (file->count == 0)
        return ns_expr_constant(pool, 1);
    qsort(file->clauses, (size_t)file->count, sizeof *file->clauses, by_first_place);
    ns_expr *clauses = NS_NEW(ns_expr, file->count);
    for (int c = 0; c < file->count; c++)
        clauses[c] = any_literal(pool, &file->clauses[c]);
    ns_expr all = ns_expr_join(pool, NS_AND, clauses, file->count);
    free(clauses);
    return all;
}

ns_status ns_dimacs_read(const char *text, const ns_vocabulary *vocabulary, ns_expr_pool *pool,
                         ns_expr *holds, int32_t *order, const char **fault, ns_error *err)
{
    cnf file = {.at = text, .err = err};
    long announced;
    ns_status status = read_header(&file, vocabulary, &announced);
    if (status == NS_OK)
        status = read_clauses(&file, announced);
    if (status == NS_OK) {
        choose_order(&file, order);
        *holds = all_clauses(pool, &file);
    }
    *fault = file.at;
    for (int c = 0; c < file.count; c++)
        free(file.clauses[c].literals);
    free(file.clauses);
    return status;
}
