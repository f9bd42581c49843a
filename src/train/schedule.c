#include "train/schedule.h"

#include "core/memory.h"

#define LARGE_BATCH_WARM_UP 0.05 /* of the job's steps */

static double batch_ratio(const ns_job *job)
{
    const ns_loop_settings *s = &job->settings;
    return s->reference_batch > 0 ? (double)NS_MIN(s->batch, job->examples) /
                                        (double)NS_MIN(s->reference_batch, job->examples)
                                  : 1;
}

static int64_t warm_up_steps(const ns_job *job, const ns_phase *phase)
{
    double k = batch_ratio(job), steps = (double)job->settings.warm_up_steps / k;
    if (k > 1)
        steps = fmax(steps, LARGE_BATCH_WARM_UP * (double)ns_job_steps(job));
    return NS_MAX((int64_t)ceil(steps), phase->span.least_warm_up);
}

float ns_learning_rate(const ns_job *job, const ns_phase *phase, int64_t step)
{
    int64_t epoch = step / ns_job_steps_per_epoch(job);
    const ns_loop_settings *settings = &job->settings;
    const ns_schedule_span *span = &phase->span;
    float lr = phase->optimizer.lr * (float)pow(settings->lr_decay, (double)epoch);
    lr *= (float)(phase->optimizer.kind == NS_SGD ? batch_ratio(job) : sqrt(batch_ratio(job)));
    int64_t end = span->cosine_end > 0 ? span->cosine_end : ns_job_steps(job);
    double t = (double)(step - span->cosine_begin) / (double)(end - span->cosine_begin);
    if (settings->schedule == NS_SCHEDULE_COSINE)
        lr *= (float)(0.5 + 0.5 * cos(M_PI * t));
    int64_t warmed = step - span->warm_up_begin, warm_up = warm_up_steps(job, phase);
    if (!span->skips_warm_up && warmed < warm_up)
        lr *= (float)(warmed + 1) / (float)warm_up;
    return lr;
}
