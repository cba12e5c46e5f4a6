/* BLAKE3's trees on the host. A twig is a short message, or a subtree of a long one. Short ones are
 * hashed together, to fill the lanes of the vectors, and threads share out those of a long one. */
#include "ops/hash/cpu/blake3.h"

#include <string.h>

#define TWIG_CHUNKS 256
#define TWIG_BYTES ((uint64_t)TWIG_CHUNKS * BLAKE3_CHUNK_BYTES)
#define PART_TWIGS 256
#define BUNDLE_TWIGS 64
#define CARRIED_VALUES (MAX_STATE_BYTES / sizeof(struct value))

/* ---- Nodes that wait until there is one for each lane ---- */

struct waiting {
    const struct hash_setup *setup;
    const struct cpu_level *level;
    unsigned count;
    struct blake3_node nodes[BLAKE3_MOST_LANES];
};

static struct waiting none_waiting(const struct hash_call *h, struct means means)
{
    return (struct waiting){.setup = &h->setup, .level = means.level};
}

static void flush(struct waiting *waiting)
{
    if (waiting->count)
        waiting->level->blake3_nodes(waiting->setup, waiting->nodes, waiting->count);
    waiting->count = 0;
}

/* The caller fills it in place: a copy would wait for its small fields to be written. */
static struct blake3_node *add_node(struct waiting *waiting)
{
    if (waiting->count == waiting->level->lanes)
        flush(waiting);
    return &waiting->nodes[waiting->count++];
}

/* ---- Twigs ---- */

struct twig {
    const char *bytes;
    uint64_t size, before;
    bool is_root;
    struct value *values; /* of its chunks, then of each level above; the first becomes its own */
    uint64_t count;
};

static uint64_t chunks_in(uint64_t size)
{
    return max_u64(divide_up(size, BLAKE3_CHUNK_BYTES), 1);
}

static void add_chunk(struct waiting *waiting, const struct twig *twig, uint64_t chunk)
{
    uint64_t start = chunk * BLAKE3_CHUNK_BYTES;
    *add_node(waiting) =
        (struct blake3_node){.bytes = twig->bytes + start,
                             .counter = twig->before / BLAKE3_CHUNK_BYTES + chunk,
                             .size = (u32)min_u64(twig->size - start, BLAKE3_CHUNK_BYTES),
                             .is_root = twig->is_root && twig->count == 1,
                             .value = &twig->values[chunk]};
}

/* In place: a parent overwrites only values that it or an earlier one has read. */
static void add_parents(struct waiting *waiting, const struct twig *twig)
{
    for (uint64_t i = 0; i < twig->count / 2; i++)
        *add_node(waiting) = (struct blake3_node){.bytes = (const char *)&twig->values[2 * i],
                                                  .size = BLAKE3_BLOCK_BYTES,
                                                  .is_parent = true,
                                                  .is_root = twig->is_root && twig->count == 2,
                                                  .value = &twig->values[i]};
}

static void join_twigs(struct waiting *waiting, struct twig *twigs, size_t count)
{
    for (bool more = true; more;) {
        for (size_t i = 0; i < count; i++)
            add_parents(waiting, &twigs[i]);
        flush(waiting);
        more = false;
        for (struct twig *twig = twigs; twig < twigs + count; twig++) {
            if (twig->count % 2)
                twig->values[twig->count / 2] = twig->values[twig->count - 1];
            twig->count = divide_up(twig->count, 2);
            more |= twig->count > 1;
        }
    }
}

static void hash_twigs(struct waiting *waiting, struct twig *twigs, size_t count)
{
    /* Whole chunks go first, so that few lanes idle beside a longer one. */
    for (const struct twig *twig = twigs; twig < twigs + count; twig++)
        for (uint64_t chunk = 0; chunk < twig->size / BLAKE3_CHUNK_BYTES; chunk++)
            add_chunk(waiting, twig, chunk);
    for (const struct twig *twig = twigs; twig < twigs + count; twig++)
        if (twig->size / BLAKE3_CHUNK_BYTES < twig->count)
            add_chunk(waiting, twig, twig->count - 1);
    flush(waiting);
    join_twigs(waiting, twigs, count);
}

/* Leaves their subtree's value in the first. */
static void join_values(struct waiting *waiting, struct value *values, uint64_t count, bool is_root)
{
    join_twigs(waiting, &(struct twig){.is_root = is_root, .values = values, .count = count}, 1);
}

/* ---- Short messages ---- */

uint64_t blake3_short_messages(const struct hash_call *h, uint64_t first, uint64_t end,
                               struct means means)
{
    struct twig twigs[BUNDLE_TWIGS];
    struct value values[TWIG_CHUNKS];
    uint64_t count = 0;
    for (uint64_t used = 0; count < min_u64(end - first, BUNDLE_TWIGS); count++) {
        uint64_t size = message_length(h, first + count), chunks = chunks_in(size);
        if (chunks > TWIG_CHUNKS - used)
            break;
        twigs[count] =
            (struct twig){message_on_host(h, first + count), size, 0, true, values + used, chunks};
        used += chunks;
    }
    struct waiting waiting = none_waiting(h, means);
    hash_twigs(&waiting, twigs, count);
    for (uint64_t i = 0; i < count; i++)
        memcpy(h->digests.host + (first + i) * BLAKE3_VALUE_BYTES, twigs[i].values,
               BLAKE3_VALUE_BYTES);
    return count;
}

/* ---- A message in parts, each of which is a subtree ---- */

struct part {
    struct waiting waiting; /* empty while threads run, which each take a copy */
    const char *bytes;
    uint64_t size, before;
    bool is_root;
    struct value twigs[PART_TWIGS];
};

static void hash_twig_of_part(void *user, uint64_t index, unsigned worker)
{
    (void)worker;
    struct part *part = user;
    struct waiting waiting = part->waiting;
    struct value values[TWIG_CHUNKS];
    uint64_t start = index * TWIG_BYTES, size = min_u64(part->size - start, TWIG_BYTES);
    struct twig twig = {.bytes = part->bytes + start,
                        .size = size,
                        .before = part->before + start,
                        .is_root = part->is_root && size == part->size,
                        .values = values,
                        .count = chunks_in(size)};
    hash_twigs(&waiting, &twig, 1);
    part->twigs[index] = values[0];
}

static struct value hash_part(struct part *part, struct thread_pool *threads)
{
    uint64_t twigs = max_u64(divide_up(part->size, TWIG_BYTES), 1);
    threads_run(threads, twigs, MOST_POOL_THREADS, hash_twig_of_part, part);
    join_values(&part->waiting, part->twigs, twigs, part->is_root);
    return part->twigs[0];
}

static struct value join_two(struct waiting *waiting, struct value left, struct value right,
                             bool is_root)
{
    struct value pair[2] = {left, right};
    join_values(waiting, pair, 2, is_root);
    return pair[0];
}

/* The bits of `held`, a number of chunks, tell the levels that carry a subtree. A part of so many
 * `chunks` joins them as a carry runs through a sum. */
static void carry(struct waiting *waiting, struct value *carried, uint64_t held, uint64_t chunks,
                  struct value value)
{
    unsigned level = (unsigned)__builtin_ctzll(chunks);
    for (; held >> level & 1; level++)
        value = join_two(waiting, carried[level], value, false);
    carried[level] = value;
}

/* The last part joins them all. */
static struct value join_carried(struct waiting *waiting, const struct value *carried,
                                 uint64_t held, struct value value)
{
    for (unsigned level = 0; held >> level; level++)
        if (held >> level & 1)
            value = join_two(waiting, carried[level], value, held >> level == 1);
    return value;
}

void blake3_message(const struct hash_call *h, const char *message, uint64_t length, char *output,
                    struct means means)
{
    struct value carried[CARRIED_VALUES];
    if (h->before)
        memcpy(carried, h->state, sizeof carried);
    struct part part; /* too large to clear for each short message */
    part.waiting = none_waiting(h, means);
    uint64_t done = 0;
    do {
        part.bytes = message + done;
        part.before = h->before + done;
        part.size = hash_next_part(h, part.before, length - done, PART_TWIGS * TWIG_BYTES);
        done += part.size;
        bool goes_on = h->goes_on || done < length;
        part.is_root = !part.before && !goes_on;
        struct value value = hash_part(&part, means.threads);
        uint64_t held = part.before / BLAKE3_CHUNK_BYTES;
        if (goes_on)
            carry(&part.waiting, carried, held, chunks_in(part.size), value);
        else
            carried[0] = join_carried(&part.waiting, carried, held, value);
    } while (done < length);
    memcpy(output, carried, hash_output_bytes(h));
    if (h->goes_on)
        hash_tidy_state(h, output);
}

void blake3_digest_of_state(const struct hash_call *h, const void *state, uint64_t length,
                            void *digest)
{
    struct value carried[CARRIED_VALUES];
    memcpy(carried, state, sizeof carried);
    struct waiting waiting = none_waiting(h, (struct means){.level = cpu_level(0)});
    /* The smallest subtree was the last part. */
    uint64_t held = length / BLAKE3_CHUNK_BYTES;
    struct value root =
        join_carried(&waiting, carried, held & (held - 1), carried[__builtin_ctzll(held)]);
    memcpy(digest, &root, sizeof root);
}
