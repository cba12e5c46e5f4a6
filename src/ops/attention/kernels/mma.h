/* Attention's two products on mma.sync; valid as CUDA and OpenCL C. They are done when they return.
 * Turing has instructions of half the size. */
#include "ops/attention/kernels/fragments.h"

#define OVERLAPS false

FUNCTION void multiply_fragments(u32 *d, const u32 *a, const u32 *b)
{
#define MULTIPLY_16(types)                                                                         \
    __asm__("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32"                                  \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
            : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                       \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    if (TYPE == TYPE_BF16) {
        MULTIPLY_16("bf16.bf16");
    } else if (AMPERE) {
        MULTIPLY_16("f16.f16");
    } else {
        EACH_OF(i, 2u)
            __asm__("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
                    " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                    : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
                    : "r"(a[2u * i]), "r"(a[2u * i + 1u]), "r"(b[i]));
    }
}

#define READ_MATRICES(turn, to, from)                                                              \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" turn ".shared.b16 {%0, %1, %2, %3}, [%4];"    \
                     : "=r"((to)[0]), "=r"((to)[1]), "=r"((to)[2]), "=r"((to)[3])                  \
                     : "r"(from))

FUNCTION void start_logits(struct fragments *f, u32 stage)
{
    u32 lane = thread_index() % 32u;
    EACH_OF(s, STRIPS)
        EACH_OF(i, KEYS_AT_ONCE / 2u)
            f->logits[s][i] = 0u;
    EACH_OF(k, SIZE / 16u) {
        u32 at = stage + place_in_stage(lane / 16u * 8u + lane % 8u, 2u * k + lane / 8u % 2u);
        EACH_OF(j, KEYS_AT_ONCE / 16u) {
            u32 keys[4];
            READ_MATRICES("", keys, at + 16u * j * PANEL_ROW_BYTES);
            EACH_OF(i, 2u * STRIPS)
                multiply_fragments(f->logits[i / 2u] + 8u * j + i % 2u * 4u,
                                   f->queries[i / 2u] + 4u * k, keys + i % 2u * 2u);
        }
    }
}

FUNCTION void start_sums(struct fragments *f, u32 stage)
{
    u32 lane = thread_index() % 32u;
    EACH_OF(k, KEYS_AT_ONCE / 16u) {
        EACH_OF(j, SIZE / 16u) {
            u32 values[4];
            READ_MATRICES(".trans", values,
                          stage + place_in_stage(lane % 16u, 2u * j + lane / 16u) +
                              16u * k * PANEL_ROW_BYTES);
            EACH_OF(i, 2u * STRIPS)
                multiply_fragments(f->sums[i / 2u] + 8u * j + i % 2u * 4u,
                                   f->weights[i / 2u] + 4u * k, values + i % 2u * 2u);
        }
    }
}

#define AWAIT_LOGITS(f, pending)
#define AWAIT_SUMS(f)
