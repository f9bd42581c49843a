#include "data/images/withheld.h"
#include "tests/support/test.h"

enum { IMAGES = 200 };
static const ns_vocabulary vocabulary = {1, 1, .sizes = (const int32_t[]){3}};

/* Of the first so many images three have the value 2, and the others 0 or 1. */
static ns_split labelled_split(int labelled)
{
    float *features = HOST(float, IMAGES);
    ns_split train = {.images = {IMAGES, 1, 1, 1, (uint8_t *)features, .features = true},
                      .given = HOST(int32_t, IMAGES)};
    for (int image = 0; image < IMAGES; image++) {
        features[image] = (float)image;
        train.given[image] = image >= labelled ? NS_UNKNOWN : image < 3 ? 2 : image % 2;
    }
    return train;
}

static int count_withheld(const ns_split *train, int first, int end)
{
    int count = 0;
    for (int image = first; image < end; image++) {
        count += ns_is_labelled(train->withheld, 1, image);
        CU_ASSERT(ns_is_labelled(train->withheld, 1, image) !=
                  ns_is_labelled(train->given, 1, image));
    }
    return count;
}

TEST(labels_are_withheld_unless_they_are_few_or_an_earlier_model_has_learned_them)
{
    ns_interner trained_on = {0};
    ns_split few = labelled_split(9), some = labelled_split(60), all = labelled_split(IMAGES);
    ns_withhold_labels(&few, &vocabulary, 0.5, &trained_on);
    CU_ASSERT(!few.withheld && trained_on.count == 9);
    ns_withhold_labels(&some, &vocabulary, 0, &trained_on);
    CU_ASSERT(!some.withheld && trained_on.count == 60);
    ns_withhold_labels(&all, &vocabulary, 0.5, &trained_on);
    int withheld = count_withheld(&all, 60, IMAGES);
    CU_ASSERT(count_withheld(&all, 0, 60) == 0 && abs(withheld - 70) < 20 &&
              trained_on.count == IMAGES - withheld);

    ns_split again = labelled_split(IMAGES);
    ns_withhold_new_labels(&again, &vocabulary, &trained_on);
    CU_ASSERT(memcmp(again.withheld, all.withheld, sizeof(int32_t[IMAGES])) == 0);
    free(again.withheld);
    free(all.withheld);
    ns_interner_free(&trained_on);
}
