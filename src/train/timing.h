/* What a scaling study measures of a job: steady steps for long enough, and the time to accuracy.
 */
#ifndef NS_TRAIN_TIMING_H
#define NS_TRAIN_TIMING_H

#include "comm/comm.h"
#include "io/json.h"
#include "train/settings.h"

/* Collective. After so many timed steps, which took rank 0 so long: how many more are likely to
 * fill settings->seconds. 0 once they have. */
int64_t ns_steps_to_fill(const ns_timing_settings *settings, ns_comm *host, int64_t steps,
                         double seconds);

#define NS_MOST_BESTS 512

/* Each validation that beat all before it. It has only doubles, to be one checkpoint section. */
typedef struct {
    double seconds; /* in the steps so far, over all jobs of the run */
    double count;
    struct ns_best {
        double epochs, seconds, accuracy;
    } bests[NS_MOST_BESTS];
} ns_progress;

/* When it is full, the smallest gain is forgotten, so a time can only come out later. */
void ns_progress_note(ns_progress *progress, double epochs, double accuracy);

/* The array `bests`, of [epochs, seconds, accuracy]; nothing if there is none. */
void ns_json_progress(ns_json *json, const ns_progress *progress);

#endif
