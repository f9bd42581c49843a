#include "data/scenes/builder/box_scale.h"

#include <math.h>

#include "core/memory.h"

#define SLACK 0.05            /* of a side, by which a box may pass an edge */
#define FEWEST_PASSING 3      /* boxes that say anything */
#define PASSING_SHARE 0.1     /* of a file's boxes */
#define FEWEST_REACHES 10     /* distinct ones, below which a file may just repeat one layout */
#define FEWEST_IN_PERCENT 5   /* distinct images, which must also be a quarter of all */
#define IMAGES_PER_STRAY 1000 /* rarer faults are annotators' slips, as VRD has one */

/* What the boxes of an image, or of a file, have in common. */
typedef struct {
    int64_t boxes, fractions, outside;
    /* Past the right or lower edge, less those past the others: cut-off objects pass all edges
     * alike, but too large a scale passes only these. */
    int64_t passing;
    float reach[2]; /* the largest x and y, as shares of the sides */
} box_statistics;

static bool is_fraction(const float box[4])
{
    bool small = true, whole = true;
    for (int axis = 0; axis < 2; axis++) {
        float low = box[axis], side = box[axis + 2] - low;
        small &= low >= -SLACK && low <= 1 && side > 0 && side <= 1 + SLACK;
        whole &= low == floorf(low) && side == floorf(side);
    }
    return small && !whole;
}

static void add_box(box_statistics *s, const float box[4], const ns_raw_image *image)
{
    s->boxes++;
    s->fractions += is_fraction(box) && (image->guessed_size || image->width > 2);
    if (image->guessed_size)
        return;
    bool near = false, far = false, outside = false;
    for (int axis = 0; axis < 2; axis++) {
        float side = (float)(axis ? image->height : image->width);
        float low = box[axis] / side, high = box[axis + 2] / side;
        near |= low < -SLACK;
        far |= high > 1 + SLACK;
        outside |= low > 1 || high < 0 || high - low > 2;
        s->reach[axis] = fmaxf(s->reach[axis], high);
    }
    s->passing += far - near;
    s->outside += outside;
}

/* Within 100 x 100 pixels, of an image that has nine times that area or more. */
static bool looks_like_percent(const box_statistics *s, const ns_raw_image *image)
{
    return s->reach[0] > 0 && s->fractions == 0 && NS_MIN(image->width, image->height) >= 300 &&
           s->reach[0] * (float)image->width <= 101 && s->reach[1] * (float)image->height <= 101;
}

static bool is_in_top_left(const box_statistics *s)
{
    return s->reach[0] > 0 && fmaxf(s->reach[0], s->reach[1]) <= 0.5;
}

/* NULL if nothing is plainly wrong. Detectors emit stray boxes, so one of theirs says nothing. */
static const char *image_fault(const box_statistics *s, bool detected)
{
    if (s->fractions > 0 && (!detected || 2 * s->fractions > s->boxes))
        return "boxes are fractions from 0 to 1; expected pixels";
    if (s->outside > 0 && (!detected || 2 * s->outside > s->boxes))
        return "boxes lie outside the picture, or are over twice its size";
    if (s->passing >= FEWEST_PASSING && 2 * s->passing > s->boxes)
        return "most boxes reach past the picture, as if at a larger scale or given as corners";
    return NULL;
}

static void report(ns_scene_builder *builder, ns_box_set set, const char *const *reasons,
                   bool stray)
{
    for (int32_t i = 0; i < builder->image_count; i++) {
        const char *files[] = {builder->images[i].file, builder->sources[NS_SOURCE_DETECTIONS],
                               builder->sources[NS_SOURCE_REGIONS]};
        builder->at = (ns_place){.file = files[set], .image = builder->images[i].id};
        if (reasons[i] && stray && builder->settings->misscaled == NS_MISSCALED_STOP)
            ns_scene_builder_note(builder, NS_FOUND_STRAY_SCALE, "%s", reasons[i]);
        else if (reasons[i])
            ns_scene_builder_misscaled(builder, set, i, reasons[i]);
    }
}

/* Checks the images of one split's file, or with NS_SPLITS all of them. */
static void check_file(ns_scene_builder *builder, ns_box_set set, const box_statistics *statistics,
                       ns_split_id split)
{
    box_statistics all = {0};
    ns_interner reaches = {0}, percent_reaches = {0};
    int64_t measured = 0, top_left = 0, percent = 0;
    for (int32_t i = 0; i < builder->image_count; i++) {
        const box_statistics *s = &statistics[i];
        if ((split != NS_SPLITS && builder->images[i].split != split) || s->reach[0] == 0)
            continue;
        all.boxes += s->boxes;
        all.passing += s->passing;
        int64_t reach[] = {llroundf(s->reach[0] * 1e4f), llroundf(s->reach[1] * 1e4f)};
        measured++;
        top_left += is_in_top_left(s);
        if (reaches.count < FEWEST_REACHES && s->fractions == 0 && is_in_top_left(s))
            ns_intern(&reaches, reach, 2);
        bool may_be_percent = looks_like_percent(s, &builder->images[i]);
        percent += may_be_percent;
        if (may_be_percent && percent_reaches.count < FEWEST_IN_PERCENT)
            ns_intern(&percent_reaches, reach, 2);
    }
    bool large =
        all.passing >= FEWEST_PASSING && (double)all.passing > PASSING_SHARE * (double)all.boxes;
    bool small = reaches.count == FEWEST_REACHES && 20 * top_left >= 19 * measured;
    bool in_percent = percent_reaches.count == FEWEST_IN_PERCENT && 4 * percent >= measured;
    ns_interner_free(&percent_reaches);
    ns_interner_free(&reaches);
    int64_t images = 0, misscaled = 0;
    const char **reasons = NS_NEW(const char *, builder->image_count);
    for (int32_t i = 0; i < builder->image_count; i++) {
        const box_statistics *s = &statistics[i];
        if ((split != NS_SPLITS && builder->images[i].split != split) || s->boxes == 0)
            continue;
        reasons[i] = image_fault(s, set == NS_DETECTED_BOXES);
        if (!reasons[i] && large && s->passing > 0)
            reasons[i] =
                "boxes reach past the picture, like over a tenth of the file's, as if at a "
                "larger scale or given as corners or centres";
        if (!reasons[i] && small && is_in_top_left(s))
            reasons[i] = "boxes lie, like nearly all of the file's, in the top left quarter of the "
                         "picture, as if at a "
                         "smaller scale or in percent";
        if (!reasons[i] && in_percent && looks_like_percent(s, &builder->images[i]))
            reasons[i] =
                "boxes end by 100, like those of a quarter of the file's images, as if in percent";
        images++;
        misscaled += reasons[i] != NULL;
    }
    report(builder, set, reasons, misscaled * IMAGES_PER_STRAY <= images);
    free(reasons);
}

void ns_scene_builder_check_scales(ns_scene_builder *builder)
{
    const ns_raw_entities *sets[] = {&builder->annotated, &builder->detected, &builder->regions};
    for (ns_box_set set = 0; set < NS_BOX_SETS; set++) {
        box_statistics *statistics = NS_NEW(box_statistics, builder->image_count);
        for (int32_t i = 0; i < sets[set]->count; i++) {
            const ns_raw_entity *own = &sets[set]->list[i];
            if (own->entity.category >= 0)
                add_box(&statistics[own->image], own->entity.box, &builder->images[own->image]);
        }
        for (ns_split_id split = NS_TRAIN; set == NS_ANNOTATED_BOXES && split <= NS_TEST; split++)
            check_file(builder, set, statistics, split);
        if (set != NS_ANNOTATED_BOXES)
            check_file(builder, set, statistics, NS_SPLITS);
        free(statistics);
    }
}
