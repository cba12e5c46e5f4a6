/* Reading device memory, copies within it, and transfers to and from the host. A timed case's
 * number is its bytes. */
#include "operation.h"

#include "os/os.h"

#include <string.h>

enum {
    FROM = SLOT_FIRST,
    TO = SLOT_OUTPUT
};

/* ---- Reading ---- */

static const struct timed_case reads[] = {
    {"memory.read", CASE_MEMORY_LIMIT | CASE_HEADLINE, {GIB}, .words = ""},
    {"memory.read-small", CASE_MEMORY_LIMIT | CASE_SMALL | CASE_HEADLINE, {64 * MIB}, .words = ""},
    {0},
};

static pk_status describe_read(struct workload *w, const struct shape *shape)
{
    DECLARE_DENSE(w, FROM, PK_TYPE_U8, shape->numbers[0]);
    DECLARE_DENSE(w, TO, PK_TYPE_I32, shape->numbers[0] / LAB_READ_BLOCK_BYTES);
    w->amount = (double)shape->numbers[0];
    return PK_OK;
}

static pk_status enqueue_read(const struct workload *w, const struct placement *p)
{
    return lab_read(p->queue, p->at[FROM], w->tensors[TO].shape[0], p->at[TO]);
}

static void sum_block(void *user, uint64_t block, unsigned worker)
{
    (void)worker;
    const struct workload *w = user;
    const size_t count = LAB_READ_BLOCK_BYTES / sizeof(uint32_t);
    const uint32_t *words = (const uint32_t *)w->host[FROM] + block * count;
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += words[i];
    (*(uint32_t **)w->params)[block] = sum;
}

static pk_status judge_read(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    uint32_t **expected = w->params;
    uint64_t blocks = w->tensors[TO].shape[0];
    if (!*expected) {
        TRY(workload_alloc(w, w->size[TO], expected));
        os_parallel_for(blocks, os_cpu_count(), sum_block, w);
    }
    for (uint64_t block = 0; block < blocks; block++)
        if (((const uint32_t *)found)[block] != (*expected)[block])
            return FAIL(PK_ERROR_WRONG_RESULT, "the sum of block %" PRIu64 " is wrong", block);
    return PK_OK;
}

const struct bench_op read_bench = {
    .name = "read",
    .params_size = sizeof(uint32_t *),
    .enqueue = enqueue_read,
    .judge = judge_read,
    .timed = reads,
    .unit = BYTES_UNIT,
    .describe = describe_read,
};

/* ---- Copies ---- */

static const struct timed_case copies[] = {
    {"memory.copy", CASE_MEMORY_LIMIT, {512 * MIB}, .words = ""},
    {"memory.copy-small", CASE_MEMORY_LIMIT | CASE_SMALL, {32 * MIB}, .words = ""},
    {0},
};

/* Its amount counts each byte as read and as written. */
static pk_status describe_copy(struct workload *w, const struct shape *shape)
{
    DECLARE_DENSE(w, FROM, PK_TYPE_U8, shape->numbers[0]);
    declare_tensor(w, TO, w->tensors[FROM]);
    return PK_OK;
}

static pk_status enqueue_copy(const struct workload *w, const struct placement *p)
{
    return pk_copy(p->queue, p->at[TO], p->at[FROM], w->size[FROM]);
}

static pk_status judge_copy(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    if (memcmp(found, w->host[FROM], w->size[FROM]) != 0)
        return FAIL(PK_ERROR_WRONG_RESULT, "the copy differs from its source");
    return PK_OK;
}

static pk_status draw_copy(struct trial *t, struct workload *w)
{
    /* Some are longer than the staging memory. */
    uint64_t bytes = t->number < 2 ? t->number : trial_between(t, 2, 5000);
    if (!t->quick && t->number % 4 == 3)
        bytes += (t->number == 7 ? trial_between(t, 32, 36) : trial_between(t, 2, 5)) * MIB;
    TEXT_APPEND(t->what, "%" PRIu64 " bytes", bytes);
    /* The kernel takes what is aligned, and within the device. */
    t->only_device_memory = t->variant.name || t->number % 8 == 3;
    t->alignment[FROM] = t->alignment[TO] = t->only_device_memory ? 16 : 0;
    t->split = SPLIT_NEVER;
    return describe_copy(w, &(struct shape){.numbers = {bytes}});
}

static const struct check_part copy_parts[] = {{"copy", 7, 32, .draw = draw_copy}, {0}};

const struct bench_op copy_bench = {
    .name = "copy",
    .variants = "memory.copy",
    .operands = {[FROM] = "from", [TO] = "to"},
    .enqueue = enqueue_copy,
    .judge = judge_copy,
    .timed = copies,
    .unit = BYTES_UNIT,
    .describe = describe_copy,
    .parts = copy_parts,
};

/* ---- Transfers ---- */

/* clang-format off */
#define TRANSFER(way, memory, size, bytes, flags)                                                  \
    {"memory." way "." memory "." size, CASE_ANY_SPEED | CASE_HOST_DATA | (flags), {bytes},        \
     .words = way "," memory}
#define TRANSFERS(way, memory)                                                                     \
    TRANSFER(way, memory, "1k", KIB, 0),         TRANSFER(way, memory, "4k", 4 * KIB, 0),          \
    TRANSFER(way, memory, "16k", 16 * KIB, 0),   TRANSFER(way, memory, "64k", 64 * KIB, 0),        \
    TRANSFER(way, memory, "256k", 256 * KIB, 0), TRANSFER(way, memory, "1m", MIB, 0),              \
    TRANSFER(way, memory, "4m", 4 * MIB, 0),     TRANSFER(way, memory, "16m", 16 * MIB, 0),        \
    TRANSFER(way, memory, "64m", 64 * MIB, CASE_NEEDS_LINK | CASE_HEADLINE),                       \
    TRANSFER(way, memory, "256m", 256 * MIB, CASE_NEEDS_LINK)
/* clang-format on */

static const struct timed_case transfers[] = {
    TRANSFERS("upload", "pageable"),
    TRANSFERS("upload", "pinned"),
    TRANSFERS("download", "pageable"),
    TRANSFERS("download", "pinned"),
    {0},
};

static const char *const way_words[] = {"upload", "download", NULL};
static const char *const memory_words[] = {"pageable", "pinned", NULL};

static pk_status describe_transfer(struct workload *w, const struct shape *shape)
{
    w->feeds[shape->words[0] ? TO : FROM] = shape->words[1] ? FEED_PINNED : FEED_HOST;
    w->amount = (double)shape->numbers[0];
    return describe_copy(w, shape);
}

const struct bench_op transfer_bench = {
    .name = "transfer",
    .enqueue = enqueue_copy,
    .judge = judge_copy,
    .timed = transfers,
    .syntax.words = {way_words, memory_words},
    .unit = BYTES_UNIT,
    .describe = describe_transfer,
    .demand = demand_of_bytes,
};
