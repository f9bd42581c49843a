#include "logic/language/formula.h"

#include <string.h>

#include "core/memory.h"
#include "logic/language/dimacs.h"
#include "logic/language/expand.h"
#include "logic/language/folds.h"

#define LONGEST_TEXT (1 << 20)
#define MAX_PARTS 2000

/* Until the label's size is known, variables are numbered: slots, the objects' flags, then one for
 * each column. */
typedef struct {
    ns_formula *formula;
    const ns_vocabulary *vocabulary;
    ns_expr_pool pool;
    ns_terms terms;
    ns_expander expander;
    ns_expr condition;
} builder;

static ns_expr flag_of(builder *b, int object)
{
    int optional = object - (b->vocabulary->objects - b->vocabulary->optional_objects);
    return optional < 0 ? ns_expr_constant(&b->pool, 1)
                        : ns_expr_variable(&b->pool, b->formula->slots + optional, 2);
}

static ns_status list_objects(builder *b)
{
    const ns_vocabulary *v = b->vocabulary;
    ns_expander *x = &b->expander;
    x->indices = ns_list_new(&b->terms);
    for (int concept = 0; concept < v->concepts; concept ++) {
        x->slots[concept] = ns_list_new(&b->terms);
        x->slots[concept]->is_concept = true;
    }
    for (int object = 0; object < v->objects; object++) {
        ns_expr flag = flag_of(b, object), number = ns_expr_constant(&b->pool, object);
        NS_TRY(ns_list_add(&b->terms, x->indices, ns_number_term(number), flag));
        for (int c = 0; c < v->concepts; c++) {
            ns_expr slot = ns_expr_variable(&b->pool, object * v->concepts + c, v->sizes[c]);
            NS_TRY(ns_list_add(&b->terms, x->slots[c], (ns_term){slot, .domain = c}, flag));
        }
    }
    x->objects = ns_number_term(ns_expr_constant(&b->pool, v->objects));
    for (int object = v->objects - 1; object >= 0; object--) {
        ns_expr fewer = ns_expr_constant(&b->pool, object);
        x->objects.expr = ns_expr_if(&b->pool, flag_of(b, object), x->objects.expr, fewer);
    }
    return NS_OK;
}

/* An object that is not there has only zeros, and none follows it. */
static ns_expr absence_rule(builder *b)
{
    const ns_vocabulary *v = b->vocabulary;
    ns_expr *rules = NS_NEW(ns_expr, v->objects), *signs = NS_NEW(ns_expr, v->concepts + 1);
    for (int object = 0; object < v->objects; object++) {
        for (int c = 0; c < v->concepts; c++)
            signs[c] = ns_expr_truth(&b->pool, b->expander.slots[c]->members[object].term.expr);
        signs[v->concepts] = flag_of(b, NS_MIN(object + 1, v->objects - 1));
        ns_expr has_signs = ns_expr_join(&b->pool, NS_OR, signs, v->concepts + 1);
        rules[object] =
            ns_expr_apply(&b->pool, NS_OR, flag_of(b, object), ns_expr_not(&b->pool, has_signs));
    }
    ns_expr all = ns_expr_join(&b->pool, NS_AND, rules, v->objects);
    free(rules);
    free(signs);
    return all;
}

static void add_part(ns_formula *formula, ns_label_part part)
{
    NS_GROW(formula->parts, formula->label_size);
    formula->parts[formula->label_size++] = part;
    if (part.column >= 0)
        formula->columns[part.column].parts++;
}

/* Without declared values, a part takes the names of the concept that it is a value of. */
static ns_status add_computed_part(builder *b, int column, ns_term term)
{
    int own = b->vocabulary->concepts + column;
    ns_label_part part = {.column = column, .values = b->terms.domains[own]};
    if (b->formula->columns[column].form == NS_DIGITS_LABEL) {
        part.values = (ns_domain){part.values.owner, .size = 10};
        own = NS_NO_DOMAIN;
    } else if (part.values.size == 0) {
        own = term.domain;
        if (own != NS_NO_DOMAIN && b->terms.domains[own].names) {
            part.values.size = b->terms.domains[own].size;
            part.values.names = b->terms.domains[own].names;
        }
    }
    NS_TRY(ns_term_read(&b->terms, term, own, &part.expr));
    add_part(b->formula, part);
    return NS_OK;
}

static ns_status add_vector(builder *b, int column, const ns_list *list)
{
    b->formula->columns[column].form = list->is_digits ? NS_DIGITS_LABEL : NS_VECTOR_LABEL;
    ns_list *flat;
    NS_TRY(ns_list_flatten(&b->terms, list, &flat));
    if (flat->varies)
        return ns_terms_fail(&b->terms, "the length of a label cannot depend on the example");
    if (flat->count == 0 || b->formula->label_size + flat->count > MAX_PARTS)
        return ns_terms_fail(&b->terms, "this label has %d parts; expected 1 to %d", flat->count,
                             MAX_PARTS - b->formula->label_size);
    for (int i = 0; i < flat->count; i++)
        NS_TRY(add_computed_part(b, column, flat->members[i].term));
    return NS_OK;
}

static ns_status add_relation(builder *b, int column, ns_expr given, ns_term term)
{
    ns_domain values = b->terms.domains[b->vocabulary->concepts + column];
    ns_expr holds;
    NS_TRY(ns_term_read(&b->terms, term, NS_NO_DOMAIN, &holds));
    ns_expr is_blank = ns_expr_with(&b->pool, NS_EQUAL, given, values.size);
    holds = ns_expr_if(&b->pool, is_blank, ns_expr_constant(&b->pool, 1),
                       ns_expr_truth(&b->pool, holds));
    b->condition = ns_expr_apply(&b->pool, NS_AND, b->condition, holds);
    b->formula->columns[column].form = NS_RELATION_LABEL;
    add_part(b->formula, (ns_label_part){given, true, column, values});
    return NS_OK;
}

static ns_status add_column(builder *b, int column, const ns_label_rule *rule)
{
    ns_formula *formula = b->formula;
    ns_terms *terms = &b->terms;
    formula->columns[column] = (ns_label_column){rule->values.owner, .first = formula->label_size};
    terms->at = rule->text;
    if (strlen(rule->text) > LONGEST_TEXT)
        return ns_terms_fail(terms, "the formula is longer than %d bytes", LONGEST_TEXT);
    ns_term term = ns_number_term(NS_NO_EXPR);
    if (ns_is_dimacs(rule->text)) {
        free(formula->slot_order);
        formula->slot_order = NS_NEW(int32_t, formula->slots);
        NS_TRY(ns_dimacs_read(rule->text, b->vocabulary, &b->pool, &term.expr, formula->slot_order,
                              &terms->at, terms->err));
        return add_computed_part(b, column, term);
    }

    const ns_syntax *tree;
    NS_TRY(ns_syntax_parse(&tree, rule->text, &terms->memory, &terms->at, terms->err));
    int size = rule->values.size, variable = formula->slots + b->vocabulary->optional_objects;
    ns_expr given = ns_expr_variable(&b->pool, variable + column, size + 1);
    b->expander.own_domain = b->vocabulary->concepts + column;
    b->expander.own_value = size ? ns_expr_with(&b->pool, NS_LEAST, given, size - 1) : NS_NO_EXPR;
    NS_TRY(ns_expand(&b->expander, tree, &term));
    terms->at = tree->last->at;
    return b->expander.is_relation ? add_relation(b, column, given, term)
           : term.list             ? add_vector(b, column, term.list)
                                   : add_computed_part(b, column, term);
}

/* Copies what the label needs to the formula's own pool, with the variables' final numbers. */
static void finish(builder *b)
{
    ns_formula *f = b->formula;
    const ns_vocabulary *v = b->vocabulary;
    int first_flag = f->label_size;
    for (int object = v->objects - v->optional_objects; object < v->objects; object++)
        add_part(f, (ns_label_part){flag_of(b, object), true, -1, {"objects", .size = 2}});

    bool *used = NS_NEW(bool, b->pool.count);
    used[b->condition] = true;
    for (int part = 0; part < f->label_size; part++)
        used[f->parts[part].expr] = true;
    ns_expr_mark_operands(&b->pool, used);
    ns_expr *copies = NS_NEW(ns_expr, b->pool.count);
    for (ns_expr expr = 0; expr < b->pool.count; expr++) {
        ns_expr_node node = b->pool.nodes[expr];
        if (!used[expr])
            continue;
        int given = node.variable - f->slots, column = given - v->optional_objects;
        if (node.kind == NS_VARIABLE && given >= 0)
            node.variable = f->slots + (column < 0 ? first_flag + given : f->columns[column].first);
        copies[expr] = ns_expr_copy(&f->pool, &node, copies);
    }
    f->condition = copies[b->condition];
    for (int part = 0; part < f->label_size; part++)
        f->parts[part].expr = copies[f->parts[part].expr];
    free(used);
    free(copies);
}

/* Columns count characters, not bytes. */
static ns_status point_at(const char *text, const char *fault, ns_error *err)
{
    int line = 1, column = 1;
    for (const char *c = text; c < fault; c++) {
        bool ends_line = *c == '\n' || (*c == '\r' && c[1] != '\n');
        line += ends_line;
        column = ends_line ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    if (!strpbrk(text, "\r\n"))
        return ns_fail(err, NS_BAD_INPUT, "column %d: %s", column, err->message);
    return ns_fail(err, NS_BAD_INPUT, "line %d, column %d: %s", line, column, err->message);
}

ns_status ns_formula_build(ns_formula *formula, const ns_vocabulary *vocabulary,
                           const ns_label_rule *rules, int count, int *column, ns_error *err)
{
    int concepts = vocabulary->concepts;
    *formula = (ns_formula){.slots = vocabulary->objects * concepts,
                            .column_count = count,
                            .columns = NS_NEW(ns_label_column, count)};
    ns_domain *domains = NS_NEW(ns_domain, concepts + count);
    for (int d = 0; d < concepts + count; d++)
        domains[d] = d < concepts ? ns_concept_domain(vocabulary, d) : rules[d - concepts].values;
    builder b = {.formula = formula, .vocabulary = vocabulary};
    b.terms = ns_terms_new(&b.pool, domains, concepts + count, err);
    b.terms.at = rules[0].text;
    b.expander = (ns_expander){&b.terms, concepts, .slots = NS_NEW(ns_list *, concepts)};

    ns_status status = list_objects(&b);
    if (status == NS_OK)
        b.condition = absence_rule(&b);
    *column = 0;
    for (int own = 0; status == NS_OK && own < count; own++)
        status = add_column(&b, *column = own, &rules[own]);
    if (status == NS_OK) {
        finish(&b);
    } else {
        /* The fault may lie in a function that an earlier rule defines. */
        while ((uintptr_t)b.terms.at - (uintptr_t)rules[*column].text > strlen(rules[*column].text))
            --*column;
        status = point_at(rules[*column].text, b.terms.at, err);
    }
    free(b.expander.slots);
    ns_expander_free(&b.expander);
    ns_terms_free(&b.terms);
    ns_expr_pool_free(&b.pool);
    return status;
}

void ns_formula_free(ns_formula *formula)
{
    ns_expr_pool_free(&formula->pool);
    free(formula->columns);
    free(formula->parts);
    free(formula->slot_order);
    *formula = (ns_formula){0};
}
