#include "tensor/ops.h"
#include "tensor/trace.h"
#include "tests/support/gradient.h"

TEST(a_trace_shows_where_an_op_is_missing_from_it)
{
    ns_trace trace = {.json = ns_json_new(false)};
    ns_tape tape = test_tape(1, 0);
    tape.trace = &trace;
    ns_json_array(trace.json, "nodes");
    ns_tensor *x = test_leaf((ns_shape){2, {1, 2}}, (float[]){1, 2});
    NS_TRACE(&tape, x, .name = "input");
    x = ns_activate(&tape, x, NS_TANH, 0);
    CU_ASSERT(x->node == 2 && !trace.gap);
    ns_log_softmax(&tape, ns_unit_rows(&tape, x, 1));
    CU_ASSERT(trace.gap && strcmp(trace.gap, "log_softmax") == 0);
    ns_json_end_array(trace.json);
    free(ns_json_finish(trace.json));
    ns_trace_free(&trace);
    ns_tape_free(&tape);
}
