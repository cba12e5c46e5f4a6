/* What a call asks of a device at the least: arithmetic of one kind, and bytes to and from memory.
 * Whichever takes longer at the measured peak is its limit. */
#include "run.h"

#include "base/numbers.h"
#include "workload.h"

/* The 32-bit additions, logic and rotations of the specifications, for each byte. The xxHash family
 * needs too few to matter. */
static double hash_operations(pk_algorithm algorithm)
{
    const double keccak_f = 24 * 2 * (76 + 25 + 25 + 29); /* xor, and, not, rotate; on 64 bits */
    switch (algorithm) {
    case PK_HASH_SHA256:
        return (64 * 26 + 48 * 13 + 8) / 64.0;
    case PK_HASH_BLAKE3:
        return (7 * 8 * 14 + 8) / 64.0 * 17 / 16; /* with a parent for each chunk */
    case PK_HASH_KECCAK256:
        return keccak_f / 136;
    case PK_HASH_SHA3_512:
        return keccak_f / 72;
    default:
        return 0;
    }
}

/* The rate of a convolution counts a direct sum's operations, but Winograd does fewer. */
static double winograd_share(const struct bench_case *c, uint64_t side)
{
    uint64_t tiles = divide_up(c->conv.height, side) * divide_up(c->conv.width, side);
    return (double)(tiles * (side + 2) * (side + 2)) / (double)(9 * c->conv.height * c->conv.width);
}

struct demand demand_of(const struct workload *w, const pk_context *ctx, const char *variant)
{
    const struct bench_case *c = w->source;
    double bytes = 0;
    for (enum slot slot = 0; slot < SLOT_COUNT; slot++)
        bytes += (double)w->size[slot];
    if (case_is_transfer(c) || c->kind == CASE_ETHASH || c->kind == CASE_TENSOR)
        return (struct demand){.bytes = w->amount};
    if (c->kind == CASE_HASH && c->feed == FEED_DEVICE) {
        double operations = w->amount * hash_operations(c->algorithm);
        return (struct demand){operations > 0 ? "int32" : NULL, operations, bytes};
    }
    struct lab_variant ran;
    if ((c->kind != CASE_GEMM && c->kind != CASE_CONV) || !lab_find_variant(ctx, variant, &ran))
        return (struct demand){0};
    bool integers = c->kind == CASE_GEMM && c->gemm.type == PK_TYPE_I8;
    return (struct demand){!ran.matrix_units ? "f32"
                           : integers        ? "matrix-i8"
                                             : "matrix-f16",
                           w->amount * (ran.winograd ? winograd_share(c, ran.winograd) : 1), bytes};
}
