#include "vision/image_loader.h"

#include <pthread.h>

#include "core/memory.h"
#include "io/images/image_file.h"
#include "io/images/resize.h"

typedef struct {
    ns_extent size;
    ns_sample_levels levels;
    ns_image_request order; /* with its own copy of the scenes */
    ns_image_batch batch;
    ns_status status;
    ns_error err;
} tray;

struct ns_image_loader {
    tray served, coming;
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
    NS_TRY(read_image(&image, scene, err));
    if (levels.white == 0 &&
        ns_check_high_bits(ns_image_range(&image), scene->image, err) != NS_OK) {
        free(image.pixels);
        return NS_BAD_INPUT;
    }
    ns_image_apply_levels(&image, levels);
    ns_image_resize(&image, (int32_t[]){0, 0, image.width, image.height},
                    &(ns_image){size.width, size.height, 3, 1, .pixels = pixels});
    free(image.pixels);
    return NS_OK;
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
    tray *t = self;
    int64_t area = (int64_t)t->size.height * t->size.width;
    t->status = NS_OK;
    for (int i = 0; t->status == NS_OK && i < t->order.count; i++) {
        const ns_scene *scene = &t->order.scenes[i];
        uint8_t *pixels = memset(t->batch.pixels + i * area * 3, 0, (size_t)area * 3);
        int16_t *places = memset(t->batch.places + i * area, 0xff, (size_t)area * sizeof *places);
        if (scene->id)
            t->status = load_pixels(scene, t->size, t->levels, pixels, &t->err);
        if (scene->id && t->status == NS_OK && t->order.masks && *scene->annotated.panoptic)
            t->status = load_places(scene, t->size, places, &t->err);
    }
    return NULL;
}

static void lay(tray *t, ns_image_request order)
{
    int64_t area = (int64_t)t->size.height * t->size.width;
    free((void *)t->order.scenes);
    t->order = order;
    t->order.scenes = ns_duplicate(order.scenes, order.count, sizeof(ns_scene));
    t->batch.pixels = ns_resize(t->batch.pixels, order.count * area, 3);
    t->batch.places = ns_resize(t->batch.places, order.count * area, sizeof(int16_t));
}

static bool same_order(ns_image_request a, ns_image_request b)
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
    loader->served.size = loader->coming.size = size;
    loader->served.levels = loader->coming.levels = levels;
    return loader;
}

void ns_image_loader_free(ns_image_loader *loader)
{
    if (!loader)
        return;
    finish(loader);
    tray *trays[] = {&loader->served, &loader->coming};
    for (int i = 0; i < NS_COUNT(trays); i++) {
        free((void *)trays[i]->order.scenes);
        free(trays[i]->batch.pixels);
        free(trays[i]->batch.places);
    }
    free(loader);
}

ns_status ns_image_loader_take(ns_image_loader *loader, ns_image_request now, ns_image_request next,
                               ns_image_batch *batch, ns_error *err)
{
    bool foreseen = loader->busy && same_order(loader->coming.order, now);
    finish(loader);
    if (!foreseen) {
        lay(&loader->coming, now);
        fill(&loader->coming);
    }
    tray ready = loader->coming;
    loader->coming = loader->served;
    loader->served = ready;
    *batch = ready.batch;
    if (ready.status != NS_OK)
        return ns_fail(err, ready.status, "%s", ready.err.message);
    if (next.count > 0) {
        lay(&loader->coming, next);
        loader->busy = pthread_create(&loader->thread, NULL, fill, &loader->coming) == 0;
    }
    return NS_OK;
}
