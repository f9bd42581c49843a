#include "bench/settings.h"

#include "data/scenes/scenes.h"

const ns_key ns_bench_keys[] = {
    {"bench.steps", NS_KEY_INT, "20", .low = 1, .high = 1e4,
     .meaning = "The least steps that a round times. Some slow rows take a part of them."},
    {"bench.seconds", NS_KEY_REAL, "0", .high = 600,
     .meaning =
         "The least time for which a row is timed, after its warm-up. On a GPU the default is 1."},
    {"bench.entries", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Adds each step's calls and time by entry of the back end."},
    {"bench.gemm_side", NS_KEY_INT, "1024", .low = 1, .high = 32768,
     .meaning = "The side of the square matrices in the row `gemm`. On a GPU the default is 8192."},
    {"bench.instances", NS_KEY_INT, "8192", .low = 2, .high = 1e7,
     .meaning =
         "The pictures that the EGP term pairs, in the rows `pair`, `pair_sure` and `pair_pm`."},
    {"bench.points", NS_KEY_INT, "10000", .low = 256, .high = 1e7,
     .meaning = "The points that UMAP and the mixture fit, in the row `clusters`."},
    {"bench.entities", NS_KEY_INT, "32", .low = 2, .high = NS_MAX_ENTITIES,
     .meaning = "The entities of the scene in the rows `rules`, `soft_rules` and `hard_rules`."},
    {"bench.pairs_per_entity", NS_KEY_INT, "0", .high = NS_MAX_ENTITIES,
     .meaning = "Prunes the scene of `bench.entities` to this many neighbours of each entity, and "
                "gives the rules conditions. 0: all pairs."},
    {"bench.side", NS_KEY_INT, "512", .low = 16, .high = 2048,
     .meaning = "The side of a picture in the row `mask2former`."},
    {"bench.backbone_side", NS_KEY_INT, "224", .low = 14, .high = 1024,
     .meaning = "The side of a picture in the row `dinov2`."},
    {"bench.pictures", NS_KEY_INT, "1", .low = 1, .high = 256,
     .meaning = "The pictures of a step in the row `mask2former`. On a GPU the default is 8."},
    {"bench.digits", NS_KEY_INT, "15", .low = 1, .high = 300,
     .meaning = "The digits of each of the two numbers in the row `reasoning`."},
    {0},
};
