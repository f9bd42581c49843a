#include "grounding/methods/support.h"

#include "core/memory.h"

static const ns_augmentation augmentation = {
    .min_turn = 5, .max_turn = 15, .shift = 4, .zoom = 0.5f};

static int32_t *take_ints(ns_arena *memory, int64_t count)
{
    return ns_arena_take(memory, (size_t)count * sizeof(int32_t));
}

ns_support ns_support_new(const ns_split *train, const ns_vocabulary *vocabulary, int concept,
                          const ns_feed *feed, int pool, uint64_t key, ns_arena *host_memory)
{
    int size = vocabulary->sizes[concept], count = 0;
    ns_support support = {
        {.images = feed->images, .device_pixels = feed->device_pixels, .objects = 1},
        pool,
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
    return support;
}

void ns_support_draw(const ns_support *support, int k, int count, uint64_t key, ns_tape *tape,
                     int32_t *members)
{
    int32_t *order = take_ints(&tape->host_memory, support->pool);
    ns_permutation(order, support->pool, ns_subkey(key, (uint64_t)k));
    for (int i = 0; i < count; i++)
        members[i] = k * support->pool + order[i];
}

static int32_t original_of(const ns_support *support, int32_t member)
{
    const int32_t *first = support->first + member / support->pool;
    return support->images[first[0] + member % support->pool % (first[1] - first[0])];
}

ns_support_part ns_support_load(const ns_support *support, ns_tape *tape, const ns_comm *comm,
                                const int32_t *members, int count)
{
    ns_support_part part = {.share = ns_comm_share(comm, count)};
    int rows = (int)ns_ceil_div(count, comm->size);
    int32_t *images = take_ints(&tape->host_memory, rows);
    uint64_t *keys = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *keys);
    for (int row = 0; row < rows; row++) {
        int32_t member = row < part.share.count ? members[part.share.begin + row] : NS_PADDING;
        images[row] = member == NS_PADDING ? NS_PADDING : original_of(support, member);
        keys[row] = ns_subkey(support->key, (uint64_t)member);
    }
    part.loaded = ns_feed_load(
        tape, &support->feed,
        ns_device_copy(&tape->device_memory, images, (size_t)rows * sizeof *images), images, rows);
    tape->row_keys = ns_device_copy(&tape->device_memory, keys, (size_t)rows * sizeof *keys);
    part.loaded.pixels = ns_augment(tape, part.loaded.pixels, augmentation, 0);
    return part;
}
