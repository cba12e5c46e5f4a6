/* What comes before a guest kernel's source in C. It takes no header, so that the result is the
 * same for every platform. Each index is checked. */
typedef unsigned u32;
typedef unsigned long long u64;
typedef _Bool bool;
enum {
    false,
    true
};

#include "bundle/cpu_thread.h"
#include "ops/dialect.h"

typedef struct __attribute__((may_alias, aligned(16))) {
    u32 x, y, z, w;
} u32x4;

FUNCTION u32x4 four(u32 x, u32 y, u32 z, u32 w)
{
    return (u32x4){x, y, z, w};
}

FUNCTION u32 larger(u32 a, u32 b)
{
    return a > b ? a : b;
}

FUNCTION u32 divide_up(u32 value, u32 step)
{
    return (value + step - 1) / step;
}

#define STRUCT struct
#define THREADS PK_THREADS
#define TO_FLOAT(value) ((float)(value))
#define TO_WHOLE(value) ((u32)(value))
#define LARGER __builtin_fmaxf
#include "dialect/builtins.h"
#include "dialect/common.h"

static _Thread_local struct cpu_thread *pk_running;

FUNCTION u32 thread_index(void)
{
    return pk_running->index % THREADS;
}

FUNCTION u32 group_index(u32 first)
{
    return first + pk_running->group;
}

FUNCTION void BARRIER(void)
{
    struct cpu_thread *own = pk_running;
    own->barrier(own);
    pk_running = own;
}

FUNCTION u32 pk_within(u32 index, u64 count, const char *access)
{
    if (index < count)
        return index;
    pk_running->stray(pk_running, access, index, count);
    __builtin_unreachable();
}

#define PK_BUFFER(access, name)                                                                    \
    access u32 *pk_words##name;                                                                    \
    access u32x4 *pk_fours##name;                                                                  \
    u64 pk_bytes##name;
#define PK_INPUT(name, slot) PK_BUFFER(const, _##name)
#define PK_OUTPUT(name, slot) PK_BUFFER(, _##name)
struct pk_job {
    struct pk_arguments args;
    u32 *pk_shared;
    PK_INPUTS(PK_INPUT)
    PK_OUTPUTS(PK_OUTPUT)
};

#define WORD(job, name, index)                                                                     \
    (job).pk_words_##name[pk_within(index, ((job).pk_bytes_##name + 3) / 4, "a word of " #name)]
#define FOUR(job, name, index)                                                                     \
    (job).pk_fours_##name[pk_within(index, ((job).pk_bytes_##name + 15) / 16, "a four of " #name)]
#define SHARED(job, name, index)                                                                   \
    (job).pk_shared[pk_start_of_##name + pk_within(index, pk_words_of_##name, "a word of " #name)]

#define PK_POINTERS(name, slot)                                                                    \
    , pk_running->buffers[slot], pk_running->buffers[slot], pk_running->bytes[slot]
#define PK_ENTRY_POINT                                                                             \
    static void pk_entry(void *thread)                                                             \
    {                                                                                              \
        pk_running = thread;                                                                       \
        run((struct pk_job){*(const struct pk_arguments *)pk_running->arguments,                   \
                            pk_running->shared PK_INPUTS(PK_POINTERS) PK_OUTPUTS(PK_POINTERS)});   \
    }
