/* The launches for one piece. Its messages are sorted by size, longest first, so that neighbouring
 * threads have like work, and each launch takes only a run of the messages. */
#include "ops/hash/pieces.h"

#include <stdlib.h>

/* One thread of a fast card takes about 10 ms for this much of a slow hash. */
#define PASS_BYTES (256 * KIB)
#define LEAST_PASS_BYTES (2 * KIB)
#define TRIPS_FOR_A_BLOCK 512 /* if the driver unrolls nothing */
#define XXH3_UNIT_BYTES ((uint64_t)XXH3_UNIT_BLOCKS * XXH3_BLOCK_BYTES)
#define XXH3_SUMS_BYTES 64
#define CLASSES 32

enum {
    BIND_DATA,
    BIND_SPANS,
    BIND_STATE,
    BIND_DIGESTS,
    BIND_COUNT
};

/* The messages at the head of the sorted list. */
struct head {
    uint64_t count, units, bytes;
};

struct launches {
    struct track *track;
    const struct variant *variant;
    const struct hash_call *call;
    struct head over[CLASSES]; /* those of a class above each */
    struct hash_args args;
    struct binding bindings[BIND_COUNT];
};

/* Class c has the sizes above 2^(c - 1), up to 2^c; but XXH3's short ones end class 8. */
static unsigned class_of(uint64_t size)
{
    if (size > XXH3_LONGEST_SHORT && size <= 256)
        return 9;
    return size > 1 ? 64 - (unsigned)__builtin_clzll(size - 1) : 0;
}

/* Exact for XXH3's short ones and for powers of two from 1 KiB on. Otherwise it may have more. */
static struct head longer_than(const struct launches *l, uint64_t size)
{
    return l->over[size == XXH3_LONGEST_SHORT ? 8 : 63 - __builtin_clzll(size)];
}

static uint64_t units_of(const struct hash_call *h, uint64_t size)
{
    uint64_t unit = h->algorithm->kernel == KERNEL_XXH3 ? XXH3_UNIT_BYTES : BLAKE3_CHUNK_BYTES;
    return max_u64(divide_up(size, unit), 1);
}

static void count_classes(struct launches *l)
{
    const struct hash_call *h = l->call;
    uint64_t kinds = h->lengths ? h->count : 1, each = h->lengths ? 1 : h->count;
    for (uint64_t i = 0; i < kinds; i++) {
        uint64_t size = message_length(h, i);
        if (size <= 1)
            continue;
        struct head *below = &l->over[class_of(size) - 1];
        below->count += each;
        below->units += each * units_of(h, size);
        below->bytes += each * size;
    }
    for (unsigned c = CLASSES - 1; c > 0; c--) {
        l->over[c - 1].count += l->over[c].count;
        l->over[c - 1].units += l->over[c].units;
        l->over[c - 1].bytes += l->over[c].bytes;
    }
}

static pk_status upload_spans(const struct launches *l, const struct piece *piece, struct place to)
{
    const struct hash_call *h = l->call;
    uint64_t size = h->count * SPAN_BYTES, gathered = 0;
    u32(*spans)[4] = malloc(size);
    if (!spans)
        return FAIL_HOST_MEMORY();
    struct head next[CLASSES];
    for (unsigned c = 0; c < CLASSES; c++)
        next[c] = l->over[c];
    for (uint64_t i = 0; i < h->count; i++) {
        uint64_t length = h->lengths[i];
        struct head *place = &next[class_of(length)];
        u32 *span = spans[place->count++];
        span[0] = (u32)(!length ? 0 : hash_gathers(h) ? gathered : h->offsets[i] - piece->low);
        span[1] = (u32)length;
        span[2] = (u32)i;
        span[3] = (u32)place->units;
        place->units += units_of(h, length);
        gathered += gathered_size(length);
    }
    pk_status status =
        track_upload(l->track, to, size, (struct rows){(char *)spans, 1, size, size});
    free(spans);
    return status;
}

/* Launches a kernel for `count` messages from `first` on, which together are `work` bytes. */
static pk_status launch(struct launches *l, unsigned kernel, uint64_t first, uint64_t count,
                        uint64_t threads, uint64_t work)
{
    if (!count)
        return PK_OK;
    l->args.first_message = (u32)first;
    l->args.count = (u32)count;
    /* Even an empty message costs something. */
    double group_work = ((double)work / (double)threads + XXH3_LONGEST_SHORT) * HASH_THREADS;
    return variant_launch(l->track, l->variant, kernel, divide_up(threads, HASH_THREADS),
                          group_work, &l->args, l->bindings);
}

/* As share_of() in the kernels numbers them. */
static uint64_t shares_of(const struct launches *l, struct head head, unsigned shift)
{
    if (l->args.units)
        return head.count * divide_up(l->args.units, (uint64_t)1 << shift);
    return (head.units >> shift) + head.count;
}

static uint64_t pass_bytes(const struct hash_call *h, const struct device *device)
{
    uint64_t block = h->algorithm->block_bytes, cap = device->limits.max_loop;
    uint64_t most = cap ? min_u64(cap / TRIPS_FOR_A_BLOCK * block, PASS_BYTES) : PASS_BYTES;
    return max_u64(most, LEAST_PASS_BYTES) / block * block;
}

static pk_status launch_serial(struct launches *l)
{
    const struct hash_call *h = l->call;
    uint64_t pass = pass_bytes(h, l->track->device);
    struct head live = {h->count, 0, h->total};
    l->args.pass = (u32)pass;
    for (uint64_t skip = 0;; live = longer_than(l, skip)) {
        l->args.skip = (u32)skip;
        TRY(launch(l, 0, 0, live.count, live.count, min_u64(live.bytes, live.count * pass)));
        skip += pass;
        if (skip >= h->longest)
            return PK_OK;
        /* A few threads take far longer than their work suggests. */
        TRY(track_flush(l->track));
    }
}

static pk_status launch_xxh3(struct launches *l)
{
    const struct hash_call *h = l->call;
    struct head all = {h->count, 0, h->total}, not_short = longer_than(l, XXH3_LONGEST_SHORT);
    struct head long_ones = hash_is_part(h) ? not_short : longer_than(l, XXH3_LONGEST_MEDIUM);
    uint64_t shorts = all.count - not_short.count, mediums = not_short.count - long_ones.count;
    TRY(launch(l, XXH3_SHORT, not_short.count, shorts, shorts, all.bytes - not_short.bytes));
    TRY(launch(l, XXH3_MEDIUM, long_ones.count, mediums, 4 * mediums,
               not_short.bytes - long_ones.bytes));
    TRY(launch(l, XXH3_SUMS, 0, long_ones.count, 4 * shares_of(l, long_ones, 0), long_ones.bytes));
    return launch(l, XXH3_CHAIN, 0, long_ones.count, HASH_THREADS * long_ones.count,
                  long_ones.bytes / XXH3_BLOCK_BYTES * XXH3_SUMS_BYTES);
}

static pk_status launch_blake3(struct launches *l)
{
    const struct hash_call *h = l->call;
    struct head trees = longer_than(l, BLAKE3_CHUNK_BYTES);
    uint64_t leaves = h->count - trees.count;
    TRY(launch(l, BLAKE3_CHUNKS, 0, trees.count, shares_of(l, trees, 0), trees.bytes));
    for (struct head high = trees; high.count;) {
        uint64_t threads = shares_of(l, high, l->args.level + BLAKE3_LEVELS_AT_ONCE);
        TRY(launch(l, BLAKE3_PARENTS, 0, high.count, threads, 0));
        l->args.level += BLAKE3_LEVELS_AT_ONCE;
        uint64_t joined = (uint64_t)BLAKE3_CHUNK_BYTES << l->args.level;
        high = joined < h->longest ? longer_than(l, joined) : (struct head){0};
    }
    l->args.units = 1;
    TRY(launch(l, BLAKE3_CHUNKS, trees.count, leaves, leaves, h->total - trees.bytes));
    return launch(l, BLAKE3_CARRY, 0, hash_is_part(h), 1, 0);
}

uint64_t hash_state_bytes(const struct cutter *cutter, const struct device *device)
{
    const struct hash_call *h = cutter->whole;
    enum hash_kernel kernel = h->algorithm->kernel;
    uint64_t alone = kernel == KERNEL_XXH3     ? XXH3_LONGEST_MEDIUM
                     : kernel == KERNEL_BLAKE3 ? BLAKE3_CHUNK_BYTES
                                               : pass_bytes(h, device);
    if (h->longest <= min_u64(alone, cutter->longest) && !hash_is_part(h))
        return 0;
    /* At most these many are in the classes that need any, and each may end in a part of a unit. */
    uint64_t bytes = min_u64(h->total, cutter->room),
             count = min_u64(h->count, 1 + bytes / (alone / 2));
    if (kernel < KERNEL_XXH3)
        return count * h->algorithm->state_bytes;
    uint64_t each = kernel == KERNEL_XXH3 ? XXH3_UNIT_BLOCKS * XXH3_SUMS_BYTES : BLAKE3_VALUE_BYTES;
    return MAX_STATE_BYTES + (units_of(h, bytes) + count) * each;
}

pk_status hash_launch(struct track *track, const struct variant *variant, const struct piece *piece,
                      const struct hash_places *places)
{
    const struct hash_call *h = &piece->call;
    struct launches l = {.track = track, .variant = variant, .call = h};
    l.args = (struct hash_args){
        .has_spans = h->lengths != NULL,
        .stride = h->count > 1 && h->length ? (u32)device_stride(h) : 0,
        .size = (u32)h->length,
        .units = h->lengths ? 0 : (u32)units_of(h, h->length),
        .before_low = (u32)h->before,
        .before_high = (u32)(h->before >> 32),
        .goes_on = h->goes_on,
        .setup = h->setup,
    };
    /* What the piece does not use is bound to its digests. */
    uint64_t digest_bytes = h->count * h->algorithm->digest_bytes;
    for (unsigned i = 0; i < BIND_COUNT; i++)
        l.bindings[i] = bind_place(places->digests, digest_bytes, &l.args.digest_offset);
    l.args.digest_offset /= sizeof(u32);
    u32 none = 0;
    if (h->total)
        l.bindings[BIND_DATA] =
            bind_place(places->data, piece->high - piece->low, &l.args.data_offset);
    if (places->state_bytes)
        l.bindings[BIND_STATE] = bind_place(places->state, places->state_bytes, &none);
    count_classes(&l);
    if (h->lengths) {
        TRY(upload_spans(&l, piece, places->spans));
        l.bindings[BIND_SPANS] = bind_place(places->spans, h->count * SPAN_BYTES, &none);
    }
    enum hash_kernel kernel = h->algorithm->kernel;
    return kernel == KERNEL_XXH3     ? launch_xxh3(&l)
           : kernel == KERNEL_BLAKE3 ? launch_blake3(&l)
                                     : launch_serial(&l);
}
