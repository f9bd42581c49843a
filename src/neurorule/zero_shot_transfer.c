#include "neurorule/zero_shot_transfer.h"

#include "core/memory.h"

#define RULED_OUT (-80.0f)

static ns_tensor constant(ns_borrowing *b, const float *values, int64_t rows, int64_t columns)
{
    return (ns_tensor){
        {2, {rows, columns}},
        .data = ns_device_copy(&b->memory, values, (size_t)(rows * columns) * sizeof *values)};
}

/* A held-out class also answers to its own guard, which only a written rule can have. */
static void borrow_guards(ns_borrowing *b, const ns_open_vocabulary *open, int64_t classes)
{
    float *shares = ns_borrowing_shares(&open->classes, (int)classes, open->size);
    float *guards = NS_NEW(float, (classes + 1) * (classes + 1)), *bias = NS_NEW(float, classes);
    for (int64_t c = 0; c < classes; c++) {
        memcpy(guards + c * (classes + 1), shares + c * classes, (size_t)classes * sizeof *shares);
        bias[c] = open->classes.held_out[c] ? RULED_OUT : 0;
    }
    for (int64_t c = 0; c <= classes; c++)
        guards[c * (classes + 2)] = 1;
    b->held_out.classes = ns_duplicate(open->classes.held_out, classes, sizeof(bool));
    b->class_bias = constant(b, bias, 1, classes);
    b->guards = constant(b, guards, classes + 1, classes + 1);
    free(bias);
    free(guards);
    free(shares);
}

ns_borrowing ns_borrowing_new(ns_backend *backend, const ns_open_vocabulary *open, int classes,
                              int predicates, const ns_rule *templates, int count)
{
    ns_borrowing b = {.memory = ns_device_arena(backend)};
    if (open->classes.held_out)
        borrow_guards(&b, open, classes);
    if (!open->predicates.held_out)
        return b;
    b.held_out.predicates = ns_duplicate(open->predicates.held_out, predicates, sizeof(bool));
    b.likeness = ns_borrowing_shares(&open->predicates, predicates, open->size);
    b.rule_shares = ns_duplicate(b.likeness, (int64_t)predicates * predicates, sizeof(float));
    for (const ns_rule *rule = templates; rule < templates + count; rule++) {
        for (int p = 0; p < predicates; p++)
            b.rule_shares[rule->head * predicates + p] = (float)(p == rule->head);
    }
    b.rules = constant(&b, b.rule_shares, predicates, predicates);
    return b;
}

void ns_borrowing_free(ns_borrowing *borrowing)
{
    free((void *)borrowing->held_out.classes);
    free((void *)borrowing->held_out.predicates);
    free(borrowing->likeness);
    free(borrowing->rule_shares);
    ns_arena_free(&borrowing->memory);
    *borrowing = (ns_borrowing){0};
}

void ns_borrow_values(const ns_borrowing *borrowing, float *values, int rows, int predicates)
{
    for (int64_t p = 0; p < predicates; p++) {
        for (int64_t row = 0; ns_is_held_out(borrowing->held_out.predicates, (int)p) && row < rows;
             row++)
            values[row * predicates + p] =
                ns_dot(borrowing->likeness + p * predicates, values + row * predicates, predicates);
    }
}
