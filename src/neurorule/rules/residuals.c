#include "neurorule/rules/residuals.h"

#include "core/memory.h"
#include "neurorule/inference/inference.h"
#include "neurorule/rules/loss_change.h"

#define MAX_CELLS 2.5e7 /* pairs × predicates, of 9 bytes each */
#define MAX_PAIRS 1e6
#define MIN_EXAMPLES 10
#define BATCH_PAIRS 4096

struct ns_sampled_pair {
    int32_t subject, object, inverse;
    float weight;
    ns_pair_choice choice;
};

/* Returns how many of the highest counts[total] reach MIN_EXAMPLES. */
static int list_commonest(const int64_t *counts, int total, int32_t *names)
{
    bool *taken = NS_NEW(bool, total);
    int found = 0;
    for (; found < NS_SAMPLED_NAMES; found++) {
        int top = -1;
        for (int name = 0; name < total; name++)
            top = !taken[name] && counts[name] >= MIN_EXAMPLES &&
                          (top < 0 || counts[name] > counts[top])
                      ? name
                      : top;
        if (top < 0)
            break;
        taken[names[found] = top] = true;
    }
    free(taken);
    return found;
}

static void choose_names(ns_residuals *sample, const ns_neurorule_task *task)
{
    int64_t *counts = NS_NEW(int64_t, task->sizes.classes);
    for (int64_t example = 0; example < task->example_count; example++) {
        ns_view view;
        ns_neurorule_task_view(task, example, &view);
        for (int x = 0; x < view.count; x++)
            counts[ns_view_entity(&view, x)->category]++;
    }
    sample->class_count = list_commonest(counts, task->sizes.classes, sample->classes);
    sample->predicate_count =
        list_commonest(task->triplets_of, task->sizes.predicates, sample->predicates);
    for (int p = 0; p < sample->predicate_count; p++)
        sample->label_weights[p] = task->predicate_weights[sample->predicates[p]];
    free(counts);
}

/* A scene is drawn by its triplets' weight for each of its pairs, so crowded ones are few and count
 * for more. */
static double chance_of(const ns_neurorule_task *task, const ns_scene_example *e, double rate)
{
    double weight = ns_scene_weight(&task->labelling, e->triplets) * (float)e->triplets;
    return fmin(1, rate * sqrt(weight / NS_MAX(e->pairs, 1)));
}

static double find_rate(const ns_neurorule_task *task, double budget)
{
    double low = 1e-9, high = 1e9;
    for (int round = 0; round < 40; round++) {
        double rate = sqrt(low * high), pairs = 0;
        for (const ns_scene_example *e = task->examples; e < task->examples + task->example_count;
             e++)
            pairs += chance_of(task, e, rate) * e->pairs;
        *(pairs > budget ? &high : &low) = rate;
    }
    return low;
}

static void add_pair(ns_residuals *sample, const ns_neurorule_task *task,
                     const ns_scene_prediction *scene, int64_t row, const uint8_t *labels,
                     struct ns_sampled_pair pair)
{
    int64_t all = task->sizes.predicates, count = sample->predicate_count, at = sample->pairs++;
    const float *logits = scene->fused_logits + row * all;
    labels += row * all;
    pair.choice = ns_pair_choice_of(logits, labels, task->predicate_weights, (int)all);
    sample->list[at] = pair;
    for (int p = 0; p < count; p++) {
        float t = sample->truth[at * count + p] = scene->truth[row * all + sample->predicates[p]];
        sample->logits[p][at] = logits[sample->predicates[p]];
        sample->labels[p][at] = labels[sample->predicates[p]];
        for (int role = 0; role < 2; role++) {
            float *top =
                sample->tops +
                (4 * (int64_t)(role ? pair.object : pair.subject) + 2 * (int64_t)role) * count + p;
            top[count] = NS_MAX(top[count], NS_MIN(t, top[0]));
            top[0] = NS_MAX(t, top[0]);
        }
    }
}

static void add_scene(ns_residuals *sample, const ns_neurorule_task *task, const ns_view *view,
                      const ns_scene_prediction *scene, double chance)
{
    const ns_scene_pairs *kept = &scene->pairs;
    uint8_t *labels = NS_NEW(uint8_t, (int64_t)ns_pair_count(kept) * task->sizes.predicates);
    float weight = (float)(ns_label_scene(view, kept, &task->labelling, labels) / chance);
    int32_t first_pair = (int32_t)sample->pairs, first = (int32_t)sample->entities;
    for (int s = 0; s < view->count; s++) {
        for (int c = 0; c < sample->class_count; c++)
            sample->class_probs[sample->entities * sample->class_count + c] =
                scene->class_probs[s * task->sizes.classes + sample->classes[c]];
        sample->entities++;
        for (int row = ns_first_row(kept, s); row < ns_first_row(kept, s + 1); row++) {
            int o = ns_object_in(kept, s, row);
            int inverse =
                first_pair + ns_row_of(kept, o, s) - o - (s > o); /* less the (x, x) before it */
            if (o != s)
                add_pair(sample, task, scene, row, labels,
                         (struct ns_sampled_pair){first + s, first + o, inverse, .weight = weight});
        }
    }
    free(labels);
}

static void allocate(ns_residuals *sample, int64_t pairs, int64_t entities)
{
    sample->list = NS_NEW(struct ns_sampled_pair, pairs);
    sample->truth = NS_NEW(float, pairs * sample->predicate_count);
    sample->tops = NS_NEW(float, 4 * entities * sample->predicate_count);
    sample->class_probs = NS_NEW(float, entities * sample->class_count);
    for (int p = 0; p < sample->predicate_count; p++) {
        sample->logits[p] = NS_NEW(float, pairs);
        sample->labels[p] = NS_NEW(uint8_t, pairs);
    }
}

static void run_scenes(ns_residuals *sample, ns_scene_model *model, const ns_neurorule_task *task,
                       ns_example_source source, const double *chances)
{
    ns_inference *inference = ns_inference_new(model);
    ns_view *views = NS_NEW(ns_view, NS_MAX_VIEWS);
    for (int64_t example = 0; example < task->example_count;) {
        double drawn[NS_MAX_VIEWS];
        int count = 0;
        for (int pairs = 0;
             example < task->example_count && count < NS_MAX_VIEWS && pairs < BATCH_PAIRS;
             example++) {
            if (chances[example] == 0)
                continue;
            source.view(source.self, example, &views[count]);
            drawn[count++] = chances[example];
            pairs += task->examples[example].pairs;
        }
        ns_inference_run(inference, views, count, ns_pass_for_task(model, NS_HARD_RULES, false));
        for (int i = 0; i < count; i++)
            add_scene(sample, task, &views[i], &inference->predictions[i], drawn[i]);
    }
    free(views);
    ns_inference_free(inference);
}

ns_residuals ns_residuals_new(ns_scene_model *model, const ns_neurorule_task *task,
                              ns_example_source source)
{
    ns_residuals sample = {.choice_scale = task->settings.loss.choice};
    choose_names(&sample, task);
    double rate = find_rate(task, fmin(MAX_PAIRS, MAX_CELLS / NS_MAX(sample.predicate_count, 1)));
    double *chances = NS_NEW(double, task->example_count);
    ns_random random = {ns_subkey(task->settings.seed, NS_FOR_SAMPLER), 0};
    int64_t pairs = 0, entities = 0;
    for (int64_t i = 0; i < task->example_count; i++) {
        double chance = chance_of(task, &task->examples[i], rate);
        if (ns_random_unit(&random) >= chance)
            continue;
        chances[i] = chance;
        pairs += task->examples[i].pairs;
        entities += task->examples[i].entities;
    }
    allocate(&sample, pairs, entities);
    run_scenes(&sample, model, task, source, chances);
    free(chances);
    return sample;
}

void ns_residuals_free(ns_residuals *sample)
{
    for (int p = 0; p < sample->predicate_count; p++) {
        free(sample->logits[p]);
        free(sample->labels[p]);
    }
    free(sample->list);
    free(sample->truth);
    free(sample->tops);
    free(sample->class_probs);
}

/* With the name's place in the sample. */
static ns_rule_condition literal_at(const ns_residuals *sample, int literal)
{
    int half = ns_literal_count(sample) / 2, rest = literal % half;
    int kind = NS_MIN(rest / sample->predicate_count, NS_IS_OF_CLASS);
    return (ns_rule_condition){kind, rest - kind * sample->predicate_count,
                               .inverse = literal >= half};
}

ns_rule_condition ns_sampled_literal(const ns_residuals *sample, int literal)
{
    ns_rule_condition c = literal_at(sample, literal);
    c.name = (c.kind == NS_IS_OF_CLASS ? sample->classes : sample->predicates)[c.name];
    return c;
}

int ns_literal_number(const ns_residuals *sample, ns_rule_condition literal)
{
    bool is_class = literal.kind == NS_IS_OF_CLASS;
    for (int at = 0; at < (is_class ? sample->class_count : sample->predicate_count); at++) {
        if ((is_class ? sample->classes : sample->predicates)[at] == literal.name)
            return literal.inverse * (ns_literal_count(sample) / 2) +
                   literal.kind * sample->predicate_count + at;
    }
    return -1;
}

/* The values that condition_table has for one pair and predicate, `stride` apart. */
static inline void relation_truths(const ns_residuals *sample, int64_t pair, int64_t p,
                                   int64_t stride, float *out)
{
    int64_t count = sample->predicate_count;
    const float *of_s = sample->tops + 4 * count * sample->list[pair].subject + p;
    const float *of_o = sample->tops + (4 * (int64_t)sample->list[pair].object + 2) * count + p;
    ns_condition_truths(sample->truth[pair * count + p], of_s, of_o, count, stride, out);
}

void ns_pair_literals(const ns_residuals *sample, int64_t pair, float *truths)
{
    int64_t count = sample->predicate_count;
    for (int side = 0; side < 2; side++, pair = sample->list[pair].inverse) {
#pragma omp simd
        for (int p = 0; p < count; p++)
            relation_truths(sample, pair, p, count, truths + p);
        memcpy(truths + NS_RELATION_KINDS * count,
               sample->class_probs + (int64_t)sample->list[pair].subject * sample->class_count,
               (size_t)sample->class_count * sizeof *truths);
        truths += ns_literal_count(sample) / 2;
    }
}

void ns_multiply_by_literal(const ns_residuals *sample, int literal, bool negated, float *bodies)
{
    ns_rule_condition c = literal_at(sample, literal);
    for (int64_t at = 0; at < sample->pairs; at++) {
        int64_t pair = c.inverse ? sample->list[at].inverse : at;
        float truths[NS_CONDITION_KINDS];
        if (c.kind == NS_IS_OF_CLASS)
            truths[c.kind] =
                sample->class_probs[(int64_t)sample->list[pair].subject * sample->class_count +
                                    c.name];
        else
            relation_truths(sample, pair, c.name, 1, truths);
        bodies[at] *= negated ? 1 - truths[c.kind] : truths[c.kind];
    }
}

void ns_loss_slopes(const ns_residuals *sample, int predicate, float *descents, float *curvatures)
{
    const float *logits = sample->logits[predicate];
    const uint8_t *labels = sample->labels[predicate];
#pragma omp simd
    for (int64_t at = 0; at < sample->pairs; at++)
        descents[at] = ns_logistic(logits[at]);
    for (int64_t at = 0; at < sample->pairs; at++) {
        const struct ns_sampled_pair *pair = &sample->list[at];
        float q = descents[at],
              own = labels[at] == NS_PRESENT ? sample->label_weights[predicate] : 0;
        float g = own > 0 ? own * (1 - q) : -q, h = (own > 0 ? own : 1) * q * (1 - q);
        if (pair->choice.present > 0 && sample->choice_scale > 0) {
            float share = (float)fmin(1, ns_bounded_exp(logits[at]) / pair->choice.mass);
            g += sample->choice_scale * (own - pair->choice.present * share);
            h += sample->choice_scale * pair->choice.present * share * (1 - share);
        }
        float weight = labels[at] == NS_IGNORED ? 0 : pair->weight;
        descents[at] = weight * g;
        curvatures[at] = weight * h;
    }
}

double ns_loss_change(const ns_residuals *sample, int predicate, const float *moves)
{
    double sum = 0;
    for (int64_t at = 0; at < sample->pairs; at++) {
        uint8_t label = sample->labels[predicate][at];
        const struct ns_sampled_pair *pair = &sample->list[at];
        if (label != NS_IGNORED && fabsf(moves[at]) > NS_NEGLIGIBLE_TERM)
            sum += pair->weight * ns_triplet_loss_change(
                                      sample->logits[predicate][at], moves[at],
                                      label == NS_PRESENT ? sample->label_weights[predicate] : 0,
                                      pair->choice, sample->choice_scale);
    }
    return sum;
}

void ns_move_logits(ns_residuals *sample, int predicate, float step, const float *bodies)
{
    for (int64_t at = 0; at < sample->pairs; at++) {
        struct ns_sampled_pair *pair = &sample->list[at];
        float *logit = &sample->logits[predicate][at], before = *logit;
        *logit += step * bodies[at];
        if (pair->choice.present > 0)
            pair->choice.mass =
                fmax(pair->choice.mass - ns_bounded_exp(before), 0) + ns_bounded_exp(*logit);
    }
}
