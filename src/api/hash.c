#include "api/api.h"

#include "base/numbers.h"
#include "ops/hash/hash.h"

size_t pk_digest_size(pk_algorithm algorithm)
{
    return algorithm == PK_HASH_XXH3_64 ? XXH3_DIGEST_BYTES : 0;
}

static pk_status check_fields(const pk_hash_desc *desc)
{
    if (desc->flags || desc->reserved)
        return FAIL(PK_ERROR_UNSUPPORTED, "flags or reserved is not zero");
    if (!desc->algorithm)
        return FAIL(PK_ERROR_INVALID, "algorithm is not set");
    if (!pk_digest_size(desc->algorithm))
        return FAIL(PK_ERROR_UNSUPPORTED, "algorithm %u is unknown to this version",
                    desc->algorithm);
    if (!desc->offsets != !desc->lengths)
        return FAIL(PK_ERROR_INVALID, "%s is NULL, but offsets and lengths go together",
                    desc->offsets ? "lengths" : "offsets");
    if (desc->lengths && (desc->length || desc->stride))
        return FAIL(PK_ERROR_INVALID, "length and stride must be 0 when lengths is given");
    return PK_OK;
}

/* Finds the longest message, and returns where the last one ends. */
static uint64_t measure(struct hash_call *h)
{
    if (!h->lengths) {
        h->longest = h->count ? h->length : 0;
        return size_span(h->count, h->length, h->stride);
    }
    uint64_t end = 0;
    for (uint64_t i = 0; i < h->count; i++) {
        h->longest = max_u64(h->longest, h->lengths[i]);
        end = max_u64(end, size_add(message_offset(h, i), h->lengths[i]));
    }
    return end;
}

/* Digests may lie in a gap between messages. */
static pk_status check_digests_apart(const struct hash_call *h, uint64_t data_bytes)
{
    uint64_t bytes = h->count * XXH3_DIGEST_BYTES;
    if (check_apart("digests", h->digests, bytes, "data", h->data, data_bytes) == PK_OK)
        return PK_OK;
    for (uint64_t i = 0; i < h->count; i++)
        if (message_length(h, i))
            TRY(check_apart("digests", h->digests, bytes, "data",
                            operand_advance(h->data, message_offset(h, i)), message_length(h, i)));
    return PK_OK;
}

pk_status prepare_hash(const void *given, struct request *request)
{
    pk_hash_desc desc;
    TRY(read_sized(given, "desc", SIZE_THROUGH(pk_hash_desc, plan), &desc, sizeof desc));
    TRY(check_fields(&desc));
    request->plan = desc.plan;
    request->empty = !desc.count;

    struct hash_call *h = request->call;
    *h = (struct hash_call){
        .seed = desc.seed,
        .count = desc.count,
        .length = desc.length,
        .stride = desc.stride ? desc.stride : desc.length,
        .offsets = desc.offsets,
        .lengths = desc.lengths,
    };
    /* The digests go first: a wild count fails there, before the arrays are walked. */
    TRY(check_operand(&request->checker, &desc.digests, "digests", PK_TYPE_U8,
                      size_mul(desc.count, XXH3_DIGEST_BYTES), &h->digests));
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
