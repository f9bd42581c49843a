#include "report/statistics.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

void ns_sample_add(ns_sample *sample, const ns_record *run)
{
    NS_GROW(sample->items, sample->count);
    sample->items[sample->count++] = run;
}

ns_spread ns_spread_of(const double *values, int count)
{
    /* Welford's update, which gives exactly 0 for equal values. */
    int used = 0;
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        double change = values[i] - mean;
        mean += change / ++used;
        squares += change * (values[i] - mean);
    }
    return (ns_spread){used, used > 0 ? mean : NAN, used > 1 ? sqrt(squares / (used - 1)) : NAN};
}

ns_spread ns_metric_spread(ns_sample runs, const char *metric)
{
    double *values = NS_NEW(double, runs.count);
    for (int i = 0; i < runs.count; i++)
        values[i] = ns_field_number(&runs.items[i]->metrics, metric);
    ns_spread spread = ns_spread_of(values, runs.count);
    free(values);
    return spread;
}

/* The first place whose text is not before this one. */
static int lower_bound(const ns_tally *tally, const char *text)
{
    int low = 0, high = tally->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (ns_natural_order(tally->items[middle].text, text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int ns_tally_find(const ns_tally *tally, const char *text)
{
    int place = lower_bound(tally, text);
    return place < tally->count && strcmp(tally->items[place].text, text) == 0 ? place : -1;
}

void ns_tally_add(ns_tally *tally, const char *text)
{
    if (!text)
        return;
    int place = lower_bound(tally, text);
    if (place == tally->count || strcmp(tally->items[place].text, text) != 0) {
        NS_GROW(tally->items, tally->count);
        memmove(tally->items + place + 1, tally->items + place,
                (size_t)(tally->count++ - place) * sizeof *tally->items);
        tally->items[place] = (struct ns_tally_entry){text, 0};
    }
    tally->items[place].times++;
}

ns_tally ns_metric_tally(ns_sample runs, const char *metric)
{
    ns_tally tally = {0};
    for (int i = 0; i < runs.count; i++)
        ns_tally_add(&tally, ns_field_text(&runs.items[i]->metrics, metric));
    return tally;
}

char *ns_tally_text(const ns_tally *tally, bool with_times)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    for (int i = 0; i < tally->count; i++) {
        fputs(i ? ", " : "", out);
        if (with_times)
            fprintf(out, "%d ", tally->items[i].times);
        fputs(tally->items[i].text, out);
    }
    return ns_text_end(&text);
}
