#include <math.h>

#include "core/random.h"
#include "render/plot.h"
#include "tests/support/test.h"

TEST(ticks_rise_and_enclose_any_range)
{
    ns_random random = {1, 0};
    for (int trial = 0; trial < 2000; trial++) {
        ns_axis axis = {.whole = trial % 3 == 1, .doubling = trial % 3 == 2};
        double scale = pow(10, ns_random_below(&random, 19) - 9), ticks[NS_MAX_TICKS];
        double low = scale * (ns_random_unit(&random) + (axis.doubling ? 0.01 : -0.5));
        double high = trial % 7 ? low + scale * pow(10, 6 * ns_random_unit(&random) - 3) : low;
        int count = ns_axis_ticks(&axis, low, high, ticks);
        CU_ASSERT_FATAL(count >= 2 && count <= NS_MAX_TICKS);
        double slack = 1e-6 * (ticks[1] - ticks[0]);
        CU_ASSERT(ticks[0] <= low + slack && ticks[count - 1] >= high - slack);
        for (int i = 1; i < count; i++)
            CU_ASSERT(ticks[i] > ticks[i - 1] && (!axis.whole || ticks[i] == round(ticks[i])));
    }
}
