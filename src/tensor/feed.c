#include "tensor/feed.h"

ns_feed ns_feed_of_pictures(const ns_pictures *pictures, ns_arena *device_memory)
{
    ns_backend *backend = device_memory->allocator.owner;
    ns_feed feed = {.pictures = *pictures, .objects = 1};
    size_t bytes = (size_t)pictures->count * ns_picture_size(pictures);
    if (bytes <= backend->free_bytes(backend) / 2)
        feed.device_pixels = ns_device_copy(device_memory, pictures->pixels, bytes);
    return feed;
}

ns_feed ns_feed_of_split(const ns_split *split, int objects, ns_arena *device_memory)
{
    ns_feed feed = ns_feed_of_pictures(&split->pictures, device_memory);
    feed.objects = objects;
    feed.picture_of = split->picture_of;
    feed.device_picture_of = ns_device_copy(device_memory, split->picture_of,
                                            (size_t)split->examples * objects * sizeof(int32_t));
    return feed;
}

static ns_tensor *gather(ns_tape *tape, const ns_pictures *like, const uint8_t *pixels,
                         const int32_t *pictures, int rows, int shift)
{
    ns_tensor *y = ns_tape_tensor(
        tape, (ns_shape){4, {rows, like->height, like->width, like->channels}}, false);
    NS_LAUNCH(tape->backend, gather_pictures, (int64_t)rows * like->height,
              like->width * like->channels, .pixels = pixels, .pictures = pictures,
              .keys = tape->row_keys, .height = like->height, .width = like->width,
              .channels = like->channels, .shift = shift, .y = y->data);
    return y;
}

/* Uploads `count` pictures that lie together on the host, and makes them the first of `rows`. */
static ns_tensor *gather_from_host(ns_tape *tape, const ns_pictures *like, const uint8_t *pixels,
                                   int count, int rows, int shift)
{
    int32_t *order = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *order);
    for (int row = 0; row < rows; row++)
        order[row] = row < count ? row : NS_PADDING;
    pixels = ns_device_copy(&tape->device_memory, pixels, (size_t)count * ns_picture_size(like));
    return gather(tape, like, pixels,
                  ns_device_copy(&tape->device_memory, order, (size_t)rows * sizeof *order), rows,
                  shift);
}

static const uint8_t *collect_on_host(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                                      int count)
{
    size_t size = (size_t)ns_picture_size(&feed->pictures);
    uint8_t *pixels = ns_arena_take(&tape->host_memory, count * size);
    for (int at = 0; at < count; at++) {
        int64_t example = examples[at / feed->objects],
                instance = example * feed->objects + at % feed->objects;
        int64_t picture = example == NS_PADDING ? 0
                          : feed->picture_of    ? feed->picture_of[instance]
                                                : instance;
        memcpy(pixels + at * size, feed->pictures.pixels + picture * size, size);
    }
    return pixels;
}

ns_instances ns_feed_load(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                          const int32_t *host_examples, int rows)
{
    ns_tape_charge(tape, NS_TIME_DATA);
    int count = rows * feed->objects;
    int32_t *pictures = NS_TAPE_TAKE(tape, int32_t, count);
    uint64_t *keys = NS_TAPE_TAKE(tape, uint64_t, count);
    NS_LAUNCH(tape->backend, find_instances, rows, feed->objects, .step = tape->step,
              .examples = examples, .picture_of = feed->device_picture_of, .objects = feed->objects,
              .pictures = pictures, .keys = keys);
    tape->row_keys = keys;
    ns_tensor *pixels =
        feed->device_pixels
            ? gather(tape, &feed->pictures, feed->device_pixels, pictures, count, feed->shift)
            : gather_from_host(tape, &feed->pictures,
                               collect_on_host(tape, feed, host_examples, count), count, count,
                               feed->shift);
    ns_tape_charge(tape, NS_TIME_COMPUTE);
    return (ns_instances){pixels, pictures};
}

ns_tensor *ns_feed_stream(ns_tape *tape, const ns_pictures *pictures, int64_t first, int count,
                          int rows)
{
    return gather_from_host(tape, pictures, pictures->pixels + first * ns_picture_size(pictures),
                            count, rows, 0);
}
