/* The Ethash rows. */
#include "core/row.h"

#include "ops/ethash/args.h"

/* clang-format off */
SOURCE(ethash_search,  2, ethash_search_args,  .parameters = {"TEAMS", "MIXES"})
SOURCE(ethash_dataset, 2, ethash_dataset_args, NO_PARAMETERS)

/* Each thread shares a seed of 64 bytes, a digest of 32, and two page numbers. */
#define ETHASH_ROW(suffix, needs, teams, mixes, ...)                                               \
    {.name = "ethash.search." suffix, .type = PK_TYPE_U8, .features = (needs),   \
     .specs = {SPEC(ethash_search, ETHASH_TEAM * (teams), teams, mixes),                           \
               SPEC(ethash_dataset, ETHASH_DATASET_THREADS, 0)},                                   \
     .shared_bytes = ETHASH_TEAM * (teams) * (64 + 32 + 8), .tile_m = ETHASH_TEAM * (teams),       \
     .layout = LAYOUT_ANY, .speed = {__VA_ARGS__}},

static const struct row rows[] = {
CPU_ROW("ethash.search.baseline", 0, 1),
#include "ops/ethash/rows.def"
};
/* clang-format on */

ROW_LIST(ethash, rows)
