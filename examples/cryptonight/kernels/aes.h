/* A round of AES, from one table in shared memory. The including file says how many COPIES of it
 * lie side by side. With 32, no two threads of a warp need the same bank. */

FUNCTION u32x4 xor_fours(u32x4 a, u32x4 b)
{
    return four(a.x ^ b.x, a.y ^ b.y, a.z ^ b.z, a.w ^ b.w);
}

/* A barrier must follow. */
FUNCTION void load_table(JOB job)
{
    for (u32 i = thread_index(); i < 256u * COPIES; i += THREADS)
        SHARED(job, table, i) = WORD(job, constants, i / COPIES);
}

FUNCTION u32 look_up(JOB job, u32 word, u32 byte)
{
    return SHARED(job, table, (word >> 8u * byte & 255u) * COPIES + thread_index() % COPIES);
}

FUNCTION u32 aes_column(JOB job, u32 first, u32 second, u32 third, u32 fourth)
{
    return look_up(job, first, 0u) ^ rotate_left(look_up(job, second, 1u), 8u) ^
           rotate_left(look_up(job, third, 2u), 16u) ^ rotate_left(look_up(job, fourth, 3u), 24u);
}

FUNCTION u32x4 aes_round(JOB job, u32x4 v, u32x4 key)
{
    return xor_fours(
        key, four(aes_column(job, v.x, v.y, v.z, v.w), aes_column(job, v.y, v.z, v.w, v.x),
                  aes_column(job, v.z, v.w, v.x, v.y), aes_column(job, v.w, v.x, v.y, v.z)));
}
