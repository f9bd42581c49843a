#include "grounding/search/settings.h"

#include "core/random.h"

const ns_key ns_search_keys[] = {
    {"egp.search", NS_KEY_BOOL, "true", .former = "false",
     .meaning = "Searches for a grounding with the labels' help before the classifier trains, in "
                "place of the paper's proxy. It needs `egp.align`. If any key under `egp.proxy` is "
                "set, the default is false."},
    {"search.pictures", NS_KEY_INT, "6000", .low = 1, .high = 1e5,
     .meaning = "The pictures in the search's sample. It has at least 128 examples, and fewer "
                "pictures where the diagram is large."},
    {"search.dims", NS_KEY_INT, "48", .low = 1, .high = 256,
     .meaning = "The principal components (PCA) of the features that the search sees; at most one "
                "for ten pictures, but at least 8."},
    {"search.rounds", NS_KEY_INT, "12", .high = 1000,
     .meaning = "The most rounds of moves that rename, merge, split or exchange values."},
    {"search.label_prior", NS_KEY_BOOL, .default_value = "true",
     .meaning = "The method weighs a label's assignments by how often the grounding found them, so "
                "that those of a shortcut no longer pay."},
    {"search.baselines", NS_KEY_CHOICE, "doubt", .choices = NS_BASELINES_NAMES,
     .meaning = "When the plain semantic loss and the paper's proxy are trained as further "
                "candidates. `doubt`: if the search's own is unreliable. The default is `always` "
                "if the config chooses another encoder than `n2d`, a binding or embeddings."},
    {"search.plain_share", NS_KEY_REAL, "0.25", .low = 0.001, .high = 1,
     .meaning = "The plain baseline's steps, as a share of the classifier's."},
    {0},
};

ns_search_settings ns_search_settings_from(const ns_config *config, uint64_t seed)
{
    return (ns_search_settings){.enabled = ns_config_bool(config, "egp.search"),
                                .sample = {.images = (int)ns_config_int(config, "search.pictures"),
                                           .dims = (int)ns_config_int(config, "search.dims"),
                                           .key = ns_subkey(seed, NS_FOR_SEARCH)},
                                .rounds = (int)ns_config_int(config, "search.rounds"),
                                .label_prior = ns_config_bool(config, "search.label_prior"),
                                .baselines =
                                    (ns_baselines)ns_config_choice(config, "search.baselines"),
                                .plain_share = ns_config_real(config, "search.plain_share")};
}
