/* Stand-ins for MonuMAI's photographs: a wall with a bay for each element. Its stone and light say
 * nothing of its style. */
#include "data/synthetic/elements.h"
#include "data/synthetic/generator.h"
#include "data/synthetic/paint.h"

#define BAY 40       /* pixels a side */
#define ACROSS 6     /* bays in a storey */
#define RELIEF 0.09f /* the width of a stone's bevel, in the element's units */

typedef struct {
    float wall[3], stone[3], hole[3];
    float light_x, light_y, grain;
    int course; /* the height of the wall's blocks, in pixels */
    uint64_t key;
} finish;

static finish choose_finish(ns_random *random)
{
    finish f;
    float warmth = ns_between(random, 0.03f, 0.2f), tone = ns_between(random, 0.5f, 0.64f);
    float lighter = ns_between(random, 0.17f, 0.27f), dim = ns_between(random, 0.06f, 0.2f);
    for (int c = 0; c < 3; c++) {
        float tint = 1 + warmth * (float)(1 - c);
        f.wall[c] = tone * (tint + ns_between(random, -0.02f, 0.02f));
        f.stone[c] = (tone + lighter) * (1 + tint) / 2;
        f.hole[c] = dim + ns_between(random, -0.02f, 0.02f);
    }
    float sun = ns_between(random, -1.1f, 1.1f);
    f.light_x = sinf(sun);
    f.light_y = cosf(sun);
    f.grain = ns_between(random, 0.03f, 0.08f);
    f.course = 4 + ns_random_below(random, 5);
    f.key = ns_random_next(random);
    return f;
}

static void paint_wall(const ns_image *scene, const finish *f)
{
    for (int y = 0; y < scene->height; y++) {
        int course = y / f->course, length = 2 * f->course;
        for (int x = 0; x < scene->width; x++) {
            int along = x + course % 2 * f->course;
            float shade = 1 + f->grain * (ns_grain(f->key, along / length, course) +
                                          ns_grain(~f->key, x, y) / 2);
            shade -= y % f->course == 0 || along % length == 0 ? f->grain : 0;
            for (int c = 0; c < 3; c++)
                ns_rgb_at(scene, x, y)[c] = ns_byte(shade * f->wall[c]);
        }
    }
}

static float height_of(ns_element_point at)
{
    return ns_clamp(NS_MIN(-at.stone, at.opening) / RELIEF, 0, 1);
}

/* The camera tilts the element and sees it from one side. Slopes that face the sun are lighter. */
static void paint_element(const ns_image *scene, const int32_t bay[4], int element, const finish *f,
                          ns_random *random)
{
    ns_proportions p;
    p.width = ns_random_unit(random);
    p.rise = ns_random_unit(random);
    p.trim = ns_random_unit(random);
    p.detail = ns_random_unit(random);
    float scale = BAY * ns_between(random, 0.4f, 0.45f), squeeze = ns_between(random, 0.9f, 1.05f);
    float lean = ns_between(random, -0.06f, 0.06f), skew = ns_between(random, -0.1f, 0.1f);
    ns_element_point points[BAY + 1][BAY + 1];
    for (int y = 0; y <= BAY; y++) {
        for (int x = 0; x <= BAY; x++) {
            float u = ((float)x - BAY / 2.0f + 0.5f) / scale / squeeze;
            float v = (BAY / 2.0f - (float)y - 0.5f) / scale;
            points[y][x] = ns_element_at(element, &p, u + lean * v, v + skew * u);
        }
    }
    for (int y = 0; y < BAY; y++) {
        for (int x = 0; x < BAY; x++) {
            ns_element_point at = points[y][x];
            uint8_t *pixel = ns_rgb_at(scene, bay[0] + x, bay[1] + y);
            float facing = f->light_x * (height_of(at) - height_of(points[y][x + 1])) +
                           f->light_y * (height_of(points[y + 1][x]) - height_of(at));
            float shade = 1 + 0.3f * facing + f->grain * ns_grain(f->key, bay[0] + x, bay[1] + y);
            float colour[3];
            for (int c = 0; c < 3; c++)
                colour[c] = shade * f->stone[c] * (1 - at.dark * (c ? 0.58f : 0.42f));
            ns_blend(pixel, colour, ns_clamp(0.5f - scale * at.stone, 0, 1));
            ns_blend(pixel, f->hole, ns_clamp(0.5f - scale * at.opening, 0, 1));
        }
    }
}

/* Boxes are a little careless, as drawn ones are. */
static ns_image draw(const int32_t *values, int objects, uint64_t key, int32_t (*boxes)[4])
{
    ns_image scene =
        ns_rgb_image(NS_MIN(objects, ACROSS) * BAY, (int)ns_ceil_div(objects, ACROSS) * BAY);
    ns_random random = {key, 0};
    finish f = choose_finish(&random);
    paint_wall(&scene, &f);
    for (int at = 0; at < objects; at++) {
        int32_t left = at % ACROSS * BAY, top = at / ACROSS * BAY;
        const int32_t bay[] = {left, top, left + BAY, top + BAY};
        paint_element(&scene, bay, values[at], &f, &random);
        for (int side = 0; side < 4; side++)
            boxes[at][side] = bay[side] + (side < 2 ? 1 : -1) * ns_random_below(&random, 3);
    }
    return scene;
}

const ns_generator ns_facades_generator = {
    .side = 32,
    .attribute_count = 1,
    .attributes = {{"element", NS_ELEMENTS, ns_element_names}},
    .draw = draw,
};
