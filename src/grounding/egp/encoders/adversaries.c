#include "grounding/egp/encoders/adversaries.h"

#include "grounding/egp/encoders/encoder_ops.h"

#define HIDDEN 64
#define LAYERS 2

void ns_add_perceptron(ns_net *net, int inputs, int outputs, ns_activation last)
{
    ns_net_branch(net, 1, 1, inputs);
    ns_net_add_linear(net, HIDDEN)->activation = NS_RELU;
    ns_net_add_linear(net, outputs)->activation = last;
}

ns_adversaries ns_add_adversaries(ns_net *net, int heads, int dims, float weight)
{
    ns_adversaries adversaries = {net->count, heads, dims, weight};
    for (int head = 0; head < heads && heads > 1; head++)
        ns_add_perceptron(net, (heads - 1) * dims, dims, NS_IDENTITY);
    return adversaries;
}

static ns_tensor *other_heads(ns_tape *tape, ns_tensor *z, int head, int dims)
{
    ns_tensor *parts[2];
    int count = 0, after = (head + 1) * dims;
    if (head > 0)
        parts[count++] = ns_slice_columns(tape, z, 0, head * dims);
    if (after < ns_columns(z))
        parts[count++] = ns_slice_columns(tape, z, after, ns_columns(z) - after);
    return ns_join_columns(tape, parts, count);
}

void ns_oppose(const ns_adversaries *adversaries, const ns_net *net, ns_tape *tape, ns_tensor *z,
               const int32_t *examples)
{
    int dims = adversaries->dims;
    ns_tensor *reversed = ns_scale_gradient(tape, z, -adversaries->weight);
    for (int head = 0; head < adversaries->heads && adversaries->heads > 1; head++) {
        int first = adversaries->first + head * LAYERS;
        ns_tensor *guess =
            ns_net_run(net, first, first + LAYERS, tape, other_heads(tape, reversed, head, dims));
        ns_tensor *own = ns_slice_columns(tape, z, head * dims, dims);
        /* An error passes no gradient to its target, so each end gets a term of its own. */
        ns_squared_error(tape, guess, own, examples);
        ns_weighted_error(tape, own, guess, examples, -adversaries->weight / (float)dims, false);
    }
}
