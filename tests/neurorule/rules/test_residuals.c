#include "neurorule/inference/inference.h"
#include "neurorule/init.h"
#include "neurorule/loss.h"
#include "neurorule/rules/hardening.h"
#include "neurorule/rules/residuals.h"
#include "neurorule/rules/support.h"
#include "tests/support/gradient.h"
#include "tests/support/scene_sets.h"

#define SETTINGS                                            \
    "loss={choice=2;class_weights=true;scene_triplets=3;} " \
    "rules={prune_above=0;pairs_per_entity=3;} model.hidden=[6] data.validation_share=0.3"

/* With two rules that have conditions. */
static void new_model(ns_neurorule_task *task, ns_scene_model *model)
{
    ns_error err;
    test_write_scenes("train.json", (test_scene_set){.images = 24, .entities = 6});
    ASSERT_OK(test_load_neurorule_task(task, SETTINGS, &err));
    ns_model_init(model, task, BACKEND, 1);
    ns_model_set(model, model->predicates.bias, (float[]){0, -1});
    ns_harden(model, task);
    ns_rule_list list = ns_rule_list_new();
    for (int head = 0; head < 2; head++) {
        ns_rule rule = ns_empty_rule(head, 2, 3);
        ns_rule_add_literal(&rule, (ns_rule_condition){NS_OTHER_SUBJECT, 1, head, true}, 2, 3);
        ns_rule_add_literal(&rule, (ns_rule_condition){NS_BEST_OBJECT, 0, .inverse = !head}, 2, 3);
        ns_rule_list_add(&list, &rule, head ? 3.0f : 1.5f);
    }
    ns_model_set_hard_rules(model, &list);
    ns_rule_list_free(&list);
}

/* The summed loss of y over a split, by the back end's kernels. */
static double loss_of(ns_scene_model *model, const ns_neurorule_task *task, ns_split_id split)
{
    ns_neurorule_loss loss = ns_neurorule_loss_new(task, BACKEND);
    ns_tape tape = test_tape(1, 0);
    double sum = 0;
    for (int64_t i = 0; i < task->scenes.counts[split]; i++) {
        ns_scene scene = ns_scene_at(&task->scenes, split, i);
        ns_view view;
        ns_view_scene(&view, &scene, NS_VIEW_ANNOTATED, (ns_held_out){0});
        ns_tape_restart(&tape, NS_TAPE_TRAIN);
        ns_pass pass = {NS_HARD_RULES, .frozen = true};
        ns_scene_batch batch =
            ns_load_scenes(&tape, &view, 1, task->sizes.given, task->settings.rules.pruning, false);
        ns_label_scenes(&tape, &batch, &view, 1, &task->labelling);
        ns_model_output output = ns_model_forward(model, &tape, &batch, pass);
        ns_add_likelihood_loss(&loss, &tape, &batch, &output, pass);
        sum += test_take_loss(&tape);
    }
    ns_tape_free(&tape);
    ns_neurorule_loss_free(&loss);
    return sum;
}

static void set_weights(ns_scene_model *model, float first, float second)
{
    float *weights = HOST(float, model->hard.rows);
    weights[0] = first;
    weights[1] = second;
    ns_model_set(model, model->hard.weights, weights);
}

TEST(a_rules_cost_is_what_the_validation_loss_gains_without_it)
{
    ns_neurorule_task task = {0};
    ns_scene_model model;
    ns_error err;
    ns_rule_measures *measures = HOST(ns_rule_measures, 1);
    new_model(&task, &model);
    ASSERT_OK(ns_measure_rules(measures, &model, &task, ns_comm_solo(), false, NULL, &err));
    double with = loss_of(&model, &task, NS_VALIDATION);
    for (int r = 0; r < 2; r++) {
        set_weights(&model, r == 0 ? 0 : 1.5f, r == 1 ? 0 : 3.0f);
        CU_ASSERT(fabs(measures->costs[r]) > 0.1);
        CU_ASSERT_DOUBLE_EQUAL(measures->costs[r], loss_of(&model, &task, NS_VALIDATION) - with,
                               2e-3);
    }
    ns_model_free(&model);
    test_neurorule_task_free(&task);
}

static void view_example(const void *task, int64_t example, ns_view *view)
{
    ns_neurorule_task_view(task, example, view);
}

TEST(the_sample_has_the_back_ends_literals_and_the_slopes_of_its_loss)
{
    ns_neurorule_task task = {0};
    ns_scene_model model;
    new_model(&task, &model);
    ns_residuals sample = ns_residuals_new(&model, &task, (ns_example_source){view_example, &task});
    CU_ASSERT_FATAL(sample.predicate_count == 2 && sample.predicates[0] == 1);
    float *bodies = HOST(float, sample.pairs), *g = HOST(float, sample.pairs),
          *h = HOST(float, sample.pairs);
    float *truths = HOST(float, ns_literal_count(&sample));
    int other =
        ns_literal_number(&sample, (ns_rule_condition){NS_OTHER_SUBJECT, 1, .inverse = true});
    int best = ns_literal_number(&sample, (ns_rule_condition){NS_BEST_OBJECT, .name = 0});
    for (int64_t pair = 0; pair < sample.pairs; pair++) {
        ns_pair_literals(&sample, pair, truths);
        g[pair] = (1 - truths[other]) * truths[best];
        bodies[pair] = 1;
    }
    ns_multiply_by_literal(&sample, other, true, bodies);
    ns_multiply_by_literal(&sample, best, false, bodies);
    ASSERT_NEAR(bodies, g, sample.pairs, 1e-6);

    const float step = 0.25f;
    double losses[3], descent = 0, curvature = 0;
    for (int i = 0; i < 3; i++) {
        set_weights(&model, 1.5f, 3 + step * (float)(i - 1));
        losses[i] = loss_of(&model, &task, NS_TRAIN);
    }
    ns_loss_slopes(&sample, 0, g, h);
    for (int64_t pair = 0; pair < sample.pairs; pair++) {
        descent += g[pair] * bodies[pair];
        curvature += h[pair] * bodies[pair] * bodies[pair];
        bodies[pair] *= step;
    }
    CU_ASSERT(fabs(descent) > 0.1 * curvature);
    CU_ASSERT_DOUBLE_EQUAL((losses[0] - losses[2]) / (2 * step), descent, 0.01 * curvature);
    CU_ASSERT_DOUBLE_EQUAL((losses[0] - 2 * losses[1] + losses[2]) / (step * step) / curvature, 1,
                           0.02);
    CU_ASSERT_DOUBLE_EQUAL(ns_loss_change(&sample, 0, bodies), losses[2] - losses[1], 2e-3);
    ns_residuals_free(&sample);
    ns_model_free(&model);
    test_neurorule_task_free(&task);
}
