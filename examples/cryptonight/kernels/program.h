/* Runs the program of variant r. It is data, so a new height compiles nothing. The registers are in
 * shared memory, since a GPU cannot index its own. */

#define REGISTER(job, number) SHARED(job, registers, (number)*THREADS + thread_index())

/* Registers become their places in shared memory. A barrier must follow. */
FUNCTION void load_program(JOB job)
{
    for (u32 i = thread_index(); i < PROGRAM_WORDS; i += THREADS) {
        u32 word = WORD(job, constants, PROGRAM + i);
        SHARED(job, program, i) =
            i % INSTRUCTION_WORDS <= SOURCE_AT ? word % REGISTERS * THREADS : word;
    }
}

FUNCTION u32 apply(JOB job, u32 at, u32 x, u32 y)
{
    u32 mask = SHARED(job, program, at + PRODUCT_MASK_AT);
    x ^= y & SHARED(job, program, at + XOR_MASK_AT);
    return funnel(x, x, y * SHARED(job, program, at + TURN_AT) % 32u) *
               ((y & mask) | (~mask & 1u)) +
           (y * SHARED(job, program, at + SIGN_AT) + SHARED(job, program, at + NUMBER_AT));
}

/* `values` are the registers that it changes. The others come from the hash's state. */
FUNCTION u32x4 run_program(JOB job, u32 length, u32x4 values, u32x4 a, u32x4 b, u32x4 older_b)
{
    REGISTER(job, 0u) = values.x, REGISTER(job, 1u) = values.y;
    REGISTER(job, 2u) = values.z, REGISTER(job, 3u) = values.w;
    REGISTER(job, 4u) = a.x, REGISTER(job, 5u) = a.z, REGISTER(job, 6u) = b.x;
    REGISTER(job, 7u) = older_b.x, REGISTER(job, 8u) = older_b.z;
    u32 target = SHARED(job, program, TARGET_AT), source = SHARED(job, program, SOURCE_AT);
    ROLLED
    for (u32 at = 0u; at < length * INSTRUCTION_WORDS; at += INSTRUCTION_WORDS) {
        u32 place = target + thread_index();
        u32 x = SHARED(job, registers, place), y = SHARED(job, registers, source + thread_index());
        target = SHARED(job, program, at + INSTRUCTION_WORDS + TARGET_AT);
        source = SHARED(job, program, at + INSTRUCTION_WORDS + SOURCE_AT);
        SHARED(job, registers, place) = apply(job, at, x, y);
    }
    return four(REGISTER(job, 0u), REGISTER(job, 1u), REGISTER(job, 2u), REGISTER(job, 3u));
}
