#include "neurorule/rules/rule_builder.h"

#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "neurorule/rules/rule_text.h"

#define SPELL(word) NS_MIN((word).length, 40), (word).at

typedef struct {
    const ns_atom_syntax *parsed;
    int name;
} known_atom;

typedef struct {
    const char *line;
    const ns_scene_vocabulary *vocabulary;
    ns_error *err;
    /* The body's distinct atoms: the links of a chain, classes, and all else, which is on the pair.
     */
    int link_count, guard_count, literal_count;
    known_atom links[NS_MAX_PARSED_ATOMS], guards[NS_MAX_PARSED_ATOMS],
        literals[NS_MAX_PARSED_ATOMS];
    ns_word subject, object;
    ns_word variables[NS_RULE_GUARDS]; /* from subject to object */
    ns_rule rule;
} builder;

#define fail_at(b, at, ...) ns_fail_at((b)->line, at, (b)->err, __VA_ARGS__)

static bool same_word(ns_word a, ns_word b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.at, b.at, (size_t)a.length) == 0);
}

static bool touches(known_atom atom, ns_word variable)
{
    return same_word(atom.parsed->variables[0], variable) ||
           same_word(atom.parsed->variables[1], variable);
}

static bool is_in_head(const builder *b, ns_word variable)
{
    return same_word(variable, b->subject) || same_word(variable, b->object);
}

/* `_`, or under `not` a variable that the rule has nowhere else. */
static bool is_other(const ns_rule_syntax *parsed, const ns_atom_syntax *atom, int place)
{
    ns_word variable = atom->variables[place];
    int uses = 0;
    for (const ns_atom_syntax *a = parsed->atoms; a < parsed->atoms + parsed->count; a++)
        uses += same_word(a->variables[0], variable) + same_word(a->variables[1], variable);
    return place < atom->arity &&
           (same_word(variable, (ns_word){"_", 1}) || (atom->negated && uses == 1));
}

static ns_status unknown_name(builder *b, const ns_atom_syntax *atom, const ns_names *names,
                              const ns_names *others)
{
    bool unary = atom->arity == 1;
    ns_suggestion suggestion = {.word = atom->name, .nearest = NULL};
    for (int i = 0; i < names->count; i++)
        ns_suggest(&suggestion, names->names[i]);
    char *name = ns_name_text(atom->name);
    char *nearest = ns_name_text(suggestion.nearest ? suggestion.nearest : "");
    ns_status status = ns_name_number(others, atom->name) >= 0
                           ? fail_at(b, atom->at, "%.200s is a %s", name,
                                     unary ? "predicate, and takes two variables"
                                           : "class, and takes one variable")
                           : fail_at(b, atom->at, "unknown %s %.200s; did you mean %.200s?",
                                     unary ? "class" : "predicate", name, nearest);
    free(name);
    free(nearest);
    return status;
}

static ns_status look_up(builder *b, const ns_atom_syntax *atom, known_atom *known)
{
    const ns_names *classes = &b->vocabulary->classes, *predicates = &b->vocabulary->predicates;
    bool unary = atom->arity == 1;
    *known = (known_atom){atom, ns_name_number(unary ? classes : predicates, atom->name)};
    if (known->name < 0)
        return unknown_name(b, atom, unary ? classes : predicates, unary ? predicates : classes);
    if (same_word(atom->variables[0], atom->variables[1]))
        return fail_at(b, atom->variables[1].at,
                       "no entity has a relation with itself; use two "
                       "different variables");
    return NS_OK;
}

static void add_once(known_atom *list, int *count, known_atom atom)
{
    for (int i = 0; i < *count; i++) {
        const ns_word *known = list[i].parsed->variables, *fresh = atom.parsed->variables;
        bool plain =
            !list[i].parsed->negated && !list[i].parsed->best[0] && !list[i].parsed->best[1];
        if (plain && list[i].name == atom.name && same_word(known[0], fresh[0]) &&
            same_word(known[1], fresh[1]))
            return;
    }
    list[(*count)++] = atom;
}

/* Puts the link into the slot, as read from the variable `from`. */
static ns_status fill_slot(builder *b, int slot, known_atom link, ns_word from)
{
    int predicates = b->vocabulary->predicates.count;
    bool inverse = !same_word(link.parsed->variables[0], from);
    b->rule.atoms[slot] = link.name + (inverse ? predicates : 0);
    if (ns_atom_allowed(&b->rule, predicates, slot, b->rule.atoms[slot]))
        return NS_OK;
    return fail_at(b, link.parsed->at,
                   "the body reads its own head where %.*s is %.*s; only a chain of two may start "
                   "with the head's predicate",
                   SPELL(link.parsed->variables[1]), SPELL(b->object));
}

static ns_status not_a_chain(builder *b, const char *at)
{
    return fail_at(b, at, "the body is not a chain from %.*s to %.*s: %s", SPELL(b->subject),
                   SPELL(b->object), b->err->message);
}

/* Brings the one link that leads on from the slot's variable to links[slot]. */
static ns_status find_next_link(builder *b, int slot)
{
    ns_word from = b->variables[slot];
    int next = -1;
    for (int i = slot; i < b->link_count; i++) {
        if (!touches(b->links[i], from))
            continue;
        if (next >= 0) {
            ns_error_set(b->err, "it branches at %.*s", SPELL(from));
            return not_a_chain(b, b->links[i].parsed->at);
        }
        next = i;
    }
    if (next < 0) {
        ns_error_set(b->err, "no atom leads on from %.*s; _ stands for any other entity",
                     SPELL(from));
        return not_a_chain(b, from.at);
    }
    known_atom link = b->links[next];
    memmove(&b->links[slot + 1], &b->links[slot], (size_t)(next - slot) * sizeof link);
    b->links[slot] = link;
    const ns_word *ends = link.parsed->variables;
    b->variables[slot + 1] = ends[same_word(ends[0], from)];
    return NS_OK;
}

static ns_status build_chain(builder *b)
{
    if (b->link_count > NS_RULE_ATOMS)
        return fail_at(b, b->links[NS_RULE_ATOMS].parsed->at,
                       "the body is too long: a chain has at most %d atoms beside its classes",
                       NS_RULE_ATOMS);
    int length = 0;
    while (!same_word(b->variables[length], b->object))
        NS_TRY(find_next_link(b, length++));
    if (length < b->link_count) {
        ns_error_set(b->err, "this atom is not on the way");
        return not_a_chain(b, b->links[length].parsed->at);
    }
    b->rule.shape = length - 1;
    for (int slot = 0; slot < length; slot++)
        NS_TRY(fill_slot(b, slot, b->links[slot], b->variables[slot]));
    return NS_OK;
}

static ns_status place_guards(builder *b)
{
    int any = b->vocabulary->classes.count, variables = ns_rule_guards(b->rule.shape);
    for (int v = 0; v < variables; v++)
        b->rule.guards[v] = any;
    for (const known_atom *guard = b->guards; guard < b->guards + b->guard_count; guard++) {
        ns_word variable = guard->parsed->variables[0];
        int v = 0;
        while (v < variables && !same_word(b->variables[v], variable))
            v++;
        if (v == variables)
            return fail_at(b, variable.at, "%.*s is in neither the head nor a relation of the body",
                           SPELL(variable));
        if (b->rule.guards[v] != any)
            return fail_at(b, guard->parsed->at,
                           "%.*s has two classes, but an entity has one; write a rule for each",
                           SPELL(variable));
        b->rule.guards[v] = guard->name;
    }
    return NS_OK;
}

static ns_status read_literal(builder *b, const ns_rule_syntax *parsed, known_atom atom,
                              ns_rule_condition *literal)
{
    const ns_atom_syntax *a = atom.parsed;
    bool other[2] = {is_other(parsed, a, 0), is_other(parsed, a, 1)};
    if (other[0] + other[1] + a->best[0] + a->best[1] >= a->arity)
        return fail_at(b, a->at,
                       a->arity == 1
                           ? "a class is of a variable that the rule has elsewhere, without best"
                           : "only one of an atom's two variables may be _ or best");
    for (int place = 0; place < NS_MIN(a->arity, 2); place++) {
        if (!other[place] && !is_in_head(b, a->variables[place]))
            return fail_at(b, a->variables[place].at,
                           "not, _ and best speak only of the head's %.*s and %.*s",
                           SPELL(b->subject), SPELL(b->object));
    }
    *literal = (ns_rule_condition){a->arity == 1 ? NS_IS_OF_CLASS
                                   : other[0]    ? NS_OTHER_SUBJECT
                                   : other[1]    ? NS_OTHER_OBJECT
                                   : a->best[0]  ? NS_BEST_SUBJECT
                                   : a->best[1]  ? NS_BEST_OBJECT
                                                 : NS_HOLDS,
                                   atom.name,
                                   other[0] ? same_word(a->variables[1], b->subject)
                                            : same_word(a->variables[0], b->object),
                                   a->negated};
    return ns_condition_allowed(*literal, b->rule.head)
               ? NS_OK
               : fail_at(b, a->at, "the body reads its own head");
}

static ns_status place_literals(builder *b, const ns_rule_syntax *parsed)
{
    for (const known_atom *atom = b->literals; atom < b->literals + b->literal_count; atom++) {
        ns_rule_condition literal;
        NS_TRY(read_literal(b, parsed, *atom, &literal));
        if (!ns_rule_add_literal(&b->rule, literal, b->vocabulary->predicates.count,
                                 b->vocabulary->classes.count))
            return fail_at(
                b, atom->parsed->at,
                "the body is too long: it may have %d conditions beside its classes and %s",
                NS_RULE_CONDITIONS, b->link_count > 0 ? "its chain" : "two relations");
    }
    return NS_OK;
}

static ns_status read_head(builder *b, const ns_rule_syntax *parsed)
{
    const ns_atom_syntax *head = parsed->atoms;
    known_atom atom;
    if (head->arity != 2)
        return fail_at(b, head->at, "the head must be a predicate of two variables");
    if (head->negated)
        return fail_at(b, head->at, "a head has no \"not\"; a negative weight is evidence against");
    if (head->best[0] || head->best[1] || is_other(parsed, head, 0) || is_other(parsed, head, 1))
        return fail_at(b, head->at, "the head takes two named variables, without best");
    if (look_up(b, head, &atom) != NS_OK)
        return atom.name >= 0 || ns_name_number(&b->vocabulary->classes, head->name) >= 0
                   ? NS_BAD_INPUT
                   : ns_fail(b->err, NS_BAD_INPUT, "%s To define it, write new before it",
                             b->err->message);
    b->rule =
        ns_empty_rule(atom.name, b->vocabulary->predicates.count, b->vocabulary->classes.count);
    b->subject = b->variables[0] = head->variables[0];
    b->object = head->variables[1];
    return NS_OK;
}

static ns_status sort_atom(builder *b, const ns_rule_syntax *parsed, const ns_atom_syntax *a,
                           int readable)
{
    known_atom atom;
    NS_TRY(look_up(b, a, &atom));
    if (a->is_new)
        return fail_at(b, a->at, "only a head can be new");
    if (a->arity == 2 && atom.name >= readable)
        return fail_at(b, a->at, "no body can read a new predicate; write out what defines it");
    bool marked =
        a->negated || a->best[0] || a->best[1] || is_other(parsed, a, 0) || is_other(parsed, a, 1);
    if (marked)
        b->literals[b->literal_count++] = atom;
    else if (a->arity == 1)
        add_once(b->guards, &b->guard_count, atom);
    else if (touches(atom, b->subject) && touches(atom, b->object))
        add_once(b->literals, &b->literal_count, atom);
    else
        add_once(b->links, &b->link_count, atom);
    return NS_OK;
}

ns_status ns_build_rule(ns_rule *rule, const ns_rule_syntax *parsed,
                        const ns_scene_vocabulary *vocabulary, int readable, ns_error *err)
{
    builder b = {.line = parsed->line, .vocabulary = vocabulary, .err = err};
    NS_TRY(read_head(&b, parsed));
    for (int i = 1; i < parsed->count; i++)
        NS_TRY(sort_atom(&b, parsed, &parsed->atoms[i], readable));
    if (b.link_count > 0)
        NS_TRY(build_chain(&b));
    else
        b.variables[1] = b.object;
    NS_TRY(place_guards(&b));
    NS_TRY(place_literals(&b, parsed));
    ns_rule_normalise(&b.rule, vocabulary->predicates.count, vocabulary->classes.count);
    *rule = b.rule;
    return NS_OK;
}
