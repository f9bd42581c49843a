#include "grounding/methods/support.h"

#include "core/memory.h"

#define RADIANS_A_DEGREE 0.01745329f
#define MAX_SKEW 1 /* a flat stroke has no upright form */

/* The source's copies of an image. */
enum { SHIFTS_AN_AXIS = 12, TURNED = 40, WARPED = 25, SCALED = 10, NOISED = 4 };
enum { SHIFTED = SHIFTS_AN_AXIS * SHIFTS_AN_AXIS };
enum { COPIES = SHIFTED + TURNED + WARPED + SCALED + NOISED };

static const ns_augmentation all_changes = {
    .min_turn = 5, .max_turn = 15, .shift = 4, .zoom = 0.5f};

/* Number `at` of the `count` values ±least, ±(least + ½), and so on. */
static float in_halves(float least, int at, int count)
{
    int half = count / 2;
    return (at < half ? 1.0f : -1.0f) * (least + 0.5f * (float)(at % half));
}

static void change(ns_image_copy *copy, int at)
{
    if (at < SHIFTED) {
        copy->warp.down = in_halves(1, at / SHIFTS_AN_AXIS, SHIFTS_AN_AXIS);
        copy->warp.across = in_halves(1, at % SHIFTS_AN_AXIS, SHIFTS_AN_AXIS);
        return;
    }
    at -= SHIFTED;
    if (at < TURNED) {
        copy->warp.cosine = cosf(RADIANS_A_DEGREE * in_halves(5, at, TURNED));
        copy->warp.sine = sinf(RADIANS_A_DEGREE * in_halves(5, at, TURNED));
    } else if (at < TURNED + WARPED) {
        copy->elastic = 0.5f + 0.1f * (float)(at - TURNED);
    } else if (at < TURNED + WARPED + SCALED) {
        copy->warp.cosine = 1 / (0.5f + 0.1f * (float)(at - TURNED - WARPED));
    } else {
        copy->noise = 0.05f * (float)(1 + at - TURNED - WARPED - SCALED);
    }
}

/* μ11 / μ02, of the central moments of the brightness. */
static float skew_of(const ns_image_set *images, int64_t image)
{
    uint8_t *value = ns_pixels_of(images, image);
    double mass = 0, sum_x = 0, sum_y = 0, sum_xy = 0, sum_yy = 0;
    for (int at = 0; at < ns_values_per_image(images); at++) {
        int pixel = at / images->channels, y = pixel / images->width, x = pixel % images->width;
        double weight = value[at];
        mass += weight;
        sum_x += weight * x;
        sum_y += weight * y;
        sum_xy += weight * x * y;
        sum_yy += weight * y * y;
    }
    free(value);
    double spread = mass * sum_yy - sum_y * sum_y;
    return spread > 0
               ? ns_clamp((float)((mass * sum_xy - sum_x * sum_y) / spread), -MAX_SKEW, MAX_SKEW)
               : 0;
}

static int32_t *take_ints(ns_arena *memory, int64_t count)
{
    return ns_arena_take(memory, (size_t)count * sizeof(int32_t));
}

ns_support ns_support_new(const ns_split *train, const ns_vocabulary *vocabulary, int concept,
                          const ns_feed *feed, ns_pool_settings settings, uint64_t key,
                          ns_arena *host_memory)
{
    int size = vocabulary->sizes[concept], count = 0;
    ns_support support = {
        {.images = feed->images, .device_pixels = feed->device_pixels, .objects = 1},
        settings,
        .values = take_ints(host_memory, size),
        .first = take_ints(host_memory, size + 1),
        .images = take_ints(host_memory, train->images.count),
        .key = key};
    support.first[0] = 0;
    for (int value = 0; value < size; value++) {
        for (int32_t image = 0; image < train->images.count; image++) {
            if (train->given[(int64_t)image * vocabulary->concepts + concept] == value)
                support.images[count++] = image;
        }
        if (count > support.first[support.known]) {
            support.values[support.known] = value;
            support.first[++support.known] = count;
        }
    }
    support.skews = ns_arena_take(host_memory, (size_t)count * sizeof *support.skews);
    for (int at = 0; at < count; at++)
        support.skews[at] = settings.deskew ? skew_of(&feed->images, support.images[at]) : 0;
    return support;
}

void ns_support_draw(const ns_support *support, int k, int count, uint64_t key, ns_tape *tape,
                     int32_t *members)
{
    int pool = support->settings.pool;
    int32_t *order = take_ints(&tape->host_memory, pool);
    ns_permutation(order, pool, ns_subkey(key, (uint64_t)k));
    for (int i = 0; i < count; i++)
        members[i] = k * pool + order[i];
}

/* Its place among the images. */
static int32_t original_of(const ns_support *support, int32_t member)
{
    int pool = support->settings.pool;
    const int32_t *first = support->first + member / pool;
    return first[0] + member % pool % (first[1] - first[0]);
}

/* A pool of another size takes the source's copies at even distances, which keeps their shares. */
static ns_image_copy copy_of(const ns_support *support, int32_t member, uint64_t key)
{
    ns_image_copy copy = {.warp = {.cosine = 1, .noise_key = key}};
    if (member == NS_PADDING)
        return copy;
    int pool = support->settings.pool;
    copy.skew = support->skews[original_of(support, member)];
    if (support->settings.one_change)
        change(&copy, (2 * (member % pool) + 1) * COPIES / (2 * pool));
    return copy;
}

ns_support_part ns_support_load(const ns_support *support, ns_tape *tape, const ns_comm *comm,
                                const int32_t *members, int count)
{
    ns_support_part part = {.share = ns_comm_share(comm, count)};
    int rows = (int)ns_ceil_div(count, comm->size);
    int32_t *images = take_ints(&tape->host_memory, rows);
    uint64_t *keys = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *keys);
    ns_image_copy *copies = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *copies);
    for (int row = 0; row < rows; row++) {
        int32_t member = row < part.share.count ? members[part.share.begin + row] : NS_PADDING;
        images[row] =
            member == NS_PADDING ? NS_PADDING : support->images[original_of(support, member)];
        keys[row] = ns_subkey(support->key, (uint64_t)member);
        copies[row] = copy_of(support, member, keys[row]);
    }
    part.loaded = ns_feed_load(
        tape, &support->feed,
        ns_device_copy(&tape->device_memory, images, (size_t)rows * sizeof *images), images, rows);
    tape->row_keys = ns_device_copy(&tape->device_memory, keys, (size_t)rows * sizeof *keys);
    part.loaded.pixels = ns_copy_images(tape, part.loaded.pixels, copies);
    if (!support->settings.one_change)
        part.loaded.pixels = ns_augment(tape, part.loaded.pixels, all_changes, 0);
    return part;
}
