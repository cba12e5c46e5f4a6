/* Opens a device, and gives it as large a batch as suits it. */
#include "hasher.h"

#include "cryptonight_bundle.h"
#include "support/fail.h"

#include <stdio.h>
#include <stdlib.h>

#define PAD_BYTES ((uint64_t)PAD_FOURS * 16)
/* Eight parts of 4 GiB. NVIDIA runs eight queues side by side. With twice as much memory, its
 * Vulkan driver is 200 times slower. */
#define MOST_HASHES (UINT64_C(8) * 2047)
/* Enough to keep a card's memory busy. On a CPU it is one group for each core. */
#define HASHES_FOR_A_UNIT 128
#define HASHES_FOR_A_CORE cryptonight_mix_threads

static void free_parts(struct hasher *h)
{
    for (struct part *p = h->parts; p < h->parts + MOST_PARTS; p++) {
        pk_buffer_free(p->states);
        pk_buffer_free(p->pads);
        *p = (struct part){0};
    }
}

/* Some drivers take the memory only when it is first used. */
static pk_status create_buffer(pk_context *ctx, uint64_t bytes, pk_buffer **buffer)
{
    pk_status status = pk_buffer_create(ctx, PK_MEMORY_DEVICE, bytes, buffer);
    if (status == PK_OK)
        status =
            pk_copy(pk_default_queue(ctx), pk_device(*buffer, 0), pk_host(&bytes), sizeof bytes);
    return status == PK_OK ? pk_wait(pk_default_queue(ctx), PK_FOREVER) : status;
}

static pk_status create_parts(struct hasher *h, uint64_t hashes)
{
    uint64_t most = pk_context_limits(h->ctx)->max_operand_bytes / PAD_BYTES;
    if (!most)
        fail(EXIT_UNAVAILABLE, "the device cannot bind a scratchpad of 2 MiB");
    h->part_count = least(divide_up(hashes, most), MOST_PARTS);
    h->part_hashes = least(hashes / h->part_count, most);
    pk_status status = PK_OK;
    for (struct part *p = h->parts; p < h->parts + h->part_count && status == PK_OK; p++) {
        status = create_buffer(h->ctx, h->part_hashes * PAD_BYTES, &p->pads);
        if (status == PK_OK)
            status = create_buffer(h->ctx, h->part_hashes * sizeof(struct state), &p->states);
    }
    if (status != PK_OK)
        free_parts(h);
    return status;
}

/* A quarter of the free memory is left to the desktop. Not every driver knows what is free, so a
 * batch that does not fit after all is made smaller. */
static void choose_batch(struct hasher *h, uint64_t most_hashes)
{
    bool is_cpu = hasher_route(h)->type == PK_DEVICE_CPU;
    uint64_t free_bytes = 0, units = pk_context_limits(h->ctx)->compute_units;
    check(pk_available_memory(h->ctx, &free_bytes));
    uint64_t wanted = least(units * (is_cpu ? HASHES_FOR_A_CORE : HASHES_FOR_A_UNIT), MOST_HASHES);
    uint64_t hashes = least(least(most_hashes, wanted), free_bytes / 4 * 3 / PAD_BYTES);
    pk_status status;
    while ((status = create_parts(h, hashes ? hashes : 1)) == PK_ERROR_OUT_OF_MEMORY && hashes > 1)
        hashes = hashes * 3 / 4;
    check(status);
}

struct hasher *hasher_open(const pk_options *options, unsigned variant, uint64_t most_hashes)
{
    struct hasher *h = allocate(1, sizeof *h);
    h->variant = variant;
    char mix[16] = "chain";
    if (variant != VARIANT_CHAIN)
        snprintf(mix, sizeof mix, "mix-%u", variant);
    const pk_bundle *bundle = NULL;
    check(pk_bundle_register(&cryptonight_bundle, &bundle));
    check(pk_bundle_kernel(bundle, "sweep-0", &h->kernels[FILL]));
    check(pk_bundle_kernel(bundle, mix, &h->kernels[MIX]));
    check(pk_bundle_kernel(bundle, "sweep-1", &h->kernels[FOLD]));
    check(pk_open_for_kernels(options, h->kernels, PHASES, &h->ctx));

    check(create_buffer(h->ctx, CONSTANT_WORDS * sizeof(uint32_t), &h->constants));
    choose_batch(h, most_hashes);
    /* Launches run side by side on separate queues, but on Vulkan better within a recording. */
    h->queue_count = hasher_route(h)->backend == PK_BACKEND_VULKAN ? 1 : h->part_count;
    for (size_t i = 0; i < h->queue_count; i++)
        check(pk_queue_create(h->ctx, &h->queues[i]));
    check(pk_buffer_create(h->ctx, PK_MEMORY_PINNED, 2 * hasher_batch(h) * sizeof(struct state),
                           &h->states));
    h->keccak = allocate(2 * hasher_batch(h), sizeof *h->keccak);
    return h;
}

void hasher_close(struct hasher *hasher)
{
    if (!hasher)
        return;
    for (size_t i = 0; i < hasher->queue_count; i++)
        pk_queue_free(hasher->queues[i]);
    pk_buffer_free(hasher->states);
    free(hasher->keccak);
    free_parts(hasher);
    pk_buffer_free(hasher->constants);
    pk_close(hasher->ctx);
    free(hasher);
}

uint64_t hasher_batch(const struct hasher *hasher)
{
    return hasher->part_count * hasher->part_hashes;
}

const pk_route *hasher_route(const struct hasher *hasher)
{
    return pk_context_route(hasher->ctx);
}
