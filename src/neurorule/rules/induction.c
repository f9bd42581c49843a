#include "neurorule/rules/induction.h"

#include "core/log.h"
#include "core/memory.h"

#define MAX_LITERALS NS_RULE_CONDITIONS
#define MAX_ITEMS 16000 /* pairs on which a head's bodies are compared */
#define ITEM_RATE 20.0f /* a pair whose |g| + h is below its inverse is only sometimes one */
#define RIDGE 2.0f
#define LITERAL_SHARE 0.1 /* of the gain, that a further literal must add */
#define NEWTON_STEPS 3
#define LONGEST_STEP 2.0
#define MIN_RULE_GAIN 0.05f /* the fusion's, below which a head's rules change nothing */

typedef struct {
    int count, literals[NS_PAIR_LITERALS + 1];
    bool negated[NS_PAIR_LITERALS + 1];
    double gain;
} body;

typedef struct {
    ns_residuals sample;
    int width;    /* literals */
    double price; /* of a literal, in loss: about what the best of so many gains by chance */
    uint64_t key;
    float *descents, *curvatures, *bodies, *moves; /* [pairs] */
    /* The items of one head. */
    int items;
    float *truths; /* [MAX_ITEMS][width] */
    float item_descents[MAX_ITEMS], item_curvatures[MAX_ITEMS];
    float *sums; /* [3][width] */
} inducer;

static float item_chance(const inducer *in, int64_t pair, float rate)
{
    return fminf(1, rate * (fabsf(in->descents[pair]) + in->curvatures[pair]));
}

/* Systematic importance sampling: most pairs have no loss to speak of. */
static void draw_items(inducer *in)
{
    float rate = ITEM_RATE;
    for (double expected = MAX_ITEMS; expected >= MAX_ITEMS;) {
        expected = 1;
        for (int64_t pair = 0; pair < in->sample.pairs; pair++)
            expected += item_chance(in, pair, rate);
        rate *= expected >= MAX_ITEMS ? (float)(0.8 * MAX_ITEMS / expected) : 1;
    }
    in->key = ns_subkey(in->key, 0);
    in->items = 0;
    double due = ns_keyed_unit(in->key, 0);
    for (int64_t pair = 0; pair < in->sample.pairs && in->items < MAX_ITEMS; pair++) {
        float chance = item_chance(in, pair, rate);
        if ((due += chance) < 1)
            continue;
        due -= 1;
        in->item_descents[in->items] = in->descents[pair] / chance;
        in->item_curvatures[in->items] = in->curvatures[pair] / chance;
        ns_pair_literals(&in->sample, pair, in->truths + (int64_t)in->items++ * in->width);
    }
}

static double gain_of(double descent, double curvature)
{
    return descent * descent / (2 * (fmax(curvature, 0) + RIDGE));
}

static bool may_add(const inducer *in, const body *b, int head, int literal)
{
    bool allowed =
        ns_condition_allowed(ns_sampled_literal(&in->sample, literal), in->sample.predicates[head]);
    for (int i = 0; i < b->count; i++)
        allowed &= b->literals[i] != literal;
    return allowed;
}

/* The body with its best further literal. For `not L`, the sums follow from those for L and 1. */
static body extend(const inducer *in, body b, int head)
{
    int width = in->width;
    float *restrict g_sums = memset(in->sums, 0, 3 * (size_t)width * sizeof(float));
    float *restrict h_sums = g_sums + width, *restrict squares = h_sums + width;
    double g_total = 0, h_total = 0;
    for (int64_t item = 0; item < in->items; item++) {
        const float *truths = in->truths + item * width;
        float value = 1;
        for (int i = 0; i < b.count; i++)
            value *= b.negated[i] ? 1 - truths[b.literals[i]] : truths[b.literals[i]];
        if (value < 1e-3f)
            continue;
        float g = in->item_descents[item] * value, h = in->item_curvatures[item] * value * value;
        g_total += g;
        h_total += h;
#pragma omp simd
        for (int l = 0; l < width; l++) {
            g_sums[l] += g * truths[l];
            h_sums[l] += h * truths[l];
            squares[l] += h * truths[l] * truths[l];
        }
    }
    body best = b;
    best.gain = 0;
    best.count++;
    for (int l = 0; l < width; l++) {
        double gains[] = {gain_of(g_sums[l], squares[l]),
                          gain_of(g_total - g_sums[l], h_total - 2.0 * h_sums[l] + squares[l])};
        bool negated = gains[1] > gains[0];
        if (gains[negated] <= best.gain || !may_add(in, &b, head, l))
            continue;
        best.gain = gains[negated];
        best.literals[b.count] = l;
        best.negated[b.count] = negated;
    }
    return best;
}

static double worth(const inducer *in, const body *b)
{
    return b->gain / pow(1 + LITERAL_SHARE, b->count) - in->price * b->count;
}

static body without_first(body b)
{
    b.count--;
    memmove(b.literals, b.literals + 1, (size_t)b.count * sizeof *b.literals);
    memmove(b.negated, b.negated + 1, (size_t)b.count * sizeof *b.negated);
    return b;
}

static body find_body(inducer *in, int head)
{
    ns_loss_slopes(&in->sample, head, in->descents, in->curvatures);
    draw_items(in);
    body best = {0}, grown = {0};
    while (grown.count < MAX_LITERALS) {
        grown = extend(in, grown, head);
        if (grown.gain == 0)
            break;
        for (int again = 1; again < grown.count; again++)
            grown = extend(in, without_first(grown), head);
        if (worth(in, &grown) > worth(in, &best))
            best = grown;
    }
    return best;
}

/* Σ g b and Σ h b² over the whole sample. */
static void sum_slopes(inducer *in, int head, double *descent, double *curvature)
{
    ns_loss_slopes(&in->sample, head, in->descents, in->curvatures);
    *descent = *curvature = 0;
    for (int64_t pair = 0; pair < in->sample.pairs; pair++) {
        *descent += in->descents[pair] * in->bodies[pair];
        *curvature += in->curvatures[pair] * in->bodies[pair] * in->bodies[pair];
    }
}

static void evaluate(const inducer *in, const body *b, float *values)
{
    for (int64_t pair = 0; pair < in->sample.pairs; pair++)
        values[pair] = 1;
    for (int i = 0; i < b->count; i++)
        ns_multiply_by_literal(&in->sample, b->literals[i], b->negated[i], values);
}

/* Moves the logits and returns by how much; 0 if a new body does not pay on the whole sample. */
static float fit_body(inducer *in, body b, int head, bool is_new)
{
    evaluate(in, &b, in->bodies);
    double term = 0;
    for (int round = 0; round < NEWTON_STEPS; round++) {
        double descent, curvature;
        sum_slopes(in, head, &descent, &curvature);
        b.gain = gain_of(descent, curvature);
        if (is_new && round == 0 && worth(in, &b) <= 0)
            break;
        double step = (descent - RIDGE * term) / (curvature + RIDGE);
        step = fmax(-LONGEST_STEP, fmin(step, LONGEST_STEP));
        ns_move_logits(&in->sample, head, (float)step, in->bodies);
        term += step;
    }
    return (float)term;
}

/* False unless it is a pair rule of sampled names. */
static bool body_of(const inducer *in, const ns_rule *rule, const ns_model_sizes *sizes, body *b)
{
    ns_rule_condition literals[NS_PAIR_LITERALS];
    bool known = rule->shape == NS_PAIR_RULE;
    *b = (body){.count =
                    known ? ns_pair_rule_literals(rule, sizes->predicates, sizes->classes, literals)
                          : 0};
    for (int i = 0; i < b->count; i++) {
        known &= (b->literals[i] = ns_literal_number(&in->sample, literals[i])) >= 0;
        b->negated[i] = literals[i].negated;
    }
    return known;
}

/* The place of the one literal that `found` has beyond `general`, or −1. */
static int only_addition(const body *found, const body *general)
{
    int place = -1, additions = 0;
    for (int i = 0; i < found->count; i++) {
        bool shared = false;
        for (int k = 0; k < general->count; k++) {
            if (general->literals[k] == found->literals[i] &&
                general->negated[k] != found->negated[i])
                return -1;
            shared |= general->literals[k] == found->literals[i];
        }
        place = shared ? place : i;
        additions += !shared;
    }
    return additions == 1 ? place : -1;
}

static ns_rule rule_of(const inducer *in, const body *b, int head, const ns_model_sizes *sizes)
{
    ns_rule rule = ns_empty_rule(in->sample.predicates[head], sizes->predicates, sizes->classes);
    for (int i = 0; i < b->count; i++) {
        ns_rule_condition literal = ns_sampled_literal(&in->sample, b->literals[i]);
        literal.negated = b->negated[i];
        ns_rule_add_literal(&rule, literal, sizes->predicates, sizes->classes);
    }
    ns_rule_normalise(&rule, sizes->predicates, sizes->classes);
    return rule;
}

/* A body that has just moved the logits by `term`. */
typedef struct {
    body found;
    int head;
    float term, gain; /* the last is the fusion's */
} finding;

/* Takes the finding back and narrows rule r by its literal, unless that loses more than a rule's
 * price once the rule's weight is fitted again. */
static bool specialise(inducer *in, const finding *f, const ns_model_sizes *sizes,
                       ns_rule_list *list, int r)
{
    body b;
    int place = body_of(in, &list->rules[r], sizes, &b) ? only_addition(&f->found, &b) : -1;
    if (place < 0 || b.count == 0 || b.count >= MAX_LITERALS)
        return false;
    float own = list->weights[r] * f->gain;
    bool negated = f->found.negated[place] != (own * f->term < 0);
    b.literals[b.count] = f->found.literals[place];
    b.negated[b.count++] = negated;
    ns_rule narrow = rule_of(in, &b, f->head, sizes);
    if (ns_rule_list_find(list, &narrow) >= 0)
        return false;
    evaluate(in, &f->found, in->bodies);
    b.negated[b.count - 1] = !negated; /* where the rule no longer fires */
    evaluate(in, &b, in->moves);
    b.negated[b.count - 1] = negated;
    for (int64_t pair = 0; pair < in->sample.pairs; pair++)
        in->moves[pair] = -own * in->moves[pair] - f->term * in->bodies[pair];
    ns_move_logits(&in->sample, f->head, 1, in->moves);
    float refit = fit_body(in, b, f->head, false);
    for (int64_t pair = 0; pair < in->sample.pairs; pair++) /* the way back */
        in->moves[pair] = -in->moves[pair] - refit * in->bodies[pair];
    if (-ns_loss_change(&in->sample, f->head, in->moves) > in->price) {
        ns_move_logits(&in->sample, f->head, 1, in->moves);
        return false;
    }
    list->rules[r] = narrow;
    list->weights[r] += refit / f->gain;
    return true;
}

/* Written rules keep their bodies. */
static void add_finding(inducer *in, const finding *f, const ns_neurorule_task *task,
                        ns_rule_list *list)
{
    ns_rule rule = rule_of(in, &f->found, f->head, &task->sizes);
    for (int r = 0; r < list->count; r++) {
        if (list->rules[r].head == rule.head &&
            ns_rule_list_find(&task->rules.written, &list->rules[r]) < 0 &&
            specialise(in, f, &task->sizes, list, r))
            return;
    }
    ns_rule_list_add(list, &rule, f->term / f->gain);
}

/* A body that is found again only changes its weight, so the rounds have their own limit. */
static void boost(inducer *in, const ns_scene_model *model, const ns_neurorule_task *task,
                  ns_rule_list *list, int room)
{
    int heads = in->sample.predicate_count, first = list->count;
    float *gains = ns_model_get(model, model->hard.gains),
          *rule_gains = gains + model->sizes.predicates;
    body next[NS_SAMPLED_NAMES] = {0};
    for (int head = 0; head < heads; head++) {
        if (fabsf(rule_gains[in->sample.predicates[head]]) >= MIN_RULE_GAIN)
            next[head] = find_body(in, head);
    }
    for (int round = 0; round < 2 * room && list->count < first + room; round++) {
        int head = 0;
        for (int other = 1; other < heads; other++)
            head = worth(in, &next[other]) > worth(in, &next[head]) ? other : head;
        if (next[head].count == 0)
            break;
        ns_log_progress("inducing rules: %d of up to %d", list->count - first, room);
        finding f = {next[head], head, fit_body(in, next[head], head, true),
                     rule_gains[in->sample.predicates[head]]};
        if (f.term != 0)
            add_finding(in, &f, task, list);
        next[head] = f.term != 0 ? find_body(in, head) : (body){0};
    }
    free(gains);
}

static void induce(ns_scene_model *model, const ns_neurorule_task *task, ns_example_source source,
                   ns_rule_list *list, int room)
{
    inducer *in = NS_NEW(inducer, 1);
    in->sample = ns_residuals_new(model, task, source);
    in->width = ns_literal_count(&in->sample);
    in->price = log(2.0 * in->width + 1) * sqrt(1.0 + task->settings.loss.choice);
    in->key = ns_subkey(task->settings.seed, NS_FOR_SAMPLER);
    in->descents = NS_NEW(float, 4 * in->sample.pairs);
    in->curvatures = in->descents + in->sample.pairs;
    in->bodies = in->curvatures + in->sample.pairs;
    in->moves = in->bodies + in->sample.pairs;
    in->truths = NS_NEW(float, NS_MIN(in->sample.pairs, MAX_ITEMS) * in->width);
    in->sums = NS_NEW(float, 3 * (int64_t)in->width);
    boost(in, model, task, list, room);
    free(in->descents);
    free(in->truths);
    free(in->sums);
    ns_residuals_free(&in->sample);
    free(in);
}

int ns_induce_rules(ns_scene_model *model, const ns_neurorule_task *task, ns_example_source source,
                    ns_comm *host)
{
    ns_rule_list list = ns_model_rules(model, &model->hard);
    int before = list.count;
    int room = NS_MIN(task->settings.rules.induced,
                      model->hard.rows - task->rules.definitions.count - before);
    if (host->rank == 0 && room > 0)
        induce(model, task, source, &list, room);
    host->broadcast(host, &list.count, sizeof list.count, 0);
    host->broadcast(host, list.rules, (size_t)list.count * sizeof *list.rules, 0);
    host->broadcast(host, list.weights, (size_t)list.count * sizeof *list.weights, 0);
    ns_model_set_hard_rules(model, &list);
    int added = list.count - before;
    ns_rule_list_free(&list);
    return added;
}
