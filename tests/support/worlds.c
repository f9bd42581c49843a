#include "tests/support/worlds.h"

ns_status test_compile(ns_knowledge *knowledge, const char *text, int objects, int symbols,
                       ns_error *err)
{
    static char *const names[] = {"d"};
    int32_t *sizes = HOST(int32_t, 1);
    *sizes = symbols;
    return ns_knowledge_compile(knowledge, text, (ns_vocabulary){objects, 1, names, .sizes = sizes},
                                err);
}

ns_status test_knowledge(ns_knowledge *knowledge, const char *settings, ns_error *err)
{
    static ns_config *config;
    ns_config_free(config);
    config = ns_config_new();
    ns_config_declare(config, ns_knowledge_keys);
    *knowledge = (ns_knowledge){0};
    char *assignment = ns_format("knowledge={%s}", settings);
    ns_status status = ns_config_set(config, assignment, err);
    free(assignment);
    return status == NS_OK ? ns_knowledge_from_config(knowledge, config, err) : status;
}

void test_decode_world(int code, int slots, int symbols, int32_t *assignment)
{
    for (int slot = 0; slot < slots; slot++, code /= symbols)
        assignment[slot] = code % symbols;
}

int test_encode_world(const int32_t *assignment, int slots, int symbols)
{
    int code = 0;
    for (int slot = slots - 1; slot >= 0; slot--)
        code = code * symbols + assignment[slot];
    return code;
}

double *test_posterior(const ns_knowledge *knowledge, const float *log_q, const int32_t *label,
                       double power, double *total)
{
    int slots = knowledge->diagram.slots, symbols = knowledge->vocabulary.sizes[0];
    int worlds = (int)lround(pow(symbols, slots)), size = knowledge->diagram.label_size;
    double *weights = HOST(double, worlds);
    int32_t *z = HOST(int32_t, slots), *own = HOST(int32_t, size);
    *total = 0;
    for (int world = 0; world < worlds; world++) {
        test_decode_world(world, slots, symbols, z);
        if (!ns_knowledge_label(knowledge, z, own) || memcmp(own, label, size * sizeof *own) != 0)
            continue;
        double sum = 0;
        for (int slot = 0; slot < slots; slot++)
            sum += log_q[slot * symbols + z[slot]];
        *total += weights[world] = exp(power * sum);
    }
    for (int world = 0; *total > 0 && world < worlds; world++)
        weights[world] /= *total;
    return weights;
}

bool test_counts_fit(const int *counts, const double *probabilities, int worlds)
{
    double draws = 0, chi = 0, freedom = -1;
    for (int world = 0; world < worlds; world++)
        draws += counts[world];
    for (int world = 0; world < worlds; world++) {
        double expected = draws * probabilities[world];
        if (expected == 0 && counts[world] > 0)
            return false;
        if (expected > 0) {
            chi += pow(counts[world] - expected, 2) / expected;
            freedom++;
        }
    }
    return freedom > 0 && chi < freedom + 5 * sqrt(2 * freedom);
}
