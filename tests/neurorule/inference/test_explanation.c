#include <math.h>

#include "io/fields.h"
#include "neurorule/output/graphs.h"
#include "neurorule/output/reasoning.h"
#include "neurorule/output/reasoning_svg.h"
#include "tests/support/test.h"

enum { WEAR, HAS, NEAR, PREDICATES, NEUTRAL = 2 * PREDICATES };
enum { PERSON, COAT, CLASSES, ANY = CLASSES };
#define MAX_RULES 40
#define ODD_NAME "=<b>&\"\\N\x1b"

static const ns_scene_vocabulary vocabulary = {
    .classes = {CLASSES, (const char *const[]){"person", "coat"}},
    .predicates = {PREDICATES, (const char *const[]){"wear", "has", "near, or far"}}};

/* A scene of people and coats in turn, in which nothing holds, and a rule base without rules. */
typedef struct {
    int n;
    ns_entity *entities;
    float *guards, *truth, *neural_logits, *fused_logits;
    ns_scene_graph graph;
    ns_rule_base rule_base;
} world;

static world new_world(int n)
{
    int cells = n * n * PREDICATES;
    world w = {n,
               HOST(ns_entity, n),
               HOST(float, n *CLASSES),
               HOST(float, cells),
               HOST(float, cells),
               .fused_logits = HOST(float, cells)};
    for (int i = 0; i < n; i++) {
        w.entities[i] = (ns_entity){{10.0f * i, 5, 10.0f * i + 8, 50}, i % CLASSES, .score = 1};
        w.guards[i * CLASSES + i % CLASSES] = 1;
    }
    ns_entities entities = {.count = n, .list = w.entities};
    w.graph = (ns_scene_graph){
        .vocabulary = &vocabulary,
        .source = "test",
        .scene = {.id = "one.jpg", .width = 100, .height = 60, .annotated = entities},
        .prediction = {entities, w.guards, w.truth, w.neural_logits, .fused_logits = w.fused_logits,
                       .pairs = ns_all_pairs(n)}};
    w.rule_base = (ns_rule_base){PREDICATES,
                                 CLASSES,
                                 .rules = HOST(ns_rule, MAX_RULES),
                                 .weights = HOST(float, MAX_RULES),
                                 .biases = HOST(float, PREDICATES),
                                 .perception_gains = HOST(float, PREDICATES),
                                 .rule_gains = HOST(float, PREDICATES),
                                 .offsets = HOST(float, PREDICATES)};
    return w;
}

static int at(const world *w, int predicate, int subject, int object)
{
    return (subject * w->n + object) * PREDICATES + predicate;
}

static double atom(const world *w, int a, int x, int y)
{
    return a == NEUTRAL ? 1
                        : w->truth[a < PREDICATES ? at(w, a, x, y) : at(w, a - PREDICATES, y, x)];
}

static double guard(const world *w, int g, int x)
{
    return g == ANY ? 1 : w->guards[x * CLASSES + g];
}

static double conditions(const world *w, const ns_rule *rule, int x, int y)
{
    double product = 1;
    for (int slot = 0; slot < NS_RULE_CONDITIONS && rule->conditions[slot]; slot++) {
        ns_rule_condition c = ns_condition_of(rule->conditions[slot]);
        int s = c.inverse ? y : x, o = c.inverse ? x : y;
        float own = w->truth[at(w, c.name, s, o)], rivals[2] = {0};
        for (int z = 0; z < w->n; z++) {
            rivals[0] = z == o ? rivals[0] : fmaxf(rivals[0], w->truth[at(w, c.name, s, z)]);
            rivals[1] = z == s ? rivals[1] : fmaxf(rivals[1], w->truth[at(w, c.name, z, o)]);
        }
        float truths[] = {own,
                          ns_other_truth(rivals[0]),
                          ns_other_truth(rivals[1]),
                          ns_best_truth(own, rivals[0]),
                          ns_best_truth(own, rivals[1]),
                          w->guards[s * CLASSES + c.name]};
        product *= c.negated ? 1 - truths[c.kind] : truths[c.kind];
    }
    return product;
}

/* 0 if the path returns to its start. */
static double path_product(const world *w, const ns_rule *rule, const int *path)
{
    double product = guard(w, rule->guards[0], path[0]) *
                     conditions(w, rule, path[0], path[ns_rule_guards(rule->shape) - 1]);
    for (int v = 1; v < ns_rule_guards(rule->shape); v++) {
        product *= atom(w, rule->atoms[v - 1], path[v - 1], path[v]);
        product *= path[v] == path[0] ? 0 : guard(w, rule->guards[v], path[v]);
    }
    return rule->shape == NS_PAIR_RULE ? product * atom(w, rule->atoms[1], path[0], path[1])
                                       : product;
}

/* Tries every path: the digits of a number are its intermediate entities. */
static double body(const world *w, const ns_rule *rule, int s, int o)
{
    int last = ns_rule_guards(rule->shape) - 1, paths = (int)pow(w->n, last - 1);
    double best = 0;
    for (int number = 0; number < paths; number++) {
        int path[NS_RULE_GUARDS] = {s};
        for (int v = 1, rest = number; v < last; v++, rest /= w->n)
            path[v] = rest % w->n;
        path[last] = o;
        best = fmax(best, path_product(w, rule, path));
    }
    return best;
}

/* What a back end would compute. */
static void conclude(world *w)
{
    const ns_rule_base *rule_base = &w->rule_base;
    for (int cell = 0; cell < w->n * w->n * PREDICATES; cell++) {
        int p = cell % PREDICATES, s = cell / PREDICATES / w->n, o = cell / PREDICATES % w->n;
        double rho = rule_base->biases[p];
        for (int r = 0; r < rule_base->count; r++) {
            double share = ns_rule_share(rule_base, p, rule_base->rules[r].head);
            rho += share ? share * rule_base->weights[r] * body(w, &rule_base->rules[r], s, o) : 0;
        }
        w->fused_logits[cell] = (float)(rule_base->perception_gains[p] * w->neural_logits[cell] +
                                        rule_base->rule_gains[p] * rho + rule_base->offsets[p]);
    }
}

static void add_rule(world *w, ns_rule rule, float weight)
{
    w->rule_base.rules[w->rule_base.count] = rule;
    w->rule_base.weights[w->rule_base.count++] = weight;
}

static world random_world(int n, bool transfers)
{
    world w = new_world(n);
    for (int i = 0; i < n * CLASSES; i++)
        w.guards[i] = ns_random_unit(&test_random);
    for (int cell = 0; cell < n * n * PREDICATES; cell++) {
        bool diagonal = cell / PREDICATES % (n + 1) == 0;
        w.neural_logits[cell] = ns_random_normal(&test_random);
        w.truth[cell] = diagonal || !test_between(0, 3) ? 0 : ns_random_unit(&test_random);
    }
    w.rule_base.biases = test_normals(PREDICATES);
    w.rule_base.offsets = test_normals(PREDICATES);
    w.rule_base.rule_gains = test_normals(PREDICATES);
    w.rule_base.perception_gains = test_normals(PREDICATES);
    static float shares[] = {1, 0, 0, 0, 1, 0, 0.25f, 0.75f, 0};
    w.rule_base.shares = transfers ? shares : NULL;
    while (w.rule_base.count < MAX_RULES) {
        ns_rule rule = {.head = test_between(0, PREDICATES - 1),
                        .shape = test_between(0, NS_RULE_SHAPES - 1)};
        for (int slot = 0; slot < ns_rule_atoms(rule.shape); slot++)
            rule.atoms[slot] = test_between(0, NEUTRAL);
        for (int v = 0; v < ns_rule_guards(rule.shape); v++)
            rule.guards[v] = test_between(0, ANY);
        for (int slot = test_between(0, 2); slot-- > 0;)
            rule.conditions[slot] = ns_condition_code(
                (ns_rule_condition){test_between(0, NS_IS_OF_CLASS), test_between(0, 1),
                                    test_between(0, 1), test_between(0, 1)});
        if (ns_rule_normalise(&rule, PREDICATES, CLASSES))
            add_rule(&w, rule, 3 * ns_random_normal(&test_random));
    }
    conclude(&w);
    return w;
}

static ns_status choose(world *w, ns_triplet_choice choice, ns_error *err)
{
    free(w->graph.triplets);
    return ns_choose_triplets(&w->graph, &choice, err);
}

static bool is_best_path(const world *w, const ns_explanation *e, const ns_rule_firing *firing)
{
    const ns_rule *rule = &w->rule_base.rules[firing->rule];
    int s = e->triplet.subject, o = e->triplet.object, last = ns_rule_guards(rule->shape) - 1;
    double product = path_product(w, rule, firing->entities);
    return firing->entities[0] == s && firing->entities[last] == o &&
           fabs(product - body(w, rule, s, o)) + fabs(product - firing->body) < 1e-12;
}

TEST(terms_add_up_to_the_logit_along_the_best_paths)
{
    for (int n = 2; n <= 5; n++) {
        ns_error err;
        ns_reasoning reasoning;
        world w = random_world(n, n % 2);
        ASSERT_OK(choose(&w, (ns_triplet_choice){.top_k = 1000}, &err));
        CU_ASSERT_EQUAL(w.graph.count, n * (n - 1) * PREDICATES);
        ASSERT_OK(ns_reasoning_trace(&reasoning, &w.graph, &w.rule_base, 2 * n, &err));
        int shown = 0, wrong = 0;
        for (int i = 0; i < w.graph.count; i++) {
            const ns_explanation *e = &reasoning.explanations[i];
            double sum = e->perception + e->biases + e->others.contribution +
                         e->priors.contribution + e->circular.contribution,
                   before = INFINITY;
            for (int f = 0; f < e->firing_count; f++, shown++) {
                wrong += !is_best_path(&w, e, &e->firings[f]);
                wrong += fabs(e->firings[f].contribution) > before || f >= 2 * n;
                before = fabs(e->firings[f].contribution);
                sum += e->firings[f].contribution;
            }
            const ns_ranked_triplet *t = &e->triplet;
            wrong += fabs(sum - w.fused_logits[at(&w, t->predicate, t->subject, t->object)]) > 2e-6;
        }
        CU_ASSERT(wrong == 0 && shown > w.graph.count);
        ns_reasoning_free(&reasoning);

        const ns_ranked_triplet *last = &w.graph.triplets[w.graph.count - 1];
        w.fused_logits[at(&w, last->predicate, last->subject, last->object)] += 0.01f;
        CU_ASSERT(ns_reasoning_trace(&reasoning, &w.graph, &w.rule_base, 3, &err) == NS_FAILED);
        CU_ASSERT_PTR_NOT_NULL(strstr(err.message, "but the model gave"));
        ns_reasoning_free(&reasoning);
        free(w.graph.triplets);
    }
}

/* Entities 2 and 4 both lead from 0 to 1. So would 0 itself, if a path could return there. */
static world dressed_world(void)
{
    world w = new_world(5);
    w.truth[at(&w, WEAR, 0, 2)] = w.truth[at(&w, WEAR, 0, 4)] = 0.5f;
    w.truth[at(&w, HAS, 1, 2)] = w.truth[at(&w, HAS, 1, 4)] = 0.75f;
    w.truth[at(&w, NEAR, 0, 3)] = w.truth[at(&w, NEAR, 3, 0)] = w.truth[at(&w, NEAR, 0, 1)] = 1;
    w.neural_logits[at(&w, WEAR, 0, 1)] = 2;
    w.rule_base.perception_gains[WEAR] = 0.5f;
    w.rule_base.rule_gains[WEAR] = 2;
    w.rule_base.biases[WEAR] = -1;
    w.rule_base.offsets[WEAR] = 0.25f;
    add_rule(&w, (ns_rule){WEAR, NS_CHAIN_3, {NEAR, NEAR, NEAR}, .guards = {ANY, ANY, ANY, ANY}},
             9);
    add_rule(&w, (ns_rule){WEAR, NS_PAIR_RULE, {NEAR, NEUTRAL}, .guards = {ANY, COAT}}, -0.25f);
    add_rule(
        &w, (ns_rule){WEAR, NS_CHAIN_2, {WEAR, PREDICATES + HAS}, .guards = {PERSON, ANY, ANY}}, 4);
    static const ns_relation annotated = {0, 1, WEAR, 1};
    w.graph.scene.relations = &annotated;
    w.graph.scene.relation_count = 1;
    conclude(&w);
    return w;
}

/* Explains the best triplet. */
static const char *written(world *w, void (*write)(FILE *, const ns_reasoning *))
{
    ns_error err;
    ns_reasoning reasoning;
    ASSERT_OK(choose(w, (ns_triplet_choice){.top_k = 1}, &err));
    ASSERT_OK(ns_reasoning_trace(&reasoning, &w->graph, &w->rule_base, 3, &err));
    char *text = HOST(char, 1 << 16);
    FILE *out = fmemopen(text, 1 << 16, "w");
    write(out, &reasoning);
    fclose(out);
    ns_reasoning_free(&reasoning);
    free(w->graph.triplets);
    w->graph.triplets = NULL;
    return text;
}

TEST(the_text_shows_each_term_and_the_lowest_of_equal_entities)
{
    world w = dressed_world();
    CU_ASSERT_PTR_NOT_NULL(strstr(written(&w, ns_write_reasoning_text),
                                  "  person#4  box 40, 5 to 48, 50\n\n"
                                  "wear(person#0, coat#1): probability 0.852, annotated\n"
                                  "    +3.000  wear(x, y) <- person(x), wear(x, z), has(y, z)\n"
                                  "              weight 4 × body 0.375 × gain 2\n"
                                  "              1.000  person(person#0)\n"
                                  "              0.500  wear(person#0, person#2)\n"
                                  "              0.750  has(coat#1, person#2)\n"
                                  "    -0.500  wear(x, y) <- \"near, or far\"(x, y), coat(y)\n"
                                  "              weight -0.25 × body 1 × gain 2\n"
                                  "              1.000  \"near, or far\"(person#0, coat#1)\n"
                                  "              1.000  coat(coat#1)\n"
                                  "    +0.000  1 other rule\n"
                                  "    +1.000  perception: logit 2 × gain 0.5\n"
                                  "    -1.750  biases\n"
                                  "  --------\n"
                                  "    +1.750  logit\n"));
}

static int32_t code(ns_condition_kind kind, int name, bool negated)
{
    return ns_condition_code((ns_rule_condition){kind, name, .negated = negated});
}

TEST(rivals_are_named_and_class_priors_stand_apart)
{
    world w = new_world(4);
    w.truth[at(&w, WEAR, 0, 1)] = 0.6f;
    w.truth[at(&w, WEAR, 0, 3)] = 0.2f;
    w.truth[at(&w, WEAR, 2, 1)] = 0.1f;
    w.rule_base.perception_gains[WEAR] = w.rule_base.rule_gains[WEAR] = 1;
    add_rule(&w, (ns_rule){WEAR, NS_PAIR_RULE, {NEUTRAL, NEUTRAL}, .guards = {PERSON, COAT}}, 5);
    add_rule(&w,
             (ns_rule){WEAR,
                       NS_PAIR_RULE,
                       {NEUTRAL, NEUTRAL},
                       {ANY, ANY},
                       {code(NS_BEST_OBJECT, WEAR, false), code(NS_OTHER_SUBJECT, WEAR, true)}},
             2);
    conclude(&w);
    CU_ASSERT_PTR_NOT_NULL(strstr(
        written(&w, ns_write_reasoning_text),
        "    +0.711  wear(x, y) <- wear(x, best y), not wear(_, y)\n"
        "              weight 2 × body 0.3553\n"
        "              0.750  wear(person#0, best coat#1): it has 0.600, and the strongest other "
        "is coat#3, at 0.200\n"
        "              0.474  not wear(_, coat#1): the strongest other is person#2, at 0.100\n"
        "    +5.000  class priors: 1 rule\n"
        "    +0.000  perception\n"));
    const char *svg = written(&w, ns_write_reasoning_svg);
    CU_ASSERT(strstr(svg, ">wear 0.20<") && strstr(svg, ">wear 0.10<") &&
              strstr(svg, ">class priors: 1 rule<"));
}

/* Whether the links of the rules shown lead from a triplet back to it. */
static bool has_circle(const world *w, const ns_reasoning *reasoning)
{
    int cells = w->n * w->n * PREDICATES;
    bool *leads = HOST(bool, cells *cells), circle = false;
    for (const ns_explanation *e = reasoning->explanations;
         e < reasoning->explanations + w->graph.count; e++) {
        int from = at(w, e->triplet.predicate, e->triplet.subject, e->triplet.object);
        for (const ns_rule_firing *f = e->firings; f < e->firings + e->firing_count; f++) {
            for (int i = 0; f->contribution > 0 && i < f->literal_count; i++) {
                if (f->literals[i].arity == 1 || f->literals[i].negated)
                    continue;
                int to =
                    at(w, f->literals[i].name, f->ground[i].entities[0], f->ground[i].entities[1]);
                leads[from * cells + to] |= to != from;
            }
        }
    }
    for (int via = 0; via < cells; via++) {
        for (int link = 0; link < cells * cells; link++)
            leads[link] |= leads[link / cells * cells + via] && leads[via * cells + link % cells];
        circle |= leads[via * cells + via];
    }
    return circle;
}

TEST(the_reasons_of_a_scene_form_no_circle)
{
    ns_error err;
    ns_reasoning reasoning;
    world w = new_world(2);
    w.truth[at(&w, WEAR, 0, 1)] = w.truth[at(&w, HAS, 0, 1)] = 0.5f;
    w.rule_base.rule_gains[WEAR] = w.rule_base.rule_gains[HAS] = 1;
    add_rule(&w, (ns_rule){WEAR, NS_PAIR_RULE, {HAS, NEUTRAL}, .guards = {ANY, ANY}}, 3);
    add_rule(&w, (ns_rule){HAS, NS_PAIR_RULE, {WEAR, NEUTRAL}, .guards = {ANY, ANY}}, 1);
    conclude(&w);
    ASSERT_OK(choose(&w, (ns_triplet_choice){.top_k = 2}, &err));
    ASSERT_OK(ns_reasoning_trace(&reasoning, &w.graph, &w.rule_base, 3, &err));
    const ns_explanation *wear = reasoning.explanations, *has = wear + 1;
    CU_ASSERT(wear->firing_count == 1 && wear->circular.count == 0);
    CU_ASSERT(has->firing_count == 0 && has->circular.contribution == 0.5);
    ns_reasoning_free(&reasoning);
    free(w.graph.triplets);

    for (int n = 3; n <= 4; n++) {
        w = random_world(n, false);
        ASSERT_OK(choose(&w, (ns_triplet_choice){.top_k = 1000}, &err));
        ASSERT_OK(ns_reasoning_trace(&reasoning, &w.graph, &w.rule_base, MAX_RULES, &err));
        int circular = 0;
        for (int i = 0; i < w.graph.count; i++)
            circular += reasoning.explanations[i].circular.count;
        CU_ASSERT(circular > 0 && !has_circle(&w, &reasoning));
        ns_reasoning_free(&reasoning);
        free(w.graph.triplets);
    }
}

TEST(a_detected_triplet_is_annotated_through_its_matches)
{
    world w = dressed_world();
    ns_entity detected[5] = {
        {.match = 1}, {.match = 0}, {.match = -1}, {.match = -1}, {.match = 2}};
    w.graph.detected = true;
    w.graph.scene.detected = (ns_entities){.count = 5, .list = detected};
    CU_ASSERT(ns_triplet_is_annotated(&w.graph, &(ns_ranked_triplet){1, 0, WEAR, 0}));
    CU_ASSERT(!ns_triplet_is_annotated(&w.graph, &(ns_ranked_triplet){1, 0, HAS, 0}));
    CU_ASSERT(!ns_triplet_is_annotated(&w.graph, &(ns_ranked_triplet){1, 2, WEAR, 0}));
    w.entities[0].score = 0.5f;
    w.entities[2].score = w.entities[3].score = w.entities[4].score = 0.25f;
    const char *text = written(&w, ns_write_reasoning_text);
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "to 8, 50; score 0.500; annotated as coat\n"));
    CU_ASSERT_PTR_NOT_NULL(strstr(text, "probability 0.852, score 0.426, not annotated\n"));
}

TEST(a_pattern_picks_entities_by_number_class_or_label)
{
    static const struct {
        const char *pattern;
        bool graph_constraint;
        int count;
        ns_ranked_triplet best;
    } cases[] = {{"3,has,0", true, 1, {3, 0, HAS, 0}},
                 {"coat , near, or far , person#2", true, 2, {1, 2, NEAR, 0}},
                 {"0,,coat", true, 2, {0, 1, WEAR, 0}},
                 {"0,,coat", false, 6, {0, 1, WEAR, 0}},
                 {",has,", true, 20, {0, 1, HAS, 0}}};
    ns_error err;
    world w = dressed_world();
    for (int i = 0; i < NS_COUNT(cases); i++) {
        ns_triplet_choice choice = {100, 0, cases[i].graph_constraint, cases[i].pattern};
        ASSERT_OK(choose(&w, choice, &err));
        CU_ASSERT_EQUAL(w.graph.count, cases[i].count);
        CU_ASSERT(memcmp(w.graph.triplets, &cases[i].best, 3 * sizeof(int32_t)) == 0);
    }
    ASSERT_OK(choose(&w, (ns_triplet_choice){.top_k = 100, .min_score = 0.6}, &err));
    CU_ASSERT_EQUAL(w.graph.count, 1);
    const char *const faults[][2] = {{"0,wear", "expected SUBJECT,PREDICATE,OBJECT"},
                                     {"0,wear,5", "no entity 5; it has person#0, coat#1, "},
                                     {"coat#0,wear,1", "no entity coat#0"},
                                     {"0,waer,1", "did you mean wear?"},
                                     {"1,wear,coat#1", "two different entities"}};
    for (int i = 0; i < NS_COUNT(faults); i++)
        ASSERT_REFUSED(choose(&w, (ns_triplet_choice){1, .pattern = faults[i][0]}, &err),
                       faults[i][1]);
    free(w.graph.triplets);
}

static void write_exports(FILE *out, const ns_reasoning *reasoning)
{
    ns_write_graph_json(out, reasoning->graph);
    ns_write_graph_triples(out, reasoning->graph);
    ns_write_graph_dot(out, reasoning->graph);
}

TEST(names_stay_text_in_every_form)
{
    const ns_scene_vocabulary odd = {
        .classes = {CLASSES, (const char *const[]){ODD_NAME, "coat"}},
        .predicates = {PREDICATES, (const char *const[]){ODD_NAME, "has", "near"}}};
    world w = dressed_world();
    w.graph.vocabulary = &odd;
    w.graph.scene.id = w.graph.source = ODD_NAME;
    const char *svg = written(&w, ns_write_reasoning_svg), *exports = written(&w, write_exports);
    CU_ASSERT(strstr(svg, ">=&lt;b&gt;&amp;&quot;\\N\\x1b#2<") && !strstr(svg, "<b>"));
    CU_ASSERT(!strchr(svg, '\x1b') && !strchr(exports, '\x1b'));
    CU_ASSERT_PTR_NULL(strchr(written(&w, ns_write_reasoning_text), '\x1b'));
    CU_ASSERT_PTR_NOT_NULL(strstr(exports, ",\"'=<b>&\"\"\\N\\x1b\",1,\"coat\",0.8519528,"));
    CU_ASSERT_PTR_NOT_NULL(strstr(exports, "0 -> 1 [label=\"=<b>&amp;\\\"\\\\N\\\\x1b 0.85\"];"));

    ns_error err;
    ns_fields fields;
    const char *json = written(&w, ns_write_reasoning_json);
    ASSERT_OK(ns_fields_read_json(&fields, test_file("odd.json", json, strlen(json)), &err));
    CU_ASSERT_STRING_EQUAL(ns_field_text(&fields, "image"), ODD_NAME);
    ns_fields_free(&fields);
}

TEST(scenes_without_a_pair_or_an_extent_are_still_drawn)
{
    for (int n = 0; n <= 2; n++) {
        world w = new_world(n);
        w.graph.scene.width = w.graph.scene.height = 0;
        memset(w.entities, 0, (size_t)n * sizeof *w.entities);
        const char *svg = written(&w, ns_write_reasoning_svg);
        CU_ASSERT(strstr(svg, "</svg>") && !strstr(svg, "nan") && !strstr(svg, "inf"));
        CU_ASSERT_EQUAL(strstr(svg, "person#0") != NULL, n > 0);
        CU_ASSERT_EQUAL(strstr(written(&w, ns_write_reasoning_text), "No triplet") != NULL, n < 2);
    }
}
