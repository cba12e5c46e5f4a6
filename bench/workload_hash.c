/* The part of a workload that is particular to hashes. */
#include "workload.h"

#include "base/error.h"
#include "base/numbers.h"
#include "os/os.h"
#include "reference_hash.h"

#include <stdlib.h>

#define LONGEST_MIXED MIB

/* Mixed messages lie back to back, and so at any alignment. */
pk_status hash_workload_shape(struct workload *w)
{
    uint64_t bytes = w->source->data.bytes, message = w->source->data.message;
    pk_hash_desc *h = &w->hash;
    *h = (pk_hash_desc){.size = sizeof *h, .algorithm = w->source->algorithm};
    if (!h->algorithm)
        h->algorithm = PK_HASH_XXH3_64;
    if (message) {
        h->length = h->stride = message;
        h->count = bytes / message;
    } else {
        uint64_t most = 4 * bytes / LONGEST_MIXED, end = 0, random = 1;
        w->spans = calloc(2 * most, sizeof *w->spans);
        if (!w->spans)
            return FAIL_HOST_MEMORY();
        h->offsets = w->spans;
        h->lengths = w->spans + most;
        for (; end < bytes && h->count < most; h->count++) {
            w->spans[h->count] = end;
            end += w->spans[most + h->count] = random_between(&random, 0, LONGEST_MIXED);
        }
        bytes = end;
    }
    w->size[SLOT_FIRST] = bytes;
    w->size[SLOT_OUTPUT] = h->count * pk_digest_size(h->algorithm);
    w->amount = (double)bytes;
    return PK_OK;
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

pk_status hash_workload_enqueue(const struct workload *w, pk_queue *queue,
                                const pk_operand *operands)
{
    pk_hash_desc h = w->hash;
    h.data = operands[SLOT_FIRST];
    h.digests = operands[SLOT_OUTPUT];
    return w->source->feed == FEED_HASHER ? hash_as_stream(&h, queue) : pk_hash(queue, &h);
}

pk_status hash_workload_verify(struct workload *w)
{
    if (!w->expected) {
        w->expected = os_aligned_alloc(w->size[SLOT_OUTPUT]);
        if (!w->expected)
            return FAIL_HOST_MEMORY();
        reference_digests(&w->hash, w->expected);
    }
    return reference_compare_digests(&w->hash, w->host[SLOT_OUTPUT], w->expected);
}
