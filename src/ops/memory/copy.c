#include "ops/memory/copy.h"

#include "base/numbers.h"

#include "ops/memory/args.h"

#include <string.h>

#define GROUP_BYTES ((uint64_t)COPY_THREADS * COPY_VECTORS * VECTOR_BYTES)
/* Below this, the driver's copy is over in a few microseconds. */
#define LEAST_BYTES MIB

bool copy_is_aligned(const struct copy_call *call)
{
    return (call->to.offset | call->from.offset) % VECTOR_BYTES == 0;
}

bool copy_needs_kernel(const struct copy_call *call, const struct device *device)
{
    return profile_of(device->route) == PROFILE_NVIDIA_VULKAN && device->features & FEATURE_TUNED &&
           call->bytes >= LEAST_BYTES;
}

static pk_status copy_run(struct track *track, const struct variant *variant, const void *call)
{
    struct copy_call c = *(const struct copy_call *)call;
    while (c.bytes >= VECTOR_BYTES) {
        uint64_t count = min_u64(c.bytes, operand_limit(track->device)) / VECTOR_BYTES;
        uint64_t bytes = count * VECTOR_BYTES;
        u32 from_skip = 0, to_skip = 0;
        struct binding bindings[] = {bind_place(c.from, bytes, &from_skip),
                                     bind_place(c.to, bytes, &to_skip)};
        struct copy_args args = {0, (u32)count, from_skip / VECTOR_BYTES, to_skip / VECTOR_BYTES};
        /* As work, a vector is one step. */
        TRY(variant_launch(track, variant, 0, divide_up(bytes, GROUP_BYTES),
                           COPY_THREADS * COPY_VECTORS, &args, bindings));
        c.from.offset += bytes;
        c.to.offset += bytes;
        c.bytes -= bytes;
    }
    return track_copy(track, c.to, c.from, c.bytes);
}

static pk_status copy_random_bytes(struct track *track, const struct variant *variant,
                                   uint64_t seed)
{
    uint8_t data[GROUP_BYTES + 100], found[sizeof data];
    random_bytes(&seed, data, sizeof data);
    struct copy_call call = {.bytes = sizeof data};
    TRY(scratch_take(track, sizeof data, &call.from));
    TRY(scratch_take(track, sizeof data, &call.to));
    TRY(track_upload(track, call.from, sizeof data,
                     (struct rows){(char *)data, 1, sizeof data, sizeof data}));
    TRY(copy_run(track, variant, &call));
    TRY(track_download(track, (struct rows){(char *)found, 1, sizeof data, sizeof data}, call.to,
                       sizeof data));
    return memcmp(found, data, sizeof data) == 0 ? PK_OK
                                                 : FAIL(PK_ERROR_WRONG_RESULT, "the copy differs");
}

static pk_status copy_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    pk_status status = copy_random_bytes(track, variant, seed);
    scratch_return_all(track);
    return status;
}

const struct op op_copy = {
    .name = "memory.copy",
    .run = copy_run,
    .self_test = copy_self_test,
};
