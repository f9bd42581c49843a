/* Each outline is a signed distance, exact or nearly so: a minimum joins shapes, and a maximum
 * intersects them. All but the twisted column are symmetric, and get |x|. */
#include "data/synthetic/elements.h"

#include "data/synthetic/paint.h"

#define NO_OPENING 1.0f

const char *const ns_element_names[NS_ELEMENTS] = {
    "arco-herradura",  "arco-lobulado",    "dintel-adovelado",  "arco-apuntado",
    "arco-conopial",   "arco-trilobulado", "pinaculo-gotico",   "arco-medio-punto",
    "vano-adintelado", "ojo-de-buey",      "fronton",           "fronton-curvo",
    "serliana",        "fronton-partido",  "columna-salomonica"};

static float join(float a, float b)
{
    return NS_MIN(a, b);
}

static float meet(float a, float b)
{
    return NS_MAX(a, b);
}

static float disc(float x, float y, float radius)
{
    return sqrtf(x * x + y * y) - radius;
}

static float block(float x, float y, float half_width, float bottom, float top)
{
    return meet(fabsf(x) - half_width, meet(bottom - y, y - top));
}

/* Alternates between 0 and 1 with this period, through soft edges. */
static float bands(float at, float period)
{
    float phase = at / period + 64;
    return ns_clamp(8 * fabsf(phase - (float)(int)phase - 0.5f) - 1.5f, 0, 1);
}

/* An opening down to the ground, with a moulding around it. */
static ns_element_point framed(float opening, const ns_proportions *p)
{
    return (ns_element_point){opening - 0.14f - 0.08f * p->trim, opening, 0};
}

static float round_arch(float x, float y, float radius, float spring)
{
    return disc(x, NS_MAX(y - spring, 0), radius);
}

static ns_element_point horseshoe_arch(const ns_proportions *p, float x, float y)
{
    float radius = 0.56f + 0.07f * p->width, v = y - 0.05f - 0.08f * p->rise;
    float head = disc(x, v, radius), opening = join(head, block(x, y, 0.6f * radius, -2, 0));
    float ring = meet(head - 0.26f - 0.06f * p->trim, -0.8f * radius - v);
    return (ns_element_point){join(ring, opening - 0.12f), opening,
                              ring < 0 ? bands(atan2f(x, v), 0.5f + 0.15f * p->detail) : 0};
}

static ns_element_point lobed_arch(const ns_proportions *p, float x, float y)
{
    float radius = 0.55f + 0.06f * p->width, v = y + 0.05f - 0.1f * p->rise;
    float step = NS_TURN / (p->detail < 0.5f ? 11 : 12);
    float lobe = step * NS_MIN((float)(int)(atan2f(x, v) / step + 0.5f), 3);
    float opening = join(disc(x - radius * sinf(lobe), v - radius * cosf(lobe), 0.24f * radius),
                         round_arch(x, v, 0.86f * radius, 0));
    return (ns_element_point){block(x, y, 0.9f, -2, 0.92f), opening, 0};
}

static ns_element_point flat_arch(const ns_proportions *p, float x, float y)
{
    float soffit = -0.45f + 0.15f * p->rise, fan = x / (y + 2);
    float lintel = meet(2 * (fan - 0.32f - 0.04f * p->width), block(0, y, 1, soffit, 0.6f));
    return (ns_element_point){lintel, block(x, y, 0.5f, -2, soffit),
                              bands(fan, 0.15f + 0.04f * p->detail)};
}

static ns_element_point pointed_arch(const ns_proportions *p, float x, float y)
{
    float half = 0.5f + 0.12f * p->width, radius = 1.3f + 0.3f * p->rise;
    float spring = 0.72f - sqrtf(half * (2 * radius - half));
    return framed(round_arch(x + radius - half, y, radius, spring), p);
}

/* Convex shoulders under a concave point. */
static ns_element_point ogee_arch(const ns_proportions *p, float x, float y)
{
    float half = 0.66f + 0.08f * p->width, spring = -0.42f + 0.1f * p->rise;
    float shoulders = disc(NS_MAX(x - half + 0.42f, 0), NS_MAX(y - spring, 0), 0.42f);
    float point = meet(-disc(x - 0.62f, y - spring - 1, 0.6f), block(x, y, 0.45f, -1, spring + 1));
    ns_element_point at = framed(join(shoulders, point), p);
    at.stone = join(at.stone, disc(x, y - spring - 1.18f, 0.13f));
    return at;
}

static ns_element_point trefoil_arch(const ns_proportions *p, float x, float y)
{
    float lobe = 0.31f + 0.04f * p->detail, side = 0.36f + 0.06f * p->width;
    float spring = -0.22f + 0.08f * p->rise;
    return framed(
        join(join(disc(x, y - spring - 0.58f, lobe), round_arch(x - side, y, lobe, spring)),
             block(x, y, 0.2f, -2, 0.3f)),
        p);
}

static ns_element_point pinnacle(const ns_proportions *p, float x, float y)
{
    float half = 0.27f + 0.08f * p->width, eaves = -0.4f + 0.15f * p->rise;
    float crockets = 0.1f * bands(y, 0.26f + 0.05f * p->detail);
    float spire =
        meet(x - crockets - half * (0.95f - y) / (0.95f - eaves), block(0, y, 1, eaves, 0.95f));
    float shaft = join(block(x, y, half, -2, eaves), block(x, y - eaves, half + 0.12f, -0.1f, 0));
    return (ns_element_point){join(spire, shaft), block(x, y, 0.3f * half, -2, eaves - 0.2f), 0};
}

static ns_element_point rounded_arch(const ns_proportions *p, float x, float y)
{
    float radius = 0.58f + 0.12f * p->width, spring = 0.66f + 0.08f * p->rise - radius;
    ns_element_point at = framed(round_arch(x, y, radius, spring), p);
    at.stone = join(at.stone, block(x, y - spring, radius + 0.28f, -0.14f, 0));
    return at;
}

static ns_element_point lintelled_doorway(const ns_proportions *p, float x, float y)
{
    float half = 0.45f + 0.15f * p->width, top = 0.5f + 0.12f * p->rise;
    ns_element_point at = framed(block(x, y, half, -2, top), p);
    at.stone = join(at.stone, block(x, y - top, half + 0.32f, 0.2f, 0.33f));
    return at;
}

static ns_element_point porthole(const ns_proportions *p, float x, float y)
{
    float hole = disc(x * (1 + 0.15f * p->width), y, 0.5f + 0.1f * p->rise);
    float bars = 0.02f + 0.025f * p->detail - NS_MIN(x, fabsf(y));
    return (ns_element_point){hole - 0.22f - 0.1f * p->trim, meet(hole, bars), 0};
}

/* A cornice around a recessed tympanum. */
static ns_element_point pediment(float roof, const ns_proportions *p, float x, float y)
{
    float gable = meet(roof, -0.45f - y), cornice = block(x, y, 0.98f, -0.56f, -0.4f);
    float recess = ns_clamp(-20 * (gable + 0.13f + 0.05f * p->trim), 0, 1);
    return (ns_element_point){join(join(gable, cornice), block(x - 0.7f, y, 0.1f, -0.8f, -0.5f)),
                              NO_OPENING, recess};
}

static float rafters(const ns_proportions *p, float x, float y)
{
    float slope = 0.9f + 0.25f * p->rise;
    return (y + 0.42f - slope * (0.98f - x)) / sqrtf(1 + slope * slope);
}

static ns_element_point triangular_pediment(const ns_proportions *p, float x, float y)
{
    return pediment(rafters(p, x, y), p, x, y);
}

static ns_element_point segmental_pediment(const ns_proportions *p, float x, float y)
{
    float rise = 0.68f + 0.14f * p->rise, radius = (0.92f + rise * rise) / (2 * rise);
    return pediment(disc(x, y + 0.42f + radius - rise, radius), p, x, y);
}

static ns_element_point serliana(const ns_proportions *p, float x, float y)
{
    float radius = 0.28f + 0.05f * p->width, spring = 0.15f + 0.15f * p->rise;
    float opening = join(round_arch(x, y, radius, spring + 0.1f),
                         block(x - 0.66f, y, 0.16f, -2, spring - 0.1f));
    ns_element_point at = framed(meet(opening, -0.8f - y), p);
    at.stone = join(at.stone, block(x, y, 0.98f, -0.9f, spring + 0.1f));
    return at;
}

/* The rafters end in scrolls, with an urn between them. */
static ns_element_point broken_pediment(const ns_proportions *p, float x, float y)
{
    float gap = 0.38f + 0.08f * p->width, top = 0.35f + 0.25f * p->detail;
    ns_element_point at = pediment(
        meet(rafters(p, 0.75f * x + 0.245f, y - 0.25f), meet(gap - x, x - 0.95f)), p, x, y);
    float urn = join(disc(x, y - top, 0.17f), block(x, y, 0.07f, -0.5f, top));
    at.stone = join(join(at.stone, urn), disc(x - gap - 0.06f, y - 0.25f, 0.15f));
    return at;
}

static ns_element_point solomonic_column(const ns_proportions *p, float x, float y)
{
    float half = 0.24f + 0.07f * p->width, pitch = 0.42f + 0.1f * p->detail;
    float shaft = block(x - 0.09f * sinf(NS_TURN * y / pitch), y, half, -1, 0.9f);
    float ends = block(x, fabsf(y), half + 0.2f, 0.78f, 0.96f);
    return (ns_element_point){join(shaft, ends), NO_OPENING,
                              ends > 0 ? bands(y - 0.6f * x, pitch) : 0};
}

ns_element_point ns_element_at(int element, const ns_proportions *p, float x, float y)
{
    static ns_element_point (*const outlines[NS_ELEMENTS])(const ns_proportions *, float, float) = {
        horseshoe_arch,      lobed_arch,         flat_arch,    pointed_arch,      ogee_arch,
        trefoil_arch,        pinnacle,           rounded_arch, lintelled_doorway, porthole,
        triangular_pediment, segmental_pediment, serliana,     broken_pediment,   solomonic_column};
    return outlines[element](p, outlines[element] == solomonic_column ? x : fabsf(x), y);
}
