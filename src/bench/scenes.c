#include "bench/bench.h"
#include "core/memory.h"
#include "neurorule/vision/settings.h"
#include "selftest/mask_problem.h"
#include "selftest/rule_problem.h"

/* Every rank runs a scene of its own. The first step only takes the memory. */
static double time_rules(ns_bench *b, bool soft, ns_tape_mode mode)
{
    int32_t entities = (int32_t)ns_config_int(b->config, "bench.entities");
    int64_t steps = ns_config_int(b->config, "bench.steps");
    ns_rule_problem_size size = {.predicates = 50,
                                 .classes = 150,
                                 .rules = NS_MAX_RULES,
                                 .scenes = 1,
                                 .entities = &entities,
                                 .temperature = 0.1f};
    ns_rule_problem *problem = ns_rule_problem_new(b->context.backend, size, &b->random);
    double started = 0;
    for (int64_t step = 0; step <= steps; step++) {
        if (step == 1) {
            ns_bench_seconds(b, 0);
            started = ns_now();
        }
        ns_tape_restart(&problem->tape, mode);
        ns_tensor *logits = ns_rule_problem_run(problem, soft, false);
        if (mode == NS_TAPE_TRAIN)
            ns_relation_loss(&problem->tape, logits, problem->labels, problem->ones);
        ns_tape_backward(&problem->tape);
    }
    double seconds = ns_bench_seconds(b, started);
    ns_rule_problem_free(problem);
    return 1e3 * seconds / (double)steps;
}

ns_status ns_time_rule_step(ns_bench *b, double *milliseconds, ns_error *err NS_UNUSED)
{
    *milliseconds = time_rules(b, true, NS_TAPE_TRAIN);
    return NS_OK;
}

ns_status ns_time_soft_rules(ns_bench *b, double *milliseconds, ns_error *err NS_UNUSED)
{
    *milliseconds = time_rules(b, true, NS_TAPE_INFER);
    return NS_OK;
}

ns_status ns_time_hard_rules(ns_bench *b, double *milliseconds, ns_error *err NS_UNUSED)
{
    *milliseconds = time_rules(b, false, NS_TAPE_INFER);
    return NS_OK;
}

/* With PSG's classes and about its masks an image. The first step only takes the memory. */
ns_status ns_time_mask2former(ns_bench *b, double *images_per_s, ns_error *err)
{
    ns_vision_settings vision = ns_vision_settings_from(b->config);
    ns_mask2former_sizes sizes;
    NS_TRY(ns_comm_agree(b->context.host, ns_mask2former_sizes_from(&sizes, b->config, err), err));
    sizes.classes = 133;
    int side = (int)ns_config_int(b->config, "bench.side"), steps = 3;
    ns_mask_problem_size size = {(int)ns_config_int(b->config, "bench.pictures"),
                                 NS_MIN(12, sizes.queries),
                                 vision.points,
                                 {side, side},
                                 vision.recompute};
    ns_mask_problem *problem = ns_mask_problem_new(b->context.backend, sizes, size, &b->random);
    ns_mask_problem_step(problem);
    ns_bench_seconds(b, 0);
    double started = ns_now();
    for (int step = 0; step < steps; step++)
        ns_mask_problem_step(problem);
    *images_per_s = steps * size.images * b->context.host->size / ns_bench_seconds(b, started);
    ns_mask_problem_free(problem);
    return NS_OK;
}
