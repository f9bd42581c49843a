/* The camera is orthographic. A solid has its own axes, with z up, and spans −1..1 along each. */
#include "data/synthetic/solids.h"

#include "data/synthetic/paint.h"

#define WIDTH 192
#define HEIGHT 112

typedef struct {
    float x, y, z;
} vec;

static const float paints[][3] = {
    {0.8f, 0.15f, 0.13f}, {0.16f, 0.62f, 0.15f}, {0.17f, 0.3f, 0.88f}};

/* By shape: pixels to a unit for a solid of size 1, and the units from its centre that hold it. */
static const float scales[] = {0.74f, 1, 0.82f}, reaches[] = {1.74f, 1, 1.42f};

typedef struct {
    float elevation;              /* of the camera */
    float azimuth, light_height;  /* of the light, from the camera's side */
    float ambient, direct, floor; /* brightnesses */
} stage;

typedef struct {
    ns_solid solid;
    float x, y, scale, reach;                 /* in pixels */
    vec right, down, forward, light, halfway; /* in its own axes */
    float colour[3];
    uint64_t key;
} placed;

static float dot(vec a, vec b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

/* a + t·b */
static vec along(vec a, float t, vec b)
{
    return (vec){a.x + t * b.x, a.y + t * b.y, a.z + t * b.z};
}

static vec unit(vec a)
{
    return along((vec){0}, 1 / sqrtf(dot(a, a)), a);
}

static vec direction(float azimuth, float height)
{
    return (vec){cosf(height) * cosf(azimuth), cosf(height) * sinf(azimuth), sinf(height)};
}

/* The part of a ray that is inside a solid. */
typedef struct {
    float enter, leave;
} chord;

static void cut_by_slab(chord *c, float origin, float step)
{
    float middle = -origin / step, half = 1 / fabsf(step);
    c->enter = NS_MAX(c->enter, middle - half);
    c->leave = NS_MIN(c->leave, middle + half);
}

/* To where |origin + t·step| ≤ 1. */
static void cut_by_round(chord *c, vec origin, vec step)
{
    float a = dot(step, step), b = dot(origin, step);
    float square = b * b - a * (dot(origin, origin) - 1), root = sqrtf(NS_MAX(square, 0));
    c->enter = NS_MAX(c->enter, (-b - root) / a);
    c->leave = NS_MIN(c->leave, (-b + root) / a);
}

/* Where the ray through a point of the image first meets the solid. */
static bool cast(const placed *p, float x, float y, vec *hit)
{
    vec origin =
        along(along((vec){0}, (x - p->x) / p->scale, p->right), (y - p->y) / p->scale, p->down);
    vec step = p->forward;
    chord c = {-INFINITY, INFINITY};
    if (p->solid.shape == NS_SPHERE)
        cut_by_round(&c, origin, step);
    else
        cut_by_slab(&c, origin.z, step.z);
    if (p->solid.shape == NS_CYLINDER)
        cut_by_round(&c, (vec){origin.x, origin.y, 0}, (vec){step.x, step.y, 0});
    if (p->solid.shape == NS_CUBE) {
        cut_by_slab(&c, origin.x, step.x);
        cut_by_slab(&c, origin.y, step.y);
    }
    *hit = along(origin, c.enter, step);
    return c.enter < c.leave;
}

/* Rises from 0 to 1 near the rim of a face, which bevels the edges. */
static float rim(float x)
{
    return NS_MAX(0, 10 * fabsf(x) - 9);
}

static vec normal_at(const placed *p, vec at)
{
    if (p->solid.shape == NS_SPHERE)
        return at;
    float up = copysignf(rim(at.z), at.z);
    if (p->solid.shape == NS_CUBE)
        return (vec){copysignf(rim(at.x), at.x), copysignf(rim(at.y), at.y), up};
    float out = rim(sqrtf(at.x * at.x + at.y * at.y));
    return (vec){out * at.x, out * at.y, up};
}

/* Lambert's shading. A smooth solid adds Blinn's highlight and mirrors the sky; a rough one has
 * bumps. */
static void shade(const placed *p, const stage *s, vec at, float colour[3])
{
    vec normal = unit(normal_at(p, at));
    float albedo = 1, gloss = 0;
    if (p->solid.rough) {
        float bump = ns_mottle(p->key, 7 * dot(at, p->right), 7 * dot(at, p->down));
        normal = unit(along(normal, 0.25f * bump, p->down));
        albedo += 0.14f * bump;
    } else {
        gloss = NS_MAX(0, dot(normal, p->halfway));
        for (int i = 0; i < 6; i++)
            gloss *= gloss;
        vec mirrored = along(p->forward, -2 * dot(p->forward, normal), normal);
        gloss = 0.45f * gloss + 0.06f * NS_MAX(0, mirrored.z);
    }
    float lit = s->ambient * (1 + 0.3f * normal.z) + s->direct * NS_MAX(0, dot(normal, p->light));
    for (int c = 0; c < 3; c++)
        colour[c] = albedo * lit * p->colour[c] + gloss;
}

/* Each pixel is shaded once, and covered by the share of its four corners that the solid hides. */
static void paint_solid(const ns_image *scene, const placed *p, const stage *s, int32_t box[4])
{
    box[0] = box[1] = INT32_MAX;
    box[2] = box[3] = 0;
    for (int y = (int)(p->y - p->reach - 1); y < (int)(p->y + p->reach + 2); y++) {
        int behind = 0;
        vec at = {0}, corner;
        for (int x = (int)(p->x - p->reach - 1); x < (int)(p->x + p->reach + 2); x++) {
            int ahead = 0;
            for (int below = 0; below < 2; below++) {
                if (cast(p, (float)x + 1, (float)(y + below), &corner)) {
                    at = corner;
                    ahead++;
                }
            }
            int corners = behind + ahead;
            behind = ahead;
            if (corners == 0)
                continue;
            float colour[3];
            shade(p, s, at, colour);
            ns_blend(ns_rgb_at(scene, x, y), colour, (float)corners / 4);
            for (int axis = 0; corners >= 2 && axis < 2; axis++) {
                box[axis] = NS_MIN(box[axis], axis ? y : x);
                box[axis + 2] = NS_MAX(box[axis + 2], (axis ? y : x) + 1);
            }
        }
    }
}

/* A soft ellipse on the floor, which stretches from the solid's foot away from the light. */
static void cast_shadow(float *row, int y, const placed *p, const stage *s)
{
    float length = 0.8f * p->scale / tanf(s->light_height), squash = sinf(s->elevation);
    float radius = 1.25f * p->scale + 0.5f * length, x = p->x - length * sinf(s->azimuth);
    float foot = p->y + p->scale * cosf(s->elevation) - length * cosf(s->azimuth) * squash;
    float v = ((float)y - foot) / (radius * squash);
    int end = fabsf(v) < 1 ? NS_MIN(WIDTH, (int)(x + radius) + 1) : 0;
    for (int at = NS_MAX(0, (int)(x - radius)); at < end; at++) {
        float u = ((float)at - x) / radius;
        row[at] *= 1 - 0.35f * ns_clamp(2 * (1 - u * u - v * v), 0, 1);
    }
}

static void paint_floor(const ns_image *scene, const placed *solids, const stage *s,
                        ns_random *random)
{
    float tint[3], row[WIDTH], slope = 0.1f * sinf(s->azimuth) / WIDTH;
    for (int c = 0; c < 3; c++)
        tint[c] = ns_between(random, 0.97f, 1.03f);
    uint64_t key = ns_random_next(random);
    for (int y = 0; y < HEIGHT; y++) {
        float tone = s->floor + 0.1f * (float)y / HEIGHT;
        for (int x = 0; x < WIDTH; x++)
            row[x] = tone + slope * ((float)x - WIDTH / 2.0f) + 0.012f * ns_grain(key, x, y);
        for (int i = 0; i < NS_SOLIDS; i++)
            cast_shadow(row, y, &solids[i], s);
        uint8_t *pixels = ns_rgb_at(scene, 0, y);
        for (int x = 0; x < WIDTH; x++) {
            for (int c = 0; c < 3; c++)
                pixels[3 * x + c] = (uint8_t)(int)(255 * tint[c] * row[x]);
        }
    }
}

static void scatter(placed solids[NS_SOLIDS], ns_random *random)
{
    for (bool apart = false; !apart;) {
        apart = true;
        for (int i = 0; apart && i < NS_SOLIDS; i++) {
            placed *p = &solids[i];
            float margin = p->reach + 4, lane = (WIDTH - 2 * margin) / (NS_SOLIDS + 1);
            p->x = margin + lane * ((float)i + ns_between(random, 0, 2));
            p->y = ns_between(random, margin, HEIGHT - margin);
            for (const placed *q = solids; q < p; q++)
                apart &=
                    p->x > q->x + 12 && hypotf(p->x - q->x, p->y - q->y) > p->reach + q->reach + 5;
        }
    }
}

static placed prepare(ns_solid solid, const stage *s, ns_random *random)
{
    placed p = {.solid = solid, .scale = scales[solid.shape] * ns_between(random, 13, 21)};
    p.reach = p.scale * reaches[solid.shape];
    /* The ends of a quarter turn are left out, where rays would run along a cube's faces. */
    float turn = ns_between(random, 0.001f, NS_TURN / 4 - 0.001f);
    p.right = direction(turn + NS_TURN / 4, 0);
    p.down = direction(turn, s->elevation - NS_TURN / 4);
    p.forward = along((vec){0}, -1, direction(turn, s->elevation));
    p.light = direction(turn + s->azimuth, s->light_height);
    p.halfway = unit(along(p.light, -1, p.forward));
    for (int c = 0; c < 3; c++)
        p.colour[c] = paints[solid.colour][c] + ns_between(random, -0.05f, 0.05f);
    p.key = ns_random_next(random);
    return p;
}

ns_image ns_solids_render(const ns_solid solids[NS_SOLIDS], uint64_t key,
                          int32_t boxes[NS_SOLIDS][4])
{
    ns_random random = {key, 0};
    stage s;
    s.elevation = ns_between(&random, 0.4f, 0.65f);
    s.azimuth = ns_between(&random, -1.3f, 1.3f);
    s.light_height = ns_between(&random, 0.7f, 1.15f);
    s.ambient = ns_between(&random, 0.4f, 0.52f);
    s.direct = ns_between(&random, 0.5f, 0.7f);
    s.floor = ns_between(&random, 0.52f, 0.66f);
    placed all[NS_SOLIDS];
    for (int i = 0; i < NS_SOLIDS; i++)
        all[i] = prepare(solids[i], &s, &random);
    scatter(all, &random);
    ns_image scene = ns_rgb_image(WIDTH, HEIGHT);
    paint_floor(&scene, all, &s, &random);
    for (int i = 0; i < NS_SOLIDS; i++)
        paint_solid(&scene, &all[i], &s, boxes[i]);
    return scene;
}
