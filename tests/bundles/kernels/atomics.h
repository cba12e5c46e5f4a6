/* Every atomic operation, on shared memory and then on a buffer. */
FUNCTION void run(JOB job)
{
    u32 own = thread_index() + 1u;
    if (own <= 8u)
        SHARED(job, cells, own - 1u) = own == 2u || own == 4u ? ~0u : 0u;
    BARRIER();
    ATOMIC_ADD(SHARED(job, cells, 0u), own);
    ATOMIC_MIN(SHARED(job, cells, 1u), own + 4u);
    ATOMIC_MAX(SHARED(job, cells, 2u), own << 26);
    ATOMIC_AND(SHARED(job, cells, 3u), ~(1u << own % 8u));
    ATOMIC_OR(SHARED(job, cells, 4u), 1u << own % 4u);
    ATOMIC_XOR(SHARED(job, cells, 5u), own);
    /* One thread alone finds the 0. */
    if (ATOMIC_SWAP(SHARED(job, cells, 6u), 9u) == 0u)
        ATOMIC_ADD(WORD(job, results, 8u), 1u);
    if (ATOMIC_SWAP_IF(SHARED(job, cells, 7u), 0u, 7u) == 0u)
        ATOMIC_ADD(WORD(job, results, 9u), 1u);
    BARRIER();
    if (own == 1u) {
        ATOMIC_ADD(WORD(job, results, 0u), SHARED(job, cells, 0u));
        ATOMIC_MIN(WORD(job, results, 1u), SHARED(job, cells, 1u) + group_number(job));
        ATOMIC_MAX(WORD(job, results, 2u), SHARED(job, cells, 2u) + group_number(job));
        ATOMIC_AND(WORD(job, results, 3u), SHARED(job, cells, 3u));
        ATOMIC_OR(WORD(job, results, 4u), SHARED(job, cells, 4u));
        ATOMIC_XOR(WORD(job, results, 5u), SHARED(job, cells, 5u));
        ATOMIC_SWAP(WORD(job, results, 6u), SHARED(job, cells, 6u));
        ATOMIC_SWAP_IF(WORD(job, results, 7u), 1u, SHARED(job, cells, 7u));
    }
}
