/* Finite-difference checks of ops on the tape. */
#ifndef NS_TESTS_GRADIENT_H
#define NS_TESTS_GRADIENT_H

#include "tensor/tape.h"
#include "tests/support/test.h"

/* A leaf with a zeroed gradient, like a parameter. NULL values are drawn from a normal. */
ns_tensor *test_leaf(ns_shape shape, const float *values);

/* A tape whose step has these scales, a temperature of 1 and a fixed key. */
ns_tape test_tape(float mean_scale, float egp_scale);

/* The sum of the tape's meters, which it clears. */
double test_take_loss(ns_tape *tape);

/* Ends a graph with the squared error against a fixed random target. */
void test_close_graph(ns_tape *tape, ns_tensor *y);

typedef void test_graph(ns_tape *, ns_tensor **leaves, const void *extra);

/* Whether the gradients of the loss that `build` leaves on the tape match central differences in
 * every element of the NULL-terminated leaves. */
bool test_gradients_match(ns_tape *tape, test_graph *build, ns_tensor **leaves, const void *extra);

/* With a wider step, for a smooth graph whose gradients are small beside its loss. */
bool test_gradients_match_over(float nudge, ns_tape *tape, test_graph *build, ns_tensor **leaves,
                               const void *extra);

#endif
