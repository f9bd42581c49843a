#include "selftest/selftest.h"

#include "cpu/cpu.h"

/* Later checks rely on what earlier ones cover, so the first failure is the one to look at. */
static const ns_check *const tables[] = {ns_memory_checks,
                                         ns_dense_checks,
                                         ns_elementwise_checks,
                                         ns_layer_checks,
                                         ns_energy_checks,
                                         ns_logic_checks,
                                         ns_egp_checks,
                                         ns_cluster_checks,
                                         ns_search_checks,
                                         ns_scene_checks,
                                         ns_rule_checks,
                                         ns_update_checks,
                                         ns_collective_checks,
                                         ns_training_checks,
                                         ns_encoder_checks,
                                         ns_scene_training_checks,
                                         ns_vision_checks,
                                         ns_mode_checks,
                                         NULL};

const ns_check *ns_check_at(int index)
{
    for (int table = 0; tables[table]; table++) {
        for (const ns_check *check = tables[table]; check->name; check++) {
            if (index-- == 0)
                return check;
        }
    }
    return NULL;
}

const ns_check *ns_check_named(const char *name)
{
    const ns_check *check = NULL;
    for (int table = 0; !check && tables[table]; table++)
        check = ns_find_check(tables[table], name);
    return check;
}

static ns_parity_error run_on_this_rank(const ns_check *check, const ns_context *context,
                                        uint64_t key)
{
    ns_backend *plain = ns_cpu_open(1, NS_SIMD_BASELINE);
    ns_context alone = {.backend = plain, .host = ns_comm_solo(), .device = ns_comm_solo()};
    ns_context hosts = {.backend = plain, .host = context->host, .device = context->host};

    ns_parity_check parity = ns_parity_new(check->on_host ? &hosts : context, key);
    check->run(&parity);
    if (parity.output_count > 0) {
        ns_parity_check reference = ns_parity_new(&alone, key);
        check->run(&reference);
        ns_parity_compare(&parity, &reference);
        ns_parity_free(&reference);
    }
    ns_parity_check_guards(&parity);
    ns_parity_error worst = parity.worst;
    ns_parity_free(&parity);
    plain->close(plain);
    return worst;
}

ns_check_result ns_check_run(const ns_check *check, const ns_context *context, uint64_t seed)
{
    ns_comm *host = context->host;
    ns_parity_error *errors = NS_NEW(ns_parity_error, host->size);
    errors[host->rank] =
        run_on_this_rank(check, context, ns_hash(seed, check->name, strlen(check->name)));
    host->all_gather(host, errors, sizeof *errors);
    int worst = 0;
    for (int rank = 1; rank < host->size; rank++)
        worst = errors[rank].error > errors[worst].error ? rank : worst;
    ns_check_result result = {errors[worst].error <= check->tolerance, worst, errors[worst]};
    free(errors);
    return result;
}
