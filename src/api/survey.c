#include "api/survey.h"

ns_status ns_workspace_survey(ns_workspace *workspace, int ranks, ns_survey *survey, ns_error *err)
{
    const ns_config *config = workspace->config;
    NS_TRY(ns_check_batch_feeds(config, ranks, err));
    NS_TRY(ns_workspace_outline(workspace, err));
    ns_run_sizes sizes = workspace->family->sizes(workspace->task);
    ns_loop_settings loop = ns_loop_settings_from(config);
    *survey = (ns_survey){workspace->family_id,
                          sizes.examples,
                          sizes.validates,
                          loop.batch,
                          loop.reference_batch > 0 ? loop.reference_batch : loop.batch,
                          ns_config_int(config, "seed"),
                          ns_estimate_footprint(&sizes, config, ranks)};
    return NS_OK;
}

ns_status ns_survey_config(const nesy_config *config, int ranks, ns_survey *survey, ns_error *err)
{
    ns_workspace workspace = {0};
    ns_status status =
        ns_workspace_open(&workspace, config, config->session->world, NS_TO_TRAIN, NULL, err);
    if (status == NS_OK)
        status = ns_workspace_survey(&workspace, ranks, survey, err);
    ns_workspace_free(&workspace);
    return status;
}
