/* Runs the program of variant r. It is data, so a new height compiles nothing. The sources come
 * from a copy of the registers in shared memory, since a GPU cannot index its own. A stage's four
 * instructions wait for that together. */

#define REGISTER(job, number) SHARED(job, registers, (number)*THREADS + thread_index())

/* Sources become their places in shared memory. A barrier must follow. */
FUNCTION void load_program(JOB job, u32 stages)
{
    for (u32 i = thread_index(); i < STAGE_WORDS * (stages + 1u); i += THREADS) {
        u32 word = WORD(job, constants, PROGRAM + i);
        SHARED(job, program, i) = i % STAGE_WORDS < XOR_MASK_AT ? word % REGISTERS * THREADS : word;
    }
}

FUNCTION u32 apply(JOB job, u32 at, u32 x, u32 y)
{
    u32 mask = SHARED(job, program, at + PRODUCT_MASK_AT);
    x ^= y & SHARED(job, program, at + XOR_MASK_AT);
    u32 turn = y * SHARED(job, program, at + TURN_AT);
    /* In this form, NVIDIA's Vulkan compiler finds the rotation. */
    x = x >> turn % 32u | x << (0u - turn) % 32u;
    return x * ((y & mask) | (~mask & 1u)) +
           (y * SHARED(job, program, at + SIGN_AT) + SHARED(job, program, at + NUMBER_AT));
}

/* `values` are the targets. The other registers come from the hash's state. The stages go two
 * at a time, so `first` and `end` are even. */
FUNCTION u32x4 run_stages(JOB job, u32 first, u32 end, u32x4 values, u32x4 a, u32x4 b,
                          u32x4 older_b)
{
    REGISTER(job, 4u) = a.x, REGISTER(job, 5u) = a.z, REGISTER(job, 6u) = b.x;
    REGISTER(job, 7u) = older_b.x, REGISTER(job, 8u) = older_b.z;
    u32 x[TARGETS], y[TARGETS], sources[TARGETS];
    x[0] = values.x, x[1] = values.y, x[2] = values.z, x[3] = values.w;
    EACH_OF(t, TARGETS)
        sources[t] = SHARED(job, program, first * STAGE_WORDS + SOURCE_AT + t);
    ROLLED
    for (u32 pair = first; pair < end; pair += 2u) {
        EACH_OF(second, 2u) {
            u32 at = (pair + second) * STAGE_WORDS;
            EACH_OF(t, TARGETS)
                REGISTER(job, t) = x[t];
            EACH_OF(t, TARGETS) {
                y[t] = SHARED(job, registers, sources[t] + thread_index());
                sources[t] = SHARED(job, program, at + STAGE_WORDS + SOURCE_AT + t);
            }
            EACH_OF(t, TARGETS)
                x[t] = apply(job, at + t, x[t], y[t]);
        }
    }
    return four(x[0], x[1], x[2], x[3]);
}
