#include "neurorule/inference/scene_graph.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"
#include "io/lines.h"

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

static float *filtered_probabilities(const ns_scene_graph *graph, const filter *wanted)
{
    int n = graph->prediction.entities.count, predicates = graph->vocabulary->predicates.count;
    float *probabilities = NS_NEW(float, (int64_t)n *n *predicates);
    for (int pair = 0; pair < n * n; pair++) {
        bool pair_fits = !wanted || (wanted->subjects[pair / n] && wanted->objects[pair % n]);
        for (int p = 0; p < predicates; p++) {
            int64_t at = (int64_t)pair * predicates + p;
            bool fits = pair_fits && (!wanted || wanted->predicate < 0 || wanted->predicate == p);
            probabilities[at] =
                fits ? 1 / (1 + expf(-graph->prediction.fused_logits[at])) : UNRANKED;
        }
    }
    return probabilities;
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
    float *probabilities = filtered_probabilities(graph, choice->pattern ? &wanted : NULL);
    graph->count = ns_rank_triplets(&graph->prediction.entities, probabilities,
                                    graph->vocabulary->predicates.count, choice->graph_constraint,
                                    choice->top_k, graph->triplets);
    free(probabilities);
    if (choice->pattern && graph->count == 0)
        return ns_fail(err, NS_BAD_INPUT, "subject and object must be two different entities");
    while (graph->count > 0 && graph->triplets[graph->count - 1].score < choice->min_score)
        graph->count--;
    return NS_OK;
}
