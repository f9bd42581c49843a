#include "neurorule/output/reasoning.h"

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"
#include "neurorule/advice.h"
#include "neurorule/output/graphs.h"
#include "neurorule/output/reasoning_words.h"
#include "neurorule/output/rules.h"

#define INDENT "            "

static void print_entity(FILE *out, const ns_scene_graph *graph, int place, const char *label,
                         int width)
{
    const ns_entity *entity = &graph->prediction.entities.list[place];
    const float *box = entity->box;
    fprintf(out, "  %s%*s  box %.0f, %.0f to %.0f, %.0f", label, width - ns_text_width(label), "",
            box[0], box[1], box[2], box[3]);
    if (entity->score < 1)
        fprintf(out, "; score %.3f", entity->score);
    int annotated = ns_annotated_entity(graph, place);
    int category = annotated < 0 ? -1 : graph->scene.annotated.list[annotated].category;
    if (category >= 0 && category != entity->category) {
        char *name = ns_printable(graph->vocabulary->classes.names[category]);
        fprintf(out, "; annotated as %s", name);
        free(name);
    }
    fputc('\n', out);
}

static void print_scene(FILE *out, const ns_scene_graph *graph)
{
    int count = graph->prediction.entities.count, width = 0;
    char *title = ns_scene_title(graph);
    fprintf(out, "%s, %d × %d, with %d %s%s\n", title, graph->scene.width, graph->scene.height,
            count, graph->detected ? "detected " : "", count == 1 ? "entity" : "entities");
    char *labels[NS_MAX_ENTITIES];
    for (int i = 0; i < count; i++) {
        labels[i] = ns_entity_label(graph, i);
        width = NS_MAX(width, ns_text_width(labels[i]));
    }
    for (int i = 0; i < count; i++) {
        print_entity(out, graph, i, labels[i], width);
        free(labels[i]);
    }
    free(title);
}

static void print_term(FILE *out, double value, const char *text)
{
    fprintf(out, "  %+8.3f  %s\n", value, text);
}

static void print_firing(FILE *out, const ns_reasoning *reasoning, const ns_explanation *e,
                         const ns_rule_firing *firing)
{
    const ns_scene_graph *graph = reasoning->graph;
    char *rule = ns_rule_text(&reasoning->rule_base->rules[firing->rule], graph->vocabulary);
    print_term(out, firing->contribution, rule);
    fprintf(out, INDENT "  %s\n", ns_factors_text(reasoning, e, firing).text);
    for (int i = 0; i < firing->literal_count; i++) {
        char *fact = ns_ground_literal_text(graph, firing, i);
        fprintf(out, INDENT "  %.3f  %s\n", firing->ground[i].truth, fact);
        free(fact);
    }
    char *without = ns_ablation_text(graph, e, firing);
    if (without)
        fprintf(out, INDENT "  %s\n", without);
    free(without);
    free(rule);
}

void ns_write_reasoning_text(FILE *out, const ns_reasoning *reasoning)
{
    const ns_scene_graph *graph = reasoning->graph;
    print_scene(out, graph);
    if (graph->count == 0)
        fputs("\nNo triplet: that takes two entities.\n", out);
    for (int i = 0; i < graph->count; i++) {
        const ns_explanation *e = &reasoning->explanations[i];
        char *triplet = ns_triplet_text(graph, &e->triplet);
        fprintf(out, "\n%s: %s\n", triplet, ns_probability_text(graph, &e->triplet).text);
        for (int f = 0; f < e->firing_count; f++)
            print_firing(out, reasoning, e, &e->firings[f]);
        ns_logit_term terms[NS_SUMMED_TERMS];
        for (int t = 0, count = ns_summed_terms(reasoning, e, terms); t < count; t++)
            print_term(out, terms[t].value, terms[t].text.text);
        fputs("  --------\n", out);
        print_term(out, e->logit, "logit");
        free(triplet);
    }
    const char *advice = reasoning->rule_base->advice;
    if (advice && *advice)
        fprintf(out, "\n%s", advice);
}

/* null for none. */
static void add_entity(ns_json *json, const char *key, int entity)
{
    if (entity < 0)
        ns_json_real(json, key, NAN);
    else
        ns_json_int(json, key, entity);
}

static void add_literals(ns_json *json, const ns_scene_vocabulary *vocabulary,
                         const ns_rule_firing *firing)
{
    ns_json_array(json, "atoms");
    for (int i = 0; i < firing->literal_count; i++) {
        ns_literal literal = firing->literals[i];
        const ns_ground_literal *g = &firing->ground[i];
        ns_json_object(json, NULL);
        if (literal.arity == 1) {
            ns_json_text(json, "class", vocabulary->classes.names[literal.name]);
            ns_json_int(json, "entity", g->entities[0]);
        } else {
            add_entity(json, "subject", g->entities[0]);
            ns_json_text(json, "predicate", vocabulary->predicates.names[literal.name]);
            add_entity(json, "object", g->entities[1]);
        }
        ns_json_literal_marks(json, literal);
        if (literal.best[0] || literal.best[1]) {
            ns_json_real(json, "own_truth", g->relation);
            add_entity(json, "rival", g->rival);
            ns_json_real(json, "rival_truth", g->rival_relation);
        }
        ns_json_real(json, "truth", g->truth);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
}

static void add_sum(ns_json *json, const char *key, ns_rule_sum sum)
{
    ns_json_object(json, key);
    ns_json_real(json, "contribution", sum.contribution);
    ns_json_int(json, "count", sum.count);
    ns_json_end_object(json);
}

static void add_firing(ns_json *json, const ns_reasoning *reasoning, const ns_explanation *e,
                       const ns_rule_firing *firing)
{
    const ns_rule *rule = &reasoning->rule_base->rules[firing->rule];
    char *text = ns_rule_text(rule, reasoning->graph->vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "contribution", firing->contribution);
    ns_json_real(json, "weight", reasoning->rule_base->weights[firing->rule]);
    ns_json_real(json, "body", firing->body);
    ns_json_real(json, "gain", e->rule_gain);
    ns_json_real(json, "share", firing->share);
    ns_json_ints(json, "path", firing->entities, ns_rule_guards(rule->shape));
    add_literals(json, reasoning->graph->vocabulary, firing);
    if (firing->without.known) {
        ns_json_object(json, "without");
        ns_json_bool(json, "predicted", firing->without.predicted);
        ns_json_real(json, "probability", firing->without.probability);
        ns_json_text(json, "predicate",
                     reasoning->graph->vocabulary->predicates.names[firing->without.winner]);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
    free(text);
}

static void add_explanation(ns_json *json, const ns_reasoning *reasoning, const ns_explanation *e)
{
    ns_json_object(json, NULL);
    ns_json_triplet(json, reasoning->graph, &e->triplet);
    ns_json_bool(json, "annotated", ns_triplet_is_annotated(reasoning->graph, &e->triplet));
    ns_json_bool(json, "predicted", e->predicted);
    ns_json_real(json, "logit", e->logit);
    ns_json_array(json, "rules");
    for (int f = 0; f < e->firing_count; f++)
        add_firing(json, reasoning, e, &e->firings[f]);
    ns_json_end_array(json);
    add_sum(
        json, "other_rules",
        (ns_rule_sum){e->others.contribution + e->priors.contribution + e->circular.contribution,
                      e->others.count + e->priors.count + e->circular.count});
    add_sum(json, "class_priors", e->priors);
    add_sum(json, "circular", e->circular);
    ns_json_object(json, "perception");
    ns_json_real(json, "contribution", e->perception);
    ns_json_real(json, "logit", e->neural_logits);
    ns_json_real(json, "gain", e->perception_gain);
    ns_json_end_object(json);
    ns_json_real(json, "biases", e->biases);
    ns_json_real(json, "residual", e->residual);
    ns_json_end_object(json);
}

void ns_write_reasoning_json(FILE *out, const ns_reasoning *reasoning)
{
    ns_json *json = ns_json_new(true);
    ns_json_scene(json, reasoning->graph);
    ns_json_int(json, "annotated_relations", reasoning->graph->scene.relation_count);
    ns_json_advice(json, reasoning->rule_base->advice);
    ns_json_array(json, "triplets");
    for (int i = 0; i < reasoning->graph->count; i++)
        add_explanation(json, reasoning, &reasoning->explanations[i]);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
}
