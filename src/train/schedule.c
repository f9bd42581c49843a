#include "train/schedule.h"

#include "core/memory.h"

float ns_learning_rate(const ns_job *job, const ns_phase *phase, int64_t step)
{
    int64_t epoch = step / ns_job_steps_per_epoch(job);
    const ns_loop_settings *settings = &job->settings;
    const ns_schedule_span *span = &phase->span;
    float lr = phase->optimizer.lr * (float)pow(settings->lr_decay, (double)epoch);
    int64_t end = span->cosine_end > 0 ? span->cosine_end : ns_job_steps(job);
    double t = (double)(step - span->cosine_begin) / (double)(end - span->cosine_begin);
    if (settings->schedule == NS_SCHEDULE_COSINE)
        lr *= (float)(0.5 + 0.5 * cos(M_PI * t));
    int64_t warmed = step - span->warm_up_begin;
    int64_t warm_up = NS_MAX(settings->warm_up_steps, span->least_warm_up);
    if (!span->skips_warm_up && warmed < warm_up)
        lr *= (float)(warmed + 1) / (float)warm_up;
    return lr;
}
