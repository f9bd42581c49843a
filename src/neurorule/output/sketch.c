#include "neurorule/output/sketch.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"

#define MARGIN 24.0 /* around the image, for the tags of boxes at its edge */
#define MAX_IMAGE_HEIGHT 440.0
#define MAX_NAME 24
#define SMALL_FONT 10.0
#define ROOM_FOR_AN_ARROW 190.0
#define PLACES 8
#define MAX_TAG_GAP 100
#define FAINTEST_RIVAL 0.005f
#define CURVE_POINTS 48
#define MAX_NAMED 16 /* on a picture with more entities, their names would hide the reasoning */
/* A picture does not follow the page's colours, so neither does what lies on it. */
#define PICTURE_PAPER "white"
#define PICTURE_INK "black"
#define CASING 2.5 /* what a line's pale edge on a picture adds to its width */
#define MAX_TAKEN (NS_MAX_ENTITIES + 3 * NS_RULE_LITERALS)

typedef struct {
    ns_point centre;
    double width, height;
} area;

typedef struct {
    FILE *out;
    const ns_scene_graph *graph;
    area bounds;
    ns_point origin; /* of the image */
    double scale;
    bool tagged[NS_MAX_ENTITIES];
    area tags[NS_MAX_ENTITIES];
    int taken_count;
    area taken[MAX_TAKEN]; /* by lettering */
} sketch;

/* The name, cut after MAX_NAME characters, and the ending. */
static char *shortened(const char *name, const char *ending)
{
    const char *end = name;
    for (int characters = 0; *end; end++) {
        if ((*end & 0xc0) != 0x80 && characters++ == MAX_NAME)
            break;
    }
    return ns_format("%.*s%s%s", (int)(end - name), name, *end ? "…" : "", ending);
}

char *ns_truth_caption(const char *name, double truth)
{
    char ending[32];
    snprintf(ending, sizeof ending, " %.2f", truth);
    return shortened(name, ending);
}

static char *tag_text(const ns_scene_graph *graph, int entity)
{
    char ending[16];
    snprintf(ending, sizeof ending, "#%d", entity);
    return shortened(ns_entity_class(graph, entity), ending);
}

const char *ns_role_colour(const ns_ranked_triplet *triplet, int entity)
{
    return entity == triplet->subject  ? "#1f6fc0"
           : entity == triplet->object ? "#c85400"
                                       : NS_PATH_COLOUR;
}

double ns_tag_width(const ns_scene_graph *graph, int entity)
{
    char *text = tag_text(graph, entity);
    double width = 1.12 * ns_svg_text_width(text) + 14; /* bold is wider */
    free(text);
    return width;
}

void ns_sketch_tag(FILE *out, const ns_scene_graph *graph, int entity, ns_point centre,
                   const char *colour)
{
    /* The outline rounds the corners. */
    double rounding = 8, width = ns_tag_width(graph, entity) - rounding;
    double height = NS_TAG_HEIGHT - rounding;
    ns_svg_rect(out, centre.x - width / 2, centre.y - height / 2, width, height,
                (ns_paint){colour, colour, .width = rounding});
    char *text = tag_text(graph, entity);
    ns_svg_text(out, centre.x, centre.y, (ns_lettering){NS_ANCHOR_MIDDLE, "white", .bold = true},
                text);
    free(text);
}

static double head_length(ns_paint paint)
{
    return 5 + 2 * paint.width;
}

static void draw_arrow(FILE *out, const double *x, const double *y, int count, double length,
                       ns_paint paint)
{
    ns_svg_polyline(out, x, y, count, paint);
    double tip_x = x[count - 1], tip_y = y[count - 1], spread = 0.45;
    double back = atan2(y[count - 2] - tip_y, x[count - 2] - tip_x);
    paint.dashed = false;
    ns_svg_polyline(
        out,
        (double[]){tip_x + length * cos(back - spread), tip_x, tip_x + length * cos(back + spread)},
        (double[]){tip_y + length * sin(back - spread), tip_y, tip_y + length * sin(back + spread)},
        3, paint);
}

void ns_sketch_arrow(FILE *out, const double *x, const double *y, int count, ns_paint paint)
{
    draw_arrow(out, x, y, count, head_length(paint), paint);
}

static double overlap(area a, area b)
{
    double across = (a.width + b.width) / 2 - fabs(a.centre.x - b.centre.x);
    double down = (a.height + b.height) / 2 - fabs(a.centre.y - b.centre.y);
    return fmax(0, fmin(across, fmin(a.width, b.width))) *
           fmax(0, fmin(down, fmin(a.height, b.height)));
}

/* How much other lettering it would cover. */
static double crowding(const sketch *s, area wanted)
{
    double sum = 0;
    for (int i = 0; i < s->taken_count; i++)
        sum += overlap(wanted, s->taken[i]);
    return sum;
}

static area inside(area bounds, area a)
{
    double across = (bounds.width - a.width) / 2, down = (bounds.height - a.height) / 2;
    a.centre.x = fmax(bounds.centre.x - across, fmin(a.centre.x, bounds.centre.x + across));
    a.centre.y = fmax(bounds.centre.y - down, fmin(a.centre.y, bounds.centre.y + down));
    return a;
}

static area box_of(const sketch *s, int entity)
{
    const float *box = s->graph->prediction.entities.list[entity].box;
    return (area){{s->origin.x + s->scale * (box[0] + box[2]) / 2,
                   s->origin.y + s->scale * (box[1] + box[3]) / 2},
                  fmax(2, s->scale * (box[2] - box[0])),
                  fmax(2, s->scale * (box[3] - box[1]))};
}

static void draw_area(FILE *out, area a, ns_paint paint)
{
    ns_svg_rect(out, a.centre.x - a.width / 2, a.centre.y - a.height / 2, a.width, a.height, paint);
}

static void draw_plate(const sketch *s, area a)
{
    draw_area(s->out, a,
              (ns_paint){s->graph->image ? PICTURE_PAPER : NS_SVG_PAPER, .opacity = 0.9});
}

static ns_paint casing_of(ns_paint line)
{
    return (ns_paint){
        .stroke = PICTURE_PAPER, .width = fmax(line.width, 1) + CASING, .opacity = 0.85};
}

/* One of the PLACES around the box, `gap` away from it. */
static area beside(const sketch *s, area box, area lettering, int place, double gap)
{
    static const ns_point ways[PLACES] = {{-1, -1}, {0, -1}, {1, -1}, {-1, 1},
                                          {0, 1},   {1, 1},  {-1, 0}, {1, 0}};
    ns_point way = ways[place];
    double across = way.y ? fmax(0, box.width - lettering.width) : box.width + lettering.width;
    lettering.centre.x = box.centre.x + way.x * (across / 2 + gap);
    lettering.centre.y = box.centre.y + way.y * ((box.height + lettering.height) / 2 + gap);
    return inside(s->bounds, lettering);
}

static void take(sketch *s, area a)
{
    s->taken[s->taken_count++] = a;
}

/* A tag moves off its box if that makes room for the arrows. */
static void place_tag(sketch *s, int entity)
{
    if (s->tagged[entity])
        return;
    s->tagged[entity] = true;
    area tag = {.width = ns_tag_width(s->graph, entity), .height = NS_TAG_HEIGHT};
    double least = INFINITY;
    for (int gap = 0; gap <= MAX_TAG_GAP; gap += MAX_TAG_GAP / 4) {
        for (int place = 0; place < PLACES; place++) {
            area tried = beside(s, box_of(s, entity), tag, place, gap);
            double cost = crowding(s, tried) + place + 0.6 * gap;
            for (int t = 0; t < s->taken_count; t++)
                cost += fmax(0, ROOM_FOR_AN_ARROW - hypot(tried.centre.x - s->taken[t].centre.x,
                                                          tried.centre.y - s->taken[t].centre.y));
            if (cost < least) {
                least = cost;
                s->tags[entity] = tried;
            }
        }
    }
    take(s, s->tags[entity]);
}

typedef struct {
    int from, to;
    char *caption;
    ns_paint paint;
    double bend; /* how far its middle lies beside the straight line */
    area label;
} link;

/* The point at t in [0, 1] of the parabola from tag to tag. */
static ns_point along(const sketch *s, const link *l, double bend, double t)
{
    ns_point a = s->tags[l->from].centre, b = s->tags[l->to].centre;
    double dx = b.x - a.x, dy = b.y - a.y, aside = 4 * t * (1 - t) * bend / fmax(1, hypot(dx, dy));
    return (ns_point){a.x + t * dx + aside * dy, a.y + t * dy - aside * dx};
}

/* How much lettering the arrow would cross, and how much of it would leave the image. */
static double crossing(const sketch *s, const link *l, double bend)
{
    double sum = 0;
    for (int i = 1; i < CURVE_POINTS; i++) {
        area dot = {along(s, l, bend, (double)i / CURVE_POINTS), 6, 6};
        sum += crowding(s, dot) - overlap(dot, s->tags[l->from]) - overlap(dot, s->tags[l->to]);
        sum += dot.width * dot.height - overlap(dot, s->bounds);
    }
    return sum;
}

/* Bends the arrow and slides its caption until both are clear of other lettering. */
static void place_link(sketch *s, link *l)
{
    static const double bends[] = {14, -14, 36, -36, 60, -60, 90, -90}, spots[] = {0.5, 0.3, 0.7};
    double least = INFINITY, width = ns_svg_text_width(l->caption) + 16;
    for (int i = 0; i < NS_COUNT(bends); i++) {
        double crossed = crossing(s, l, bends[i]);
        for (int k = 0; k < NS_COUNT(spots); k++) {
            area label = {along(s, l, bends[i], spots[k]), width, NS_TAG_HEIGHT + 12};
            label = inside(s->bounds, label);
            double cost = crossed + 2 * crowding(s, label) + 20 * i + 60 * k;
            if (cost < least) {
                least = cost;
                l->bend = bends[i];
                l->label = label;
            }
        }
    }
    take(s, l->label);
}

static void draw_link(const sketch *s, const link *l)
{
    double x[CURVE_POINTS], y[CURVE_POINTS];
    int count = 0;
    for (int i = 0; i < CURVE_POINTS; i++) {
        area dot = {along(s, l, l->bend, (i + 0.5) / CURVE_POINTS), 6, 6};
        if (overlap(dot, s->tags[l->from]) + overlap(dot, s->tags[l->to]) > 0)
            continue;
        x[count] = dot.centre.x;
        y[count++] = dot.centre.y;
    }
    if (count < 2)
        return;
    if (s->graph->image)
        draw_arrow(s->out, x, y, count, head_length(l->paint), casing_of(l->paint));
    ns_sketch_arrow(s->out, x, y, count, l->paint);
}

static void draw_caption(const sketch *s, const link *l)
{
    area plate = {l->label.centre, l->label.width - 12, NS_TAG_HEIGHT - 4};
    draw_plate(s, plate);
    ns_svg_text(s->out, plate.centre.x, plate.centre.y,
                (ns_lettering){NS_ANCHOR_MIDDLE, l->paint.stroke, .bold = true}, l->caption);
}

/* Returns the count. */
static int list_links(const ns_scene_graph *graph, const ns_ranked_triplet *triplet,
                      const ns_rule_firing *path, link *links)
{
    const char *const *names = graph->vocabulary->predicates.names;
    int count = 0;
    links[count++] =
        (link){triplet->subject, triplet->object,
               ns_truth_caption(names[triplet->predicate], ns_triplet_probability(graph, triplet)),
               .paint = {.stroke = graph->image ? PICTURE_INK : NS_SVG_INK, .width = 2.5}};
    for (int i = 0; path && i < path->literal_count; i++) {
        ns_literal literal = path->literals[i];
        const ns_ground_literal *g = &path->ground[i];
        bool best = literal.best[0] || literal.best[1];
        /* The arrow of `best` goes to the rival. A negated relation is drawn with its own truth. */
        int from = literal.best[0] ? g->rival : g->entities[0],
            to = literal.best[1] ? g->rival : g->entities[1];
        float truth = best ? g->rival_relation : g->relation;
        if (literal.arity == 2 && from >= 0 && to >= 0 &&
            (!literal.is_condition || truth >= FAINTEST_RIVAL))
            links[count++] =
                (link){from, to, ns_truth_caption(names[literal.name], truth),
                       .paint = {.stroke = NS_PATH_COLOUR, .width = 1.8, .dashed = true}};
    }
    return count;
}

/* A name is left out where it would cover another. */
static void draw_untagged(sketch *s, int entity, bool named)
{
    area box = box_of(s, entity);
    if (s->graph->prediction.entities.segments)
        ns_draw_mask(s->out, s->graph, entity, s->origin, s->scale, (ns_paint){.stroke = NS_FAINT});
    else
        draw_area(
            s->out, box,
            (ns_paint){.stroke = s->graph->image ? PICTURE_PAPER : NS_FAINT, .opacity = 0.55});
    if (!named)
        return;
    char *text = tag_text(s->graph, entity);
    area name = {.width = ns_svg_text_width(text) * SMALL_FONT / NS_SVG_FONT + 4,
                 .height = SMALL_FONT + 3};
    int place = 0;
    while (place < PLACES && crowding(s, beside(s, box, name, place, 0)) > 0)
        place++;
    if (place < PLACES) {
        name = beside(s, box, name, place, 0);
        take(s, name);
        if (s->graph->image)
            draw_plate(s, name);
        ns_svg_text(
            s->out, name.centre.x, name.centre.y,
            (ns_lettering){NS_ANCHOR_MIDDLE, NS_FAINT, SMALL_FONT, .halo = !s->graph->image}, text);
    }
    free(text);
}

static void draw_all_untagged(sketch *s, bool named)
{
    for (int i = 0; i < s->graph->prediction.entities.count; i++) {
        if (!s->tagged[i])
            draw_untagged(s, i, named);
    }
}

static void draw_tagged_boxes(sketch *s, const ns_ranked_triplet *triplet)
{
    for (int i = 0; i < s->graph->prediction.entities.count; i++) {
        if (!s->tagged[i])
            continue;
        const char *colour = ns_role_colour(triplet, i);
        area box = box_of(s, i);
        ns_point tag = s->tags[i].centre, nearest = inside(box, (area){.centre = tag}).centre;
        if (s->graph->prediction.entities.segments)
            ns_draw_mask(s->out, s->graph, i, s->origin, s->scale,
                         (ns_paint){colour, colour, 3, 0.2, false});
        else
            draw_area(s->out, box, (ns_paint){colour, .opacity = 0.1});
        ns_paint frame = {.stroke = colour, .width = 2}, leader = {.stroke = colour};
        if (s->graph->image) {
            draw_area(s->out, box, casing_of(frame));
            ns_svg_line(s->out, tag.x, tag.y, nearest.x, nearest.y, casing_of(leader));
        }
        draw_area(s->out, box, frame);
        ns_svg_line(s->out, tag.x, tag.y, nearest.x, nearest.y, leader);
    }
}

static void draw_reasoning(sketch *s, const ns_ranked_triplet *triplet, const ns_rule_firing *path)
{
    link links[1 + NS_RULE_ATOMS + NS_RULE_CONDITIONS];
    int count = list_links(s->graph, triplet, path, links);
    for (int i = 0; i < count; i++) {
        place_tag(s, links[i].from);
        place_tag(s, links[i].to);
    }
    for (int i = 0; i < count; i++)
        place_link(s, &links[i]);
    draw_all_untagged(s, !s->graph->image || s->graph->prediction.entities.count <= MAX_NAMED);
    draw_tagged_boxes(s, triplet);
    for (int i = 0; i < count; i++)
        draw_link(s, &links[i]);
    for (int i = 0; i < count; i++) {
        draw_caption(s, &links[i]);
        free(links[i].caption);
    }
    for (int i = 0; i < s->graph->prediction.entities.count; i++) {
        if (s->tagged[i])
            ns_sketch_tag(s->out, s->graph, i, s->tags[i].centre, ns_role_colour(triplet, i));
    }
}

double ns_sketch_scene(FILE *out, ns_point corner, const ns_scene_graph *graph,
                       const ns_ranked_triplet *triplet, const ns_rule_firing *path)
{
    double width = fmax(1, graph->scene.width), height = fmax(1, graph->scene.height);
    double scale = fmin((NS_SKETCH_WIDTH - 2 * MARGIN) / width, MAX_IMAGE_HEIGHT / height);
    double tall = scale * height + 2 * MARGIN;
    ns_point centre = {corner.x + NS_SKETCH_WIDTH / 2, corner.y + tall / 2};
    sketch s = {.out = out,
                .graph = graph,
                .bounds = {centre, NS_SKETCH_WIDTH, tall},
                .origin = {centre.x - scale * width / 2, corner.y + MARGIN},
                .scale = scale};
    draw_area(out, (area){centre, scale * width, scale * height},
              (ns_paint){NS_FAINT, .opacity = 0.08});
    if (graph->image)
        ns_draw_image(out, graph, s.origin, scale);
    if (triplet)
        draw_reasoning(&s, triplet, path);
    else
        draw_all_untagged(&s, true);
    return tall;
}
