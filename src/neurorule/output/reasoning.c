#include "neurorule/output/reasoning.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"
#include "neurorule/output/graphs.h"
#include "neurorule/output/sketch.h"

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

/* "wear(person#0, shirt#3)" */
static char *triplet_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
{
    return fact_text(graph, 2, triplet->predicate, triplet->subject, triplet->object);
}

/* "probability 0.931, annotated" */
static ns_short_text probability_text(const ns_scene_graph *graph, const ns_ranked_triplet *triplet)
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

/* "weight 2.31 × body 0.412 × gain 0.87" */
static ns_short_text factors_text(const ns_reasoning *reasoning, const ns_explanation *explanation,
                                  const ns_rule_firing *firing)
{
    ns_short_text out;
    const ns_rule_base *rule_base = reasoning->rule_base;
    int predicate = explanation->triplet.predicate;
    char share[32] = "";
    if (rule_base->rules[firing->rule].head != predicate)
        snprintf(share, sizeof share, " × borrowed share %.3g", firing->share);
    snprintf(out.text, sizeof out.text, "weight %.4g × body %.4g × gain %.4g%s",
             rule_base->weights[firing->rule], firing->body, rule_base->rule_gains[predicate],
             share);
    return out;
}

/* "perception: logit 2.3 × gain 0.91" */
static ns_short_text perception_text(const ns_reasoning *reasoning,
                                     const ns_explanation *explanation)
{
    ns_short_text out;
    snprintf(out.text, sizeof out.text, "perception: logit %.4g × gain %.4g",
             explanation->neural_logits,
             reasoning->rule_base->perception_gains[explanation->triplet.predicate]);
    return out;
}

/* "11 other rules" */
static ns_short_text others_text(const ns_explanation *explanation)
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
    char *rule = ns_rule_text(&reasoning->rule_base->rules[firing->rule], graph->vocabulary);
    print_term(out, firing->contribution, rule);
    fprintf(out, INDENT "  %s\n", factors_text(reasoning, e, firing).text);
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
        char *triplet = triplet_text(graph, &e->triplet);
        fprintf(out, "\n%s: %s\n", triplet, probability_text(graph, &e->triplet).text);
        for (int f = 0; f < e->firing_count; f++)
            print_firing(out, reasoning, e, &e->firings[f]);
        if (e->other_count > 0)
            print_term(out, e->others, others_text(e).text);
        print_term(out, e->perception, perception_text(reasoning, e).text);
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
    const ns_rule *rule = &reasoning->rule_base->rules[firing->rule];
    char *text = ns_rule_text(rule, reasoning->graph->vocabulary);
    ns_json_object(json, NULL);
    ns_json_text(json, "text", text);
    ns_json_real(json, "contribution", firing->contribution);
    ns_json_real(json, "weight", reasoning->rule_base->weights[firing->rule]);
    ns_json_real(json, "body", firing->body);
    ns_json_real(json, "gain", reasoning->rule_base->rule_gains[predicate]);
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
    ns_json_real(json, "gain", reasoning->rule_base->perception_gains[e->triplet.predicate]);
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

/* The SVG has a panel for each triplet: the scene, and to its right the logit's terms. */

#define PADDING 16.0
#define ROW 24.0
#define VALUES_END (PADDING + NS_SKETCH_WIDTH + 64)
#define LONGEST_BAR 48.0
#define AXIS (VALUES_END + 10 + LONGEST_BAR)
#define WORDS (AXIS + LONGEST_BAR + 12)
#define SMALL_FONT 11.0

typedef struct {
    FILE *out;
    const ns_reasoning *reasoning;
    double y;       /* the middle of the next row */
    double right;   /* of all that has been drawn */
    double largest; /* the size of the panel's largest term */
} page;

static void put_words(page *p, double x, double y, ns_lettering lettering, const char *text)
{
    double size = lettering.size > 0 ? lettering.size : NS_SVG_FONT;
    ns_svg_text(p->out, x, y, lettering, text);
    p->right = fmax(p->right,
                    x + ns_svg_text_width(text) * size / NS_SVG_FONT * (lettering.bold ? 1.15 : 1));
}

static void draw_term(page *p, double value, const char *text, bool bold)
{
    char number[64];
    snprintf(number, sizeof number, "%+.3f", value);
    ns_svg_text(p->out, VALUES_END, p->y, (ns_lettering){NS_ANCHOR_END, .bold = bold}, number);
    double length = LONGEST_BAR * value / p->largest;
    ns_svg_rect(p->out, AXIS + fmin(0, length), p->y - 6, fabs(length), 12,
                (ns_paint){.fill = value < 0 ? "#bd1f01" : "#2a9d8f"});
    put_words(p, WORDS, p->y, (ns_lettering){.bold = bold}, text);
    p->y += ROW;
}

static char *literal_caption(const page *p, const ns_rule_firing *firing, int place)
{
    const ns_scene_vocabulary *vocabulary = p->reasoning->graph->vocabulary;
    ns_literal literal = firing->literals[place];
    const ns_names *names = literal.arity == 1 ? &vocabulary->classes : &vocabulary->predicates;
    return ns_truth_caption(names->names[literal.name], firing->truths[place]);
}

/* Lists the literals of this arity whose lowest variable is that one, and returns their count. */
static int literals_from(const ns_rule_firing *firing, int arity, int variable, int places[2])
{
    int count = 0;
    for (int i = 0; i < firing->literal_count; i++) {
        const int *ends = firing->literals[i].variables;
        if (firing->literals[i].arity == arity &&
            (arity == 1 ? ends[0] : NS_MIN(ends[0], ends[1])) == variable)
            places[count++] = i;
    }
    return count;
}

/* These two draw from x on, and return where they end. */

static double draw_variable(page *p, const ns_explanation *e, const ns_rule_firing *firing,
                            int variable, double x)
{
    const ns_scene_graph *graph = p->reasoning->graph;
    int entity = firing->entities[variable], guard[2];
    double width = ns_tag_width(graph, entity);
    char *caption =
        literals_from(firing, 1, variable, guard) ? literal_caption(p, firing, guard[0]) : NULL;
    if (caption) {
        width = fmax(width, ns_svg_text_width(caption) * SMALL_FONT / NS_SVG_FONT);
        ns_svg_text(p->out, x + width / 2, p->y + 19,
                    (ns_lettering){NS_ANCHOR_MIDDLE, .size = SMALL_FONT}, caption);
    }
    ns_sketch_tag(p->out, graph, entity, (ns_point){x + width / 2, p->y},
                  ns_role_colour(&e->triplet, entity));
    free(caption);
    return x + width;
}

/* A pair's second atom goes below its first. */
static double draw_atoms(page *p, const ns_rule_firing *firing, int variable, double x)
{
    int atoms[2], count = literals_from(firing, 2, variable, atoms);
    char *captions[2];
    double width = 24;
    for (int i = 0; i < count; i++) {
        captions[i] = literal_caption(p, firing, atoms[i]);
        width = fmax(width, ns_svg_text_width(captions[i]) * SMALL_FONT / NS_SVG_FONT + 30);
    }
    for (int i = 0; i < count; i++) {
        bool forward = firing->literals[atoms[i]].variables[0] == variable;
        double side = i == 0 ? -1 : 1, y = p->y + (count == 2 ? 5 * side : 0);
        double near = x + 5, far = x + width - 5;
        ns_sketch_arrow(p->out, (double[]){forward ? near : far, forward ? far : near},
                        (double[]){y, y}, 2, (ns_paint){.stroke = NS_PATH_COLOUR, .width = 1.3});
        ns_svg_text(p->out, x + width / 2, y + 9 * side,
                    (ns_lettering){NS_ANCHOR_MIDDLE, .size = SMALL_FONT}, captions[i]);
        free(captions[i]);
    }
    return x + width;
}

static void draw_firing(page *p, const ns_explanation *e, const ns_rule_firing *firing,
                        bool in_scene)
{
    const ns_rule *rule = &p->reasoning->rule_base->rules[firing->rule];
    char *text = ns_rule_text(rule, p->reasoning->graph->vocabulary);
    char *factors = ns_format("%s%s", factors_text(p->reasoning, e, firing).text,
                              in_scene ? "; dashed in the scene" : "");
    draw_term(p, firing->contribution, text, false);
    put_words(p, WORDS, p->y - 7, (ns_lettering){.colour = NS_FAINT, .size = SMALL_FONT}, factors);
    p->y += ROW + 2;
    double x = draw_variable(p, e, firing, 0, WORDS);
    for (int variable = 1; variable < ns_rule_guards(rule->shape); variable++)
        x = draw_variable(p, e, firing, variable, draw_atoms(p, firing, variable - 1, x));
    p->right = fmax(p->right, x);
    p->y += ROW + 20;
    free(text);
    free(factors);
}

static double largest_term(const ns_explanation *e)
{
    double largest = fmax(fmax(fabs(e->logit), fabs(e->others)), 0.001);
    largest = fmax(largest, fmax(fabs(e->perception), fabs(e->biases)));
    return e->firing_count > 0 ? fmax(largest, fabs(e->firings->contribution)) : largest;
}

static void draw_terms(page *p, const ns_explanation *e, const ns_rule_firing *in_scene)
{
    double top = p->y - ROW / 2;
    p->largest = largest_term(e);
    for (int f = 0; f < e->firing_count; f++)
        draw_firing(p, e, &e->firings[f], &e->firings[f] == in_scene);
    if (e->other_count > 0)
        draw_term(p, e->others, others_text(e).text, false);
    draw_term(p, e->perception, perception_text(p->reasoning, e).text, false);
    draw_term(p, e->biases, "biases", false);
    ns_svg_line(p->out, VALUES_END - 52, p->y - 9, WORDS + 40, p->y - 9,
                (ns_paint){.stroke = NS_SVG_INK});
    p->y += 6;
    draw_term(p, e->logit, "logit", true);
    ns_svg_line(p->out, AXIS, top, AXIS, p->y - ROW / 2,
                (ns_paint){.stroke = NS_FAINT, .opacity = 0.5});
}

/* The strongest of the rules that relate entities, or NULL. */
static const ns_rule_firing *strongest_path(const ns_explanation *e)
{
    for (int f = 0; f < e->firing_count; f++) {
        if (literals_from(&e->firings[f], 2, 0, (int[2]){0}) > 0)
            return &e->firings[f];
    }
    return NULL;
}

static void draw_panel(page *p, const ns_explanation *e)
{
    const ns_scene_graph *graph = p->reasoning->graph;
    char *triplet = triplet_text(graph, &e->triplet);
    put_words(p, PADDING + 24, p->y + 6, (ns_lettering){.size = 16, .bold = true}, triplet);
    put_words(p, PADDING + 24, p->y + 28, (ns_lettering){.size = 13},
              probability_text(graph, &e->triplet).text);
    free(triplet);
    const ns_rule_firing *path = strongest_path(e);
    double top = p->y + 38;
    double height = ns_sketch_scene(p->out, (ns_point){PADDING, top}, graph, &e->triplet, path);
    p->y = top + 32;
    draw_terms(p, e, path);
    p->y = fmax(p->y, top + height) + ROW;
}

void ns_write_reasoning_svg(FILE *out, const ns_reasoning *reasoning)
{
    const ns_scene_graph *graph = reasoning->graph;
    ns_text_builder builder; /* the size is known only afterwards */
    page p = {ns_text_begin(&builder), reasoning, PADDING + 8, .right = PADDING + NS_SKETCH_WIDTH};
    char *title = ns_format("Image %s (%s)", graph->scene.id, graph->source);
    put_words(&p, PADDING + 24, p.y, (ns_lettering){.colour = NS_FAINT}, title);
    p.y += ROW;
    if (graph->count == 0)
        p.y += ns_sketch_scene(p.out, (ns_point){PADDING, p.y}, graph, NULL, NULL);
    for (int i = 0; i < graph->count; i++)
        draw_panel(&p, &reasoning->explanations[i]);
    char *shapes = ns_text_end(&builder);
    ns_svg_begin(out, p.right + PADDING, p.y, title);
    ns_svg_rect(out, 0, 0, p.right + PADDING, p.y, (ns_paint){.fill = NS_SVG_PAPER});
    if (graph->image)
        ns_define_image(out, graph->image);
    fputs(shapes, out);
    ns_svg_end(out);
    free(shapes);
    free(title);
}
