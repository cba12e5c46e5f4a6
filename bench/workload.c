#include "operation.h"

#include "os/os.h"

#include <stdlib.h>
#include <string.h>

#define FILL_CHUNK (4 * MIB)

void declare_tensor(struct workload *w, unsigned slot, pk_tensor tensor)
{
    w->tensors[slot] = tensor;
    w->size[slot] = reference_bytes(tensor.data.type, reference_span(&tensor));
}

void declare_in_place(struct workload *w, unsigned slot)
{
    declare_tensor(w, slot, w->tensors[SLOT_OUTPUT]);
    w->is_output[slot] = true;
}

pk_tensor placed_tensor(const struct workload *w, const struct placement *p, unsigned slot)
{
    pk_tensor tensor = w->tensors[slot];
    if (tensor.data.type)
        tensor.data = pk_typed(p->at[slot], tensor.data.type);
    return tensor;
}

pk_status workload_alloc(struct workload *w, uint64_t bytes, void *pointer_to_pointer)
{
    void *memory = w->owned_count < COUNT_OF(w->owned) ? os_aligned_alloc(bytes) : NULL;
    if (!memory)
        return FAIL_HOST_MEMORY();
    w->owned[w->owned_count++] = memory;
    memcpy(pointer_to_pointer, &memory, sizeof memory);
    return PK_OK;
}

pk_status workload_alloc_operand(struct workload *w, unsigned slot)
{
    if (w->is_output[slot])
        w->host[slot] = w->host[SLOT_OUTPUT];
    else
        TRY(workload_alloc(w, w->size[slot], &w->host[slot]));
    w->tensors[slot].data.host = w->host[slot];
    return PK_OK;
}

uint64_t workload_bytes(const struct workload *w)
{
    uint64_t bytes = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
        bytes = size_add(bytes, w->size[slot]);
    return bytes;
}

struct demand demand_of_bytes(const struct workload *w, const struct lab_variant *ran)
{
    (void)ran;
    return (struct demand){.bytes = w->amount};
}

pk_status workload_begin(struct workload *w, const struct bench_op *op)
{
    *w = (struct workload){op, .params = calloc(1, op->params_size + 1)};
    return w->params ? PK_OK : FAIL_HOST_MEMORY();
}

pk_status workload_describe(struct workload *w, const struct bench_case *source)
{
    TRY(workload_begin(w, source->op));
    w->source = source;
    TRY(w->op->describe(w, &source->shape));
    if (w->amount == 0)
        w->amount = (double)workload_bytes(w);
    return PK_OK;
}

/* The tasks go round the slots, a chunk at a time. */
static void fill_chunk(void *user, uint64_t task, unsigned worker)
{
    (void)worker;
    const struct workload *w = user;
    unsigned slot = task % SLOT_COUNT;
    uint64_t start = task / SLOT_COUNT * FILL_CHUNK, seed = task, random = random_next(&seed);
    if (slot == SLOT_OUTPUT || start >= w->size[slot])
        return;
    uint64_t bytes = min_u64(FILL_CHUNK, w->size[slot] - start);
    pk_type type = w->tensors[slot].data.type;
    uint64_t each = reference_bytes(type, 1), first = divide_up(start, each);
    if (w->op->fill)
        w->op->fill(w, slot, start, bytes, &random);
    else
        random_elements(&random, (char *)w->host[slot] + first * each, type,
                        (divide_up(start + bytes, each) - first) * reference_block(type), false);
}

pk_status workload_init(struct workload *w, const struct bench_case *source)
{
    TRY(workload_describe(w, source));
    uint64_t chunks = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        if (w->size[slot])
            TRY(workload_alloc_operand(w, slot));
        chunks = max_u64(chunks, divide_up(w->size[slot], FILL_CHUNK));
    }
    os_parallel_for(SLOT_COUNT * chunks, os_cpu_count(), fill_chunk, w);
    return PK_OK;
}

void workload_free(struct workload *w)
{
    if (w->params && w->op->release)
        w->op->release(w);
    free(w->params);
    while (w->owned_count)
        os_aligned_free(w->owned[--w->owned_count]);
}

pk_status workload_verify(struct workload *w, struct accuracy accuracy)
{
    return w->op->judge(w, w->host[SLOT_OUTPUT], accuracy);
}

struct accuracy last_call_accuracy(const pk_context *ctx, const pk_queue *queue)
{
    struct accuracy accuracy = PLAIN_ACCURACY;
    const pk_call_info *call = pk_last_call(queue);
    struct lab_variant ran;
    if (call && lab_find_variant(ctx, call->variant, &ran)) {
        accuracy.dot_products = ran.dot_products;
        accuracy.pairs = ran.pairs;
        accuracy.winograd = ran.winograd;
        accuracy.summation = ran.may_truncate ? SUM_TRUNCATED : SUM_ROUNDED;
    }
    return accuracy;
}

double workload_rate(const struct workload *w, double seconds)
{
    return (case_is_latency(w->source) ? 1 : w->amount * 1e-9) / seconds;
}
