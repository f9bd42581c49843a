#include "neurorule/output/reasoning.h"

#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "neurorule/output/graphs.h"

#define INDENT "            "

/* `second` is ignored for a class. */
static char *fact_text(const ns_scene_graph *graph, int arity, int name, int first, int second)
{
    const ns_scene_vocabulary *vocabulary = graph->vocabulary;
    char *word =
        ns_name_text((arity == 1 ? vocabulary->classes : vocabulary->predicates).names[name]);
    char *from = ns_entity_label(graph, first), *to = ns_entity_label(graph, second);
    char *text =
        arity == 1 ? ns_format("%s(%s)", word, from) : ns_format("%s(%s, %s)", word, from, to);
    free(word);
    free(from);
    free(to);
    return text;
}

char *ns_triplet_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    return fact_text(graph, 2, triplet->predicate, triplet->subject, triplet->object);
}

ns_short_text ns_standing_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    ns_short_text out;
    const ns_entity *entities = graph->prediction.entities.list;
    char score[32] = "";
    if (entities[triplet->subject].score < 1 || entities[triplet->object].score < 1)
        snprintf(score, sizeof score, ", score %.3f", triplet->score);
    snprintf(out.text, sizeof out.text, "probability %.3f%s, %s",
             ns_triplet_probability(graph, triplet), score,
             ns_triplet_is_annotated(graph, triplet) ? "annotated"
             : graph->scene.relation_count > 0       ? "not annotated"
                                                     : "in an image without annotated relations");
    return out;
}

ns_short_text ns_factors_text(const ns_reasoning *reasoning, const ns_explanation *explanation,
                              const ns_rule_firing *firing)
{
    ns_short_text out;
    const ns_rule_book *book = reasoning->book;
    int predicate = explanation->triplet.predicate;
    char share[32] = "";
    if (book->rules[firing->rule].head != predicate)
        snprintf(share, sizeof share, " × borrowed share %.3g", firing->share);
    snprintf(out.text, sizeof out.text, "weight %.4g × body %.4g × gain %.4g%s",
             book->weights[firing->rule], firing->body, book->rule_gains[predicate], share);
    return out;
}

ns_short_text ns_perception_text(const ns_reasoning *reasoning, const ns_explanation *explanation)
{
    ns_short_text out;
    snprintf(out.text, sizeof out.text, "perception: logit %.4g × gain %.4g",
             explanation->neural_logits,
             reasoning->book->perception_gains[explanation->triplet.predicate]);
    return out;
}

ns_short_text ns_others_text(const ns_explanation *explanation)
{
    return ns_plural(explanation->other_count,
                     explanation->firing_count > 0 ? "other rule" : "rule");
}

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
    char *id = ns_printable(graph->scene.id), *source = ns_printable(graph->source);
    fprintf(out, "Image %s (%s), %d × %d, with %d %s%s\n", id, source, graph->scene.width,
            graph->scene.height, count, graph->detected ? "detected " : "",
            count == 1 ? "entity" : "entities");
    char *labels[NS_MAX_ENTITIES];
    for (int i = 0; i < count; i++) {
        labels[i] = ns_entity_label(graph, i);
        width = NS_MAX(width, ns_text_width(labels[i]));
    }
    for (int i = 0; i < count; i++) {
        print_entity(out, graph, i, labels[i], width);
        free(labels[i]);
    }
    free(id);
    free(source);
}

static void print_term(FILE *out, double value, const char *text)
{
    fprintf(out, "  %+8.3f  %s\n", value, text);
}

static void print_firing(FILE *out, const ns_reasoning *reasoning, const ns_explanation *e,
                         const ns_rule_firing *firing)
{
    const ns_scene_graph *graph = reasoning->graph;
    char *rule = ns_rule_text(&reasoning->book->rules[firing->rule], graph->vocabulary);
    print_term(out, firing->contribution, rule);
    fprintf(out, INDENT "  %s\n", ns_factors_text(reasoning, e, firing).text);
    for (int i = 0; i < firing->literal_count; i++) {
        ns_literal literal = firing->literals[i];
        char *fact =
            fact_text(graph, literal.arity, literal.name, firing->entities[literal.variables[0]],
                      firing->entities[literal.variables[1]]);
        fprintf(out, INDENT "  %.3f  %s\n", firing->truths[i], fact);
        free(fact);
    }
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
        fprintf(out, "\n%s: %s\n", triplet, ns_standing_text(graph, &e->triplet).text);
        for (int f = 0; f < e->firing_count; f++)
            print_firing(out, reasoning, e, &e->firings[f]);
        if (e->other_count > 0)
            print_term(out, e->others, ns_others_text(e).text);
        print_term(out, e->perception, ns_perception_text(reasoning, e).text);
        print_term(out, e->biases, "biases");
        fputs("  --------\n", out);
        print_term(out, e->logit, "logit");
        free(triplet);
    }
}

static void add_literals(ns_json *json, const ns_scene_vocabulary *vocabulary,
                         const ns_rule_firing *firing)
{
    ns_json_array(json, "atoms");
    for (int i = 0; i < firing->literal_count; i++) {
        ns_literal literal = firing->literals[i];
        int first = firing->entities[literal.variables[0]];
        ns_json_object(json, NULL);
        if (literal.arity == 1) {
            ns_json_text(json, "class", vocabulary->classes.names[literal.name]);
            ns_json_int(json, "entity", first);
        } else {
            ns_json_int(json, "subject", first);
            ns_json_text(json, "predicate", vocabulary->predicates.names[literal.name]);
            ns_json_int(json, "object", firing->entities[literal.variables[1]]);
        }
        ns_json_real(json, "truth", firing->truths[i]);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
}

static void add_firing(ns_json *json, const ns_reasoning *reasoning, int predicate,
                       const ns_rule_firing *firing)
{
    const ns_rule *rule = &reasoning->book->rules[firing->rule];
    char *text = ns_rule_text(rule, reasoning->graph->vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "contribution", firing->contribution);
    ns_json_real(json, "weight", reasoning->book->weights[firing->rule]);
    ns_json_real(json, "body", firing->body);
    ns_json_real(json, "gain", reasoning->book->rule_gains[predicate]);
    ns_json_real(json, "share", firing->share);
    ns_json_ints(json, "path", firing->entities, ns_rule_guards(rule->shape));
    add_literals(json, reasoning->graph->vocabulary, firing);
    ns_json_end_object(json);
    free(text);
}

static void add_explanation(ns_json *json, const ns_reasoning *reasoning, const ns_explanation *e)
{
    ns_json_object(json, NULL);
    ns_json_triplet(json, reasoning->graph, &e->triplet);
    ns_json_bool(json, "annotated", ns_triplet_is_annotated(reasoning->graph, &e->triplet));
    ns_json_real(json, "logit", e->logit);
    ns_json_array(json, "rules");
    for (int f = 0; f < e->firing_count; f++)
        add_firing(json, reasoning, e->triplet.predicate, &e->firings[f]);
    ns_json_end_array(json);
    ns_json_object(json, "other_rules");
    ns_json_real(json, "contribution", e->others);
    ns_json_int(json, "count", e->other_count);
    ns_json_end_object(json);
    ns_json_object(json, "perception");
    ns_json_real(json, "contribution", e->perception);
    ns_json_real(json, "logit", e->neural_logits);
    ns_json_real(json, "gain", reasoning->book->perception_gains[e->triplet.predicate]);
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
    ns_json_array(json, "triplets");
    for (int i = 0; i < reasoning->graph->count; i++)
        add_explanation(json, reasoning, &reasoning->explanations[i]);
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, out);
    free(text);
}
