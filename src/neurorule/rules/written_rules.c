#include "neurorule/rules/written_rules.h"

#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "io/lines.h"
#include "neurorule/rules/rule_syntax.h"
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
    int link_count, guard_count; /* the body's distinct atoms of two variables, and of one */
    known_atom links[NS_MAX_PARSED_ATOMS], guards[NS_MAX_PARSED_ATOMS];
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
        if (list[i].name == atom.name && same_word(known[0], fresh[0]) &&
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
    if (b->rule.shape == NS_PAIR_RULE)
        return fail_at(b, link.parsed->at, "the body reads its own head");
    return fail_at(b, link.parsed->at,
                   "the body reads its own head where %.*s is %.*s; only a chain of two may start "
                   "with the head's predicate",
                   SPELL(link.parsed->variables[1]), SPELL(b->object));
}

static ns_status build_pair(builder *b)
{
    if (b->link_count > 2)
        return fail_at(b, b->links[2].parsed->at,
                       "the body is too long: at most two atoms may join %.*s and %.*s directly",
                       SPELL(b->subject), SPELL(b->object));
    b->rule.shape = NS_PAIR_RULE;
    b->rule.atoms[0] = b->rule.atoms[1] = 2 * b->vocabulary->predicates.count;
    b->variables[1] = b->object;
    for (int slot = 0; slot < b->link_count; slot++)
        NS_TRY(fill_slot(b, slot, b->links[slot], b->subject));
    return NS_OK;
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
        ns_error_set(b->err, "no atom leads on from %.*s", SPELL(from));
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

static ns_status build_rule(builder *b, const ns_rule_syntax *parsed)
{
    known_atom atom;
    if (parsed->atoms[0].arity != 2)
        return fail_at(b, parsed->atoms[0].at, "the head must be a predicate of two variables");
    NS_TRY(look_up(b, &parsed->atoms[0], &atom));
    b->rule.head = atom.name;
    b->subject = b->variables[0] = atom.parsed->variables[0];
    b->object = atom.parsed->variables[1];
    bool is_pair = true;
    for (int i = 1; i < parsed->count; i++) {
        NS_TRY(look_up(b, &parsed->atoms[i], &atom));
        if (atom.parsed->arity == 1) {
            add_once(b->guards, &b->guard_count, atom);
        } else {
            add_once(b->links, &b->link_count, atom);
            is_pair &= touches(atom, b->subject) && touches(atom, b->object);
        }
    }
    NS_TRY(is_pair ? build_pair(b) : build_chain(b));
    NS_TRY(place_guards(b));
    ns_rule_normalise(&b->rule, b->vocabulary->predicates.count, b->vocabulary->classes.count);
    return NS_OK;
}

/* lines[r] is the line of rule r. */
static ns_status add_rule(ns_written_rules *written, const ns_rule_syntax *parsed, const int *lines,
                          const ns_scene_vocabulary *vocabulary, ns_error *err)
{
    builder b = {.line = parsed->line, .vocabulary = vocabulary, .err = err};
    NS_TRY(build_rule(&b, parsed));
    for (int r = 0; r < written->count; r++) {
        if (memcmp(&written->rules[r], &b.rule, sizeof b.rule) == 0)
            return fail_at(&b, parsed->atoms[0].at,
                           "this rule repeats that of line %d; keep one, with the sum of the "
                           "weights",
                           lines[r]);
    }
    if (written->count == NS_MAX_RULES)
        return fail_at(&b, parsed->atoms[0].at, "more than %d rules", NS_MAX_RULES);
    written->rules[written->count] = b.rule;
    written->weights[written->count++] = parsed->weight;
    return NS_OK;
}

ns_status ns_written_rules_read(ns_written_rules *written, const char *path,
                                const ns_scene_vocabulary *vocabulary, ns_error *err)
{
    *written = (ns_written_rules){0};
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    written->rules = NS_NEW(ns_rule, NS_MAX_RULES);
    written->weights = NS_NEW(float, NS_MAX_RULES);
    int lines[NS_MAX_RULES + 1] = {0}, number = 0;
    ns_status status = NS_OK;
    for (char *rest = text, *line; status == NS_OK && (line = ns_next_line(&rest));) {
        ns_rule_syntax parsed;
        lines[written->count] = ++number;
        status = ns_rule_syntax_parse(&parsed, line, err);
        if (status == NS_OK && parsed.count > 0)
            status = add_rule(written, &parsed, lines, vocabulary, err);
        ns_rule_syntax_free(&parsed);
    }
    free(text);
    if (status == NS_OK && number > 0)
        return NS_OK;
    ns_written_rules_free(written);
    if (number == 0) /* as a failed `nesy rules > FILE` leaves it */
        return ns_fail(err, NS_BAD_INPUT, "%s: is empty", path);
    return ns_fail(err, status, "%s:%d:%s", path, number, err->message);
}

void ns_written_rules_free(ns_written_rules *written)
{
    free(written->rules);
    free(written->weights);
    *written = (ns_written_rules){0};
}
