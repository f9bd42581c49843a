/* Knowledge as clauses in DIMACS CNF. Variable i is slot i − 1. */
#ifndef NS_LOGIC_LANGUAGE_DIMACS_H
#define NS_LOGIC_LANGUAGE_DIMACS_H

#include "logic/language/expression.h"
#include "logic/vocabulary.h"

/* Whether some line is a DIMACS header or clause, neither of which a formula can hold. */
bool ns_is_dimacs(const char *text);

/* *holds is whether all clauses do, and order[slots] one that keeps few clauses half decided. On
 * failure *fault is the place in the text, and the message gives the cause alone. */
ns_status ns_dimacs_read(const char *text, const ns_vocabulary *vocabulary, ns_expr_pool *pool,
                         ns_expr *holds, int32_t *order, const char **fault, ns_error *err);

#endif
