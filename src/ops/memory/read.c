#include "ops/memory/read.h"

#include "base/numbers.h"

#include <stdlib.h>

#define BLOCK_WORDS (READ_BLOCK_BYTES / sizeof(u32))
#define BLOCKS_PER_THREAD 32

static pk_status read_check(const void *call, const struct device *device)
{
    (void)call;
    return operand_check(device, "data: a block", READ_BLOCK_BYTES);
}

static pk_status read_run(struct track *track, const struct variant *variant, const void *call)
{
    const struct read_call *r = call;
    uint64_t most = operand_limit(track->device) / READ_BLOCK_BYTES;
    for (uint64_t first = 0; first < r->blocks; first += most) {
        uint64_t blocks = min_u64(most, r->blocks - first), words = blocks * BLOCK_WORDS;
        struct matrix data =
            matrix_of_floats(operand_advance(r->data, first * READ_BLOCK_BYTES), words);
        struct matrix sums =
            matrix_of_floats(operand_advance(r->sums, first * sizeof(u32)), blocks);
        struct matrix staged_data, staged_sums;
        TRY(dense_stage(track, &data, true, &staged_data));
        TRY(dense_stage(track, &sums, false, &staged_sums));
        struct bound_matrix in = matrix_bind(&staged_data), out = matrix_bind(&staged_sums);
        struct read_args args = {.blocks = (u32)blocks, .sum_offset = out.offset};
        struct binding bindings[] = {in.binding, out.binding};
        TRY(variant_launch(track, variant, 0, blocks, READ_BLOCK_BYTES, &args, bindings));
        TRY(dense_unstage(track, &sums, &staged_sums));
        scratch_return_all(track);
    }
    return PK_OK;
}

static u32 sum_block(const u32 *words)
{
    u32 sum = 0;
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        sum += words[i];
    return sum;
}

static void read_block(void *user, uint64_t block, unsigned worker)
{
    (void)worker;
    const struct read_call *r = user;
    ((u32 *)r->sums.host)[block] = sum_block((const u32 *)r->data.host + block * BLOCK_WORDS);
}

pk_status read_on_cpu(const struct row *row, const void *call, unsigned threads)
{
    (void)row;
    struct read_call r = *(const struct read_call *)call;
    threads = (unsigned)min_u64(threads, 1 + r.blocks / BLOCKS_PER_THREAD);
    os_parallel_for(r.blocks, threads, read_block, &r);
    return PK_OK;
}

static pk_status read_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    u32 sums[2] = {0};
    u32 *words = malloc(COUNT_OF(sums) * READ_BLOCK_BYTES);
    if (!words)
        return FAIL_HOST_MEMORY();
    random_bytes(&seed, (uint8_t *)words, COUNT_OF(sums) * READ_BLOCK_BYTES);
    struct read_call call = {COUNT_OF(sums), {.host = (char *)words}, {.host = (char *)sums}};
    pk_status status = variant_run(track, variant, &call);
    for (size_t i = 0; i < COUNT_OF(sums) && status == PK_OK; i++)
        if (sums[i] != sum_block(words + i * BLOCK_WORDS))
            status = FAIL(PK_ERROR_WRONG_RESULT, "the sum of a block of memory is wrong");
    free(words);
    return status;
}

const struct op op_read = {
    .name = "memory.read",
    .check = read_check,
    .run = read_run,
    .self_test = read_self_test,
};
