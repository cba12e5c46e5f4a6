/* A streaming read that adds up the 32-bit words of each block. It is the ceiling that hashes are
 * measured against, and the smoke test of a route. */
#include "core/request.h"
#include "core/sample.h"
#include "ops/memory/memory.h"

#define BLOCK_WORDS (READ_BLOCK_BYTES / sizeof(u32))
#define BLOCKS_PER_THREAD 32

enum {
    WORDS,
    BLOCKS
};
enum {
    DATA,
    SUMS
};

static void start(struct call *c, uint64_t blocks)
{
    c->rank = 2;
    c->extents[WORDS] = BLOCK_WORDS;
    c->extents[BLOCKS] = blocks;
    c->operands[DATA] = (struct tensor){.type = PK_TYPE_I32, .steps = {1, BLOCK_WORDS}};
    c->operands[SUMS] = (struct tensor){.type = PK_TYPE_I32, .steps = {0, 1}};
}

static pk_status describe(const void *given, struct request *request)
{
    const struct read_desc *desc = given;
    if (desc->data.offset % READ_BLOCK_BYTES)
        return FAIL(PK_ERROR_INVALID, "data does not start on a block");
    start(&request->call, desc->blocks);
    request->empty = !desc->blocks;
    return request_resolve(request, (const pk_operand *[]){&desc->data, &desc->sums});
}

static pk_status encode(struct track *track, const struct variant *variant, const struct call *c)
{
    struct binding bindings[2];
    bind_tensor(c, &c->operands[DATA], &bindings[DATA]);
    struct read_args args = {.blocks = (u32)c->extents[BLOCKS],
                             .sum_offset = bind_tensor(c, &c->operands[SUMS], &bindings[SUMS])};
    return variant_launch(track, variant, 0, args.blocks, READ_BLOCK_BYTES, &args, bindings);
}

static u32 sum_block(const struct call *c, uint64_t block)
{
    const u32 *words = (const u32 *)c->operands[DATA].data.host + block * BLOCK_WORDS;
    u32 sum = 0;
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        sum += words[i];
    return sum;
}

static void read_block(void *user, uint64_t block, unsigned worker)
{
    (void)worker;
    const struct call *c = user;
    ((u32 *)c->operands[SUMS].data.host)[block] = sum_block(c, block);
}

static pk_status on_cpu(const struct row *row, const struct call *c, struct thread_pool *threads)
{
    (void)row;
    threads_run(threads, c->extents[BLOCKS],
                (unsigned)min_u64(MOST_POOL_THREADS, 1 + c->extents[BLOCKS] / BLOCKS_PER_THREAD),
                read_block, (void *)c);
    return PK_OK;
}

static bool example(const struct row *row, unsigned index, const struct device *device,
                    struct call *c)
{
    (void)row, (void)device;
    start(c, 2);
    return index == 0;
}

static pk_status verify(const struct row *row, const struct sample *sample)
{
    (void)row;
    const struct call *c = &sample->call;
    for (uint64_t i = 0; i < c->extents[BLOCKS]; i++)
        if (((const u32 *)c->operands[SUMS].data.host)[i] != sum_block(c, i))
            return FAIL(PK_ERROR_WRONG_RESULT, "the sum of a block of memory is wrong");
    return PK_OK;
}

static const struct operand_rule operands[] = {
    [DATA] = {.name = "data", .types = TYPE_BIT(PK_TYPE_I32)},
    [SUMS] = {.name = "sums", .types = TYPE_BIT(PK_TYPE_I32)},
};

const struct op op_read = {
    .name = "memory.read",
    .rows = &read_rows,
    OPERANDS(operands),
    .describe = describe,
    .on_cpu = on_cpu,
    .encode = encode,
    .cuttable = 1 << BLOCKS,
    .verify = verify,
    .example = example,
    .draw = draw_any_word,
};
