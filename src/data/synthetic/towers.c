#include "data/synthetic/towers.h"

#include "data/synthetic/paint.h"

#define TOWERS 5
#define TALLEST 4
#define FEWEST_SHAPES 8
#define MAX_SHAPES (NS_MAX_TOWER_ENTITIES - 2)

enum { BLOCK, BALL, CONE, CROSS, WALL, FLOOR };
enum { ON, LEFT_OF, SAME_COLOUR, ECHOES };

const char *const ns_tower_classes[] = {"block", "ball", "cone", "cross", "wall", "floor"};
const char *const ns_tower_predicates[] = {"on", "left of", "same colour as", "echoes"};

static const float palette[][3] = {
    {0.85f, 0.15f, 0.15f}, {0.15f, 0.65f, 0.2f}, {0.15f, 0.3f, 0.9f}, {0.95f, 0.85f, 0.15f},
    {0.75f, 0.2f, 0.8f},   {0.15f, 0.8f, 0.85f}, {0.95f, 0.5f, 0.1f}, {0.12f, 0.12f, 0.15f}};

/* In fractions of the image. Entity n + 2 is shape n, after the wall and the floor. */
typedef struct {
    int kind, colour, tower, level;
    float x, y, half_width, half_height, shine;
} shape;

typedef struct {
    int count;
    shape shapes[MAX_SHAPES];
    float ground, tints[2][3];
} layout;

static void stack(layout *l, ns_random *random)
{
    int heights[TOWERS] = {0},
        count = FEWEST_SHAPES + ns_random_below(random, MAX_SHAPES - FEWEST_SHAPES + 1);
    float tops[TOWERS], middles[TOWERS];
    for (int tower = 0; tower < TOWERS; tower++) {
        tops[tower] = l->ground;
        middles[tower] = ((float)tower + ns_between(random, 0.45f, 0.55f)) / TOWERS;
    }
    while (l->count < count) {
        int tower = ns_random_below(random, TOWERS);
        if (heights[tower] == TALLEST)
            continue;
        shape *s = &l->shapes[l->count++];
        *s = (shape){.kind = ns_random_below(random, NS_TOWER_SHAPES),
                     .tower = tower,
                     .level = heights[tower]++};
        s->colour = ns_random_below(random, NS_COUNT(palette));
        s->half_width = ns_between(random, 0.075f, 0.09f);
        s->half_height = ns_between(random, 0.08f, 0.1f);
        s->shine = ns_between(random, -0.2f, 0.2f);
        s->x = middles[tower] + ns_between(random, -0.005f, 0.005f);
        s->y = tops[tower] - s->half_height;
        tops[tower] -= 2 * s->half_height;
    }
}

/* u runs rightwards and v downwards, from −1 to 1. */
static bool covers(int kind, float u, float v)
{
    if (fabsf(u) > 1 || fabsf(v) > 1)
        return false;
    return kind == BALL   ? u * u + v * v <= 1
           : kind == CONE ? fabsf(u) <= 0.6f + 0.4f * v
                          : kind == BLOCK || fminf(fabsf(u), fabsf(v)) <= 0.42f;
}

/* Returns the entity at a place, and adds a quarter of its colour there. */
static int sample(const layout *l, float x, float y, float colour[3])
{
    for (const shape *s = l->shapes; s < l->shapes + l->count; s++) {
        float u = (x - s->x) / s->half_width, v = (y - s->y) / s->half_height;
        if (!covers(s->kind, u, v))
            continue;
        for (int c = 0; c < 3; c++)
            colour[c] += palette[s->colour][c] * (0.9f + s->shine * u - 0.2f * v) / 4;
        return 2 + (int)(s - l->shapes);
    }
    int stuff = y >= l->ground;
    for (int c = 0; c < 3; c++)
        colour[c] += l->tints[stuff][c] / 4;
    return stuff;
}

static void paint(ns_towers *scene, const layout *l, int side, uint64_t key)
{
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            float colour[3] = {0}, left = (float)x, top = (float)y, size = (float)side;
            for (int part = 0; part < 4; part++)
                sample(l, (left + (part % 2 ? 0.75f : 0.25f)) / size,
                       (top + (part < 2 ? 0.25f : 0.75f)) / size, colour);
            float light = 1 + 0.1f * ns_mottle(key, 8 * left / size, 8 * top / size);
            for (int c = 0; c < 3; c++)
                ns_rgb_at(&scene->image, x, y)[c] =
                    ns_byte(light * colour[c] + 0.03f * ns_grain(key + 1, x, y));
            ns_entity *entity =
                &scene->entities[sample(l, (left + 0.5f) / size, (top + 0.5f) / size, colour)];
            *ns_rgb_at(&scene->segments, x, y) = (uint8_t)entity->segment;
            entity->box[0] = fminf(entity->box[0], left);
            entity->box[1] = fminf(entity->box[1], top);
            entity->box[2] = fmaxf(entity->box[2], left + 1);
            entity->box[3] = fmaxf(entity->box[3], top + 1);
        }
    }
}

static bool rests_on(const shape *upper, const shape *lower)
{
    return upper->tower == lower->tower && upper->level == lower->level + 1;
}

static bool same_colour(const shape *a, const shape *b)
{
    return a != b && a->colour == b->colour;
}

/* echoes(x, y) ⇐ on(x, z) ∧ same colour as(z, y), which no look at x and y alone can tell. */
static void relate(ns_towers *scene, const layout *l)
{
    const shape *shapes = l->shapes, *end = shapes + l->count;
    for (const shape *x = shapes; x < end; x++) {
        int subject = 2 + (int)(x - shapes);
        if (x->level == 0)
            scene->relations[scene->relation_count++] = (ns_relation){subject, 1, ON, 1};
        for (const shape *y = shapes; y < end; y++) {
            bool holds[NS_TOWER_PREDICATES] = {[ON] = rests_on(x, y),
                                               [LEFT_OF] =
                                                   x->tower + 1 == y->tower && x->level == y->level,
                                               [SAME_COLOUR] = same_colour(x, y)};
            for (const shape *z = shapes; z < end; z++)
                holds[ECHOES] |= x != y && rests_on(x, z) && same_colour(z, y);
            for (int p = 0; p < NS_TOWER_PREDICATES; p++) {
                if (holds[p])
                    scene->relations[scene->relation_count++] =
                        (ns_relation){subject, 2 + (int)(y - shapes), p, 1};
            }
        }
    }
}

void ns_draw_towers(ns_towers *scene, int side, uint64_t key)
{
    ns_random random = {key, 0};
    layout l = {.ground = ns_between(&random, 0.81f, 0.9f)};
    for (int c = 0; c < 3; c++) {
        l.tints[0][c] = ns_between(&random, 0.7f, 0.85f);
        l.tints[1][c] = ns_between(&random, 0.4f, 0.55f) - 0.08f * (float)c;
    }
    stack(&l, &random);
    *scene = (ns_towers){ns_rgb_image(side, side), ns_rgb_image(side, side), .count = 2 + l.count};
    for (int i = 0; i < scene->count; i++)
        scene->entities[i] = (ns_entity){{(float)side, (float)side, 0, 0},
                                         i < 2 ? WALL + i : l.shapes[i - 2].kind,
                                         .segment = i + 1};
    paint(scene, &l, side, ns_random_next(&random));
    relate(scene, &l);
}
