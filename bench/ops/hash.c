/* Hashes. Their references are in reference_hash.c. */
#include "hash.h"

#define EVERY_LENGTH 2101
#define ALIGNMENTS 16
#define SWEEP_COUNT 35 /* messages in each call of a sweep: more than a warp */
#define MIXED 0        /* as the bytes of a message: any number up to the next */
#define LONGEST_MIXED MIB

enum {
    DATA = SLOT_FIRST,
    DIGESTS = SLOT_OUTPUT
};

struct batch {
    pk_hash_desc h; /* without the addresses of its operands */
    uint8_t *expected;
    uint64_t *offsets, *lengths;
    uint64_t bytes;    /* of data */
    uint64_t per_call; /* if set, the messages go in calls of this many, each with a stride */
    bool streamed;     /* the one message goes through a hasher */
    bool aligned;      /* they all start at multiples of 16 bytes */
};

/* In the order of pk_algorithm, which counts from 1. */
static const char *const names[] = {"xxh3",      "xxh128",      "xxh32",        "xxh64",
                                    "sha256",    "hmac-sha256", "sha3-256",     "sha3-512",
                                    "keccak256", "blake3",      "blake3-keyed", NULL};

/* Of xor, and, not and rotate, on 64 bits. */
#define KECCAK_F (24 * 2 * (76 + 25 + 25 + 29.0))

static const struct {
    uint64_t block; /* the bytes of one step */
    uint64_t seed_mask;
    bool spreads;
    /* The 32-bit additions, logic and rotations of its specification, for each byte. The xxHash
     * family needs too few to matter. BLAKE3 has a parent for each chunk. */
    double operations;
} algorithms[] = {
    [PK_HASH_XXH3_64] = {64, UINT64_MAX, true, 0},
    [PK_HASH_XXH3_128] = {64, UINT64_MAX, true, 0},
    [PK_HASH_XXH32] = {16, UINT32_MAX, false, 0},
    [PK_HASH_XXH64] = {32, UINT64_MAX, false, 0},
    [PK_HASH_SHA256] = {64, 0, false, (64 * 26 + 48 * 13 + 8) / 64.0},
    [PK_HASH_HMAC_SHA256] = {64, 0, false, (64 * 26 + 48 * 13 + 8) / 64.0},
    [PK_HASH_SHA3_256] = {136, 0, false, KECCAK_F / 136},
    [PK_HASH_SHA3_512] = {72, 0, false, KECCAK_F / 72},
    [PK_HASH_KECCAK256] = {136, 0, false, KECCAK_F / 136},
    [PK_HASH_BLAKE3] = {64, 0, true, (7 * 8 * 14 + 8) / 64.0 * 17 / 16},
    [PK_HASH_BLAKE3_KEYED] = {64, 0, true, (7 * 8 * 14 + 8) / 64.0 * 17 / 16},
};

static pk_status reserve_spans(struct workload *w, uint64_t most)
{
    struct batch *b = w->params;
    TRY(workload_alloc(w, 2 * most * sizeof *b->offsets, &b->offsets));
    b->h.offsets = b->offsets;
    b->h.lengths = b->lengths = b->offsets + most;
    return PK_OK;
}

static void add_span(struct batch *b, uint64_t offset, uint64_t length)
{
    b->offsets[b->h.count] = offset;
    b->lengths[b->h.count++] = length;
    b->bytes = max_u64(b->bytes, offset + length);
}

static void declare_operands(struct workload *w)
{
    const struct batch *b = w->params;
    DECLARE_DENSE(w, DATA, PK_TYPE_U8, b->bytes);
    DECLARE_DENSE(w, DIGESTS, PK_TYPE_U8, b->h.count * pk_digest_size(b->h.algorithm));
}

static pk_status hash_as_stream(const pk_hash_desc *h, pk_queue *queue)
{
    pk_hasher *hasher = NULL;
    TRY(pk_hasher_create(h, &hasher));
    pk_status status = pk_hasher_update(queue, hasher, h->data, h->length);
    if (status == PK_OK)
        status = pk_hasher_digest(queue, hasher, (char *)h->digests.host + h->digests.offset);
    pk_hasher_free(hasher);
    return status;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    const struct batch *b = w->params;
    pk_hash_desc h = b->h;
    h.data = p->at[DATA];
    h.digests = p->at[DIGESTS];
    if (b->streamed)
        return hash_as_stream(&h, p->queue);
    if (!b->per_call)
        return pk_hash(p->queue, &h);
    h.offsets = h.lengths = NULL;
    h.count = b->per_call;
    for (uint64_t first = 0; first < b->h.count; first += h.count) {
        h.length = b->lengths[first];
        h.stride = b->offsets[first + 1];
        h.data = h.length ? p->at[DATA] : pk_host(NULL);
        TRY(pk_hash(p->queue, &h));
        h.digests.offset += h.count * pk_digest_size(h.algorithm);
    }
    return PK_OK;
}

static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    struct batch *b = w->params;
    pk_hash_desc h = b->h;
    h.data = pk_host(w->host[DATA]);
    if (!b->expected) {
        TRY(workload_alloc(w, w->size[DIGESTS], &b->expected));
        reference_digests(&h, b->expected);
    }
    return reference_compare_digests(&h, found, b->expected);
}

/* ---- Timed cases ---- */

static const char *const feed_words[] = {"device", "host", "pinned", NULL}; /* as enum feed */
static const char *const way_words[] = {"batch", "stream", NULL};

/* The bytes of the data, and of a message. */
/* clang-format off */
#define FROM_HOST(name, algorithm, message, more) \
    {"hash." algorithm "." name, CASE_HOST_DATA, {256 * MIB, message}, .words = algorithm "," more}
/* clang-format on */
static const struct timed_case timed[] = {
    {"hash.xxh3.batch-4k", CASE_HEADLINE, {GIB, 4 * KIB}, .words = "xxh3"},
    {"hash.xxh3.batch-64", 0, {GIB, 64}, .words = "xxh3"},
    {"hash.xxh3.mixed", 0, {GIB, MIXED}, .words = "xxh3"},
    {"hash.xxh3.single", 0, {GIB, GIB}, .words = "xxh3"},
    {"hash.xxh3.small-4k", CASE_SMALL | CASE_HEADLINE, {64 * MIB, 4 * KIB}, .words = "xxh3"},
    {"hash.xxh128.batch-4k", 0, {GIB, 4 * KIB}, .words = "xxh128"},
    {"hash.xxh32.batch-4k", 0, {GIB, 4 * KIB}, .words = "xxh32"},
    {"hash.xxh64.batch-4k", 0, {GIB, 4 * KIB}, .words = "xxh64"},
    {"hash.sha256.batch-4k", 0, {GIB, 4 * KIB}, .words = "sha256"},
    {"hash.keccak256.batch-4k", 0, {GIB, 4 * KIB}, .words = "keccak256"},
    {"hash.sha3-512.batch-4k", 0, {GIB, 4 * KIB}, .words = "sha3-512"},
    {"hash.blake3.batch-4k", 0, {GIB, 4 * KIB}, .words = "blake3"},
    {"hash.blake3.single", 0, {GIB, GIB}, .words = "blake3"},
    FROM_HOST("host-4k", "xxh3", 4 * KIB, "host"),
    FROM_HOST("host-4k", "sha256", 4 * KIB, "host"),
    FROM_HOST("host-4k", "keccak256", 4 * KIB, "host"),
    FROM_HOST("host-4k", "blake3", 4 * KIB, "host"),
    FROM_HOST("pinned-4k", "xxh3", 4 * KIB, "pinned"),
    FROM_HOST("pinned-4k", "sha256", 4 * KIB, "pinned"),
    FROM_HOST("pinned-4k", "keccak256", 4 * KIB, "pinned"),
    FROM_HOST("pinned-4k", "blake3", 4 * KIB, "pinned"),
    FROM_HOST("host-single", "xxh3", 256 * MIB, "host,stream"),
    FROM_HOST("host-single", "blake3", 256 * MIB, "host,stream"),
    {0},
};

static pk_status describe(struct workload *w, const struct shape *shape)
{
    struct batch *b = w->params;
    uint64_t bytes = shape->numbers[0], message = shape->numbers[1];
    b->h = (pk_hash_desc){.size = sizeof b->h, .algorithm = shape->words[0] + 1};
    if (message == MIXED) {
        /* They lie back to back, and so at any alignment. */
        uint64_t most = 4 * bytes / LONGEST_MIXED, random = 1;
        TRY(reserve_spans(w, most));
        while (b->bytes < bytes && b->h.count < most)
            add_span(b, b->bytes, random_between(&random, 0, LONGEST_MIXED));
    } else {
        b->h.length = b->h.stride = message;
        b->h.count = bytes / message;
        b->bytes = bytes;
    }
    declare_operands(w);
    w->feeds[DATA] = w->feeds[DIGESTS] = shape->words[1];
    b->streamed = shape->words[2];
    w->amount = (double)b->bytes;
    return PK_OK;
}

static pk_status compile(const struct workload *w, pk_context *ctx, pk_plan **plan)
{
    return pk_plan_hash(ctx, w->params, plan);
}

static bool takes(const struct workload *w, pk_context *ctx, const struct lab_variant *variant)
{
    return lab_takes(ctx, variant->name, PK_OP_HASH, w->params);
}

static struct demand demand(const struct workload *w, const struct lab_variant *ran)
{
    (void)ran;
    double operations =
        w->amount * algorithms[((const pk_hash_desc *)w->params)->algorithm].operations;
    if (w->feeds[DATA] != FEED_DEVICE)
        return (struct demand){0};
    return (struct demand){operations > 0 ? "int32" : NULL, operations, (double)workload_bytes(w)};
}

/* ---- Conformance ---- */

static const char *algorithm_name(unsigned algorithm)
{
    return names[algorithm - 1];
}

static bool has_algorithm(pk_context *ctx, const char *variant, unsigned algorithm)
{
    static const uint8_t key[32];
    pk_hash_desc h = {.size = sizeof h, .algorithm = algorithm, .count = 1, .length = 1};
    if (algorithm == PK_HASH_BLAKE3_KEYED)
        h.key = key, h.key_size = sizeof key;
    return lab_takes(ctx, variant, PK_OP_HASH, &h);
}

bool hash_spreads(pk_algorithm algorithm)
{
    return algorithms[algorithm].spreads;
}

pk_status trial_bytes(struct trial *t, uint64_t count, uint8_t **bytes)
{
    TRY(trial_alloc(t, count, bytes));
    random_bytes(&t->random, *bytes, count);
    return PK_OK;
}

pk_status hash_draw_key(struct trial *t, pk_hash_desc *h)
{
    /* HMAC pads a key to its block, or hashes it first. */
    static const uint64_t key_sizes[] = {65, 64, 0, 63, 200};
    *h = (pk_hash_desc){.size = sizeof *h, .algorithm = t->algorithm};
    if (t->number % 3 != 2)
        h->seed = random_next(&t->random) & algorithms[t->algorithm].seed_mask;
    if (t->algorithm == PK_HASH_HMAC_SHA256)
        h->key_size = key_sizes[t->number % COUNT_OF(key_sizes)];
    else if (t->algorithm == PK_HASH_BLAKE3_KEYED)
        h->key_size = 32;
    if (h->seed)
        TEXT_APPEND(t->what, "seed %" PRIx64 ", ", h->seed);
    if (!h->key_size)
        return PK_OK;
    TEXT_APPEND(t->what, "a key of %" PRIu64 " bytes, ", h->key_size);
    uint8_t *key = NULL;
    TRY(trial_bytes(t, h->key_size, &key));
    h->key = key;
    return PK_OK;
}

uint64_t hash_short_length(struct trial *t)
{
    /* XXH3's ranges, the end of SHA-256's padding, and the blocks of XXH3 and BLAKE3. */
    static const uint64_t edges[] = {1, 4, 9, 17, 56, 97, 120, 129, 241, 256, 512, 1024, 2048};
    bool brief = t->quick && !hash_spreads(t->algorithm);
    uint64_t edge = trial_one_in(t, 2)
                        ? edges[trial_between(t, 0, COUNT_OF(edges) - (brief ? 4 : 1))]
                        : algorithms[t->algorithm].block * trial_between(t, 1, brief ? 2 : 9);
    return edge + trial_between(t, 0, 2) - 1;
}

uint64_t hash_long_limit(const struct trial *t)
{
    if (t->quick)
        return hash_spreads(t->algorithm) ? 16 * KIB : 2 * KIB;
    if (!trial_on_card(t))
        return hash_spreads(t->algorithm) ? 256 * KIB : 32 * KIB;
    /* Clamped passes and parts are so small that there would be thousands. */
    return (hash_spreads(t->algorithm) ? 16 * MIB : 512 * KIB) / (t->clamped ? 8 : 1);
}

uint64_t hash_long_length(struct trial *t)
{
    uint64_t edge = hash_long_limit(t);
    while (edge > 2 * KIB && !trial_one_in(t, 4))
        edge /= 2;
    if (trial_one_in(t, 3))
        return trial_between(t, edge, 2 * edge);
    return edge + KIB * trial_between(t, 0, 2) + trial_between(t, 0, 2) - KIB - 1;
}

static void set_stride(struct trial *t, struct batch *b, uint64_t count, uint64_t length)
{
    uint64_t stride = b->aligned           ? round_up(length, 16) + 16 * trial_between(t, 0, 1)
                      : trial_one_in(t, 2) ? length
                                           : trial_between(t, 1, length + 20);
    b->h.offsets = b->h.lengths = NULL;
    b->h.count = count, b->h.length = length, b->h.stride = stride;
    b->bytes = size_span(count, length, stride);
    TEXT_APPEND(t->what, "%" PRIu64 " bytes each, %" PRIu64 " apart, ", length, stride);
}

/* A test that drops launches counts on a variant's cases to have some output. */
static uint64_t count_near_edge(struct trial *t)
{
    static const uint64_t counts[] = {0, 1, 2, 31, 32, 33, 64, 65, 127, 128, 129, 257};
    return counts[trial_between(t, t->variant.name != NULL, t->quick ? 5 : COUNT_OF(counts) - 1)];
}

/* On software, each length meets only one alignment. */
static void every_length(struct trial *t, struct batch *b)
{
    uint64_t turns = trial_on_card(t) ? ALIGNMENTS : 1;
    t->only_device_memory = true;
    for (uint64_t length = 0; length < EVERY_LENGTH; length++) {
        uint64_t start = trial_between(t, 0, 4 * KIB);
        for (uint64_t i = 0; i < turns; i++)
            add_span(b, start + i, length);
    }
}

/* A call with a stride has one length, so it takes many calls to go through them. */
static void sweep_lengths(struct trial *t, struct batch *b)
{
    bool dense = trial_on_card(t) && b->aligned;
    t->only_device_memory = true;
    b->per_call = SWEEP_COUNT;
    for (uint64_t length = 0; length < EVERY_LENGTH;) {
        uint64_t stride = b->aligned ? round_up(length + 1, 16) : length | 1;
        for (uint64_t i = 0; i < SWEEP_COUNT; i++)
            add_span(b, i * stride, length);
        length += dense ? trial_between(t, 1, length < 300 ? 1 : 15)
                        : trial_between(t, 1, 16 + length / 2);
    }
}

static void short_with_stride(struct trial *t, struct batch *b)
{
    uint64_t count = count_near_edge(t);
    set_stride(t, b, count, hash_short_length(t));
}

static void many_with_stride(struct trial *t, struct batch *b)
{
    uint64_t count = trial_between(t, 700, trial_on_card(t) ? 20000 : 1000);
    set_stride(t, b, count, hash_short_length(t) % 300);
}

static void long_with_stride(struct trial *t, struct batch *b)
{
    uint64_t length = hash_long_length(t);
    uint64_t most = min_u64(max_u64(2 * hash_long_limit(t) / length, 2), 140);
    set_stride(t, b, trial_between(t, 1, most), length);
}

/* Shuffled messages come in any order, and may overlap. */
static void scatter(struct trial *t, struct batch *b, bool shuffled, uint64_t length)
{
    uint64_t start = shuffled ? trial_between(t, 0, b->bytes) : b->bytes + trial_between(t, 0, 5);
    add_span(b, b->aligned ? round_up(start, 16) : start, length);
}

static void short_with_offsets(struct trial *t, struct batch *b)
{
    uint64_t count = count_near_edge(t);
    bool shuffled = trial_one_in(t, 2);
    while (b->h.count < count)
        scatter(t, b, shuffled, hash_short_length(t));
}

static void long_among_short(struct trial *t, struct batch *b)
{
    uint64_t count = t->quick ? 6 : trial_between(t, 20, 70);
    uint64_t longest = trial_between(t, 0, count - 1);
    bool shuffled = trial_one_in(t, 2);
    for (uint64_t i = 0; i < count; i++)
        scatter(t, b, shuffled,
                i == longest                       ? hash_long_limit(t) + trial_between(t, 1, 1500)
                : !t->quick && trial_one_in(t, 16) ? hash_long_length(t)
                                                   : hash_short_length(t));
}

/* Where BLAKE3's tree gains a level, and XXH3 changes its path. */
static void powers_of_two(struct trial *t, struct batch *b)
{
    static const uint64_t beyond[] = {0, 1, 2, KIB + 1, KIB + 2};
    for (uint64_t edge = 2 * KIB; edge <= hash_long_limit(t); edge *= 2)
        for (size_t i = 0; i < COUNT_OF(beyond); i++)
            add_span(b, trial_between(t, 0, 40), edge - 1 + beyond[i]);
}

/* It outlasts a pass of a kernel, and the loops that old Mesa allows. */
static void one_very_long(struct trial *t, struct batch *b)
{
    uint64_t length = trial_on_card(t) && hash_spreads(t->algorithm) ? 64 * MIB : MIB;
    set_stride(t, b, 1, length + trial_between(t, 1, 100 * KIB));
}

enum {
    ALIGNED = 1, /* the data, and each message in it, to 16 bytes */
    SPLIT = 2,   /* bindings are too small for the data */
};

struct way {
    void (*shape)(struct trial *t, struct batch *b);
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

static pk_status draw(struct trial *t, struct workload *w)
{
    struct batch *b = w->params;
    struct way way = choose_way(t);
    b->aligned = way.flags & ALIGNED;
    TRY(hash_draw_key(t, &b->h));
    TRY(reserve_spans(w, EVERY_LENGTH * SWEEP_COUNT)); /* the most that any way takes */
    way.shape(t, b);
    TEXT_APPEND(t->what, "%" PRIu64 " messages", b->h.count);
    declare_operands(w);
    t->alignment[DATA] = b->aligned ? 16 : 0;
    t->split = way.flags & SPLIT ? SPLIT_ALWAYS : SPLIT_NEVER;
    t->split_bytes = max_u64(b->bytes, 1);
    return PK_OK;
}

static const struct check_part parts[] = {
    {"hash", 12, 5, 8, .draw = draw},
    {"stream", 2, 2, 3, .attempt = try_stream, .suffix = ", stream"},
    {"huge stream", 0, 1, .attempt = try_huge_stream, .recount = recount_huge},
    {0},
};

const struct bench_op hash_bench = {
    .name = "hash",
    .variants = "hash",
    .operands = {[DATA] = "data", [DIGESTS] = "digests"},
    .params_size = sizeof(struct batch),
    .enqueue = enqueue,
    .judge = judge,
    .timed = timed,
    .syntax.words = {names, feed_words, way_words},
    .unit = BYTES_UNIT,
    .describe = describe,
    .compile = compile,
    .takes = takes,
    .demand = demand,
    .parts = parts,
    .may_lack_variants = true,
    .algorithm_name = algorithm_name,
    .has_algorithm = has_algorithm,
};
