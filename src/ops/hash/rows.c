/* The hash rows. */
#include "core/row.h"

#include "ops/hash/args.h"
#include "ops/hash/rows.h"

/* clang-format off */
#define SERIAL_SOURCE(name) SOURCE(name, 4, hash_args, .parameters = {"STAGED"})
SERIAL_SOURCE(xxh32)
SERIAL_SOURCE(xxh64)
SERIAL_SOURCE(sha256)
/* NVIDIA's Vulkan compiler needs the rounds unrolled to match its other two. */
SOURCE_AS(sha256_unrolled, sha256, 4, hash_args, .module = "sha256_unrolled", .parameters = {"STAGED"})
SERIAL_SOURCE(keccak256)
SERIAL_SOURCE(keccak512)
SOURCE(xxh3, 4, hash_args, .parameters = {"STAGE", "AHEAD"})
/* The same shader on Vulkan's integers of 64 bits. */
SOURCE(xxh3_int64, 4, hash_args, .parameters = {"STAGE", "AHEAD"})
SOURCE(blake3, 4, hash_args, .parameters = {"STAGE"})

#define HASH_ROW(label, kernel, needs)                                                             \
    .name = "hash." label, .type = PK_TYPE_U8, .family = (kernel),                 \
    .features = (needs)

#define LEVEL_ROW(kernel, label, needs, row_speed)                                                 \
    {HASH_ROW(label, kernel, needs), .cpu = true, .speed = EVERYWHERE(row_speed)}
#define HASH_CPU_ROW(label, kernel, ...) LEVEL_ROW(kernel, label, __VA_ARGS__),

#define SERIAL_ROW(label, kernel, source, staged, ...)                                             \
    {HASH_ROW(label, kernel, (staged) ? FEATURE_TUNED : 0),                                        \
     .specs = {SPEC(source, HASH_THREADS, staged)},                                                \
     .shared_bytes = SERIAL_SHARED_VECTORS(staged) * VECTOR_BYTES, .speed = {__VA_ARGS__}},

#define XXH3_ROW(suffix, needs, ...) XXH3_ROW_OF(xxh3, suffix, needs, __VA_ARGS__)
#define XXH3_ROW_OF(source, suffix, needs, ahead, ...)                                             \
    {HASH_ROW("xxh3." suffix, KERNEL_XXH3, needs),                                                 \
     .specs = {SPEC(source, HASH_THREADS, XXH3_SHORT),                                             \
               SPEC(source, HASH_THREADS, XXH3_MEDIUM, ahead),                                     \
               SPEC(source, HASH_THREADS, XXH3_SUMS, ahead),                                       \
               SPEC(source, HASH_THREADS, XXH3_CHAIN, (ahead) > 1 ? 32 : 1)},                      \
     .shared_bytes = XXH3_SHARED_LANES(XXH3_CHAIN) * 8, .speed = {__VA_ARGS__}},

static const struct row rows[] = {
HASH_CPU_ROW("xxh32.baseline",     KERNEL_XXH32,     0,                            1)
HASH_CPU_ROW("xxh64.baseline",     KERNEL_XXH64,     0,                            1)
HASH_CPU_ROW("xxh3.baseline",      KERNEL_XXH3,      0,                            1)
EACH_FAST_LEVEL(LEVEL_ROW, KERNEL_XXH3, "xxh3"),
HASH_CPU_ROW("sha256.baseline",    KERNEL_SHA256,    0,                            1)
HASH_CPU_ROW("sha256.tuned",       KERNEL_SHA256,    FEATURE_TUNED,                2)
HASH_CPU_ROW("keccak256.baseline", KERNEL_KECCAK256, 0,                            1)
HASH_CPU_ROW("sha3-512.baseline",  KERNEL_KECCAK512, 0,                            1)
HASH_CPU_ROW("blake3.baseline",    KERNEL_BLAKE3,    0,                            1)
EACH_FAST_LEVEL(LEVEL_ROW, KERNEL_BLAKE3, "blake3"),

/*                                                             STAGED  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
SERIAL_ROW("xxh32.baseline",     KERNEL_XXH32,     xxh32,             0,  1, 1, 1, 1, 1)
SERIAL_ROW("xxh32.staged",       KERNEL_XXH32,     xxh32,             1,  2, 2, 2, 2, 2)
SERIAL_ROW("xxh64.baseline",     KERNEL_XXH64,     xxh64,             0,  1, 1, 1, 1, 1)
SERIAL_ROW("xxh64.staged",       KERNEL_XXH64,     xxh64,             1,  2, 2, 2, 2, 0)
SERIAL_ROW("sha256.baseline",    KERNEL_SHA256,    sha256,            0,  1, 1, 1, 1, 1)
SERIAL_ROW("sha256.staged",      KERNEL_SHA256,    sha256_unrolled,   1,  2, 2, 2, 0, 0)
SERIAL_ROW("keccak256.baseline", KERNEL_KECCAK256, keccak256,         0,  1, 1, 1, 1, 1)
SERIAL_ROW("sha3-512.baseline",  KERNEL_KECCAK512, keccak512,         0,  1, 1, 1, 1, 1)

/* The XXH3 rows. AHEAD is the number of stripes that a thread
 * loads before it uses the first.
 *
 *       name        needs          AHEAD  speed: NVIDIA Vulkan, CUDA, OpenCL; other GPUs; software */
XXH3_ROW("baseline", 0,             1,      1,  1,  1,  1,  1)
XXH3_ROW("ahead-4",  FEATURE_TUNED, 4,     80, 82, 84, 80,  0)
XXH3_ROW("ahead-8",  FEATURE_TUNED, 8,     91, 91, 92,  0,  0)
XXH3_ROW("ahead-16", FEATURE_TUNED, 16,    92, 94, 93,  0,  0)

/* With pairs of words, the chain of one long message takes twice as long. */
XXH3_ROW_OF(xxh3_int64, "int64", FEATURE_TUNED | FEATURE_INT64, 8, 95, 0, 0, 0, 0)

{HASH_ROW("blake3.baseline", KERNEL_BLAKE3, 0),
 .specs = {SPEC(blake3, HASH_THREADS, BLAKE3_CHUNKS), SPEC(blake3, HASH_THREADS, BLAKE3_PARENTS),
           SPEC(blake3, HASH_THREADS, BLAKE3_CARRY)},
 .shared_bytes = sizeof(u32), .speed = EVERYWHERE(1)},
};
/* clang-format on */

ROW_LIST(hash, rows)
