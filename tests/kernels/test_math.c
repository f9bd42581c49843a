#include "tests/support/test.h"

TEST(the_fast_logarithm_and_exponential_are_accurate)
{
    double worst_log = 0, worst_exp = 0;
    for (int i = -87000; i <= 87000; i++) {
        float x = (float)i / 1000, y = expf(x);
        worst_exp = fmax(worst_exp, fabs(ns_fast_exp(x) / exp((double)x) - 1));
        if (i != 0)
            worst_log = fmax(worst_log, fabs(ns_fast_log(y) / log((double)y) - 1));
    }
    CU_ASSERT(worst_log < 4e-7 && worst_exp < 1e-6);
    CU_ASSERT_EQUAL(ns_fast_log(1), 0);
    CU_ASSERT(isfinite(ns_fast_exp(1e30f)) && ns_fast_exp(-1e30f) < 1e-37);
}
