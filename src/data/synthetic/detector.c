/* The border's median gives the floor's hue. A pixel is foreground if no brightness of that hue
 * comes near it, which leaves shadows with the floor. Objects are the large connected regions. */
#include "data/synthetic/detector.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "io/images/components.h"

#define MIN_CHROMA 24 /* distance from the floor's hue, in levels of 255 */
#define MIN_AREA 24   /* pixels */

static void floor_hue(const ns_image *scene, float hue[3])
{
    for (int c = 0; c < 3; c++) {
        int median = ns_border_median(scene, c, false);
        hue[c] = (float)NS_MAX(median, 1);
    }
    float length = sqrtf(hue[0] * hue[0] + hue[1] * hue[1] + hue[2] * hue[2]);
    for (int c = 0; c < 3; c++)
        hue[c] /= length;
}

static ns_foreground segment(const ns_image *scene)
{
    float hue[3];
    floor_hue(scene, hue);
    ns_foreground foreground = ns_foreground_new(scene->width, scene->height);
    const uint8_t *rgb = scene->pixels;
    uint8_t *mask = foreground.mask;
    for (int64_t at = 0, size = (int64_t)scene->width * scene->height; at < size; at++) {
        float r = rgb[3 * at], g = rgb[3 * at + 1], b = rgb[3 * at + 2];
        float lengthwise = r * hue[0] + g * hue[1] + b * hue[2];
        mask[at] = r * r + g * g + b * b - lengthwise * lengthwise > MIN_CHROMA * MIN_CHROMA;
    }
    return foreground;
}

static int by_centre(const void *a, const void *b)
{
    const int32_t *p = a, *q = b;
    return p[0] + p[2] != q[0] + q[2] ? p[0] + p[2] - q[0] - q[2] : p[1] - q[1];
}

int ns_detect_objects(const ns_image *scene, int32_t (*boxes)[4], int most)
{
    int found = 0;
    ns_foreground foreground = segment(scene);
    for (ns_component object; ns_next_component(&foreground, &object);) {
        if (object.area >= MIN_AREA && found++ < most)
            memcpy(boxes[found - 1], object.box, sizeof object.box);
    }
    qsort(boxes, (size_t)NS_MIN(found, most), sizeof *boxes, by_centre);
    ns_foreground_free(&foreground);
    return found;
}
