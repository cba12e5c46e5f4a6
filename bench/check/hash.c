/* Batches of messages. */
#include "check/hash_case.h"

#define EVERY_LENGTH 2101
#define ALIGNMENTS 16
#define SWEEP_COUNT 35 /* messages in each call of a sweep: more than a warp */

struct batch {
    pk_hash_desc h;
    uint64_t *offsets, *lengths;
    uint64_t bytes;    /* of data */
    uint64_t per_call; /* if set, the messages go in calls of this many, each with a stride */
};

static pk_status reserve_spans(struct trial *t, struct batch *b, uint64_t most)
{
    TRY(trial_alloc(t, most * sizeof *b->offsets, &b->offsets));
    TRY(trial_alloc(t, most * sizeof *b->lengths, &b->lengths));
    b->h.offsets = b->offsets;
    b->h.lengths = b->lengths;
    return PK_OK;
}

static void add_span(struct batch *b, uint64_t offset, uint64_t length)
{
    b->offsets[b->h.count] = offset;
    b->lengths[b->h.count++] = length;
    b->bytes = max_u64(b->bytes, offset + length);
}

static pk_status set_stride(struct trial *t, struct batch *b, uint64_t count, uint64_t length)
{
    uint64_t stride = t->aligned           ? round_up(length, 16) + 16 * trial_between(t, 0, 1)
                      : trial_one_in(t, 2) ? length
                                           : trial_between(t, 1, length + 20);
    b->h.count = count, b->h.length = length, b->h.stride = stride;
    b->bytes = size_span(count, length, stride);
    TEXT_APPEND(t->what, "%" PRIu64 " bytes each, %" PRIu64 " apart, ", length, stride);
    return PK_OK;
}

/* A test that drops launches counts on a variant's cases to have some output. */
static uint64_t count_near_edge(struct trial *t)
{
    static const uint64_t counts[] = {0, 1, 2, 31, 32, 33, 64, 65, 127, 128, 129, 257};
    return counts[trial_between(t, t->variant.name != NULL, t->quick ? 5 : COUNT_OF(counts) - 1)];
}

/* On software, each length meets only one alignment. */
static pk_status every_length(struct trial *t, struct batch *b)
{
    uint64_t turns = trial_on_card(t) ? ALIGNMENTS : 1;
    t->only_device_memory = true;
    TRY(reserve_spans(t, b, EVERY_LENGTH * turns));
    for (uint64_t length = 0; length < EVERY_LENGTH; length++) {
        uint64_t start = trial_between(t, 0, 4 * KIB);
        for (uint64_t i = 0; i < turns; i++)
            add_span(b, start + i, length);
    }
    return PK_OK;
}

/* A call with a stride has one length, so it takes many calls to go through them. */
static pk_status sweep_lengths(struct trial *t, struct batch *b)
{
    bool dense = trial_on_card(t) && t->aligned;
    t->only_device_memory = true;
    b->per_call = SWEEP_COUNT;
    TRY(reserve_spans(t, b, EVERY_LENGTH * SWEEP_COUNT));
    for (uint64_t length = 0; length < EVERY_LENGTH;) {
        uint64_t stride = t->aligned ? round_up(length + 1, 16) : length | 1;
        for (uint64_t i = 0; i < SWEEP_COUNT; i++)
            add_span(b, i * stride, length);
        length += dense ? trial_between(t, 1, length < 300 ? 1 : 15)
                        : trial_between(t, 1, 16 + length / 2);
    }
    return PK_OK;
}

static pk_status short_with_stride(struct trial *t, struct batch *b)
{
    uint64_t count = count_near_edge(t);
    return set_stride(t, b, count, hash_short_length(t));
}

static pk_status many_with_stride(struct trial *t, struct batch *b)
{
    uint64_t count = trial_between(t, 700, trial_on_card(t) ? 20000 : 1000);
    return set_stride(t, b, count, hash_short_length(t) % 300);
}

static pk_status long_with_stride(struct trial *t, struct batch *b)
{
    uint64_t length = hash_long_length(t);
    uint64_t most = min_u64(max_u64(2 * hash_long_limit(t) / length, 2), 140);
    return set_stride(t, b, trial_between(t, 1, most), length);
}

/* Shuffled messages come in any order, and may overlap. */
static void scatter(struct trial *t, struct batch *b, bool shuffled, uint64_t length)
{
    uint64_t start = shuffled ? trial_between(t, 0, b->bytes) : b->bytes + trial_between(t, 0, 5);
    add_span(b, t->aligned ? round_up(start, 16) : start, length);
}

static pk_status short_with_offsets(struct trial *t, struct batch *b)
{
    uint64_t count = count_near_edge(t);
    bool shuffled = trial_one_in(t, 2);
    TRY(reserve_spans(t, b, count));
    while (b->h.count < count)
        scatter(t, b, shuffled, hash_short_length(t));
    return PK_OK;
}

static pk_status long_among_short(struct trial *t, struct batch *b)
{
    uint64_t count = t->quick ? 6 : trial_between(t, 20, 70);
    uint64_t longest = trial_between(t, 0, count - 1);
    bool shuffled = trial_one_in(t, 2);
    TRY(reserve_spans(t, b, count));
    for (uint64_t i = 0; i < count; i++)
        scatter(t, b, shuffled,
                i == longest                       ? hash_long_limit(t) + trial_between(t, 1, 1500)
                : !t->quick && trial_one_in(t, 16) ? hash_long_length(t)
                                                   : hash_short_length(t));
    return PK_OK;
}

/* Where BLAKE3's tree gains a level, and XXH3 changes its path. */
static pk_status powers_of_two(struct trial *t, struct batch *b)
{
    static const uint64_t beyond[] = {0, 1, 2, KIB + 1, KIB + 2};
    TRY(reserve_spans(t, b, 64 * COUNT_OF(beyond)));
    for (uint64_t edge = 2 * KIB; edge <= hash_long_limit(t); edge *= 2)
        for (size_t i = 0; i < COUNT_OF(beyond); i++)
            add_span(b, trial_between(t, 0, 40), edge - 1 + beyond[i]);
    return PK_OK;
}

/* It outlasts a pass of a kernel, and the loops that old Mesa allows. */
static pk_status one_very_long(struct trial *t, struct batch *b)
{
    uint64_t length = trial_on_card(t) && hash_spreads(t->algorithm) ? 64 * MIB : MIB;
    return set_stride(t, b, 1, length + trial_between(t, 1, 100 * KIB));
}

enum {
    ALIGNED = 1, /* the data, and each message in it, to 16 bytes */
    SPLIT = 2,   /* bindings are too small for the data */
};

struct way {
    pk_status (*shape)(struct trial *t, struct batch *b);
    unsigned flags;
};

/* The quick suite takes the first two of each list, and every suite cuts the launches of the third.
 */
static const struct way variant_ways[] = {
    {long_among_short, 0},     {short_with_stride, ALIGNED}, {many_with_stride, ALIGNED},
    {every_length, 0},         {sweep_lengths, ALIGNED},     {sweep_lengths, 0},
    {powers_of_two, 0},        {long_with_stride, ALIGNED},  {long_among_short, SPLIT},
    {long_with_stride, SPLIT}, {long_among_short, ALIGNED},  {one_very_long, 0},
};
static const struct way general_ways[] = {
    {short_with_offsets, 0},       {long_among_short, SPLIT},
    {many_with_stride, 0},         {short_with_stride, ALIGNED | SPLIT},
    {long_with_stride, 0},         {short_with_stride, 0},
    {short_with_offsets, ALIGNED}, {short_with_stride, ALIGNED},
};

static struct way choose_way(const struct trial *t)
{
    if (t->variant.name && t->number < COUNT_OF(variant_ways))
        return variant_ways[t->number];
    return general_ways[t->number % COUNT_OF(general_ways)];
}

static pk_status run(struct trial *t, const struct batch *b, pk_operand data, pk_operand digests)
{
    pk_hash_desc h = b->h;
    h.data = data;
    h.digests = digests;
    if (!b->per_call)
        return pk_hash(t->queue, &h);
    h.offsets = h.lengths = NULL;
    h.count = b->per_call;
    for (uint64_t first = 0; first < b->h.count; first += h.count) {
        h.length = b->lengths[first];
        h.stride = b->offsets[first + 1];
        h.data = h.length ? data : pk_host(NULL);
        TRY(pk_hash(t->queue, &h));
        h.digests.offset += h.count * pk_digest_size(h.algorithm);
    }
    return PK_OK;
}

pk_status try_hash(struct trial *t)
{
    struct batch b = {0};
    struct way way = choose_way(t);
    t->aligned = way.flags & ALIGNED;
    TRY(hash_describe(t, &b.h));
    TRY(way.shape(t, &b));
    TEXT_APPEND(t->what, "%" PRIu64 " messages", b.h.count);

    uint8_t *data = NULL, *found = NULL, *expected = NULL;
    uint64_t digest_bytes = b.h.count * pk_digest_size(t->algorithm);
    TRY(trial_bytes(t, b.bytes, &data));
    TRY(trial_alloc(t, digest_bytes, &found));
    TRY(trial_alloc(t, digest_bytes, &expected));
    struct placed input, output;
    TRY(place(t, "data", data, b.bytes, t->aligned ? 16 : 1, &input));
    TRY(place(t, "digests", found, digest_bytes, 1, &output));
    if (way.flags & SPLIT)
        trial_shrink_bindings(t, 0, b.bytes);
    TRY(run(t, &b, input.operand, output.operand));

    TRY(collect(t, &output, found));
    TRY(check_unchanged(t, &input));
    b.h.data = pk_host(data);
    reference_digests(&b.h, expected);
    return reference_compare_digests(&b.h, found, expected);
}
