#include "neurorule/output/reasoning_words.h"

#include "core/memory.h"
#include "core/printable.h"

char *ns_scene_title(const ns_scene_graph *graph)
{
    char *id = ns_printable(graph->scene.id), *source = ns_printable(graph->source);
    char *title = strcmp(id, source) == 0 ? ns_format("Image %s", id)
                                          : ns_format("Image %s (%s)", id, source);
    free(id);
    free(source);
    return title;
}

static void put_entity(FILE *out, const char *before, const ns_scene_graph *graph, int entity)
{
    char *label = ns_entity_label(graph, entity);
    fprintf(out, "%s%s", before, label);
    free(label);
}

static void put_fact(FILE *out, const ns_scene_graph *graph, ns_literal literal,
                     const int *entities)
{
    const ns_scene_vocabulary *vocabulary = graph->vocabulary;
    char *name = ns_name_text(
        (literal.arity == 1 ? vocabulary->classes : vocabulary->predicates).names[literal.name]);
    fprintf(out, "%s%s(", literal.negated ? "not " : "", name);
    for (int place = 0; place < literal.arity; place++) {
        fputs(place > 0 ? ", " : "", out);
        if (literal.variables[place] == NS_OTHER_ENTITY)
            fputc('_', out);
        else
            put_entity(out, literal.best[place] ? "best " : "", graph, entities[place]);
    }
    fputc(')', out);
    free(name);
}

char *ns_triplet_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    ns_text_builder text;
    put_fact(ns_text_begin(&text), graph, (ns_literal){2, .name = triplet->predicate},
             (int[]){triplet->subject, triplet->object});
    return ns_text_end(&text);
}

char *ns_ground_literal_text(const ns_scene_graph *graph, const ns_rule_firing *firing, int place)
{
    ns_literal literal = firing->literals[place];
    const ns_ground_literal *g = &firing->ground[place];
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    put_fact(out, graph, literal, g->entities);
    for (int end = 0; end < literal.arity; end++) {
        if (!literal.best[end] && literal.variables[end] != NS_OTHER_ENTITY)
            continue;
        int other = literal.best[end] ? g->rival : g->entities[end];
        fputs(": ", out);
        if (literal.best[end])
            fprintf(out, "it has %.3f, and ", g->relation);
        if (other < 0) {
            fputs("there is no other", out);
            continue;
        }
        put_entity(out, "the strongest other is ", graph, other);
        fprintf(out, ", at %.3f", literal.best[end] ? g->rival_relation : g->relation);
    }
    return ns_text_end(&text);
}

ns_short_text ns_probability_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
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
    const ns_rule_base *rule_base = reasoning->rule_base;
    int predicate = explanation->triplet.predicate;
    char gain[32] = "", share[32] = "";
    if (explanation->rule_gain != 1)
        snprintf(gain, sizeof gain, " × gain %.4g", explanation->rule_gain);
    if (rule_base->rules[firing->rule].head != predicate)
        snprintf(share, sizeof share, " × borrowed share %.3g", firing->share);
    snprintf(out.text, sizeof out.text, "weight %.4g × body %.4g%s%s",
             rule_base->weights[firing->rule], firing->body, gain, share);
    return out;
}

char *ns_ablation_text(const ns_scene_graph *graph, const ns_explanation *explanation,
                       const ns_rule_firing *firing)
{
    ns_ablation without = firing->without;
    if (!without.known)
        return NULL;
    static const char *const outcomes[2][2] = {
        {"not predicted either way", "it would be predicted"},
        {"no longer predicted", "still predicted"}};
    bool loses = without.loses_pair;
    const char *cause = loses ? " wins the pair" : without.predicted ? "" : "; others rank higher";
    char *winner = ns_name_text(graph->vocabulary->predicates.names[without.winner]);
    char *text = ns_format("without it: probability %.3f, %s%s%s%s", without.probability,
                           outcomes[explanation->predicted][without.predicted], loses ? "; " : "",
                           loses ? winner : "", cause);
    free(winner);
    return text;
}

static ns_logit_term term_of(double value, const char *label, const char *detail)
{
    ns_logit_term term = {.value = value};
    snprintf(term.text.text, sizeof term.text.text, "%s%.60s", label, detail);
    return term;
}

int ns_summed_terms(const ns_reasoning *reasoning, const ns_explanation *e,
                    ns_logit_term terms[NS_SUMMED_TERMS])
{
    int count = 0;
    if (e->circular.count > 0)
        terms[count++] =
            term_of(e->circular.contribution,
                    "circular, so no reason: ", ns_plural(e->circular.count, "rule").text);
    if (e->others.count > 0)
        terms[count++] =
            term_of(e->others.contribution, "",
                    ns_plural(e->others.count,
                              e->firing_count + e->circular.count > 0 ? "other rule" : "rule")
                        .text);
    if (e->priors.count > 0)
        terms[count++] = term_of(e->priors.contribution,
                                 "class priors: ", ns_plural(e->priors.count, "rule").text);
    if (reasoning->rule_base->defined && reasoning->rule_base->defined[e->triplet.predicate]) {
        terms[count++] =
            term_of(e->biases, "base: the probability is the sum of weight × body", "");
        return count;
    }
    char factors[64] = "";
    if (e->perception_gain != 1)
        snprintf(factors, sizeof factors, ": logit %.4g × gain %.4g", e->neural_logits,
                 e->perception_gain);
    terms[count++] = term_of(e->perception, "perception", factors);
    if (e->biases != 0)
        terms[count++] = term_of(e->biases, "biases", "");
    return count;
}
