#include "neurorule/inference/scene_graph.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"
#include "io/lines.h"
#include "kernels/neurorule/scenes.h"

#define UNRANKED (-1.0f)

typedef struct {
    bool subjects[NS_MAX_ENTITIES], objects[NS_MAX_ENTITIES];
    int predicate; /* −1 for all */
} filter;

double ns_triplet_probability(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    int64_t place = ns_triplet_place(graph, triplet->subject, triplet->object, triplet->predicate);
    return 1 / (1 + exp(-(double)graph->prediction.fused_logits[place]));
}

int ns_annotated_entity(const ns_scene_graph *graph, int entity)
{
    return graph->detected ? graph->scene.detected.list[entity].match : entity;
}

bool ns_triplet_is_annotated(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    int subject = ns_annotated_entity(graph, triplet->subject);
    int object = ns_annotated_entity(graph, triplet->object);
    for (int i = 0; i < graph->scene.relation_count; i++) {
        const ns_relation *known = &graph->scene.relations[i];
        if (known->subject == subject && known->object == object &&
            known->predicate == triplet->predicate)
            return true;
    }
    return false;
}

const char *ns_entity_class(const ns_scene_graph *graph, int entity)
{
    return graph->vocabulary->classes.names[graph->prediction.entities.list[entity].category];
}

char *ns_entity_label(const ns_scene_graph *graph, int entity)
{
    char *name = ns_printable(ns_entity_class(graph, entity));
    char *label = ns_format("%s#%d", name, entity);
    free(name);
    return label;
}

/* Returns whether any fits. The labels go into `known`, for a message. */
static bool mark_entities(const ns_scene_graph *graph, const char *word, bool *fits, FILE *known)
{
    bool any = false;
    for (int i = 0; i < graph->prediction.entities.count; i++) {
        char *label = ns_entity_label(graph, i);
        const char *number = strrchr(label, '#') + 1;
        fits[i] = !*word || strcmp(word, label) == 0 || strcmp(word, number) == 0 ||
                  strcmp(word, ns_entity_class(graph, i)) == 0;
        any |= fits[i];
        fprintf(known, "%s%s", i ? ", " : "", label);
        free(label);
    }
    return any;
}

static ns_status find_entities(const ns_scene_graph *graph, const char *word, bool *fits,
                               ns_error *err)
{
    ns_text_builder builder;
    bool any = mark_entities(graph, word, fits, ns_text_begin(&builder));
    char *known = ns_text_end(&builder);
    ns_status status = any ? NS_OK
                           : ns_fail(err, NS_BAD_INPUT, "the image has no entity %.80s; it has %s",
                                     word, *known ? known : "none");
    free(known);
    return status;
}

static ns_status find_predicate(const ns_names *names, const char *word, int *found, ns_error *err)
{
    *found = *word ? ns_name_number(names, word) : -1;
    if (*found >= 0 || !*word)
        return NS_OK;
    ns_suggestion suggestion = {.word = word};
    for (int i = 0; i < names->count; i++)
        ns_suggest(&suggestion, names->names[i]);
    return ns_fail(err, NS_BAD_INPUT, "unknown predicate %.80s; did you mean %.200s?", word,
                   suggestion.nearest);
}

/* Cuts the pattern up. */
static ns_status read_pattern(const ns_scene_graph *graph, char *pattern, filter *wanted,
                              ns_error *err)
{
    char *first = strchr(pattern, ','), *last = strrchr(pattern, ',');
    if (first == last)
        return ns_fail(err, NS_BAD_INPUT,
                       "expected SUBJECT,PREDICATE,OBJECT, such as person,wear,3; a part may be "
                       "empty");
    *first = *last = '\0';
    NS_TRY(find_entities(graph, ns_trim(pattern), wanted->subjects, err));
    NS_TRY(find_entities(graph, ns_trim(last + 1), wanted->objects, err));
    return find_predicate(&graph->vocabulary->predicates, ns_trim(first + 1), &wanted->predicate,
                          err);
}

typedef enum { ALL_PREDICATES, LEARNED, DEFINED } predicate_set;

static int rank(const ns_scene_graph *graph, const filter *wanted, predicate_set set, int k,
                ns_ranked_triplet *top)
{
    const ns_scene_prediction *prediction = &graph->prediction;
    const ns_scene_pairs *pairs = &prediction->pairs;
    int64_t predicates = graph->vocabulary->predicates.count;
    float *probabilities = NS_NEW(float, ns_pair_count(pairs) * predicates);
    for (int s = 0; s < pairs->entities; s++) {
        for (int row = ns_first_row(pairs, s); row < ns_first_row(pairs, s + 1); row++) {
            bool pair_fits =
                !wanted || (wanted->subjects[s] && wanted->objects[ns_object_in(pairs, s, row)]);
            for (int p = 0; p < predicates; p++) {
                int64_t at = row * predicates + p;
                bool fits = pair_fits &&
                            (!wanted || wanted->predicate < 0 || wanted->predicate == p) &&
                            (set == ALL_PREDICATES ||
                             (set == DEFINED) == (graph->defined && graph->defined[p]));
                /* A definition whose bodies are false says nothing, unless it is asked for. */
                fits &= set != DEFINED || (wanted && wanted->predicate == p) ||
                        prediction->fused_logits[at] > ns_defined_logit(0) + 0.01f;
                probabilities[at] = fits ? 1 / (1 + expf(-prediction->fused_logits[at])) : UNRANKED;
            }
        }
    }
    int count = ns_rank_triplets(&prediction->entities, pairs, probabilities, (int)predicates,
                                 set == LEARNED, k, top);
    free(probabilities);
    return count;
}

/* Merges the ranking of the defined predicates into the graph's. */
static void add_defined(ns_scene_graph *graph, const filter *wanted, int k)
{
    ns_ranked_triplet *learned = ns_duplicate(graph->triplets, graph->count, sizeof *learned);
    ns_ranked_triplet *defined = NS_NEW(ns_ranked_triplet, k);
    int first = graph->count, second = rank(graph, wanted, DEFINED, k, defined);
    graph->count = NS_MIN(first + second, k);
    for (int a = 0, b = 0; a + b < graph->count;) {
        bool from_learned = b == second || (a < first && learned[a].score >= defined[b].score);
        graph->triplets[a + b] = from_learned ? learned[a] : defined[b];
        ++*(from_learned ? &a : &b);
    }
    free(learned);
    free(defined);
}

ns_status ns_choose_triplets(ns_scene_graph *graph, const ns_triplet_choice *choice, ns_error *err)
{
    graph->count = 0;
    graph->triplets = NS_NEW(ns_ranked_triplet, choice->top_k);
    filter wanted = {0};
    if (choice->pattern) {
        char *pattern = ns_format("%s", choice->pattern);
        ns_status status = read_pattern(graph, pattern, &wanted, err);
        free(pattern);
        NS_TRY(status);
    }
    const filter *used = choice->pattern ? &wanted : NULL;
    graph->count = rank(graph, used, choice->graph_constraint ? LEARNED : ALL_PREDICATES,
                        choice->top_k, graph->triplets);
    if (choice->graph_constraint && graph->defined)
        add_defined(graph, used, choice->top_k);
    if (choice->pattern && graph->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "subject and object must be two different entities%s",
                       graph->prediction.pairs.firsts ? ", whose pair rules.pairs_per_entity keeps"
                                                      : "");
    while (graph->count > 0 && graph->triplets[graph->count - 1].score < choice->min_score)
        graph->count--;
    return NS_OK;
}
