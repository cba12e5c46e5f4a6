/* The sources and row macros of Ethash; a part of table.c. */
#include "ops/ethash/ethash.h"

/* clang-format off */
SOURCE(ethash_search,  2, ethash_search_args,  .parameters = {"TEAMS", "MIXES"})
SOURCE(ethash_dataset, 2, ethash_dataset_args, NO_PARAMETERS)

#define ETHASH_CPU_ROW CPU_ROW("ethash.search.baseline", op_ethash, PK_TYPE_U8, ethash_search_on_cpu, 0, 1)

/* Each thread shares a seed of 64 bytes, a digest of 32, and two page numbers. */
#define ETHASH_ROW(suffix, needs, teams, mixes, ...)                                               \
    {.name = "ethash.search." suffix, .op = &op_ethash, .type = PK_TYPE_U8, .features = (needs),   \
     .specs = {SPEC(ethash_search, ETHASH_TEAM * (teams), teams, mixes),                           \
               SPEC(ethash_dataset, ETHASH_DATASET_THREADS, 0)},                                   \
     .shared_bytes = ETHASH_TEAM * (teams) * (64 + 32 + 8), .tile_m = ETHASH_TEAM * (teams),       \
     .layout = LAYOUT_ANY, .speed = {__VA_ARGS__}},
/* clang-format on */
