#include "neurorule/zero_shot_transfer.h"

#include "core/memory.h"

#define EXCLUDED_LOGIT (-80.0f)
#define TRANSFER_TEMPERATURE 0.1

static double dot(const float *a, const float *b, int size)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < size; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

/* Cosines lie in [−1, 1], so the exponentials need no shift. */
static void softmax_over_seen(float *weights, const ns_open_names *names, int count, int size,
                              int unseen_name)
{
    const float *own = names->vectors + (int64_t)unseen_name * size;
    double sum = 0;
    for (int i = 0; i < count; i++) {
        if (names->held_out[i])
            continue;
        double cosine = dot(own, names->vectors + (int64_t)i * size, size);
        weights[i] = (float)exp(cosine / TRANSFER_TEMPERATURE);
        sum += weights[i];
    }
    for (int i = 0; i < count; i++)
        weights[i] = (float)(weights[i] / sum);
}

float *ns_transfer_weights(const ns_open_names *names, int count, int size)
{
    if (!names->held_out)
        return NULL;
    float *weights = NS_NEW(float, (int64_t)count *count);
    for (int i = 0; i < count; i++) {
        float *row = weights + (int64_t)i * count;
        if (names->held_out[i])
            softmax_over_seen(row, names, count, size, i);
        else
            row[i] = 1;
    }
    return weights;
}

static ns_tensor constant(ns_zero_shot_transfer *t, const float *values, int64_t rows,
                          int64_t columns)
{
    return (ns_tensor){
        {2, {rows, columns}},
        .data = ns_device_copy(&t->memory, values, (size_t)(rows * columns) * sizeof *values)};
}

/* A held-out class also satisfies its own guard, which only a written rule can have. */
static void transfer_guards(ns_zero_shot_transfer *t, const ns_open_vocabulary *open,
                            int64_t classes)
{
    float *weights = ns_transfer_weights(&open->classes, (int)classes, open->size);
    float *guards = NS_NEW(float, (classes + 1) * (classes + 1)), *bias = NS_NEW(float, classes);
    for (int64_t c = 0; c < classes; c++) {
        memcpy(guards + c * (classes + 1), weights + c * classes,
               (size_t)classes * sizeof *weights);
        bias[c] = open->classes.held_out[c] ? EXCLUDED_LOGIT : 0;
    }
    for (int64_t c = 0; c <= classes; c++)
        guards[c * (classes + 2)] = 1;
    t->held_out.classes = ns_duplicate(open->classes.held_out, classes, sizeof(bool));
    t->class_bias = constant(t, bias, 1, classes);
    t->guards = constant(t, guards, classes + 1, classes + 1);
    free(bias);
    free(guards);
    free(weights);
}

ns_zero_shot_transfer ns_zero_shot_transfer_new(ns_backend *backend, const ns_open_vocabulary *open,
                                                int classes, int predicates, const bool *has_rules)
{
    ns_zero_shot_transfer t = {.memory = ns_device_arena(backend)};
    if (open->classes.held_out)
        transfer_guards(&t, open, classes);
    if (!open->predicates.held_out)
        return t;
    t.held_out.predicates = ns_duplicate(open->predicates.held_out, predicates, sizeof(bool));
    t.similarity = ns_transfer_weights(&open->predicates, predicates, open->size);
    t.rule_shares = ns_duplicate(t.similarity, (int64_t)predicates * predicates, sizeof(float));
    for (int head = 0; head < predicates; head++) {
        for (int p = 0; has_rules[head] && p < predicates; p++)
            t.rule_shares[head * predicates + p] = (float)(p == head);
    }
    t.rules = constant(&t, t.rule_shares, predicates, predicates);
    return t;
}

void ns_zero_shot_transfer_free(ns_zero_shot_transfer *transfer)
{
    free((void *)transfer->held_out.classes);
    free((void *)transfer->held_out.predicates);
    free(transfer->similarity);
    free(transfer->rule_shares);
    ns_arena_free(&transfer->memory);
    *transfer = (ns_zero_shot_transfer){0};
}

void ns_transfer_values(const ns_zero_shot_transfer *transfer, float *values, int rows,
                        int predicates)
{
    for (int64_t p = 0; p < predicates; p++) {
        for (int64_t row = 0; ns_is_held_out(transfer->held_out.predicates, (int)p) && row < rows;
             row++)
            values[row * predicates + p] = ns_dot(transfer->similarity + p * predicates,
                                                  values + row * predicates, predicates);
    }
}
