#include "neurorule/output/reasoning_svg.h"

#include <math.h>

#include "core/memory.h"
#include "neurorule/output/reasoning_words.h"
#include "neurorule/output/sketch.h"

#define PADDING 16.0
#define ROW 24.0
#define NOTE_ROW 16.0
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
    return ns_truth_caption(names->names[literal.name], firing->ground[place].truth);
}

/* Lists the atoms or guards whose lowest variable is that one, and returns their count. */
static int literals_from(const ns_rule_firing *firing, int arity, int variable, int places[2])
{
    int count = 0;
    for (int i = 0; i < firing->literal_count; i++) {
        const int *ends = firing->literals[i].variables;
        if (firing->literals[i].arity == arity && !firing->literals[i].is_condition &&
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

/* Takes the text, which may be NULL. */
static void draw_note(page *p, ns_lettering lettering, char *text)
{
    if (!text)
        return;
    put_words(p, WORDS, p->y - 7, lettering, text);
    p->y += NOTE_ROW;
    free(text);
}

static void draw_path(page *p, const ns_explanation *e, const ns_rule_firing *firing, int variables)
{
    p->y += ROW + 2 - NOTE_ROW;
    double x = draw_variable(p, e, firing, 0, WORDS);
    for (int variable = 1; variable < variables; variable++)
        x = draw_variable(p, e, firing, variable, draw_atoms(p, firing, variable - 1, x));
    p->right = fmax(p->right, x);
    p->y += ROW + 18;
}

static void draw_firing(page *p, const ns_explanation *e, const ns_rule_firing *firing,
                        bool in_scene)
{
    const ns_scene_graph *graph = p->reasoning->graph;
    const ns_rule *rule = &p->reasoning->rule_base->rules[firing->rule];
    char *text = ns_rule_text(rule, graph->vocabulary);
    draw_term(p, firing->contribution, text, false);
    free(text);
    draw_note(p, (ns_lettering){.colour = NS_FAINT, .size = SMALL_FONT},
              ns_format("%s%s", ns_factors_text(p->reasoning, e, firing).text,
                        in_scene ? "; dashed in the scene" : ""));
    bool has_path = literals_from(firing, 2, 0, (int[2]){0}) > 0;
    if (has_path)
        draw_path(p, e, firing, ns_rule_guards(rule->shape));
    for (int i = 0; i < firing->literal_count; i++) {
        if (has_path && !firing->literals[i].is_condition)
            continue;
        text = ns_ground_literal_text(graph, firing, i);
        draw_note(p, (ns_lettering){.size = SMALL_FONT},
                  ns_format("%.2f  %s", firing->ground[i].truth, text));
        free(text);
    }
    draw_note(p,
              (ns_lettering){.size = SMALL_FONT, .bold = e->predicted != firing->without.predicted},
              ns_ablation_text(graph, e, firing));
    p->y += ROW - NOTE_ROW + 4;
}

static double largest_term(const ns_explanation *e, const ns_logit_term *terms, int count)
{
    double largest = fmax(fabs(e->logit), 0.001);
    for (int i = 0; i < count; i++)
        largest = fmax(largest, fabs(terms[i].value));
    return e->firing_count > 0 ? fmax(largest, fabs(e->firings->contribution)) : largest;
}

static void draw_terms(page *p, const ns_explanation *e, const ns_rule_firing *in_scene)
{
    double top = p->y - ROW / 2;
    ns_logit_term terms[NS_SUMMED_TERMS];
    int count = ns_summed_terms(p->reasoning, e, terms);
    p->largest = largest_term(e, terms, count);
    for (int f = 0; f < e->firing_count; f++)
        draw_firing(p, e, &e->firings[f], &e->firings[f] == in_scene);
    for (int i = 0; i < count; i++)
        draw_term(p, terms[i].value, terms[i].text.text, false);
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
        for (int i = 0; i < e->firings[f].literal_count; i++) {
            if (e->firings[f].literals[i].arity == 2)
                return &e->firings[f];
        }
    }
    return NULL;
}

static void draw_panel(page *p, const ns_explanation *e)
{
    const ns_scene_graph *graph = p->reasoning->graph;
    char *triplet = ns_triplet_text(graph, &e->triplet);
    put_words(p, PADDING + 24, p->y + 6, (ns_lettering){.size = 16, .bold = true}, triplet);
    put_words(p, PADDING + 24, p->y + 28, (ns_lettering){.size = 13},
              ns_probability_text(graph, &e->triplet).text);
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
    char *title = ns_scene_title(graph);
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
