/* Conditions: further literals on a rule's pair (x, y), which multiply its body. They can speak of
 * rivals, and be negated. With t the truth values of one predicate, and _ neither x nor y:
 *
 *   r             max_z t(x, z)                      the rival of y
 *   p(x, _)       r / (r + 0.1 (1 − r))              ten times r's odds
 *   p(x, best y)  t(x, y) / max(t(x, y) + r, 0.05)   1 without a rival, ½ beside an equal
 *   not L         1 − L
 *
 * They read t as a constant. */
#ifndef NS_KERNELS_NEURORULE_CONDITIONS_H
#define NS_KERNELS_NEURORULE_CONDITIONS_H

#include "kernels/neurorule/layout.h"
#include "kernels/team.h"

#define NS_RULE_CONDITIONS 3
/* t is the chance of an annotation, which few true relations get, and rivals share it. So a rival
 * of 0.1 is as likely as not to exist. */
#define NS_ANNOTATED_ODDS 0.1f
#define NS_BEST_FLOOR 0.05f /* so that the best of unlikely relations counts for little */

/* What a condition says of a pair (s, o), which is (x, y) or else (y, x). */
typedef enum {
    NS_HOLDS,         /* p(s, o) */
    NS_OTHER_OBJECT,  /* p(s, _) */
    NS_OTHER_SUBJECT, /* p(_, o) */
    NS_BEST_OBJECT,   /* p(s, best o) */
    NS_BEST_SUBJECT,  /* p(best s, o) */
    NS_IS_OF_CLASS,   /* c(s) */
    NS_CONDITION_KINDS
} ns_condition_kind;

#define NS_RELATION_KINDS ((int)NS_IS_OF_CLASS)

typedef struct {
    int kind; /* −1 for none */
    int name; /* a predicate or a class */
    int inverse, negated;
} ns_rule_condition;

/* Model files hold this number, which is 0 for none. */
NS_PORTABLE int32_t ns_condition_code(ns_rule_condition c)
{
    return c.negated << 17 | (c.kind + 1) << 14 | c.inverse << 13 | c.name;
}

NS_PORTABLE ns_rule_condition ns_condition_of(int32_t code)
{
    ns_rule_condition c = {(code >> 14 & 7) - 1, code & 0x1fff, code >> 13 & 1, code >> 17 & 1};
    return c;
}

/* Grid: entities × 1. The two largest t of each predicate among an entity's pairs. */
typedef struct {
    ns_scene_layout layout;
    int predicates;
    const float *truth;
    float *tops; /* [entities][as subject, as object][largest, second][P] */
} ns_rival_tops_args;

NS_TEAM_KERNEL(rival_tops)
{
    int64_t predicates = a->predicates;
    for (int role = 0; role < 2; role++) {
        float *largest = a->tops + (row * 2 + role) * 2 * predicates,
              *second = largest + predicates;
        NS_EACH(p, a->predicates)
            largest[p] = second[p] = 0.0f;
        for (int out = a->layout.first_pair[row]; out < a->layout.first_pair[row + 1]; out++) {
            const float *t = a->truth + (role ? a->layout.places[out].inverse : out) * predicates;
            NS_EACH(p, a->predicates) {
                float lower = t[p] < largest[p] ? t[p] : largest[p];
                second[p] = lower > second[p] ? lower : second[p];
                largest[p] = t[p] > largest[p] ? t[p] : largest[p];
            }
        }
    }
}

/* The largest of an entity's other pairs, beside the one whose value is t. */
NS_PORTABLE float ns_rival_truth(float t, float largest, float second)
{
    return t < largest ? largest : second;
}

NS_PORTABLE float ns_other_truth(float rival)
{
    return rival / (rival + NS_ANNOTATED_ODDS * (1.0f - rival));
}

NS_PORTABLE float ns_best_truth(float t, float rival)
{
    return t / (t + rival > NS_BEST_FLOOR ? t + rival : NS_BEST_FLOOR);
}

/* Fills out[NS_RELATION_KINDS], `stride` apart, from t(s, o) and the tops of s as subject and of o
 * as object, whose two values lie `gap` apart. */
NS_PORTABLE void ns_condition_truths(float t, const float *of_s, const float *of_o, int64_t gap,
                                     int64_t stride, float *out)
{
    float object = ns_rival_truth(t, of_s[0], of_s[gap]),
          subject = ns_rival_truth(t, of_o[0], of_o[gap]);
    out[NS_HOLDS * stride] = t;
    out[NS_OTHER_OBJECT * stride] = ns_other_truth(object);
    out[NS_OTHER_SUBJECT * stride] = ns_other_truth(subject);
    out[NS_BEST_OBJECT * stride] = ns_best_truth(t, object);
    out[NS_BEST_SUBJECT * stride] = ns_best_truth(t, subject);
}

/* Grid: pairs × P. table[pairs][NS_RELATION_KINDS][P] */
typedef struct {
    ns_rival_tops_args of;
    float *table;
} ns_condition_table_args;

NS_KERNEL(condition_table)
{
    ns_pair_place at = a->of.layout.places[row];
    int64_t predicates = a->of.predicates;
    const float *of_s = a->of.tops + 4 * predicates * (at.first_entity + at.s) + column;
    const float *of_o = a->of.tops + (4 * (at.first_entity + at.o) + 2) * predicates + column;
    ns_condition_truths(a->of.truth[i], of_s, of_o, predicates, predicates,
                        a->table + row * NS_RELATION_KINDS * predicates + column);
}

/* Grid: pairs × rules. y = x · Π conditions. The backward pass is the same. */
typedef struct {
    ns_scene_layout layout;
    int predicates, classes, rules;
    const float *table;
    const float *class_probs;  /* [entities][C + 1] */
    const int32_t *conditions; /* [NS_RULE_CONDITIONS][rules] */
    const float *x;
    float *y;
} ns_apply_conditions_args;

NS_KERNEL(apply_conditions)
{
    ns_pair_place at = a->layout.places[row];
    float product = a->x[i];
    for (int slot = 0; slot < NS_RULE_CONDITIONS; slot++) {
        ns_rule_condition c = ns_condition_of(a->conditions[slot * a->rules + column]);
        if (c.kind < 0)
            break;
        int64_t pair = c.inverse ? at.inverse : row;
        int64_t entity = at.first_entity + (c.inverse ? at.o : at.s);
        float truth = c.kind == NS_IS_OF_CLASS
                          ? a->class_probs[entity * (a->classes + 1) + c.name]
                          : a->table[(pair * NS_RELATION_KINDS + c.kind) * a->predicates + c.name];
        product *= c.negated ? 1.0f - truth : truth;
    }
    a->y[i] = product;
}

#endif
