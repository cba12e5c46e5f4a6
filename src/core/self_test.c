/* The known-answer test of a row: its op's examples, on host memory. */
#include "core/blocks.h"
#include "core/sample.h"

#include <stdlib.h>

double draw_any_word(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                     uint64_t *random)
{
    (void)row, (void)c, (void)slot, (void)index;
    return (int32_t)(u32)random_next(random);
}

static void fill(const struct row *row, const struct call *c, unsigned slot, uint64_t *random)
{
    const struct tensor *t = &c->operands[slot];
    if (type_is_quantized(t->type)) {
        blocks_draw(t->type, t->data.host, tensor_span_bytes(c, t), random);
        return;
    }
    for (uint64_t i = 0, end = type_values(t->type, tensor_span_bytes(c, t)); i < end; i++)
        element_set(t->data.host, t->type, i,
                    c->op->draw ? c->op->draw(row, c, slot, i, random) : small_integer(random));
}

static pk_status try_example(struct track *track, const struct variant *variant, struct call *c,
                             uint64_t *random)
{
    uint64_t starts[MAX_OPERANDS + 1] = {0};
    unsigned count = c->op->operand_count;
    for (unsigned slot = 0; slot < count; slot++)
        starts[slot + 1] =
            starts[slot] + round_up(tensor_span_bytes(c, &c->operands[slot]), VECTOR_BYTES);
    char *memory = malloc(max_u64(starts[count], 1));
    if (!memory)
        return FAIL_HOST_MEMORY();
    for (unsigned slot = 0; slot < count; slot++) {
        if (!c->operands[slot].type)
            continue;
        c->operands[slot].data.host = memory + starts[slot];
        fill(variant->row, c, slot, random);
    }
    struct sample sample;
    sample_start(&sample, c, SIZE_OVERFLOW, *random, SAMPLE_WHOLE);
    sample.is_example = true;
    pk_status status = sample_run(&sample, track, variant, c);
    sample_release(&sample);
    free(memory);
    return status;
}

pk_status variant_self_test(struct track *track, const struct variant *variant, uint64_t seed)
{
    const struct op *op = variant->op;
    if (op->self_test)
        return op->self_test(track, variant, seed);
    for (unsigned i = 0;; i++) {
        struct call c = {.op = op};
        if (op->example && op->example(variant->row, i, track->device, &c))
            TRY(try_example(track, variant, &c, &seed));
        else
            return i ? PK_OK
                     : FAIL(PK_ERROR_UNSUPPORTED, "%s has no known-answer test",
                            variant->row->name);
    }
}
