/* ObjectMath: three solids in a scene, cropped where the detector finds them. */
#include "data/synthetic/detector.h"
#include "data/synthetic/generator.h"
#include "data/synthetic/paint.h"
#include "data/synthetic/solids.h"

#define LOOSENESS 1.2f /* a crop's side over the detection's longer side */

/* A scene in which the detector counts wrongly is arranged anew. */
static ns_image draw(const int32_t *values, int objects, uint64_t key, int32_t (*boxes)[4])
{
    ns_solid solids[NS_SOLIDS];
    for (int i = 0; i < NS_SOLIDS; i++, values += 3)
        solids[i] = (ns_solid){values[0], values[1], values[2]};
    ns_image scene = {0};
    ns_random attempts = {key, 0};
    do {
        int32_t true_boxes[NS_SOLIDS][4];
        free(scene.pixels);
        scene = ns_solids_render(solids, ns_random_next(&attempts), true_boxes);
    } while (ns_detect_objects(&scene, boxes, objects) != objects);
    for (int i = 0; i < objects; i++) {
        int32_t *box = boxes[i];
        ns_square_box((float)(box[0] + box[2]) / 2, (float)(box[1] + box[3]) / 2,
                      LOOSENESS * (float)NS_MAX(box[2] - box[0], box[3] - box[1]),
                      (int32_t[]){0, 0, scene.width, scene.height}, box);
    }
    return scene;
}

const ns_generator ns_objectmath_generator = {
    .objects = NS_SOLIDS,
    .side = 64,
    .attribute_count = 3,
    .attributes = {{"shape", 3, (const char *const[]){"cube", "sphere", "cylinder"}},
                   {"colour", 3, (const char *const[]){"red", "green", "blue"}},
                   {"texture", 2, (const char *const[]){"smooth", "rough"}}},
    .draw = draw,
};
