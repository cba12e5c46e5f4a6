/* Copies the scales and biases beside the moments, so that the kernel that normalises needs no
 * binding for them. A thread takes one channel. */
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

FUNCTION u32 bits_or(STRUCT tensor_job job, u32 slot, STRUCT tensor_operand o, u32 channel,
                     float if_absent)
{
    u32 at = ELEMENT_AT(o, channel % job.args.channels, channel / job.args.channels, 0u, 0u);
    return AS_BITS(IS_GIVEN(o) ? load_value(job, slot, o.form, at) : if_absent);
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 channel = group_index(job.args.first_group) * SET_THREADS + thread_index();
    if (channel < job.args.channels * job.args.groups)
        store_two_words(job, job.args.start + channel,
                        two(bits_or(job, 0u, job.args.scale, channel, 1.0f),
                            bits_or(job, 1u, job.args.bias, channel, 0.0f)));
}
