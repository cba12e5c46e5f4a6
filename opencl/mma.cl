// The product on the matrix units of NVIDIA's Ampere and later that GEMM and convolution share.
// That driver's compiler takes inline PTX. Sums are held as their bits, since they are floats or
// integers.
//
// A group computes BM x BN outputs, and a warp WM x WN of them, with mma.sync. Shared memory holds
// a ring of STAGES panels, each 128 bytes of k deep, whose vectors are swizzled so that ldmatrix
// meets no bank twice. The next panels are fetched, and the next fragments read, between the
// multiplications. The rows of B are read in an order that leaves each thread with eight
// neighbouring columns.
//
// Rows and columns past the edge are zero, like k past its end: if they repeated the last one,
// every multiprocessor would queue for the same line of the cache.
//
// The including file defines, after mma_panel.cl: struct a_rows, copy_a() and advance_a().

#define COPIES ((BM + BN) / PASS)
#define STAGE_BYTES ((BM + BN) * ROW_BYTES)

#if TYPE == TYPE_F16 || TYPE == TYPE_F32
#define MMA_FORM "m16n8k16.row.col.f32.f16.f16.f32"
#elif TYPE == TYPE_BF16
#define MMA_FORM "m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define MMA_FORM "m16n8k32.row.col.s32.s8.s8.s32"
#endif

struct group {
    struct a_rows a;
    struct matrix_rows b;
    u32 sums[WM / 16][WN / 8][4];
    u32 a_values[2][WM / 16][4], b_values[2][WN / 16][4];
};

INLINE u32 warp_top(void)
{
    return thread_index() / 32 % (BM / WM) * WM;
}

INLINE u32 warp_left(void)
{
    return thread_index() / 32 / (BM / WM) * WN;
}

// A quarter of the next panel.
INLINE void fetch(struct group *group, u32 stage, u32 quarter)
{
#pragma unroll
    for (u32 i = 0; i < COPIES; i++) {
        u32 row = thread_index() / 8 + i * PASS;
        bool of_a = i < BM / PASS;
        u32 swizzle = of_a || PLAIN_B ? row % 8 : row % 2 + row / 8 % 4 * 2;
        u32 to = stage + row * ROW_BYTES + (thread_index() % 8 ^ swizzle) * 16;
        if (i * 4 / COPIES == quarter && of_a)
            copy_a(&group->a, i, to);
        else if (i * 4 / COPIES == quarter && PLAIN_B)
            copy_term(&group->b, i - BM / PASS, to);
        else if (i * 4 / COPIES == quarter)
            copy_row(&group->b, i - BM / PASS, to);
    }
    if (quarter == 3) {
        advance_a(&group->a);
        if (PLAIN_B)
            advance_terms(&group->b);
        else
            advance_rows(&group->b);
        __asm__ volatile("cp.async.commit_group;");
    }
}

// Waits for all but the last `pending` panels.
#define AWAIT_PANELS(pending)                                                                      \
    do {                                                                                           \
        __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");                     \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    } while (0)

INLINE void read_fragments(u32 *to, u32 from)
{
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(from));
}

INLINE void read_turned_fragments(u32 *to, u32 stage, u32 step, u32 j)
{
    u32 lane = thread_index() % 32, vector = warp_left() / 8 + 2 * j + lane / 16;
    u32 row = BM + vector / 8 * 64 + 16 * step + lane % 16;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(stage + row * ROW_BYTES + (vector ^ lane) % 8 * 16));
}

INLINE void read_step(struct group *group, u32 stage, u32 step)
{
    u32 lane = thread_index() % 32;
    u32 a_at = (warp_top() + lane % 16) * ROW_BYTES + ((2 * step + lane / 16) ^ lane % 8) * 16;
    u32 b_row = BM + warp_left() + lane % 8 / 2 * 8 + lane / 16 * 2 + lane % 2;
    u32 b_at = b_row * ROW_BYTES + ((2 * step + lane / 8 % 2) ^ lane % 8) * 16;
#pragma unroll
    for (u32 i = 0; i < WM / 16; i++)
        read_fragments(group->a_values[step % 2][i], stage + a_at + i * 16 * ROW_BYTES);
#pragma unroll
    for (u32 j = 0; j < WN / 16; j++) {
        if (PLAIN_B)
            read_turned_fragments(group->b_values[step % 2][j], stage, step, j);
        else
            read_fragments(group->b_values[step % 2][j],
                           stage + b_at + (j / 2 * 32 + j % 2 * 4) * ROW_BYTES);
    }
}

// 16 x 8 outputs over 32 bytes of k.
INLINE void multiply(u32 *d, const u32 *a, const u32 *b)
{
    __asm__ volatile("mma.sync.aligned." MMA_FORM
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

INLINE void multiply_step(struct group *group, u32 step)
{
#pragma unroll
    for (u32 n = 0; n < WN / 8 * (WM / 16); n++) {
        u32 j = n / (WM / 16), i = j % 2 ? WM / 16 - 1 - n % (WM / 16) : n % (WM / 16);
        multiply(group->sums[i][j], group->a_values[step % 2][i],
                 group->b_values[step % 2][j / 2] + j % 2 * 2);
    }
}

// For f32 in pairs: the first fragments are high halves, and the second low ones. The units
// truncate, so the small products go first, and each block's sum leaves them.
INLINE void multiply_pairs(struct group *group)
{
#pragma unroll
    for (u32 j = 0; j < WN / 8; j++) {
        u32 part[WM / 16][4] = {{0}};
#pragma unroll
        for (u32 n = 0; n < 3 * (WM / 16); n++) {
            u32 turn = n / (WM / 16), i = n % (WM / 16);
            multiply(part[i], group->a_values[turn == 0][i],
                     group->b_values[turn == 1][j / 2] + j % 2 * 2);
        }
#pragma unroll
        for (u32 n = 0; n < 4 * (WM / 16); n++) {
            u32 *sum = &group->sums[n / 4][j][n % 4];
            *sum = as_uint(as_float(*sum) + as_float(part[n / 4][n % 4]));
        }
    }
}

// A plain B leaves a thread two of every eight columns. Each four threads trade those, in two
// rounds, until each has eight neighbours.
INLINE void gather_eights(struct group *group)
{
#pragma unroll
    for (u32 n = 0; n < 2 * WM * WN / 32; n++) {
        u32 bit = 1 + n / (WM * WN / 32), i = n / (WN / 2) % (WM / 16), j = n / 4 % (WN / 8);
        if (j & bit)
            continue;
        u32 *low = &group->sums[i][j][n % 4], *high = &group->sums[i][j + bit][n % 4];
        bool is_upper = thread_index() & bit;
        u32 traded = is_upper ? *low : *high;
        __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(traded) : "r"(bit));
        *low = is_upper ? traded : *low;
        *high = is_upper ? *high : traded;
    }
}

INLINE u32 next_stage(u32 ring, u32 stage)
{
    return stage + STAGE_BYTES == ring + STAGES * STAGE_BYTES ? ring : stage + STAGE_BYTES;
}

INLINE void accumulate(struct group *group, u32 ring, u32 vectors)
{
    u32 reading = ring, writing = ring + (STAGES - 1) * STAGE_BYTES;
#pragma unroll
    for (u32 i = 0; i < 4 * (STAGES - 1); i++)
        fetch(group, ring + i / 4 * STAGE_BYTES, i % 4);
#pragma unroll
    for (u32 i = 0; i < WM * WN / 32; i++)
        group->sums[i / 4 / (WN / 8)][i / 4 % (WN / 8)][i % 4] = 0;
#if TYPE == TYPE_F32
#pragma unroll 1
    for (u32 panel = 0; panel < divide_up(vectors, 8); panel++) {
        AWAIT_PANELS(STAGES - 2);
#pragma unroll
        for (u32 step = 0; step < 4; step += 2) {
            read_step(group, reading, step);
            read_step(group, reading, step + 1);
            fetch(group, writing, step);
            fetch(group, writing, step + 1);
            multiply_pairs(group);
        }
        writing = reading;
        reading = next_stage(ring, reading);
    }
#else
    AWAIT_PANELS(STAGES - 2);
    read_step(group, reading, 0);
#pragma unroll 1
    for (u32 panel = 0; panel < divide_up(vectors, 8); panel++) {
#pragma unroll
        for (u32 step = 0; step < 4; step++) {
            read_step(group, reading, (step + 1) % 4);
            if (step < 3)
                fetch(group, writing, step);
            if (step == 2)
                fetch(group, writing, 3);
            multiply_step(group, step);
            if (step == 2) {
                AWAIT_PANELS(STAGES - 2);
                writing = reading;
                reading = next_stage(ring, reading);
            }
        }
    }
#endif
    AWAIT_PANELS(0);
    if (PLAIN_B)
        gather_eights(group);
}

// A thread's sums are WM / 8 rows of WN / 32 runs of eight.
#define EIGHTS (WM / 8 * (WN / 32))

INLINE u32 row_of_eight(u32 index)
{
    return warp_top() + index / (WN / 32) * 8 + thread_index() % 32 / 4;
}

INLINE u32 column_of_eight(u32 index)
{
    return warp_left() + index % (WN / 32) * 32 + thread_index() % 4 * 8;
}

INLINE uint8 sums_of_eight(const struct group *group, u32 index)
{
    const u32(*d)[4] = group->sums[index / (WN / 32) / 2] + index % (WN / 32) * 4;
    u32 h = index / (WN / 32) % 2 * 2;
    return (uint8)(d[0][h], d[0][h + 1], d[1][h], d[1][h + 1], d[2][h], d[2][h + 1], d[3][h],
                   d[3][h + 1]);
}
