/* Kand-Logic: three figures side by side, each of three flat shapes. */
#include "data/synthetic/generator.h"
#include "data/synthetic/paint.h"

#define FIGURES 3
#define MEMBERS 3
#define SIDE 64

enum { SQUARE, CIRCLE, TRIANGLE };

static const float paints[][3] = {
    {0.88f, 0.14f, 0.12f}, {0.93f, 0.8f, 0.1f}, {0.14f, 0.24f, 0.86f}};

/* The circle that holds a shape, in its figure. */
typedef struct {
    float x, y, radius;
} spot;

static int by_distance_from_origin(const void *a, const void *b)
{
    const spot *p = a, *q = b;
    float difference = hypotf(p->x, p->y) - hypotf(q->x, q->y);
    return (difference > 0) - (difference < 0);
}

static void scatter(spot spots[MEMBERS], ns_random *random)
{
    for (bool apart = false; !apart;) {
        apart = true;
        for (int i = 0; i < MEMBERS; i++) {
            spot *own = &spots[i];
            own->radius = ns_between(random, 7, 13);
            own->x = ns_between(random, own->radius + 2, SIDE - own->radius - 2);
            own->y = ns_between(random, own->radius + 2, SIDE - own->radius - 2);
            for (const spot *other = spots; other < own; other++)
                apart &=
                    hypotf(own->x - other->x, own->y - other->y) > own->radius + other->radius + 5;
        }
    }
    qsort(spots, MEMBERS, sizeof *spots, by_distance_from_origin);
}

/* Negative inside. The shape's corners lie on the unit circle. */
static float distance_to_edge(int shape, float u, float v)
{
    if (shape == CIRCLE)
        return sqrtf(u * u + v * v) - 0.85f;
    if (shape == SQUARE)
        return NS_MAX(fabsf(u), fabsf(v)) - 0.7071f;
    return NS_MAX(v, 0.866f * fabsf(u) - 0.5f * v) - 0.5f;
}

static void paint_paper(const ns_image *scene, int left, ns_random *random)
{
    float tone = ns_between(random, 0.88f, 0.97f);
    float across = ns_between(random, -0.03f, 0.03f), down = ns_between(random, -0.03f, 0.03f);
    uint64_t key = ns_random_next(random);
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            float slope = (across * (float)(2 * x - SIDE) + down * (float)(2 * y - SIDE)) / SIDE;
            uint8_t *pixel = ns_rgb_at(scene, left + x, y);
            pixel[0] = pixel[1] = pixel[2] = ns_byte(tone + slope + 0.015f * ns_grain(key, x, y));
        }
    }
}

/* Lit from one side, and plain, striped or mottled. */
static void paint_shape(const ns_image *scene, spot at, int shape, int paint, ns_random *random)
{
    float colour[3], brightness = ns_between(random, 0.8f, 1.05f);
    for (int c = 0; c < 3; c++)
        colour[c] = brightness * (paints[paint][c] + ns_between(random, -0.07f, 0.07f));
    float turn = ns_between(random, 0, NS_TURN), cosine = cosf(turn), sine = sinf(turn);
    float light_u = ns_between(random, -0.2f, 0.2f), light_v = ns_between(random, -0.2f, 0.2f);
    int texture = ns_random_below(random, 3);
    float depth = ns_between(random, 0.08f, 0.18f), waves = ns_between(random, 1.8f, 3);
    uint64_t key = ns_random_next(random);
    for (int y = (int)(at.y - at.radius - 1); y < (int)(at.y + at.radius + 2); y++) {
        for (int x = (int)(at.x - at.radius - 1); x < (int)(at.x + at.radius + 2); x++) {
            float dx = ((float)x + 0.5f - at.x) / at.radius;
            float dy = ((float)y + 0.5f - at.y) / at.radius;
            float u = cosine * dx + sine * dy, v = cosine * dy - sine * dx;
            float cover = NS_MIN(0.5f - at.radius * distance_to_edge(shape, u, v), 1);
            if (cover <= 0)
                continue;
            float pattern = texture == 0   ? 0
                            : texture == 1 ? sinf(NS_TURN * waves * (0.8f * u + 0.6f * v))
                                           : 1.5f * ns_mottle(key, 2 * waves * u, 2 * waves * v);
            float shade = 1 + light_u * u + light_v * v + depth * pattern;
            ns_blend(ns_rgb_at(scene, x, y),
                     (float[]){shade * colour[0], shade * colour[1], shade * colour[2]}, cover);
        }
    }
}

/* A crop is loose and off centre, so it keeps some of the variety in size and position. */
static ns_image draw(const int32_t *values, int objects, uint64_t key, int32_t (*boxes)[4])
{
    ns_image scene = ns_rgb_image(objects / MEMBERS * SIDE, SIDE);
    ns_random random = {key, 0};
    for (int left = 0; left < scene.width; left += SIDE) {
        spot spots[MEMBERS];
        scatter(spots, &random);
        paint_paper(&scene, left, &random);
        for (int i = 0; i < MEMBERS; i++, values += 2) {
            spot at = {spots[i].x + (float)left, spots[i].y, spots[i].radius};
            paint_shape(&scene, at, values[0], values[1], &random);
            float margin = at.radius * ns_between(&random, 0.05f, 0.3f);
            float x = at.x + ns_between(&random, -margin, margin) / 2;
            float y = at.y + ns_between(&random, -margin, margin) / 2;
            ns_square_box(x, y, 2 * (at.radius + margin), (int32_t[]){left, 0, left + SIDE, SIDE},
                          *boxes++);
        }
    }
    return scene;
}

const ns_generator ns_kandinsky_generator = {
    .objects = FIGURES * MEMBERS,
    .side = 28,
    .attribute_count = 2,
    .attributes = {{"shape", 3, (const char *const[]){"square", "circle", "triangle"}},
                   {"colour", 3, (const char *const[]){"red", "yellow", "blue"}}},
    .balanced = true,
    .draw = draw,
};
