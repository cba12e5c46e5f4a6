#include "api/api.h"

#include "base/numbers.h"
#include "ops/hash/hash.h"

size_t pk_digest_size(pk_algorithm algorithm)
{
    const struct hash_algorithm *found = hash_algorithm(algorithm);
    return found ? found->digest_bytes : 0;
}

static pk_status check_seed_and_key(const pk_hash_desc *desc,
                                    const struct hash_algorithm *algorithm)
{
    if (desc->seed && !algorithm->seed_bits)
        return FAIL(PK_ERROR_INVALID, "seed is set, but %s takes none", algorithm->name);
    if (algorithm->seed_bits == 32 && desc->seed > UINT32_MAX)
        return FAIL(PK_ERROR_INVALID, "seed has more than the 32 bits of %s", algorithm->name);
    if ((desc->key || desc->key_size) && !(algorithm->flags & HASH_KEYED))
        return FAIL(PK_ERROR_INVALID, "key is set, but %s takes none", algorithm->name);
    if (desc->algorithm == PK_HASH_BLAKE3_KEYED && desc->key_size != BLAKE3_VALUE_BYTES)
        return FAIL(PK_ERROR_INVALID, "key_size is %" PRIu64 ", but %s takes %u bytes",
                    desc->key_size, algorithm->name, BLAKE3_VALUE_BYTES);
    if (desc->key_size && !desc->key)
        return FAIL(PK_ERROR_INVALID, "key is NULL");
    if (desc->key_size > PTRDIFF_MAX)
        return FAIL(PK_ERROR_INVALID, "key_size overflows");
    return PK_OK;
}

pk_status read_hash_setup(const void *given, pk_hash_desc *desc, struct hash_call *h)
{
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_hash_desc, key_size), desc, sizeof *desc));
    if (desc->flags || desc->reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "flags or reserved is not zero");
    if (!desc->algorithm)
        return FAIL(PK_ERROR_INVALID, "algorithm is not set");
    const struct hash_algorithm *algorithm = hash_algorithm(desc->algorithm);
    if (!algorithm)
        return FAIL(PK_ERROR_UNSUPPORTED, "algorithm %u is unknown to this version",
                    desc->algorithm);
    TRY(check_seed_and_key(desc, algorithm));
    *h = (struct hash_call){
        algorithm, hash_set_up(algorithm, desc->seed, desc->key, desc->key_size), .count = 0};
    return PK_OK;
}

static pk_status check_arrays(const pk_hash_desc *desc)
{
    if (!desc->offsets != !desc->lengths)
        return FAIL(PK_ERROR_INVALID, "%s is NULL, but offsets and lengths go together",
                    desc->offsets ? "lengths" : "offsets");
    if (desc->lengths && (desc->length || desc->stride))
        return FAIL(PK_ERROR_INVALID, "length and stride must be 0 when lengths is given");
    return PK_OK;
}

/* One message may well be empty, but a batch of empty ones has had its length forgotten. */
static pk_status check_sizes(const pk_hash_desc *desc)
{
    TRY(check_size(desc->count, "count", &desc->digests, "digests"));
    TRY(check_size(desc->count, "count", &desc->data, "data"));
    if (desc->count > 1 && !desc->lengths)
        return check_size(desc->length, "length", &desc->data, "data");
    return PK_OK;
}

/* Finds the longest message and the total, and returns where the last one ends. */
static uint64_t measure(struct hash_call *h)
{
    if (!h->lengths) {
        h->longest = h->count ? h->length : 0;
        h->total = size_mul(h->count, h->length);
        return size_span(h->count, h->length, h->stride);
    }
    uint64_t end = 0;
    for (uint64_t i = 0; i < h->count; i++) {
        h->longest = max_u64(h->longest, h->lengths[i]);
        h->total = size_add(h->total, h->lengths[i]);
        end = max_u64(end, size_add(message_offset(h, i), h->lengths[i]));
    }
    return end;
}

/* Digests may lie in a gap between messages. */
static pk_status check_digests_apart(const struct hash_call *h, uint64_t data_bytes)
{
    uint64_t bytes = h->count * h->algorithm->digest_bytes;
    if (h->lengths) {
        uint64_t size = size_mul(h->count, sizeof *h->lengths);
        TRY(check_apart("digests", h->digests, bytes, "offsets",
                        (struct operand){.host = (char *)h->offsets}, size));
        TRY(check_apart("digests", h->digests, bytes, "lengths",
                        (struct operand){.host = (char *)h->lengths}, size));
    }
    if (!spans_meet(&h->digests, bytes, &h->data, data_bytes))
        return PK_OK;
    for (uint64_t i = 0; i < h->count; i++)
        TRY(check_apart("digests", h->digests, bytes, "data",
                        operand_advance(h->data, message_offset(h, i)), message_length(h, i)));
    return PK_OK;
}

pk_status prepare_hash(const void *given, struct request *request)
{
    pk_hash_desc desc;
    struct hash_call *h = request->call;
    TRY(read_hash_setup(given, &desc, h));
    TRY(check_arrays(&desc));
    TRY(request_take_plan(request, desc.plan));
    const struct trait trait = {"algorithm", "it", TRAIT_ALGORITHM, desc.algorithm};
    TRY(request_hold_to_traits(request, &trait, 1));
    if (!request->checker.planning)
        TRY(check_sizes(&desc));
    request->empty = !desc.count;
    h->count = desc.count;
    h->length = desc.length;
    h->stride = desc.stride ? desc.stride : desc.length;
    h->offsets = desc.offsets;
    h->lengths = desc.lengths;
    TRY(check_writable(&desc.digests, "digests"));
    /* The digests go first: a wild count fails there, before the arrays are walked. */
    TRY(check_operand(&request->checker, &desc.digests, "digests", PK_TYPE_U8,
                      size_mul(desc.count, h->algorithm->digest_bytes), &h->digests));
    uint64_t data_bytes = measure(h);
    TRY(check_operand(&request->checker, &desc.data, "data", PK_TYPE_U8, data_bytes, &h->data));
    return check_digests_apart(h, data_bytes);
}

pk_status pk_hash(pk_queue *queue, const pk_hash_desc *desc)
{
    struct hash_call call;
    return call_run(queue, &op_hash, prepare_hash, desc, &call);
}

pk_status pk_plan_hash(pk_context *ctx, const pk_hash_desc *desc, pk_plan **plan)
{
    struct hash_call call;
    return call_plan(ctx, &op_hash, prepare_hash, desc, &call, NULL, plan);
}
