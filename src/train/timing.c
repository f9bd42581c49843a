#include "train/timing.h"

#include <math.h>
#include <string.h>

/* A guess from few steps is not trusted far. */
#define MOST_GROWTH 8

int64_t ns_steps_to_fill(const ns_timing_settings *settings, ns_comm *host, int64_t steps,
                         double seconds)
{
    int64_t more = 0;
    if (seconds < settings->seconds)
        more = 1 + (int64_t)((double)steps * fmin(MOST_GROWTH, settings->seconds / seconds - 1));
    host->broadcast(host, &more, sizeof more, 0);
    return more;
}

static void forget_smallest_gain(struct ns_best *bests, int count)
{
    int least = 1;
    for (int i = 2; i < count; i++) {
        if (bests[i].accuracy - bests[i - 1].accuracy <
            bests[least].accuracy - bests[least - 1].accuracy)
            least = i;
    }
    memmove(bests + least, bests + least + 1, (size_t)(count - least - 1) * sizeof *bests);
}

/* The count may come from a checkpoint. */
static int count_of(const ns_progress *progress)
{
    return (int)fmin(fmax(progress->count, 0), NS_MOST_BESTS);
}

void ns_progress_note(ns_progress *progress, double epochs, double accuracy)
{
    int count = count_of(progress);
    if (count > 0 && accuracy <= progress->bests[count - 1].accuracy)
        return;
    if (count == NS_MOST_BESTS)
        forget_smallest_gain(progress->bests, count--);
    progress->bests[count] = (struct ns_best){epochs, progress->seconds, accuracy};
    progress->count = count + 1;
}

void ns_json_progress(ns_json *json, const ns_progress *progress)
{
    if (count_of(progress) == 0)
        return;
    ns_json_array(json, "bests");
    for (const struct ns_best *best = progress->bests; best < progress->bests + count_of(progress);
         best++) {
        ns_json_array(json, NULL);
        ns_json_real(json, NULL, best->epochs);
        ns_json_real(json, NULL, best->seconds);
        ns_json_real(json, NULL, best->accuracy);
        ns_json_end_array(json);
    }
    ns_json_end_array(json);
}
