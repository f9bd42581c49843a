#include "io/images/components.h"

#include <string.h>

#include "core/memory.h"

int ns_border_median(const ns_image *image, int channel, bool upper)
{
    int32_t counts[UINT8_MAX + 1] = {0}, total = 0;
    for (int64_t y = 0; y < image->height; y++) {
        int step = y == 0 || y == image->height - 1 ? 1 : NS_MAX(1, image->width - 1);
        for (int x = 0; x < image->width; x += step, total++)
            counts[image->pixels[(y * image->width + x) * image->channels + channel]]++;
    }
    int median = 0;
    for (int32_t below = counts[0]; below <= (total - !upper) / 2 && median < UINT8_MAX;)
        below += counts[++median];
    return median;
}

ns_foreground ns_foreground_new(int width, int height)
{
    int64_t size = (int64_t)width * height;
    return (ns_foreground){width, height, NS_NEW(uint8_t, size),
                           .queue = ns_resize(NULL, size, sizeof(int32_t))};
}

void ns_foreground_free(ns_foreground *foreground)
{
    free(foreground->mask);
    free(foreground->queue);
    *foreground = (ns_foreground){0};
}

static void enqueue(ns_foreground *f, int32_t pixel)
{
    if (f->mask[pixel]) {
        f->mask[pixel] = 0;
        f->queue[f->queued++] = pixel;
    }
}

bool ns_next_component(ns_foreground *foreground, ns_component *component)
{
    ns_foreground *f = foreground;
    const uint8_t *seed =
        memchr(f->mask + f->scanned, 1, (size_t)(f->width * f->height - f->scanned));
    if (!seed) {
        f->scanned = f->queued = 0;
        return false;
    }
    int32_t first = f->queued, *box = component->box;
    *component = (ns_component){.box = {INT32_MAX, INT32_MAX}, .pixels = f->queue + first};
    enqueue(f, f->scanned = (int32_t)(seed - f->mask));
    for (int32_t done = first; done < f->queued; done++) {
        int32_t at = f->queue[done], place[] = {at % f->width, at / f->width};
        for (int axis = 0; axis < 2; axis++) {
            int32_t step = axis ? f->width : 1, side = axis ? f->height : f->width;
            box[axis] = NS_MIN(box[axis], place[axis]);
            box[axis + 2] = NS_MAX(box[axis + 2], place[axis] + 1);
            if (place[axis] > 0)
                enqueue(f, at - step);
            if (place[axis] < side - 1)
                enqueue(f, at + step);
        }
    }
    component->area = f->queued - first;
    return true;
}
