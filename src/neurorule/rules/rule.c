#include "neurorule/rules/rule.h"

#include "core/memory.h"

int ns_rule_compare(const void *a, const void *b)
{
    const ns_rule *first = a, *second = b;
    int gap =
        first->shape != second->shape ? first->shape - second->shape : first->head - second->head;
    for (int slot = 0; gap == 0 && slot < NS_RULE_ATOMS; slot++)
        gap = first->atoms[slot] - second->atoms[slot];
    for (int slot = 0; gap == 0 && slot < NS_RULE_GUARDS; slot++)
        gap = first->guards[slot] - second->guards[slot];
    return gap;
}

bool ns_atom_allowed(const ns_rule *rule, int predicates, int slot, int atom)
{
    bool head = atom == rule->head, neutral = atom == 2 * predicates;
    if (rule->shape == NS_PAIR_RULE)
        return !head;
    if (rule->shape == NS_CHAIN_2)
        return !neutral;
    return slot > 0 || !(head || neutral);
}

/* A neutral atom makes its two variables one. */
static bool shorten_chain(ns_rule *rule, int neutral, int any)
{
    ns_rule kept = {.head = rule->head, .guards = {rule->guards[0]}};
    int atoms = 0;
    for (int slot = 0; slot < ns_rule_atoms(rule->shape); slot++) {
        int guard = rule->guards[slot + 1];
        if (rule->atoms[slot] != neutral) {
            kept.atoms[atoms++] = rule->atoms[slot];
            kept.guards[atoms] = guard;
            continue;
        }
        bool returns_to_s = atoms == 0;
        if (kept.guards[atoms] == any && !returns_to_s)
            kept.guards[atoms] = guard;
        if (returns_to_s || (guard != any && guard != kept.guards[atoms]))
            return false;
    }
    kept.shape = atoms == 1 ? NS_PAIR_RULE : atoms - 1;
    if (atoms == 1)
        kept.atoms[1] = neutral;
    *rule = kept;
    return true;
}

bool ns_rule_normalise(ns_rule *rule, int predicates, int classes)
{
    int neutral = 2 * predicates;
    if (rule->shape != NS_PAIR_RULE)
        return shorten_chain(rule, neutral, classes);
    int first = NS_MIN(rule->atoms[0], rule->atoms[1]);
    int second = NS_MAX(rule->atoms[0], rule->atoms[1]);
    rule->atoms[0] = first;
    rule->atoms[1] = second == first ? neutral : second;
    return true;
}
