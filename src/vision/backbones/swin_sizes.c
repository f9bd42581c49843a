/* Swin's sizes, from a pretrained folder. */
#include "vision/backbones/swin.h"
#include "vision/pretrained.h"

ns_status ns_swin_check_sizes(const ns_swin_sizes *sizes, ns_error *err)
{
    NS_TRY(ns_size_within("Swin's patch", sizes->patch, NS_MAX_WINDOW, err));
    NS_TRY(ns_size_within("Swin's window", sizes->window, NS_MAX_WINDOW, err));
    NS_TRY(ns_size_within("Swin's width", sizes->width, NS_WIDEST_SWIN, err));
    for (int stage = 0; stage < NS_STAGES; stage++) {
        NS_TRY(ns_size_within("the depth of a stage", sizes->depths[stage], NS_MAX_DEPTH, err));
        NS_TRY(ns_size_divides("heads of Swin", sizes->heads[stage], sizes->width << stage, err));
    }
    return NS_OK;
}

ns_status ns_swin_read_sizes(ns_swin_sizes *sizes, const char *folder, const char *group,
                             ns_error *err)
{
    const ns_setting table[] = {
        {"model_type", .allowed = "swin"},
        {"patch_size", &sizes->patch, .count = 1},
        {"embed_dim", &sizes->width, .count = 1},
        {"window_size", &sizes->window, .count = 1},
        {"depths", sizes->depths, .count = NS_STAGES},
        {"num_heads", sizes->heads, .count = NS_STAGES},
        {"mlp_ratio", .allowed = "4"},
        {"hidden_act", .allowed = "gelu"},
        {"use_absolute_embeddings", .allowed = "false"},
        {0},
    };
    return ns_pretrained_settings(folder, group, table, err);
}
