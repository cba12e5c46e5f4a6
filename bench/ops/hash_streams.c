/* The conformance cases of hash.c whose messages go through a hasher, in pieces. */
#include "hash.h"

#include <string.h>

/* A period that is no power of two tells a chunk from the one 4 GiB before it. */
#define HUGE_PERIOD (100 * MIB + KIB)
#define HUGE_LENGTH (5 * GIB + 777)

struct message {
    pk_hash_desc h;
    pk_hasher *hasher;
    uint8_t *data;
    pk_operand sources[3]; /* the data in each kind of memory */
    uint64_t gather;       /* the bytes that the hasher collects before it hashes */
};

static pk_status compare_digest(struct trial *t, const struct message *s, uint64_t length,
                                const uint8_t *expected)
{
    uint8_t found[PK_MAX_DIGEST_SIZE + 1];
    memset(found, 0xFF, sizeof found);
    TRY(pk_hasher_digest(t->queue, s->hasher, found));
    if (found[pk_digest_size(t->algorithm)] != 0xFF)
        return FAIL(PK_ERROR_WRONG_RESULT, "the byte after the digest was written");
    pk_hash_desc one = {.algorithm = t->algorithm, .count = 1, .length = length};
    return reference_compare_digests(&one, found, expected);
}

static pk_status check_so_far(struct trial *t, const struct message *s, uint64_t length)
{
    uint8_t expected[PK_MAX_DIGEST_SIZE];
    TEXT_APPEND(t->what, " digest");
    reference_digest(&s->h, s->data, length, expected);
    return compare_digest(t, s, length, expected);
}

static uint64_t choose_piece(struct trial *t, const struct message *s, uint64_t done)
{
    switch (trial_between(t, 0, 4)) {
    case 0:
        return hash_short_length(t);
    case 1: /* ends on a block of XXH3 and a chunk of BLAKE3 */
        return round_up(done + trial_between(t, 1, 2 * s->gather), KIB) - done;
    case 2:
        return s->gather + trial_between(t, 0, 2) - 1;
    case 3:
        return trial_between(t, 0, s->gather);
    default:
        return hash_long_length(t);
    }
}

static pk_status feed_in_pieces(struct trial *t, const struct message *s, uint64_t length)
{
    static const char letters[] = "hpd"; /* host, pinned, device */
    for (uint64_t done = 0; done < length;) {
        uint64_t piece = min_u64(choose_piece(t, s, done), length - done);
        uint64_t kind = trial_between(t, 0, COUNT_OF(s->sources) - 1);
        pk_operand from = s->sources[kind];
        from.offset = done;
        TEXT_APPEND(t->what, " %c%" PRIu64, letters[kind], piece);
        TRY(pk_hasher_update(t->queue, s->hasher, from, piece));
        done += piece;
        if (trial_one_in(t, 5))
            TRY(check_so_far(t, s, done));
    }
    return check_so_far(t, s, length);
}

static pk_status copy_to(struct trial *t, const struct message *s, pk_memory memory, uint64_t bytes,
                         pk_operand *operand)
{
    pk_buffer *buffer = NULL;
    TRY(trial_buffer(t, memory, bytes, &buffer));
    *operand = pk_device(buffer, 0);
    return pk_copy(t->queue, *operand, pk_host(s->data), bytes);
}

static pk_status cut_at_random(struct trial *t, struct message *s)
{
    /* One case on a card leaves the hasher as its users get it. */
    s->gather = MIB;
    if (!trial_on_card(t) || t->number != 2 || t->clamped) {
        s->gather = trial_between(t, 2 * KIB, t->quick ? 2 * KIB : 5 * KIB);
        lab_hasher_gather(s->hasher, s->gather);
    }
    uint64_t length =
        t->quick ? trial_between(t, 3 * KIB, 5 * KIB) : 3 * s->gather + hash_long_length(t);
    /* Kernels may load the library's own padding, and a simulator wants it initialised. */
    uint64_t padded = round_up(length, 16);
    TRY(trial_bytes(t, padded, &s->data));
    s->sources[0] = pk_host(s->data);
    TRY(copy_to(t, s, PK_MEMORY_PINNED, padded, &s->sources[1]));
    TRY(copy_to(t, s, PK_MEMORY_DEVICE, padded, &s->sources[2]));
    TEXT_APPEND(t->what, "gather=%" PRIu64, s->gather);
    if (t->number % 2)
        trial_shrink_bindings(t, 0, length / 2);
    TRY(feed_in_pieces(t, s, length));
    TEXT_APPEND(t->what, " reset");
    pk_hasher_reset(s->hasher);
    return feed_in_pieces(t, s, hash_short_length(t));
}

static pk_status pass_32_bits(struct trial *t, struct message *s)
{
    pk_operand source;
    TEXT_APPEND(t->what, "%" PRIu64 " bytes", HUGE_LENGTH);
    TRY(trial_bytes(t, HUGE_PERIOD, &s->data));
    TRY(copy_to(t, s, PK_MEMORY_DEVICE, HUGE_PERIOD, &source));
    for (uint64_t done = 0; done < HUGE_LENGTH; done += HUGE_PERIOD)
        TRY(pk_hasher_update(t->queue, s->hasher, source,
                             min_u64(HUGE_PERIOD, HUGE_LENGTH - done)));
    uint8_t expected[PK_MAX_DIGEST_SIZE];
    TRY(reference_repeated_digest(&s->h, s->data, HUGE_PERIOD, HUGE_LENGTH, expected));
    return compare_digest(t, s, HUGE_LENGTH, expected);
}

static pk_status with_hasher(struct trial *t, pk_status (*use)(struct trial *t, struct message *s))
{
    struct message s = {0};
    TRY(hash_draw_key(t, &s.h));
    TRY(pk_hasher_create(&s.h, &s.hasher));
    pk_status status = use(t, &s);
    pk_hasher_free(s.hasher);
    return status;
}

pk_status try_stream(struct trial *t)
{
    return with_hasher(t, cut_at_random);
}

pk_status try_huge_stream(struct trial *t)
{
    return with_hasher(t, pass_32_bits);
}

unsigned recount_huge(const struct trial *t, unsigned count)
{
    bool is_fast = hash_spreads(t->algorithm) && t->algorithm != PK_HASH_BLAKE3_KEYED;
    bool is_discrete = pk_context_route(t->ctx)->type == PK_DEVICE_DISCRETE;
    return is_fast && is_discrete && !t->quick && !t->clamped ? count : 0;
}
