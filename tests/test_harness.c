/* What the conformance suite holds against any operation: a copy between matrices with gaps, which
 * writes one more byte on request. */
#include "support.h"

#include "operation.h"

#include <string.h>

static struct {
    unsigned slot;
    int64_t byte; /* from the operand's start */
    bool wanted;
} stray;

static pk_status draw(struct trial *t, struct workload *w)
{
    pk_tensor matrix = {.data.type = PK_TYPE_F32, .rank = 2, .shape = {3, 2}, .strides = {4, 1}};
    declare_tensor(w, SLOT_FIRST, matrix);
    declare_tensor(w, SLOT_OUTPUT, matrix);
    t->summation = SUM_EXACT;
    return PK_OK;
}

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    TRY(pk_convert(p->queue, placed_tensor(w, p, SLOT_OUTPUT), placed_tensor(w, p, SLOT_FIRST)));
    pk_operand target = p->at[stray.slot];
    if (!stray.wanted)
        return PK_OK;
    target.offset += stray.byte;
    return pk_copy(p->queue, target, pk_host("x"), 1);
}

/* The gaps of both hold the same. */
static pk_status judge(struct workload *w, const void *found, struct accuracy accuracy)
{
    (void)accuracy;
    bool same = memcmp(found, w->host[SLOT_FIRST], w->size[SLOT_FIRST]) == 0;
    return same ? PK_OK : FAIL(PK_ERROR_WRONG_RESULT, "the copy differs");
}

static pk_status attempt(pk_context *ctx, uint64_t seed)
{
    static const struct check_part part = {"copy", .draw = draw};
    static const struct bench_op op = {
        .operands = {"x", NULL, "y"}, .enqueue = enqueue, .judge = judge};
    struct trial t = {.ctx = ctx, .queue = pk_default_queue(ctx), .random = seed};
    return trial_attempt(&t, &op, &part);
}

static void a_right_call_passes_wherever_it_is_placed(void **state)
{
    stray.wanted = false;
    for (uint64_t seed = 0; seed < 50; seed++)
        assert_ok(attempt(*state, seed));
}

static void any_stray_byte_is_named(void **state)
{
    const struct {
        unsigned slot;
        int64_t byte;
        const char *words;
    } strays[] = {{SLOT_OUTPUT, -1, "the guard bytes around y were written"},
                  {SLOT_OUTPUT, 12, "y[3], in a gap, was written"},
                  {SLOT_OUTPUT, 16, "the copy differs"},
                  {SLOT_FIRST, 0, "the input x was written"},
                  {SLOT_FIRST, -1, "the input x was written"}};
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        stray.slot = strays[i].slot, stray.byte = strays[i].byte, stray.wanted = true;
        assert_fails(attempt(*state, 1), PK_ERROR_WRONG_RESULT, strays[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_right_call_passes_wherever_it_is_placed),
        cmocka_unit_test(any_stray_byte_is_named),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
