#include "tests/support/test.h"
#include "vision/mask2former/panoptic.h"

enum { CLASSES = 3, WIDTH = 8, NO_OBJECT = CLASSES };

/* An image of one line. In a mask, # is a logit of 9, + is 1 and a space is −9. */
typedef struct {
    int category;
    float logit;
    const char *mask;
} query;

static ns_query_outputs outputs_of(const query *queries, int count)
{
    float *classes = HOST(float, count *(CLASSES + 1)), *masks = HOST(float, count *WIDTH);
    for (int q = 0; q < count; q++) {
        classes[q * (CLASSES + 1) + queries[q].category] = queries[q].logit;
        for (int x = 0; x < WIDTH; x++)
            masks[q * WIDTH + x] = queries[q].mask[x] == '#'   ? 9.0f
                                   : queries[q].mask[x] == '+' ? 1.0f
                                                               : -9.0f;
    }
    return (ns_query_outputs){count, CLASSES, classes, masks, {1, WIDTH}};
}

TEST(segments_are_confident_disjoint_mostly_won_and_stuff_is_merged)
{
    static const query queries[] = {
        {0, 5, "##      "},        {0, 6, "  #     "}, /* two things of a class */
        {1, 9, " ++     "},                            /* surer, but it loses its pixels */
        {2, 4, "    #   "},        {2, 7, "      # "}, /* stuff */
        {1, 2, "   #    "},                            /* a probability of 0.71 */
        {NO_OBJECT, 9, "       #"}};
    ns_query_outputs outputs = outputs_of(queries, NS_COUNT(queries));
    ns_detected_entities found;
    int32_t segments[2 * WIDTH];
    ns_find_segments(&outputs, (ns_postprocess_args){{1, WIDTH}, 0.8f, 64, .things = 2}, &found,
                     segments);
    CU_ASSERT_EQUAL_FATAL(found.count, 3);
    CU_ASSERT(memcmp(segments, (int32_t[]){1, 1, 2, 0, 5, 0, 5, 0}, WIDTH * sizeof *segments) == 0);
    CU_ASSERT(found.list[0].segment == 5 && found.list[1].segment == 2 &&
              found.list[2].segment == 1);
    ASSERT_NEAR(found.list[0].box, ((float[]){4, 0, 7, 1}), 4, 0);
    CU_ASSERT_DOUBLE_EQUAL(found.list[2].score, exp(5) / (exp(5) + 3), 1e-6);

    ns_find_segments(&outputs, (ns_postprocess_args){{1, 2 * WIDTH}, 0.8f, 2, .things = 3}, &found,
                     segments);
    CU_ASSERT_EQUAL_FATAL(found.count, 2);
    ASSERT_NEAR(found.list[0].box, ((float[]){12, 0, 14, 1}), 4, 0);
    CU_ASSERT(segments[0] == 0 && segments[8] == 0 && segments[5] == 2);

    ns_find_segments(&outputs, (ns_postprocess_args){{1, WIDTH}, 1, 64, .things = 3}, &found,
                     segments);
    CU_ASSERT(found.count == 0 && segments[0] == 0);
}

TEST(boxes_may_overlap_unless_of_one_class)
{
    static const query queries[] = {{0, 5, "####    "},
                                    {0, 6, " #  #   "},
                                    {1, 4, "####    "},
                                    {0, 3, "   #### "},
                                    {1, 9, "        "}};
    ns_query_outputs outputs = outputs_of(queries, NS_COUNT(queries));
    ns_detected_entities found;
    ns_find_boxes(&outputs, (ns_postprocess_args){{1, WIDTH}, 0.5f, 64, .things = 3}, &found);
    CU_ASSERT_EQUAL_FATAL(found.count, 3);
    CU_ASSERT(found.list[0].segment == 2 && found.list[1].segment == 3 &&
              found.list[2].segment == 4);
    ASSERT_NEAR(found.list[0].box, ((float[]){1, 0, 5, 1}), 4, 0);
}
