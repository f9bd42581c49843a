/* The border's median gives the floor's hue. A pixel is foreground if no brightness of that hue
 * comes near it, which leaves shadows with the floor. Objects are the large connected regions. */
#include "data/synthetic/detector.h"

#include <string.h>

#include "data/synthetic/paint.h"

#define MIN_CHROMA 24 /* distance from the floor's hue, in levels of 255 */
#define MIN_AREA 24   /* pixels */

static void floor_hue(const ns_image *scene, float hue[3])
{
    int counts[3][256] = {0}, total = 0;
    for (int y = 0; y < scene->height; y++) {
        int step = y == 0 || y == scene->height - 1 ? 1 : NS_MAX(1, scene->width - 1);
        for (int x = 0; x < scene->width; x += step, total++) {
            for (int c = 0; c < 3; c++)
                counts[c][ns_rgb_at(scene, x, y)[c]]++;
        }
    }
    for (int c = 0; c < 3; c++) {
        int median = 0;
        for (int below = counts[c][0]; 2 * below < total; below += counts[c][median])
            median++;
        hue[c] = (float)NS_MAX(median, 1);
    }
    float length = sqrtf(hue[0] * hue[0] + hue[1] * hue[1] + hue[2] * hue[2]);
    for (int c = 0; c < 3; c++)
        hue[c] /= length;
}

/* The mask has a clear frame of one pixel, so that every pixel has four neighbours. */
static uint8_t *segment(const ns_image *scene)
{
    float hue[3];
    floor_hue(scene, hue);
    int64_t width = scene->width;
    uint8_t *mask = NS_NEW(uint8_t, (width + 2) * (scene->height + 2));
    for (int y = 0; y < scene->height; y++) {
        const uint8_t *row = ns_rgb_at(scene, 0, y);
        uint8_t *out = mask + (y + 1) * (width + 2) + 1;
        for (int64_t x = 0; x < width; x++) {
            float r = row[3 * x], g = row[3 * x + 1], b = row[3 * x + 2];
            float lengthwise = r * hue[0] + g * hue[1] + b * hue[2];
            out[x] = r * r + g * g + b * b - lengthwise * lengthwise > MIN_CHROMA * MIN_CHROMA;
        }
    }
    return mask;
}

/* Clears the region around `start`, and returns its area. */
static int32_t flood(uint8_t *mask, int stride, int32_t start, int32_t *queue, int32_t box[4])
{
    int32_t area = 1;
    queue[0] = start;
    mask[start] = 0;
    box[0] = box[1] = INT32_MAX;
    box[2] = box[3] = 0;
    for (int32_t done = 0; done < area; done++) {
        int32_t at = queue[done], place[] = {at % stride - 1, at / stride - 1};
        for (int axis = 0; axis < 2; axis++) {
            box[axis] = NS_MIN(box[axis], place[axis]);
            box[axis + 2] = NS_MAX(box[axis + 2], place[axis] + 1);
        }
        const int32_t neighbours[] = {at - 1, at + 1, at - stride, at + stride};
        for (int i = 0; i < 4; i++) {
            if (mask[neighbours[i]]) {
                mask[neighbours[i]] = 0;
                queue[area++] = neighbours[i];
            }
        }
    }
    return area;
}

static int by_centre(const void *a, const void *b)
{
    const int32_t *p = a, *q = b;
    return p[0] + p[2] != q[0] + q[2] ? p[0] + p[2] - q[0] - q[2] : p[1] - q[1];
}

int ns_detect_objects(const ns_image *scene, int32_t (*boxes)[4], int most)
{
    int stride = scene->width + 2, found = 0;
    int64_t size = (int64_t)stride * (scene->height + 2);
    uint8_t *mask = segment(scene);
    int32_t *queue = ns_resize(NULL, size, sizeof *queue), box[4];
    for (uint8_t *at = mask; (at = memchr(at, 1, (size_t)(mask + size - at))) != NULL;) {
        if (flood(mask, stride, (int32_t)(at - mask), queue, box) >= MIN_AREA && found++ < most)
            memcpy(boxes[found - 1], box, sizeof box);
    }
    qsort(boxes, (size_t)NS_MIN(found, most), sizeof *boxes, by_centre);
    free(queue);
    free(mask);
    return found;
}
