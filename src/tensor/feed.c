#include "tensor/feed.h"

#include "core/memory.h"

/* A larger file is not worth reading whole, since a rank needs only the images of its batches. */
#define MAX_FILE_COPY ((size_t)2 << 30)
#define UPLOAD_BYTES (4 << 20)

/* Packed batches come in few sizes, since a GPU plans its convolutions for each. */
#define PACKING_STEP 32

static const uint8_t *upload_file(const ns_image_set *images, ns_arena *device_memory)
{
    ns_backend *backend = device_memory->allocator.owner;
    size_t bytes = ns_bytes_per_image(images);
    int64_t most = ns_ceil_div(UPLOAD_BYTES, (int64_t)bytes);
    uint8_t *pixels = ns_arena_take(device_memory, ns_image_set_bytes(images));
    uint8_t *block = ns_alloc(most, bytes);
    for (int64_t first = 0; first < images->count; first += most) {
        int64_t count = NS_MIN(most, images->count - first);
        ns_images_read(images, first, count, block);
        backend->upload(backend, pixels + first * bytes, block, count * bytes);
    }
    free(block);
    return pixels;
}

ns_feed ns_feed_of_images(const ns_image_set *images, ns_arena *device_memory)
{
    ns_backend *backend = device_memory->allocator.owner;
    ns_feed feed = {.images = *images, .objects = 1};
    size_t bytes = ns_image_set_bytes(images);
    if (bytes > backend->free_bytes(backend) / 2)
        return feed;
    if (!images->file)
        feed.device_pixels = ns_device_view(device_memory, images->pixels, bytes);
    else if (!ns_shares_host_memory(backend) && bytes <= MAX_FILE_COPY)
        feed.device_pixels = upload_file(images, device_memory);
    return feed;
}

ns_feed ns_feed_of_split(const ns_split *split, int objects, ns_arena *device_memory)
{
    ns_feed feed = ns_feed_of_images(&split->images, device_memory);
    for (int64_t example = 1; example <= split->examples; example++)
        feed.ragged |= split->image_of[example * objects - 1] == NS_PADDING;
    return ns_feed_regrouped(feed, split->image_of, split->examples, objects, device_memory);
}

ns_feed ns_feed_regrouped(ns_feed feed, const int32_t *image_of, int64_t examples, int objects,
                          ns_arena *device_memory)
{
    feed.objects = objects;
    feed.ragged &= objects > 1;
    feed.image_of = image_of;
    feed.device_image_of =
        ns_device_view(device_memory, image_of, (size_t)examples * objects * sizeof(int32_t));
    return feed;
}

int ns_feed_objects(const ns_feed *feed, int64_t example)
{
    int objects = example == NS_PADDING ? 0 : feed->objects;
    while (feed->ragged && objects > 0 &&
           feed->image_of[example * feed->objects + objects - 1] == NS_PADDING)
        objects--;
    return objects;
}

static ns_tensor *gather(ns_tape *tape, const ns_image_set *like, const uint8_t *pixels,
                         const int32_t *images, int rows, int shift)
{
    ns_tensor *y = ns_tape_tensor(
        tape, (ns_shape){4, {rows, like->height, like->width, like->channels}}, false);
    if (like->features)
        NS_LAUNCH(tape->backend, pick_rows, rows, like->channels, (const void *)pixels,
                  like->channels, images, y->data, NS_FLOAT32);
    else
        NS_LAUNCH(tape->backend, gather_images, (int64_t)rows * like->height, 1, .pixels = pixels,
                  .images = images, .keys = tape->row_keys, .height = like->height,
                  .width = like->width, .channels = like->channels, .shift = shift, .y = y->data);
    return y;
}

static int32_t *host_ints(ns_tape *tape, int count)
{
    return ns_arena_take(&tape->host_memory, (size_t)count * sizeof(int32_t));
}

static const int32_t *upload_ints(ns_tape *tape, const int32_t *host, int count)
{
    return ns_device_copy(&tape->device_memory, host, (size_t)count * sizeof *host);
}

/* Uploads `count` images that lie together on the host, and makes them the first of `rows`. */
static ns_tensor *gather_from_host(ns_tape *tape, const ns_image_set *like, const uint8_t *pixels,
                                   int count, int rows, int shift)
{
    int32_t *order = host_ints(tape, rows);
    for (int row = 0; row < rows; row++)
        order[row] = row < count ? row : NS_PADDING;
    pixels = ns_device_copy(&tape->device_memory, pixels, count * ns_bytes_per_image(like));
    return gather(tape, like, pixels, upload_ints(tape, order, rows), rows, shift);
}

/* The places in [rows][objects] that are run: all of them, or those with an image. */
typedef struct {
    int count;
    const int32_t *cells; /* host; NULL for all */
} selection;

static const uint8_t *collect_on_host(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                                      selection chosen)
{
    size_t size = ns_bytes_per_image(&feed->images);
    uint8_t *pixels = ns_arena_take(&tape->host_memory, chosen.count * size);
    for (int at = 0; at < chosen.count; at++) {
        int cell = chosen.cells ? chosen.cells[at] : at;
        int64_t example = cell == NS_PADDING ? NS_PADDING : examples[cell / feed->objects];
        int64_t instance = example * feed->objects + cell % feed->objects;
        int64_t image = example == NS_PADDING ? 0
                        : feed->image_of      ? feed->image_of[instance]
                                              : instance;
        ns_images_read(&feed->images, image, 1, pixels + at * size);
    }
    return pixels;
}

static selection pack(ns_tape *tape, const ns_feed *feed, const int32_t *examples, int rows,
                      ns_row_map *map)
{
    int all = rows * feed->objects, count = 0;
    int32_t *sources = host_ints(tape, all), *cells = host_ints(tape, all + PACKING_STEP);
    for (int row = 0, cell = 0; row < rows; row++) {
        int objects = ns_feed_objects(feed, examples[row]);
        for (int object = 0; object < feed->objects; object++, cell++) {
            sources[cell] = object < objects ? count : NS_PADDING;
            if (object < objects)
                cells[count++] = cell;
        }
    }
    while (count == 0 || count % PACKING_STEP != 0)
        cells[count++] = NS_PADDING;
    *map = (ns_row_map){all, upload_ints(tape, sources, all), upload_ints(tape, cells, count)};
    return (selection){count, cells};
}

/* Also keys the tape's dropout. */
static const int32_t *find_images(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                                  const int32_t *cells, int count)
{
    int32_t *images = NS_TAPE_TAKE(tape, int32_t, count);
    uint64_t *keys = NS_TAPE_TAKE(tape, uint64_t, count);
    NS_LAUNCH(tape->backend, find_instances, count / (cells ? 1 : feed->objects),
              cells ? 1 : feed->objects, .step = tape->step, .examples = examples,
              .image_of = feed->device_image_of, .objects = feed->objects, .cells = cells,
              .images = images, .keys = keys);
    tape->row_keys = keys;
    return images;
}

void ns_feed_key_examples(ns_tape *tape, const int32_t *examples, int rows)
{
    find_images(tape, &(ns_feed){.objects = 1}, examples, NULL, rows);
}

ns_instances ns_feed_load(ns_tape *tape, const ns_feed *feed, const int32_t *examples,
                          const int32_t *host_examples, int rows)
{
    ns_tape_timer_switch(tape, NS_TIME_DATA);
    selection chosen = {.count = rows * feed->objects};
    ns_instances out = {.images = find_images(tape, feed, examples, NULL, chosen.count)};
    const int32_t *images = out.images;
    if (feed->ragged) {
        chosen = pack(tape, feed, host_examples, rows, &out.places);
        images = find_images(tape, feed, examples, out.places.targets, chosen.count);
    }
    out.owners = images;
    out.pixels =
        feed->device_pixels
            ? gather(tape, &feed->images, feed->device_pixels, images, chosen.count, feed->shift)
            : gather_from_host(tape, &feed->images,
                               collect_on_host(tape, feed, host_examples, chosen), chosen.count,
                               chosen.count, feed->shift);
    ns_tape_timer_switch(tape, NS_TIME_COMPUTE);
    return out;
}

ns_tensor *ns_feed_stream(ns_tape *tape, const ns_image_set *images, int64_t first, int count,
                          int rows)
{
    uint8_t *pixels = ns_arena_take(&tape->host_memory, count * ns_bytes_per_image(images));
    ns_images_read(images, first, count, pixels);
    return gather_from_host(tape, images, pixels, count, rows, 0);
}
