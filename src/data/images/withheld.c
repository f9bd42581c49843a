#include "data/images/withheld.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"

#define KEPT_OF_A_VALUE 3
/* More labels are better spent on training. These measure an accuracy to about ±0.05. */
#define ENOUGH_WITHHELD 300
#define ENOUGH_OF_A_VALUE 20

/* A hash of its pixels, which is the same in every run and split. */
static int64_t image_id(const ns_image_set *images, int64_t image)
{
    return (int64_t)ns_hash_image(0, images, image);
}

static double draw_of(int64_t id)
{
    return (double)(ns_mix64((uint64_t)id) >> 11) * 0x1p-53;
}

double ns_withholding_draw(const ns_image_set *images, int64_t image)
{
    return draw_of(image_id(images, image));
}

bool ns_is_labelled(const int32_t *table, int concepts, int64_t image)
{
    bool labelled = false;
    for (int c = 0; table && c < concepts; c++)
        labelled |= table[image * concepts + c] != NS_UNKNOWN;
    return labelled;
}

static void withhold(ns_split *train, int64_t concepts, int64_t image)
{
    size_t bytes = (size_t)concepts * sizeof(int32_t);
    if (!train->withheld)
        train->withheld = memset(ns_alloc(train->images.count, bytes), NS_UNKNOWN,
                                 (size_t)train->images.count * bytes);
    memcpy(train->withheld + image * concepts, train->given + image * concepts, bytes);
    memset(train->given + image * concepts, NS_UNKNOWN, bytes);
}

typedef struct {
    int64_t image, id;
} labelled_image;

static int by_falling_draw(const void *a, const void *b)
{
    const labelled_image *first = a, *second = b;
    double gap = draw_of(second->id) - draw_of(first->id);
    return gap != 0 ? (gap > 0) - (gap < 0) : (int)(first->image - second->image);
}

void ns_withhold_labels(ns_split *train, const ns_vocabulary *vocabulary, double share,
                        ns_interner *trained_on)
{
    int concepts = vocabulary->concepts;
    labelled_image *list = NULL;
    int64_t count = 0;
    for (int64_t image = 0; train->given && image < train->images.count; image++) {
        if (!ns_is_labelled(train->given, concepts, image))
            continue;
        NS_GROW(list, count);
        list[count++] = (labelled_image){image, image_id(&train->images, image)};
    }
    if (!list)
        return;
    qsort(list, (size_t)count, sizeof *list, by_falling_draw);
    int all_values = ns_first_value(vocabulary, concepts);
    share = fmin(share, fmax(ENOUGH_WITHHELD, ENOUGH_OF_A_VALUE * all_values) / (double)count);
    int64_t *kept = NS_NEW(int64_t, all_values);
    for (const labelled_image *own = list; own < list + count; own++) {
        const int32_t *values = train->given + own->image * concepts;
        bool stays = draw_of(own->id) >= share || ns_intern_find(trained_on, &own->id, 1) >= 0;
        for (int c = 0, first = 0; c < concepts; first += vocabulary->sizes[c++])
            stays |= values[c] != NS_UNKNOWN && kept[first + values[c]] < KEPT_OF_A_VALUE;
        if (!stays) {
            withhold(train, concepts, own->image);
            continue;
        }
        ns_intern(trained_on, &own->id, 1);
        for (int c = 0, first = 0; c < concepts; first += vocabulary->sizes[c++])
            kept[first + NS_MAX(values[c], 0)] += values[c] != NS_UNKNOWN;
    }
    free(kept);
    free(list);
}

void ns_withhold_new_labels(ns_split *train, const ns_vocabulary *vocabulary,
                            const ns_interner *trained_on)
{
    for (int64_t image = 0; train->given && image < train->images.count; image++) {
        if (ns_is_labelled(train->given, vocabulary->concepts, image) &&
            ns_intern_find(trained_on, &(int64_t){image_id(&train->images, image)}, 1) < 0)
            withhold(train, vocabulary->concepts, image);
    }
}
