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
/* The Ethash rows. A name gives the threads in a group
 * and the loads that each has in flight. TEAMS is a multiple of 4. Groups of 128 are slower on Hopper.
 *
 *         name        needs          TEAMS MIXES speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
ETHASH_ROW("baseline", 0,              4,   4,     1,  1,  1,  1,  1)
ETHASH_ROW("32x8",     FEATURE_TUNED,  4,   8,    93, 93, 93,  0,  0)
ETHASH_ROW("64x8",     FEATURE_TUNED,  8,   8,    90, 90, 90, 90,  0)
};
/* clang-format on */

ROW_LIST(ethash, rows)
