#include "vision/image_loader.h"

#include <pthread.h>

#include "core/memory.h"
#include "io/images/image_file.h"
#include "io/images/resize.h"

typedef struct {
    ns_extent size;
    ns_sample_levels levels;
    ns_image_request request; /* with its own copy of the scenes */
    ns_image_batch batch;
    ns_status status;
    ns_error err;
} buffer;

struct ns_image_loader {
    buffer current, prefetched;
    pthread_t thread;
    bool busy;
};

static ns_status read_image(ns_image *image, const ns_scene *scene, ns_error *err)
{
    if (!*scene->image)
        return ns_fail(err, NS_BAD_INPUT, "image %.200s: the data names no picture for it",
                       scene->id);
    return ns_image_read(image, scene->image, false, err);
}

static ns_status load_pixels(const ns_scene *scene, ns_extent size, ns_sample_levels levels,
                             uint8_t *pixels, ns_error *err)
{
    ns_image image;
    if (scene->decoded)
        image = *scene->decoded;
    else
        NS_TRY(read_image(&image, scene, err));
    const char *name = scene->decoded ? "image" : scene->image;
    ns_status status =
        levels.white == 0 ? ns_check_high_bits(ns_image_range(&image), name, err) : NS_OK;
    ns_image_apply_levels(&image, levels);
    ns_image_resize(&image, (int32_t[]){0, 0, image.width, image.height},
                    &(ns_image){size.width, size.height, 3, 1, .pixels = pixels});
    if (!scene->decoded)
        free(image.pixels);
    return status;
}

/* By the nearest pixel. */
static ns_status load_places(const ns_scene *scene, ns_extent size, int16_t *places, ns_error *err)
{
    int32_t *whole;
    NS_TRY(ns_entities_mask(&scene->annotated, scene->width, scene->height, &whole, err));
    for (int64_t y = 0; y < size.height; y++) {
        const int32_t *line =
            whole + (2 * y + 1) * scene->height / (2 * size.height) * scene->width;
        for (int64_t x = 0; x < size.width; x++)
            *places++ = (int16_t)line[(2 * x + 1) * scene->width / (2 * size.width)];
    }
    free(whole);
    return NS_OK;
}

static void *fill(void *self)
{
    buffer *b = self;
    int64_t area = (int64_t)b->size.height * b->size.width;
    b->status = NS_OK;
    for (int i = 0; b->status == NS_OK && i < b->request.count; i++) {
        const ns_scene *scene = &b->request.scenes[i];
        uint8_t *pixels = memset(b->batch.pixels + i * area * 3, 0, (size_t)area * 3);
        int16_t *places = memset(b->batch.places + i * area, 0xff, (size_t)area * sizeof *places);
        if (scene->id)
            b->status = load_pixels(scene, b->size, b->levels, pixels, &b->err);
        if (scene->id && b->status == NS_OK && b->request.masks && *scene->annotated.panoptic)
            b->status = load_places(scene, b->size, places, &b->err);
    }
    return NULL;
}

static void prepare(buffer *b, ns_image_request request)
{
    int64_t area = (int64_t)b->size.height * b->size.width;
    free((void *)b->request.scenes);
    b->request = request;
    b->request.scenes = ns_duplicate(request.scenes, request.count, sizeof(ns_scene));
    b->batch.pixels = ns_resize(b->batch.pixels, request.count * area, 3);
    b->batch.places = ns_resize(b->batch.places, request.count * area, sizeof(int16_t));
}

static bool same_request(ns_image_request a, ns_image_request b)
{
    bool same = a.count == b.count && a.masks == b.masks;
    for (int i = 0; same && i < a.count; i++)
        same = a.scenes[i].id == b.scenes[i].id;
    return same;
}

static void finish(ns_image_loader *loader)
{
    if (loader->busy)
        pthread_join(loader->thread, NULL);
    loader->busy = false;
}

ns_image_loader *ns_image_loader_new(ns_extent size, ns_sample_levels levels)
{
    ns_image_loader *loader = NS_NEW(ns_image_loader, 1);
    loader->current.size = loader->prefetched.size = size;
    loader->current.levels = loader->prefetched.levels = levels;
    return loader;
}

void ns_image_loader_free(ns_image_loader *loader)
{
    if (!loader)
        return;
    finish(loader);
    buffer *buffers[] = {&loader->current, &loader->prefetched};
    for (int i = 0; i < NS_COUNT(buffers); i++) {
        free((void *)buffers[i]->request.scenes);
        free(buffers[i]->batch.pixels);
        free(buffers[i]->batch.places);
    }
    free(loader);
}

ns_status ns_image_loader_take(ns_image_loader *loader, ns_image_request now, ns_image_request next,
                               ns_image_batch *batch, ns_error *err)
{
    bool is_prefetched = loader->busy && same_request(loader->prefetched.request, now);
    finish(loader);
    if (!is_prefetched) {
        prepare(&loader->prefetched, now);
        fill(&loader->prefetched);
    }
    buffer ready = loader->prefetched;
    loader->prefetched = loader->current;
    loader->current = ready;
    *batch = ready.batch;
    if (ready.status != NS_OK)
        return ns_fail(err, ready.status, "%s", ready.err.message);
    if (next.count > 0) {
        prepare(&loader->prefetched, next);
        loader->busy = pthread_create(&loader->thread, NULL, fill, &loader->prefetched) == 0;
    }
    return NS_OK;
}
