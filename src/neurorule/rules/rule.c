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
    for (int slot = 0; gap == 0 && slot < NS_RULE_CONDITIONS; slot++)
        gap = first->conditions[slot] - second->conditions[slot];
    return gap;
}

ns_rule_list ns_rule_list_new(void)
{
    return (ns_rule_list){0, NS_NEW(ns_rule, NS_MAX_RULES), NS_NEW(float, NS_MAX_RULES)};
}

void ns_rule_list_free(ns_rule_list *list)
{
    free(list->rules);
    free(list->weights);
    *list = (ns_rule_list){0};
}

int ns_rule_list_find(const ns_rule_list *list, const ns_rule *rule)
{
    for (int r = 0; r < list->count; r++) {
        if (ns_rule_compare(&list->rules[r], rule) == 0)
            return r;
    }
    return -1;
}

void ns_rule_list_add(ns_rule_list *list, const ns_rule *rule, float weight)
{
    int same = ns_rule_list_find(list, rule);
    if (same >= 0) {
        list->weights[same] += weight;
        return;
    }
    list->rules[list->count] = *rule;
    list->weights[list->count++] = weight;
}

void ns_rule_list_sort(ns_rule_list *list)
{
    struct {
        ns_rule rule; /* first, for ns_rule_compare */
        float weight;
    } *both = ns_alloc(list->count + 1, sizeof *both);
    for (int r = 0; r < list->count; r++) {
        both[r].rule = list->rules[r];
        both[r].weight = list->weights[r];
    }
    qsort(both, (size_t)list->count, sizeof *both, ns_rule_compare);
    for (int r = 0; r < list->count; r++) {
        list->rules[r] = both[r].rule;
        list->weights[r] = both[r].weight;
    }
    free(both);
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

/* A pair keeps its two lowest relations as atoms, so that their order changes nothing. */
static ns_rule_condition put_atom(ns_rule *rule, ns_rule_condition literal, int predicates)
{
    int32_t atom = literal.name + literal.inverse * predicates;
    if (atom == rule->atoms[0] || atom == rule->atoms[1])
        return (ns_rule_condition){.kind = -1};
    int32_t *higher = &rule->atoms[rule->atoms[1] > rule->atoms[0]], left = NS_MAX(atom, *higher);
    *higher = NS_MIN(atom, *higher);
    return (ns_rule_condition){left == 2 * predicates ? -1 : NS_HOLDS, left % predicates,
                               .inverse = left >= predicates};
}

bool ns_rule_add_literal(ns_rule *rule, ns_rule_condition literal, int predicates, int classes)
{
    int32_t *guard = &rule->guards[literal.inverse ? ns_rule_guards(rule->shape) - 1 : 0];
    if (literal.kind == NS_IS_OF_CLASS && !literal.negated && *guard == classes) {
        *guard = literal.name;
        return true;
    }
    if (literal.kind == NS_HOLDS && !literal.negated && rule->shape == NS_PAIR_RULE)
        literal = put_atom(rule, literal, predicates);
    if (literal.kind < 0)
        return true;
    int32_t code = ns_condition_code(literal), *slots = rule->conditions;
    int count = 0;
    while (count < NS_RULE_CONDITIONS && slots[count] != 0 && slots[count] != code)
        count++;
    if (count == NS_RULE_CONDITIONS || slots[count] == code)
        return count < NS_RULE_CONDITIONS;
    for (; count > 0 && slots[count - 1] > code; count--)
        slots[count] = slots[count - 1];
    slots[count] = code;
    return true;
}

int ns_pair_rule_literals(const ns_rule *rule, int predicates, int classes,
                          ns_rule_condition literals[NS_PAIR_LITERALS])
{
    int count = 0;
    for (int slot = 0; slot < 2; slot++) {
        int atom = rule->atoms[slot];
        if (atom < 2 * predicates)
            literals[count++] =
                (ns_rule_condition){NS_HOLDS, atom % predicates, .inverse = atom >= predicates};
        if (rule->guards[slot] < classes)
            literals[count++] =
                (ns_rule_condition){NS_IS_OF_CLASS, rule->guards[slot], .inverse = slot};
    }
    for (int slot = 0; slot < NS_RULE_CONDITIONS && rule->conditions[slot] != 0; slot++)
        literals[count++] = ns_condition_of(rule->conditions[slot]);
    return count;
}

bool ns_is_class_prior(const ns_rule *rule, int predicates)
{
    bool prior = rule->shape == NS_PAIR_RULE && rule->atoms[0] == 2 * predicates;
    for (int slot = 0; slot < NS_RULE_CONDITIONS && rule->conditions[slot] != 0; slot++)
        prior &= ns_condition_of(rule->conditions[slot]).kind == NS_IS_OF_CLASS;
    return prior;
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
    memcpy(kept.conditions, rule->conditions, sizeof kept.conditions);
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
