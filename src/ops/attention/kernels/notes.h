/* The notes about the mask, at the start of shared memory. They say which tiles of keys a group may
 * skip. */
#include "ops/attention/kernels/tiles.h"

#define MASK_ROWS_AT_ONCE 8u

/* One unit of each of the tile's rows of the mask, folded: the bits that differ from -infinity, and
 * those that are set. */
FUNCTION u32x2 fold_mask(STRUCT tensor_job job, u32 slot, STRUCT tile t, u32 key, bool in_vectors)
{
    u32 type = TYPE_OF(job.args.mask.form), bytes = TYPE_BYTES(type), kept = 0u, set = 0u;
    u32 dropped = type == TYPE_F32 ? 0xFF800000u : type == TYPE_F16 ? 0xFC00FC00u : 0xFF80FF80u;
    u32 apart = job.args.mask.steps[2] == 0u ? FAMILY(job.args) : 1u;
    u32 rows =
        job.args.mask.steps[2] == 0u && job.args.mask.steps[3] == 0u ? 1u : t.rows + apart - 1u;
    ROLLED
    for (u32 first = 0u; first < rows; first += MASK_ROWS_AT_ONCE * apart) {
        u32 at[MASK_ROWS_AT_ONCE];
        EACH_OF(i, MASK_ROWS_AT_ONCE)
            at[i] = row_start(job, job.args.mask, t, first + i * apart) + key;
        if (in_vectors) {
            EACH_OF(i, MASK_ROWS_AT_ONCE) {
                u32x4 bits = load_four_words(job, slot, at[i] * bytes / 16u);
                kept |= (bits.x ^ dropped) | (bits.y ^ dropped) | (bits.z ^ dropped) |
                        (bits.w ^ dropped);
                set |= bits.x | bits.y | bits.z | bits.w;
            }
        } else {
            EACH_OF(i, MASK_ROWS_AT_ONCE) {
                u32 bits = load_one(job, slot, bytes, at[i]) << (32u - 8u * bytes);
                kept |= bits ^ dropped << (32u - 8u * bytes);
                set |= bits;
            }
        }
    }
    return two(kept, set);
}

/* Every thread of the group calls it. Several may make the same note. */
FUNCTION void survey_mask(STRUCT tensor_job job, u32 slot, STRUCT tile t, u32 threads)
{
    for (u32 i = thread_index(); i < MASK_FLOATS; i += threads)
        SHARED(job)[i] = 0.0f;
    BARRIER();
    u32 width = 16u / TYPE_BYTES(TYPE_OF(job.args.mask.form)), all = t.end - t.first;
    u32 vectors = HAS_MODE(job.args, ATTENTION_MASK_VECTORS) ? all / width : 0u;
    u32 units = HAS_MASK(job.args) ? all - vectors * (width - 1u) : 0u;
    ROLLED
    for (u32 unit = thread_index(); unit < units; unit += threads) {
        u32 key = unit + smaller(unit, vectors) * (width - 1u);
        u32x2 found = fold_mask(job, slot, t, t.first + key, unit < vectors);
        if (found.x != 0u)
            SHARED(job)[key >> t.chunk_log2] = 1.0f;
        if (found.y != 0u)
            SHARED(job)[MASK_CHUNKS + (key >> t.chunk_log2)] = 1.0f;
    }
    BARRIER();
}

/* The first tile from `key` on that the mask keeps anything of. If there is none, it is past the
 * end. */
FUNCTION u32 next_kept(STRUCT tensor_job job, STRUCT tile t, u32 key, u32 width)
{
    while (HAS_MASK(job.args) && key < t.end &&
           SHARED(job)[(key - t.first) >> t.chunk_log2] == 0.0f)
        key += width;
    return key;
}

FUNCTION bool mask_adds(STRUCT tensor_job job, STRUCT tile t, u32 key)
{
    return HAS_MASK(job.args) &&
           SHARED(job)[MASK_CHUNKS + ((key - t.first) >> t.chunk_log2)] != 0.0f;
}
