#include "report/numbers.h"

#include <math.h>

#include "core/memory.h"
#include "core/text.h"

char *ns_number_text(double value, int decimals)
{
    if (!isfinite(value))
        return ns_format(NS_MISSING);
    return decimals > 6 || fabs(value) >= 1e15 ? ns_format("%.3g", value)
                                               : ns_format("%.*f", decimals, value);
}

char *ns_percent_text(double share)
{
    if (!isfinite(share))
        return ns_format(NS_MISSING);
    bool near_end = (share > 0 && share < 0.01) || (share > 0.99 && share < 1);
    return ns_format("%.*f%%", near_end, 100 * share);
}

int ns_decimals_for(double largest)
{
    if (largest >= 10)
        return largest < 100 ? 1 : 0;
    return largest > 1 ? 2 : largest >= 0.01 || largest == 0 ? 3 : 2 - (int)floor(log10(largest));
}

void ns_set_spread(struct ns_text_column *target, int row, ns_spread spread, int expected,
                   int decimals)
{
    target->texts[row] = ns_number_text(spread.mean, decimals);
    char *deviation = ns_number_text(spread.deviation, decimals);
    bool partial = spread.count > 0 && spread.count < expected;
    if (spread.count > 1 && partial)
        target->tails[row] = ns_format("± %s (n=%d)", deviation, spread.count);
    else if (spread.count > 1)
        target->tails[row] = ns_format("± %s", deviation);
    else if (partial)
        target->tails[row] = ns_format("(n=1)");
    free(deviation);
}
