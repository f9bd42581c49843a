#include "data/scenes/load.h"
#include "tests/support/scene_files.h"

/* Each rank reads its own folder, as hosts with their own disks would. */
static ns_status load(ns_scenes *scenes, const char *text, ns_error *err)
{
    test_json("train.json", text);
    ns_config *config = test_scene_config("");
    ns_status status = ns_scenes_load(scenes, config, test_context.host, err);
    ns_config_free(config);
    return status;
}

TEST(all_ranks_map_one_cache_and_see_what_one_rank_would)
{
    ns_comm *host = test_context.host;
    char settings[2000];
    snprintf(settings, sizeof settings, "data.dir=%s data.cache=%s data.validation_share=0.5",
             test_path("."), test_path("cache"));
    host->broadcast(host, settings, sizeof settings, 0);
    ns_scenes scenes, alone = {0};
    ns_error err;
    test_json("train.json", test_coco);
    ASSERT_OK(ns_comm_agree(host, NS_OK, &err)); /* the file is there */
    ns_config *config = test_scene_config(settings);
    ASSERT_OK(ns_scenes_load(&scenes, config, host, &err));
    ASSERT_OK(test_load(&alone, "data.validation_share=0.5 data.cache=@/own", &err));
    CU_ASSERT_EQUAL(scenes.fingerprint, alone.fingerprint);
    ns_config_free(config);
    ns_scenes_free(&scenes);
    ns_scenes_free(&alone);
}

TEST(a_fault_or_other_data_on_the_last_rank_stops_all)
{
    bool last = test_context.host->rank == test_context.host->size - 1;
    ns_scenes scenes;
    ns_error err;
    ASSERT_REFUSED(load(&scenes, last ? "{" : test_coco, &err), "cut off");
    ns_scenes_free(&scenes);
    if (test_context.host->size == 1)
        return;
    ASSERT_REFUSED(load(&scenes, last ? test_edit(test_coco, "hat", "cap") : test_coco, &err),
                   "differs from what rank 0 read");
    ns_scenes_free(&scenes);
}
