/* The hash rows' sources and macros; a part of table.c. */
/* clang-format off */
#define SERIAL_SOURCE(name) SOURCE(name, 4, hash_args, .parameters = {"STAGED"})
SERIAL_SOURCE(xxh32)
SERIAL_SOURCE(xxh64)
SERIAL_SOURCE(sha256)
/* NVIDIA's Vulkan compiler needs the rounds unrolled to match its other two. */
static const struct kernel_source sha256_unrolled = {.name = "sha256", .module = "sha256_unrolled",
    .bindings = 4, .argument_bytes = sizeof(struct hash_args), .parameters = {"STAGED"}};
SERIAL_SOURCE(keccak256)
SERIAL_SOURCE(keccak512)
SOURCE(xxh3, 4, hash_args, .parameters = {"STAGE", "AHEAD"})
/* The same shader on Vulkan's integers of 64 bits. */
SOURCE(xxh3_int64, 4, hash_args, .parameters = {"STAGE", "AHEAD"})
SOURCE(blake3, 4, hash_args, .parameters = {"STAGE"})

#define HASH_ROW(label, kernel, needs)                                                             \
    .name = "hash." label, .op = &op_hash, .type = PK_TYPE_U8, .family = (kernel),                 \
    .features = (needs)

#define HASH_CPU_ROW(label, kernel, needs, row_speed)                                              \
    {HASH_ROW(label, kernel, needs), .cpu = hash_on_cpu, .speed = EVERYWHERE(row_speed)},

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
