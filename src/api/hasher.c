/* A message in pieces. Each update becomes at most two calls on parts of it, which take the way of
 * any other call: to the CPU, to the next route, or through a spot check. */
#include "api/api.h"

#include "api/lab.h"
#include "ops/hash/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#define GATHER_BYTES MIB
#define CPU_GATHER_BYTES (16 * KIB)

struct progress {
    uint64_t hashed;
    char state[MAX_STATE_BYTES];
};

struct pk_hasher {
    struct hash_call start; /* its algorithm and setup */
    struct progress progress;
    uint64_t gather, held;
    char bytes[2 * GATHER_BYTES]; /* held, and room for a piece that is gathered */
};

struct part {
    const pk_hasher *hasher;
    const struct progress *progress;
    pk_operand data;
    uint64_t size;
    bool goes_on;
    void *output;
};

static pk_status describe_part(const void *given, struct request *request)
{
    const struct part *part = given;
    struct hash_call call = part->hasher->start, *h = &call;
    h->count = 1;
    h->length = h->stride = h->longest = h->total = part->size;
    h->before = part->progress->hashed;
    h->state = part->progress->state;
    h->goes_on = part->goes_on;
    h->digests.host = part->output;
    request->checker.on_host = true;
    TRY(check_operand(&request->checker, &part->data, "data", PK_TYPE_U8, part->size, &h->data));
    hash_to_call(h, part->size, &request->call);
    return PK_OK;
}

static pk_status advance(pk_queue *queue, const pk_hasher *hasher, struct progress *progress,
                         pk_operand data, uint64_t size)
{
    if (!size)
        return PK_OK;
    struct progress next = {.hashed = progress->hashed + size};
    struct part part = {hasher, progress, data, size, true, next.state};
    TRY(call_run_as(queue, &op_hash, describe_part, &part));
    *progress = next;
    return PK_OK;
}

/* Plain host memory needs no route, so it is taken from a lost one too. */
static pk_status fetch(pk_queue *queue, char *to, pk_operand from, uint64_t start, uint64_t size)
{
    from.offset += start;
    if (size && from.buffer)
        return pk_copy(queue, pk_host(to), from, size);
    if (size)
        memcpy(to, (const char *)from.host + from.offset, size);
    return PK_OK;
}

static pk_status check_update(pk_queue *queue, const pk_hasher *hasher, const pk_operand *data,
                              uint64_t bytes)
{
    REQUIRE(queue);
    TRY(refuse_while_recording(queue, "a hash"));
    REQUIRE(hasher);
    struct checker checker = {.ctx = queue->ctx};
    struct operand unused;
    TRY(check_operand(&checker, data, "data", PK_TYPE_U8, bytes, &unused));
    /* SHA-256 counts bits, and HMAC has a block before the message. */
    if (hasher->progress.hashed + hasher->held + bytes > ((uint64_t)1 << 61) - MAX_BLOCK_BYTES)
        return FAIL(PK_ERROR_UNSUPPORTED, "data: the message would reach 2^61 bytes");
    return PK_OK;
}

/* A GPU needs large pieces, as do the threads that share a BLAKE3 tree. For one core, a call costs
 * less than copying all but a small piece. */
static uint64_t gather_bytes(const pk_queue *queue, const pk_hasher *hasher)
{
    bool one_core = queue->ctx->route->shown.type == PK_DEVICE_CPU &&
                    hasher->start.algorithm->kernel != KERNEL_BLAKE3;
    return one_core ? min_u64(hasher->gather, CPU_GATHER_BYTES) : hasher->gather;
}

/* The end of a message of `length` bytes so far, which must wait in case it is the last part. */
static uint64_t bytes_to_keep(const struct hash_algorithm *algorithm, uint64_t length)
{
    uint64_t block = algorithm->block_bytes;
    if (algorithm->kernel != KERNEL_BLAKE3)
        return LEAST_LAST_PART + (length - LEAST_LAST_PART) % block;
    /* Without its last chunk, an aligned piece would fall into a subtree for each level. A state of
     * several subtrees gives the digest by itself; but a single one was not hashed as a root. */
    return length == power_of_two_below(length) ? block : length % block;
}

pk_status pk_hasher_update(pk_queue *queue, pk_hasher *hasher, pk_operand data, uint64_t bytes)
{
    TRY(queue_report(queue, check_update(queue, hasher, &data, bytes)));
    /* Of a large piece, only what completes a block is copied. */
    const struct hash_algorithm *algorithm = hasher->start.algorithm;
    uint64_t held = hasher->held, total = held + bytes, gather = gather_bytes(queue, hasher);
    uint64_t copied = bytes < gather ? bytes : round_up(held, algorithm->block_bytes) - held;
    TRY(fetch(queue, hasher->bytes + held, data, 0, copied));
    if (total < gather) {
        hasher->held = total;
        return PK_OK;
    }
    /* The hasher changes only once nothing can fail. */
    uint64_t kept = bytes_to_keep(algorithm, hasher->progress.hashed + total),
             hashed = total - kept;
    uint64_t from_held = min_u64(held + copied, hashed);
    struct progress progress = hasher->progress;
    TRY(advance(queue, hasher, &progress, pk_host(hasher->bytes), from_held));
    char rest[LEAST_LAST_PART + MAX_BLOCK_BYTES];
    if (copied == bytes) {
        memcpy(rest, hasher->bytes + hashed, kept);
    } else {
        TRY(fetch(queue, rest, data, bytes - kept, kept));
        data.offset += copied;
        TRY(advance(queue, hasher, &progress, data, hashed - from_held));
    }
    memcpy(hasher->bytes, rest, kept);
    hasher->held = kept;
    hasher->progress = progress;
    return PK_OK;
}

pk_status pk_hasher_digest(pk_queue *queue, const pk_hasher *hasher, void *digest)
{
    if (!hasher || !digest)
        return queue_report(queue,
                            FAIL(PK_ERROR_INVALID, "%s is NULL", hasher ? "digest" : "hasher"));
    const struct progress *progress = &hasher->progress;
    if (progress->hashed && !hasher->held) {
        REQUIRE(queue);
        blake3_digest_of_state(&hasher->start, progress->state, progress->hashed, digest);
        return PK_OK;
    }
    struct part part = {hasher, progress, pk_host(hasher->bytes), hasher->held, false, digest};
    return call_run_as(queue, &op_hash, describe_part, &part);
}

pk_status pk_hasher_create(const pk_hash_desc *desc, pk_hasher **hasher)
{
    REQUIRE(hasher);
    *hasher = NULL;
    pk_hash_desc copy;
    struct hash_call start;
    TRY(read_hash_setup(desc, &copy, &start));
    *hasher = malloc(sizeof **hasher);
    if (!*hasher)
        return FAIL_HOST_MEMORY();
    (*hasher)->start = start;
    (*hasher)->gather = GATHER_BYTES;
    pk_hasher_reset(*hasher);
    return PK_OK;
}

void pk_hasher_reset(pk_hasher *hasher)
{
    if (hasher)
        hasher->progress.hashed = hasher->held = 0;
}

void pk_hasher_free(pk_hasher *hasher)
{
    /* Its setup and state stand for the key. */
    for (size_t i = 0; hasher && i < offsetof(pk_hasher, gather); i++)
        ((volatile char *)hasher)[i] = 0;
    free(hasher);
}

void lab_hasher_gather(pk_hasher *hasher, uint64_t bytes)
{
    hasher->gather = min_u64(max_u64(bytes, 2 * KIB), GATHER_BYTES);
}
