#include "vision/image_loader.h"

#include <pthread.h>

#include "core/memory.h"
#include "io/images/resize.h"

typedef struct {
    ns_extent size;
    ns_sample_levels levels;
    ns_photo_order order; /* with its own copy of the scenes */
    ns_photo_batch batch;
    ns_status status;
    ns_error err;
} tray;

struct ns_photos {
    tray served, coming;
    pthread_t thread;
    bool busy;
};

static ns_status read_picture(ns_image *image, const ns_scene *scene, ns_error *err)
{
    if (!*scene->picture)
        return ns_fail(err, NS_BAD_INPUT, "image %.200s: the data names no picture for it",
                       scene->id);
    return ns_image_read(image, scene->picture, false, err);
}

static ns_status load_pixels(const ns_scene *scene, ns_extent size, ns_sample_levels levels,
                             uint8_t *pixels, ns_error *err)
{
    ns_image image;
    NS_TRY(read_picture(&image, scene, err));
    if (levels.white == 0 &&
        ns_check_high_bits(ns_image_range(&image), scene->picture, err) != NS_OK) {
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

static void lay(tray *t, ns_photo_order order)
{
    int64_t area = (int64_t)t->size.height * t->size.width;
    free((void *)t->order.scenes);
    t->order = order;
    t->order.scenes = ns_duplicate(order.scenes, order.count, sizeof(ns_scene));
    t->batch.pixels = ns_resize(t->batch.pixels, order.count * area, 3);
    t->batch.places = ns_resize(t->batch.places, order.count * area, sizeof(int16_t));
}

static bool same_order(ns_photo_order a, ns_photo_order b)
{
    bool same = a.count == b.count && a.masks == b.masks;
    for (int i = 0; same && i < a.count; i++)
        same = a.scenes[i].id == b.scenes[i].id;
    return same;
}

static void finish(ns_photos *photos)
{
    if (photos->busy)
        pthread_join(photos->thread, NULL);
    photos->busy = false;
}

ns_photos *ns_photos_new(ns_extent size, ns_sample_levels levels)
{
    ns_photos *photos = NS_NEW(ns_photos, 1);
    photos->served.size = photos->coming.size = size;
    photos->served.levels = photos->coming.levels = levels;
    return photos;
}

void ns_photos_free(ns_photos *photos)
{
    if (!photos)
        return;
    finish(photos);
    tray *trays[] = {&photos->served, &photos->coming};
    for (int i = 0; i < NS_COUNT(trays); i++) {
        free((void *)trays[i]->order.scenes);
        free(trays[i]->batch.pixels);
        free(trays[i]->batch.places);
    }
    free(photos);
}

ns_status ns_photos_take(ns_photos *photos, ns_photo_order now, ns_photo_order next,
                         ns_photo_batch *batch, ns_error *err)
{
    bool foreseen = photos->busy && same_order(photos->coming.order, now);
    finish(photos);
    if (!foreseen) {
        lay(&photos->coming, now);
        fill(&photos->coming);
    }
    tray ready = photos->coming;
    photos->coming = photos->served;
    photos->served = ready;
    *batch = ready.batch;
    if (ready.status != NS_OK)
        return ns_fail(err, ready.status, "%s", ready.err.message);
    if (next.count > 0) {
        lay(&photos->coming, next);
        photos->busy = pthread_create(&photos->thread, NULL, fill, &photos->coming) == 0;
    }
    return NS_OK;
}
