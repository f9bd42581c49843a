#include "report/time_to_accuracy.h"

#include <math.h>

#include "core/memory.h"

/* The best of many validations is partly luck, which another batch need not share. */
#define TARGET_SHARE 0.98

enum { EPOCHS, SECONDS, ACCURACY, COLUMNS };

bool ns_is_timed_to_accuracy(const ns_record *run)
{
    return ns_field_number(&run->config, "train.time_to_accuracy") == 1;
}

/* Sets *rows to 0 where the run has none. */
static const double *bests_of(const ns_record *run, int *rows)
{
    const ns_field *field = ns_field_find(&run->metrics, "timing.bests");
    *rows = field && field->columns == COLUMNS ? field->rows : 0;
    return *rows > 0 ? field->matrix : NULL;
}

ns_time_to_accuracy ns_time_to_reach(ns_sample runs, double target)
{
    double *epochs = NS_NEW(double, runs.count), *seconds = NS_NEW(double, runs.count);
    int reached = 0;
    for (int i = 0, rows; i < runs.count; i++) {
        const double *best = bests_of(runs.items[i], &rows);
        for (; rows > 0 && !(best[ACCURACY] >= target); rows--)
            best += COLUMNS;
        if (rows == 0)
            continue;
        epochs[reached] = best[EPOCHS];
        seconds[reached++] = best[SECONDS];
    }
    ns_time_to_accuracy time = {ns_spread_of(epochs, reached), ns_spread_of(seconds, reached)};
    free(epochs);
    free(seconds);
    return time;
}

double ns_default_target(ns_sample runs)
{
    double lowest = NAN;
    for (int i = 0, rows; i < runs.count; i++) {
        const double *bests = bests_of(runs.items[i], &rows);
        if (rows > 0)
            lowest = fmin(lowest, bests[(rows - 1) * COLUMNS + ACCURACY]);
    }
    return floor(1000 * TARGET_SHARE * lowest) / 1000;
}
