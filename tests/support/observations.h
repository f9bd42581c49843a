/* Made-up models for the verdict to judge. */
#ifndef NS_TESTS_OBSERVATIONS_H
#define NS_TESTS_OBSERVATIONS_H

#include "grounding/verdict/judge.h"
#include "tests/support/worlds.h"

/* An image's features lie near the sum of a centre for each of its true values. */
typedef struct {
    const char *knowledge;             /* the inside of that group */
    void (*draw)(int32_t *values);     /* an example's true values; NULL draws them evenly */
    void (*shortcut)(int32_t *values); /* optional: turns one object's into what the model reads */
    float error;                       /* the share of new images that it misreads at random */
    float noise;                       /* the share of labels that are another example's */
    int held_out;                      /* examples; 200 if 0 */
    bool shares_images;                /* training shows the held-out images too */
    int labels;       /* concept labels of random images, every other one withheld */
    int wrong_labels; /* so many of those that it has learned, it still contradicts */
    bool memorises;   /* it reads the others as labelled, whatever its shortcut */
    /* The paper's proxies cluster two concepts as the model reads them; at 2, the binding that
     * swaps them ties. */
    int bindings;
} test_model;

typedef struct {
    ns_knowledge knowledge;
    ns_observations observations;
    ns_split train;
    ns_verdict verdict;
} test_judged;

/* It lasts until the next call, or the end of the test. */
const test_judged *test_judge(test_model model);
void test_judge_end(void);

#endif
