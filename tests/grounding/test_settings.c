#include "grounding/egp/proxy.h"
#include "grounding/methods/list.h"
#include "grounding/settings.h"
#include "tests/support/test.h"

TEST(each_method_s_table_has_its_name_and_room_for_its_settings)
{
#define NAMES(method) {#method, "method.name=" #method},
    const char *names[][2] = {NS_METHODS(NAMES)};
    for (int i = 0; i < NS_COUNT(names); i++) {
        ns_config *config = test_config(names[i][1], NULL);
        const ns_method *method = ns_chosen_method(config);
        CU_ASSERT_STRING_EQUAL(method->name, names[i][0]);
        CU_ASSERT(method->add_phases != NULL);
        CU_ASSERT_EQUAL(method->keys != NULL, method->read_settings != NULL);
        CU_ASSERT_EQUAL(method->keys != NULL, method->settings_size > 0);
        CU_ASSERT_EQUAL(method->lead_steps != NULL, method->lead_loss != NULL);
        ns_config_free(config);
    }
}

TEST(a_proxy_whose_neighbour_graph_would_overflow_is_refused_before_it_is_fitted)
{
    ns_error err;
    ns_config *config = test_config("egp.proxy={neighbours=256; sample=10000000;}", NULL);
    ns_grounding_settings settings = ns_grounding_settings_from(config, ns_chosen_method(config));
    /* Each anchor may bring 255 edges, and as many reversed. */
    ns_image_set images = {INT32_MAX / 510, 28, 28, .channels = 1};
    ns_proxy_source source = {.symbols = 5, .images = &images};
    CU_ASSERT(test_succeeded(ns_proxy_check(&settings.proxy, &source, &err), &err));
    images.count++;
    ASSERT_REFUSED(ns_proxy_check(&settings.proxy, &source, &err),
                   "egp.proxy.neighbours: the neighbour graph");
    source.encoder = NS_ENCODER_PLAIN; /* without UMAP */
    CU_ASSERT(test_succeeded(ns_proxy_check(&settings.proxy, &source, &err), &err));
    ns_grounding_settings_free(&settings);
    ns_config_free(config);
}
