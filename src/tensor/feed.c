#include "tensor/feed.h"

ns_feed ns_feed_of_pictures(const ns_pictures *pictures, ns_arena *device_memory)
{
    ns_feed feed = {.pictures = *pictures, .objects = 1};
    feed.pictures.pixels = ns_device_copy(device_memory, pictures->pixels,
                                          (size_t)pictures->count * ns_picture_size(pictures));
    return feed;
}

ns_feed ns_feed_of_split(const ns_split *split, int objects, ns_arena *device_memory)
{
    ns_feed feed = ns_feed_of_pictures(&split->pictures, device_memory);
    feed.objects = objects;
    feed.picture_of = ns_device_copy(device_memory, split->picture_of,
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

ns_instances ns_feed_load(ns_tape *tape, const ns_feed *feed, const int32_t *examples, int rows)
{
    int count = rows * feed->objects;
    int32_t *pictures = NS_TAPE_TAKE(tape, int32_t, count);
    uint64_t *keys = NS_TAPE_TAKE(tape, uint64_t, count);
    NS_LAUNCH(tape->backend, find_instances, rows, feed->objects, .step = tape->step,
              .examples = examples, .picture_of = feed->picture_of, .objects = feed->objects,
              .pictures = pictures, .keys = keys);
    tape->row_keys = keys;
    return (ns_instances){
        gather(tape, &feed->pictures, feed->pictures.pixels, pictures, count, feed->shift),
        pictures};
}

ns_tensor *ns_feed_stream(ns_tape *tape, const ns_pictures *pictures, int64_t first, int count,
                          int rows)
{
    size_t size = (size_t)ns_picture_size(pictures);
    int32_t *order = ns_arena_take(&tape->host_memory, (size_t)rows * sizeof *order);
    for (int row = 0; row < rows; row++)
        order[row] = row < count ? row : NS_PADDING;
    uint8_t *pixels =
        ns_device_copy(&tape->device_memory, pictures->pixels + first * size, count * size);
    return gather(tape, pictures, pixels,
                  ns_device_copy(&tape->device_memory, order, (size_t)rows * sizeof *order), rows,
                  0);
}
