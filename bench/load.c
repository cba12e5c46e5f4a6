/* A call gives the same bits every time. So after the first has been held against the reference, it
 * is enough to hash each output on the card and compare the digests, and the card never waits for
 * the host to judge. The output is overwritten before each call, so one that was lost shows too. */
#include "load.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define PIECE_BYTES (4 * KIB)
#define DIGEST_BYTES sizeof(XXH32_canonical_t)

static pk_status prepare_digests(struct load *load, pk_context *ctx)
{
    const struct workload *w = &load->workload;
    uint64_t size = w->size[SLOT_OUTPUT], pieces = divide_up(size, PIECE_BYTES);
    load->digest_bytes = pieces * DIGEST_BYTES;
    load->expected = malloc(load->digest_bytes);
    load->found = malloc(load->digest_bytes * LOAD_MAX_CALLS);
    if (!load->expected || !load->found)
        return FAIL_HOST_MEMORY();
    for (uint64_t i = 0; i < pieces; i++)
        XXH32_canonicalFromHash((XXH32_canonical_t *)load->expected + i,
                                XXH32((char *)w->host[SLOT_OUTPUT] + i * PIECE_BYTES,
                                      min_u64(PIECE_BYTES, size - i * PIECE_BYTES), 0));
    TRY(pk_buffer_create(ctx, PK_MEMORY_DEVICE, load->digest_bytes * LOAD_MAX_CALLS,
                         &load->digests));
    TRY(pk_buffer_create(ctx, PK_MEMORY_DEVICE, size, &load->poison));
    workload_poison(w);
    return pk_copy(load->queue, pk_device(load->poison, 0), pk_host(w->host[SLOT_OUTPUT]), size);
}

pk_status load_start(struct load *load, pk_context *ctx, const struct bench_case *source)
{
    *load = (struct load){0};
    TRY(workload_init(&load->workload, source));
    TRY(contestant_create((struct contestant){&route_steps, &load->workload, .ctx = ctx},
                          &load->contestant));
    TRY(contestant_first_call(load->contestant));
    if (load->workload.output_varies)
        return PK_OK;
    load->queue = route_placement(load->contestant)->queue;
    load->output = route_placement(load->contestant)->at[SLOT_OUTPUT];
    TRY(prepare_digests(load, ctx));
    return load_repeat(load, 1);
}

/* The whole pieces, and then what is left. */
static pk_status hash_output(const struct load *load, unsigned call)
{
    uint64_t size = load->workload.size[SLOT_OUTPUT];
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH32,
                      .count = size / PIECE_BYTES,
                      .length = PIECE_BYTES,
                      .data = load->output,
                      .digests = pk_device(load->digests, call * load->digest_bytes)};
    if (h.count)
        TRY(pk_hash(load->queue, &h));
    h.data.offset += h.count * PIECE_BYTES;
    h.digests.offset += h.count * DIGEST_BYTES;
    h.length = size % PIECE_BYTES;
    h.count = 1;
    return h.length ? pk_hash(load->queue, &h) : PK_OK;
}

static pk_status compare_digests(const struct load *load, unsigned calls)
{
    uint64_t bytes = calls * load->digest_bytes;
    TRY(pk_copy(load->queue, pk_host(load->found), pk_device(load->digests, 0), bytes));
    /* So that digests which are not written next time cannot pass. */
    TRY(pk_copy(load->queue, pk_device(load->digests, 0), pk_device(load->poison, 0),
                min_u64(bytes, load->workload.size[SLOT_OUTPUT])));
    for (const uint8_t *found = load->found; found < load->found + bytes;
         found += load->digest_bytes) {
        if (memcmp(found, load->expected, load->digest_bytes) == 0)
            continue;
        uint64_t at = 0;
        while (found[at] == load->expected[at])
            at++;
        return FAIL(
            PK_ERROR_WRONG_RESULT,
            "an output differs from the first, verified one in the 4 KiB from byte %" PRIu64,
            at / DIGEST_BYTES * PIECE_BYTES);
    }
    return PK_OK;
}

pk_status load_repeat(struct load *load, unsigned calls)
{
    struct contestant *c = load->contestant;
    for (unsigned call = 0; call < calls; call++) {
        if (load->poison)
            TRY(pk_copy(load->queue, load->output, pk_device(load->poison, 0),
                        load->workload.size[SLOT_OUTPUT]));
        c->calls_made++;
        TRY(c->steps->enqueue(c, 0));
        if (load->poison)
            TRY(hash_output(load, call));
    }
    return load->poison ? compare_digests(load, calls) : PK_OK;
}
