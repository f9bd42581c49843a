/* Random trees are written as text for the compiler, and evaluated here world by world. */
#include "logic/labels.h"
#include "tests/support/worlds.h"

#define NONE INT64_MIN /* no value */
#define OBJECTS 3
#define SLOTS (2 * OBJECTS)
#define LABEL_VALUES 3

enum {
    NUMBER,
    BOUND,
    COUNT,
    OWN_LABEL,
    SLOT,
    IS_NAMED,
    INFIX,
    NOT,
    NEGATE,
    IF,
    IMPLIES,
    IN,
    TABLE,
    LET,
    RECURRENCE,
    FOLD
};
enum { OVER_OBJECTS, OVER_CONCEPT, OVER_RANGE };

static const char *const infixes[] = {
    "+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "and", "or", "xor"};
static const char *const folds[] = {"sum", "count",  "all",      "any",    "min",
                                    "max", "length", "distinct", "product"};
static const char *const concepts[] = {"d", "'eye-hue'"}, *const hues[] = {"red", "'sky blue'"};
static const int sizes[] = {3, 2};

typedef struct tree {
    int kind, choice, source;
    struct tree *a, *b, *c;
} tree;

typedef struct {
    int32_t z[SLOTS];
    int objects, label;
    int64_t bound[16];
} world;

/* Variables v0 to v(bound − 1) are in scope. */
static tree *grow(int depth, int bound, bool may_relate)
{
    tree *t = HOST(tree, 1);
    t->kind = depth == 0 ? test_between(NUMBER, IS_NAMED + 3) : test_between(SLOT, FOLD + 8);
    if (t->kind > (depth == 0 ? IS_NAMED : FOLD))
        t->kind = depth == 0           ? (bound > 0 && test_between(0, 1) ? BOUND : SLOT)
                  : t->kind > FOLD + 2 ? INFIX
                                       : FOLD;
    if ((t->kind == BOUND && bound == 0) || (t->kind == OWN_LABEL && !may_relate))
        t->kind = SLOT;
    t->choice = test_between(0, t->kind == BOUND    ? bound - 1
                                : t->kind == INFIX  ? NS_COUNT(infixes) - 1
                                : t->kind == FOLD   ? NS_COUNT(folds) - 1
                                : t->kind == NUMBER ? 3
                                                    : 1);
    t->source = test_between(0, 2);
    if (depth > 0) {
        int inner = bound + (t->kind == RECURRENCE ? 2 : t->kind >= LET);
        t->a = grow(depth - 1, bound, may_relate);
        t->b = grow(depth - 1, inner, may_relate);
        t->c = grow(depth - 1, inner, may_relate);
    }
    return t;
}

/* In the pattern, A, B and C are the branches, V and W the variables that the node binds, and ? is
 * `word`. */
static void write_tree(FILE *out, const tree *t, int bound)
{
    static const char *const patterns[] = {
        [COUNT] = "objects",
        [INFIX] = "(A ? B)",
        [NOT] = "(not A)",
        [NEGATE] = "(-A)",
        [IF] = "(if A then B else C)",
        [IMPLIES] = "(A implies B)",
        [IN] = "(A in {B, C})",
        [TABLE] = "[B, 2, C][A % 4]",
        [LET] = "(let V = A; B)",
        [RECURRENCE] = "(let f(V) = if V < 0 then A else (let W = f(V - 1); B % 5); f(2))"};
    static const char *const fold_patterns[] = {"?(B % 4 for V in objects if C)",
                                                "?(B % 4 for V in d)",
                                                "?(B % 4 for V in d[0] .. objects - 1 if C)"};
    const char *word = t->kind == INFIX  ? infixes[t->choice]
                       : t->kind == FOLD ? folds[t->choice]
                                         : concepts[t->choice % 2];
    const char *pattern = t->kind == FOLD           ? fold_patterns[t->source]
                          : t->kind == SLOT && t->a ? "?[A % 3]"
                          : t->kind == OWN_LABEL    ? "label"
                                                    : patterns[t->kind];
    if (t->kind <= BOUND)
        fprintf(out, "%s%d", t->kind == BOUND ? "v" : "", t->choice);
    else if (t->kind == IS_NAMED)
        fprintf(out, "(%s[%d] == %s)", concepts[1], t->source, hues[t->choice]);
    else if (!pattern)
        fprintf(out, "%s[%d]", word, t->source);
    int inner = bound + (t->kind == RECURRENCE ? 2 : t->kind >= LET);
    for (const char *c = pattern; c && *c; c++) {
        if (*c >= 'A' && *c <= 'C')
            write_tree(out, *c == 'A' ? t->a : *c == 'B' ? t->b : t->c, *c == 'A' ? bound : inner);
        else if (*c == 'V' || *c == 'W')
            fprintf(out, "v%d", bound + (*c == 'W'));
        else
            *c == '?' ? fputs(word, out) : fputc(*c, out);
    }
}

static int64_t rest(int64_t a, int64_t b)
{
    return a == NONE ? NONE : (a % b + b) % b;
}

static int64_t infix_value(int choice, int64_t a, int64_t b)
{
    if (a == NONE || b == NONE || (b == 0 && strpbrk(infixes[choice], "/%")))
        return NONE;
    int64_t r = b ? rest(a, b) : 0;
    return (int64_t[]){a + b,  a - b,  a * b,  b ? (a - r) / b : 0,
                       r,      a == b, a != b, a<b, a <= b, a> b,
                       a >= b, a && b, a || b, !a != !b}[choice];
}

static int64_t value_of(const tree *t, world w, int bound);

static int64_t fold_value(const tree *t, world w, int bound)
{
    int64_t sum = 0, count = 0, least = 4, most = -1, length = 0, seen = 0, product = 1;
    for (int i = t->source == OVER_RANGE ? w.z[0] : 0; i < w.objects; i++) {
        w.bound[bound] = t->source == OVER_CONCEPT ? w.z[2 * i] : i;
        int64_t kept = t->source == OVER_CONCEPT ? 1 : value_of(t->c, w, bound + 1);
        int64_t x =
            strcmp(folds[t->choice], "length") == 0 ? 0 : rest(value_of(t->b, w, bound + 1), 4);
        if (kept == NONE || (kept && x == NONE))
            return NONE;
        if (!kept)
            continue;
        sum += x;
        count += x != 0;
        least = NS_MIN(least, x);
        most = NS_MAX(most, x);
        length++;
        seen |= 1 << x;
        product *= x;
    }
    return (int64_t[]){sum,
                       count,
                       count == length,
                       count > 0,
                       length ? least : NONE,
                       length ? most : NONE,
                       length,
                       __builtin_popcountll(seen),
                       product}[t->choice];
}

static int64_t value_of(const tree *t, world w, int bound)
{
    if (t->kind == FOLD)
        return fold_value(t, w, bound);
    if (t->kind == IS_NAMED)
        return w.z[2 * t->source + 1] == t->choice;
    if (t->kind < SLOT)
        return (int64_t[]){t->choice, w.bound[t->choice], w.objects, w.label}[t->kind];
    int64_t a = t->a ? value_of(t->a, w, bound) : t->source;
    if (t->kind == LET) {
        w.bound[bound] = a;
        return value_of(t->b, w, bound + 1);
    }
    for (int i = 0; t->kind == RECURRENCE && i <= 2; i++) {
        w.bound[bound] = i;
        w.bound[bound + 1] = a;
        a = rest(value_of(t->b, w, bound + 2), 5);
    }
    if (a == NONE || t->kind == RECURRENCE)
        return a;
    if (t->kind == SLOT)
        return w.z[2 * rest(a, 3) + t->choice];
    int64_t b = value_of(t->b, w, bound), c = value_of(t->c, w, bound);
    return t->kind == INFIX     ? infix_value(t->choice, a, b)
           : t->kind == NOT     ? !a
           : t->kind == NEGATE  ? -a
           : t->kind == IF      ? (a ? b : c)
           : t->kind == IMPLIES ? (!a          ? 1
                                   : b == NONE ? NONE
                                               : b != 0)
           : t->kind == IN      ? (b == NONE || c == NONE ? NONE : a == b || a == c)
                                : (int64_t[]){b, 2, c, NONE}[rest(a, 4)];
}

/* The label is a vector of one to three trees, or a relation; `second` is a further column. */
typedef struct {
    tree *parts[3], *second;
    int count, fewest;
    bool is_relation;
} task;

static char *task_text(const task *t)
{
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    fprintf(out,
            "objects = %d; fewest_objects = %d; concepts = { d = 3; eye-hue = [\"red\", \"sky "
            "blue\"]; };",
            OBJECTS, t->fewest);
    fputs(t->is_relation ? "values = { label = 3; }; label = \"label + " : "label = \"[", out);
    for (int i = 0; i < t->count; i++) {
        fputs(i ? ", " : "", out);
        write_tree(out, t->parts[i], 0);
    }
    fputs(t->is_relation ? "\";" : "]\";", out);
    if (t->second) {
        fputs("extra_labels = { second = \"", out);
        write_tree(out, t->second, 0);
        fputs("\"; };", out);
    }
    return ns_text_end(&builder);
}

/* given[4] has the parts, then the second column, which is NONE where blank. */
static bool satisfies(const task *t, world w, const int64_t *given)
{
    for (int slot = 2 * w.objects; slot < SLOTS; slot++) {
        if (w.z[slot])
            return false;
    }
    w.label = (int)given[0];
    for (int i = 0; i < t->count; i++) {
        int64_t value = value_of(t->parts[i], w, 0);
        if (t->is_relation ? value == NONE || w.label + value == 0 : value != given[i])
            return false;
    }
    return given[3] == NONE || value_of(t->second, w, 0) == given[3];
}

static world decode(int code, int objects)
{
    world w = {.objects = objects};
    for (int slot = 0; slot < SLOTS; code /= sizes[slot++ % 2])
        w.z[slot] = code % sizes[slot % 2];
    return w;
}

static int32_t *read_label(const ns_knowledge *k, const task *t, int objects, const int64_t *given)
{
    char first[80], second[24] = "", *end = first;
    for (int i = 0; i < t->count; i++)
        end += sprintf(end, "%s%ld", i ? " " : "", (long)given[i]);
    if (given[3] != NONE)
        sprintf(second, "%ld", (long)given[3]);
    int32_t *label = HOST(int32_t, k->diagram.label_size);
    ns_error err;
    ASSERT_OK(ns_label_read(k, objects, (const char *[]){first, second}, label, &(int){0}, &err));
    CU_ASSERT_EQUAL(ns_label_objects(k, label), objects);
    return label;
}

/* Returns the label's probability. */
static double compare_with_enumeration(const ns_knowledge *k, const task *t, int objects,
                                       const int64_t *given, const float *log_q)
{
    const ns_diagram *d = &k->diagram;
    const int32_t *label = read_label(k, t, objects, given);
    float *below = HOST(float, 2 * d->nodes), marginals[15], expected[15] = {0}, log_ones[15] = {0};
    double total = 0, count = 0;
    int wrong = 0;
    for (int code = 0; code < 216; code++) {
        world w = decode(code, objects);
        bool holds = satisfies(t, w, given);
        wrong += ns_diagram_holds(d, w.z, label) != holds;
        double weight = holds;
        for (int slot = 0; holds && slot < SLOTS; slot++)
            weight *= expf(log_q[d->slot_first[slot] + w.z[slot]]);
        for (int slot = 0; slot < SLOTS; slot++)
            expected[d->slot_first[slot] + w.z[slot]] += (float)weight;
        total += weight;
        count += holds;
    }
    for (int at = 0; total > 0 && at < d->width; at++)
        expected[at] /= (float)total;
    CU_ASSERT_EQUAL(wrong, 0);
    CU_ASSERT_EQUAL(ns_knowledge_satisfiable(k, label), count > 0);
    CU_ASSERT_EQUAL(roundf(expf(ns_diagram_log_mass(d, log_ones, label, below))), count);
    CU_ASSERT_DOUBLE_EQUAL(expf(ns_diagram_log_mass(d, log_q, label, below)), total, 1e-5 * total);
    ns_diagram_marginals(d, log_q, label, below, below + d->nodes, marginals);
    ASSERT_NEAR(marginals, expected, d->width, 1e-5);
    world drawn = {.objects = objects};
    ns_diagram_sample(d, log_q, label, below, &test_random, drawn.z);
    CU_ASSERT_EQUAL(satisfies(t, drawn, given), count > 0);
    return total;
}

/* Takes labels from a random world, in which the beliefs then peak. False if it has none. */
static bool check_labels(const ns_knowledge *k, const task *t)
{
    int objects = test_between(t->fewest, OBJECTS);
    world w = decode(test_between(0, (int)pow(6, objects) - 1), objects);
    float log_q[15];
    for (int slot = 0, at = 0; slot < SLOTS; slot++) {
        for (int v = 0; v < sizes[slot % 2]; v++)
            log_q[at++] = v == w.z[slot] ? 0 : -0.01f * (float)test_between(1, 200);
    }
    int64_t given[4] = {[3] = NONE};
    for (int i = 0; !t->is_relation && i < t->count; i++) {
        if ((given[i] = value_of(t->parts[i], w, 0)) == NONE)
            return false;
    }
    int32_t *predicted = HOST(int32_t, k->diagram.label_size),
            *made = HOST(int32_t, k->diagram.label_size);
    ns_label_blank(k, objects, predicted);
    bool found = ns_label_predict(k, log_q, predicted);
    double masses[LABEL_VALUES], best = 0;
    for (int value = 0; t->is_relation && value < LABEL_VALUES; value++) {
        given[0] = value;
        masses[value] = compare_with_enumeration(k, t, objects, given, log_q);
        best = NS_MAX(best, masses[value]);
    }
    if (t->is_relation) {
        CU_ASSERT(found ? masses[predicted[0]] > 0.9999 * best : best == 0);
    } else {
        const int32_t *label = read_label(k, t, objects, given);
        size_t bytes = (size_t)k->diagram.label_size * sizeof *label;
        CU_ASSERT(found && memcmp(predicted, label, bytes) == 0);
        CU_ASSERT(objects < OBJECTS ||
                  (ns_knowledge_label(k, w.z, made) && memcmp(made, label, bytes) == 0));
        compare_with_enumeration(k, t, objects, given, log_q);
    }
    given[3] = t->second ? value_of(t->second, w, 0) : NONE;
    compare_with_enumeration(k, t, objects, given, log_q);
    given[0] = t->is_relation ? 0 : given[0] ^ 1; /* often impossible */
    compare_with_enumeration(k, t, objects, given, log_q);
    return true;
}

TEST(random_formulas_match_enumeration)
{
    int compared = 0;
    for (int trial = 0; trial < 600; trial++) {
        task t = {.fewest = test_between(1, OBJECTS), .is_relation = test_between(0, 3) == 0};
        t.count = t.is_relation ? 1 : test_between(1, 3);
        for (int i = 0; i < t.count; i++)
            t.parts[i] = grow(test_between(1, 3), 0, t.is_relation);
        t.second = test_between(0, 1) ? grow(2, 0, false) : NULL;
        char *text = task_text(&t);
        ns_error err;
        ns_knowledge k;
        ns_status status = test_knowledge(&k, text, &err);
        unsigned failures = CU_get_number_of_failures();
        if (status == NS_OK) {
            compared += check_labels(&k, &t);
        } else if (!strstr(err.message, "the index is outside")) {
            ASSERT_REFUSED(status, "no assignment has a label");
            for (int code = 0; code < 216; code++) {
                bool has_label = true;
                for (int i = 0; i < t.count; i++)
                    has_label &= value_of(t.parts[i], decode(code, OBJECTS), 0) != NONE;
                CU_ASSERT_FALSE(has_label);
            }
        }
        if (CU_get_number_of_failures() > failures)
            fprintf(stderr, "in %s\n", text);
        ns_knowledge_free(&k);
        free(text);
    }
    CU_ASSERT(compared > 300);
}
