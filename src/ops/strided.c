#include "ops/strided.h"

#define VALUES_IN_A_TASK 16384 /* enough to be worth waking a thread */

struct tensor_operand kernel_operand(const struct call *c, unsigned slot, const unsigned axes[4],
                                     struct binding *binding)
{
    const struct tensor *t = &c->operands[slot];
    struct tensor_operand o = {.form = TENSOR_FORM(t->type, 0, bind_tensor(c, t, binding))};
    for (unsigned i = 0; i < 4; i++) {
        uint64_t step = axes[i] != NO_AXIS && c->extents[axes[i]] > 1 ? t->steps[axes[i]] : 0;
        o.steps[i] = (u32)(type_is_quantized(t->type) ? type_size(t->type, step) : step);
    }
    return o;
}

bool lies_in_runs(struct tensor_operand o, unsigned along, u32 width)
{
    u32 starts = OFFSET_OF(o.form);
    for (unsigned i = 0; i < 4; i++)
        starts |= i == along ? 0 : o.steps[i];
    return !TYPE_OF(o.form) || (o.steps[along] == 1 && starts % width == 0);
}

struct walk {
    const struct call *c;
    unsigned axes;
    uint64_t count, each;
    position_fn work;
};

static void run_task(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct walk *w = user;
    for (uint64_t i = task * w->each; i < min_u64((task + 1) * w->each, w->count); i++)
        w->work(w->c, call_spot(w->c, w->axes, i, (struct spot){0}), i);
}

void each_position(const struct call *c, unsigned axes, uint64_t values,
                   struct thread_pool *threads, position_fn work)
{
    struct walk walk = {c, axes, call_count(c, axes),
                        divide_up(VALUES_IN_A_TASK, max_u64(values, 1)), work};
    threads_run(threads, divide_up(walk.count, walk.each), MOST_POOL_THREADS, run_task, &walk);
}

pk_status judge_positions(const struct sample *sample, unsigned axes, judge_fn judge)
{
    const struct call *c = &sample->call;
    for (uint64_t i = 0, count = call_count(c, axes); i < count; i++)
        TRY(judge(sample, call_spot(c, axes, i, (struct spot){0}), i));
    return PK_OK;
}
