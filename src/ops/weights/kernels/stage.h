/* Copies the activations into the order in which the product's threads read them, as f32 or rounded
 * to i8. A thread takes one strip. */
#include "ops/tensor/kernels/values.h"

#define HALF_TO_FLOAT f16_to_float
#include "ops/blocks/kernels/bytes.h"
#include "ops/blocks/kernels/formats.h"
#include "ops/weights/kernels/rounded.h"

FUNCTION void load_strip(STRUCT tensor_job job, u32 start, u32 number, u32 second,
                         INOUT float values[STRIP_VALUES])
{
    /* Weights that are floats are read one by one, so a piece of them is every so many values. */
    bool in_blocks = IS_QUANTIZED(job.args.type);
    u32 apart = in_blocks ? 1u : divide_up(job.args.k, PIECE_VALUES);
    u32 first = in_blocks ? strip_of(job.args.type, number, second) * STRIP_VALUES
                          : number + second * STRIP_VALUES * apart;
    u32 type = TYPE_OF(job.args.from.form), bits[STRIP_VALUES];
    EACH_OF(i, STRIP_VALUES)
        bits[i] = start + smaller(first + i * apart, job.args.k - 1u) * job.args.from.steps[0];
    if (type == TYPE_F32 && in_blocks && job.args.from.steps[0] == 1u && start % 4u == 0u) {
        EACH_OF(i, 4u) {
            u32x4 some = load_four_words(job, 0u, (start + first) / 4u + i);
            values[4u * i] = AS_FLOAT(some.x), values[4u * i + 1u] = AS_FLOAT(some.y);
            values[4u * i + 2u] = AS_FLOAT(some.z), values[4u * i + 3u] = AS_FLOAT(some.w);
        }
    } else if (type == TYPE_F32) {
        EACH_OF(i, STRIP_VALUES)
            values[i] = AS_FLOAT(load_one(job, 0u, 4u, bits[i]));
    } else {
        EACH_OF(i, STRIP_VALUES)
            bits[i] = load_one(job, 0u, 2u, bits[i]);
        EACH_OF(i, STRIP_VALUES)
            values[i] = type == TYPE_F16 ? f16_to_float(bits[i]) : bf16_to_float(bits[i]);
    }
    EACH_OF(i, STRIP_VALUES)
        values[i] = first + i * apart < job.args.k ? values[i] : 0.0f;
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * WEIGHTS_THREADS + thread_index();
    u32 pieces = divide_up(job.args.k, PIECE_VALUES), second = item % 2u;
    u32 number = item / 2u % pieces, row = item / 2u / pieces, product = row / job.args.m;
    if (product >= job.args.products)
        return;
    float v[STRIP_VALUES];
    load_strip(job,
               ELEMENT_AT(job.args.from, 0u, row % job.args.m, product % job.args.batch,
                          product / job.args.batch),
               number, second, v);
    u32 at = row * PLANES(ROUNDED) * pieces + number;
    if (ROUNDED == 0u) {
        EACH_OF(i, 4u)
            store_four_words(job, at + (4u * second + i) * pieces,
                             four(AS_BITS(v[4u * i]), AS_BITS(v[4u * i + 1u]),
                                  AS_BITS(v[4u * i + 2u]), AS_BITS(v[4u * i + 3u])));
        return;
    }
    STRUCT rounded_strip a = round_strip(v);
    store_four_words(job, at + second * pieces, a.bytes);
    store_two_words(job, 2u * (at + 2u * pieces) + second, two(AS_BITS(a.scale), AS_BITS(a.sum)));
}
