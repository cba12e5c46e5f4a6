/* A pk_hash_desc as a call. */
#include "core/request.h"
#include "ops/hash/hash.h"

static struct operand rewound(struct operand data, uint64_t bytes)
{
    if (data.host)
        data.host -= bytes;
    else
        data.place.offset -= bytes;
    return data;
}

struct hash_call hash_of(const struct call *c)
{
    const struct hash_params *p = hash_params(c);
    const struct tensor *t = c->operands;
    return (struct hash_call){
        .algorithm = hash_algorithm(p->algorithm),
        .setup = p->setup,
        .count = p->count,
        .length = p->length,
        .stride = p->stride,
        .offsets = (const void *)t[HASH_OFFSETS].data.host,
        .lengths = (const void *)t[HASH_LENGTHS].data.host,
        .longest = p->longest,
        .total = p->total,
        /* Offsets count from where the data of the whole call started. */
        .data = rewound(t[HASH_DATA].data, p->data_start),
        .digests = t[HASH_DIGESTS].data,
        .before = p->before,
        .state = t[HASH_STATE].data.host,
        .goes_on = p->goes_on,
    };
}

static void set_bytes(struct call *c, unsigned slot, struct operand data, uint64_t bytes)
{
    c->extents[slot] = bytes;
    c->operands[slot].data = bytes ? data : (struct operand){0};
    c->operands[slot].type = bytes ? PK_TYPE_U8 : PK_TYPE_DEFAULT;
    c->operands[slot].steps[slot] = 1;
}

void hash_to_call(const struct hash_call *h, uint64_t data_bytes, struct call *c)
{
    c->op = &op_hash;
    c->rank = HASH_SLOTS;
    *hash_params(c) = (struct hash_params){
        .algorithm = (uint32_t)(h->algorithm - hash_algorithm(1)) + 1,
        .setup = h->setup,
        .count = h->count,
        .length = h->length,
        .stride = h->stride,
        .longest = h->longest,
        .total = h->total,
        .before = h->before,
        .goes_on = h->goes_on,
    };
    uint64_t list_bytes = h->lengths ? h->count * sizeof *h->lengths : 0;
    set_bytes(c, HASH_DATA, h->data, data_bytes);
    set_bytes(c, HASH_OFFSETS, (struct operand){.host = (char *)h->offsets}, list_bytes);
    set_bytes(c, HASH_LENGTHS, (struct operand){.host = (char *)h->lengths}, list_bytes);
    set_bytes(c, HASH_STATE, (struct operand){.host = (char *)h->state},
              h->before ? h->algorithm->state_bytes : 0);
    set_bytes(c, HASH_DIGESTS, h->digests, h->count * hash_output_bytes(h));
}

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
    TRY(READ_DESC(given, pk_hash_desc, key_size, desc));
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

static const char *algorithm_word(uint32_t id)
{
    return hash_algorithm(id)->name;
}

pk_status describe_hash(const void *given, struct request *request)
{
    pk_hash_desc desc;
    struct hash_call call, *h = &call;
    TRY(read_hash_setup(given, &desc, h));
    TRY(check_arrays(&desc));
    TRY(request_take_plan(request, desc.plan));
    const struct trait trait = {"algorithm", "it", algorithm_word, desc.algorithm};
    TRY(request_hold_to_traits(request, &trait, 1));
    if (!request->new_plan)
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
    hash_to_call(h, data_bytes, &request->call);
    return check_digests_apart(h, data_bytes);
}

pk_status pk_hash(pk_queue *queue, const pk_hash_desc *desc)
{
    return call_run(queue, &op_hash, desc);
}

pk_status pk_plan_hash(pk_context *ctx, const pk_hash_desc *desc, pk_plan **plan)
{
    return call_plan(ctx, &op_hash, desc, plan);
}
