/* f32 on the matrix units, as pairs of f16. A call copies A and B into that form, multiplies the
 * copies, and finishes. The README says why the result is as accurate as that of plain f32. */
#include "ops/gemm/gemm.h"

#include "core/sample.h"

/* Each block adds one rounding to a sum. */
#define LONGEST_SUM (PAIRS_BLOCK * SHORT_SUM)

#define LEAST_LANES_LOG2 3
#define TURNED_LANES_LOG2 (PAIRS_THREADS_LOG2 - 3) /* so eight rows fill a sector */
#define NOTE_BYTES (2 * sizeof(u32))

/* For estimates, in passes over the copies or the sums at the rate of the memory. */
#define MAKING_PASSES 1.9
#define TURNED_MAKING_PASSES 4.2
#define FINISH_PASSES 1.7
#define CHUNK_SECONDS 1.5e-6 /* to read the values that a team holds at once, twice */

uint64_t pairs_copy_bytes(uint64_t lines, uint64_t k)
{
    return size_mul(lines, round_up(k, PAIRS_BLOCK) * sizeof(float));
}

uint64_t pairs_notes_bytes(uint64_t lines)
{
    return round_up(lines * NOTE_BYTES, VECTOR_BYTES);
}

static unsigned own_axis(unsigned slot)
{
    return slot == GEMM_A ? GEMM_M : GEMM_N;
}

static bool has_batch(const struct call *g, const struct tensor *t)
{
    return g->extents[GEMM_BATCH] > 1 && t->steps[GEMM_BATCH];
}

static uint64_t count_lines(const struct call *g, unsigned slot)
{
    if (!g->operands[slot].type)
        return 0;
    return g->extents[own_axis(slot)] *
           (has_batch(g, &g->operands[slot]) ? g->extents[GEMM_BATCH] : 1);
}

static unsigned lanes_log2(const struct call *g, unsigned slot)
{
    if (!gemm_is_k_major(&g->operands[slot]))
        return TURNED_LANES_LOG2;
    unsigned log2 = LEAST_LANES_LOG2;
    while (log2 < PAIRS_THREADS_LOG2 && (uint64_t)PAIRS_HELD << log2 < g->extents[GEMM_K])
        log2++;
    return log2;
}

static struct pairs_place bind_input(const struct call *g, unsigned slot, struct binding *binding)
{
    const struct tensor *t = &g->operands[slot];
    return (struct pairs_place){bind_tensor(g, t, binding), (u32)t->steps[own_axis(slot)],
                                (u32)t->steps[GEMM_K],
                                has_batch(g, t) ? (u32)t->steps[GEMM_BATCH] : 0};
}

pk_status pairs_make(struct track *track, const struct variant *variant, const struct call *g,
                     struct place to, uint64_t notes)
{
    struct binding bindings[3];
    struct pairs_input inputs[2];
    uint64_t k = g->extents[GEMM_K], groups[2], lines = 0, most_teams = 1;
    for (unsigned slot = GEMM_A; slot <= GEMM_B; slot++) {
        /* Without a B, A stands in for the groups past the last. */
        unsigned from = g->operands[slot].type ? slot : GEMM_A;
        const struct tensor *t = &g->operands[from];
        inputs[slot] = (struct pairs_input){
            .at = bind_input(g, from, &bindings[slot]),
            .rows = (u32)g->extents[own_axis(from)],
            .lines = (u32)count_lines(g, slot),
            .lanes_log2 = lanes_log2(g, from),
            .aligned = gemm_is_k_major(t) && gemm_is_aligned(g, t) && k % 4 == 0,
        };
        uint64_t teams = PAIRS_THREADS >> inputs[slot].lanes_log2;
        groups[slot] = divide_up(inputs[slot].lines, teams);
        most_teams = max_u64(most_teams, teams);
        lines += inputs[slot].lines;
    }
    bindings[2] = (struct binding){to.buffer, to.offset, notes + pairs_notes_bytes(lines)};
    struct pairs_make_args args = {.first_groups = (u32)groups[GEMM_A],
                                   .k = (u32)k,
                                   .notes = (u32)(notes / NOTE_BYTES),
                                   .first = inputs[GEMM_A],
                                   .second = inputs[GEMM_B]};
    return variant_launch(track, variant, GEMM_KERNEL_PACK, groups[GEMM_A] + groups[GEMM_B],
                          16.0 * (double)(most_teams * k), &args, bindings);
}

static double making_seconds(const struct call *g, const struct device *device)
{
    uint64_t k = g->extents[GEMM_K], chunks = 0;
    double bytes = 0;
    for (unsigned slot = GEMM_A; slot <= GEMM_B && g->operands[slot].type; slot++) {
        chunks = max_u64(chunks, divide_up(k, (uint64_t)PAIRS_HELD << lanes_log2(g, slot)));
        bytes += (double)pairs_copy_bytes(count_lines(g, slot), k) *
                 (gemm_is_k_major(&g->operands[slot]) ? MAKING_PASSES : TURNED_MAKING_PASSES);
    }
    return launch_seconds(device) +
           fmax(memory_seconds(device, bytes), (double)chunks * CHUNK_SECONDS);
}

/* The sums wait in C for their finish, if it is not read and has whole vectors. */
static bool has_sums_in_c(const struct call *g)
{
    return !g->reads_output && g->extents[GEMM_N] % 4 == 0 && gemm_is_aligned(g, call_output(g));
}

static uint64_t all_lines(const struct call *g)
{
    return count_lines(g, GEMM_A) + count_lines(g, GEMM_B);
}

static uint64_t scratch_bytes(const struct call *g)
{
    return pairs_copy_bytes(all_lines(g), g->extents[GEMM_K]) + pairs_notes_bytes(all_lines(g)) +
           (has_sums_in_c(g) ? 0 : gemm_sums_bytes(g, 1));
}

/* The copies alone are as large as the inputs, so calls often run in parts. */
static double estimate(const struct row *row, struct call g, const struct device *device)
{
    uint64_t budget = gemm_scratch_budget(row, &g), parts = 1;
    for (uint64_t *extents = g.extents;; parts *= 2) {
        unsigned axis = extents[GEMM_K] > LONGEST_SUM        ? GEMM_K
                        : extents[GEMM_BATCH] > 1            ? GEMM_BATCH
                        : extents[GEMM_M] >= extents[GEMM_N] ? GEMM_M
                                                             : GEMM_N;
        if ((axis != GEMM_K && scratch_bytes(&g) <= budget) || extents[axis] <= 1)
            break;
        extents[axis] = divide_up(extents[axis], 2);
    }
    double copies = (double)pairs_copy_bytes(all_lines(&g), g.extents[GEMM_K]);
    double sums = (double)gemm_sums_bytes(&g, 1);
    return (double)parts * (making_seconds(&g, device) + launch_seconds(device) +
                            product_moving_seconds(row, gemm_size(&g), copies + sums, device) +
                            pass_seconds(device, FINISH_PASSES * sums)) -
           launch_seconds(device);
}

struct gemm_steps pairs_plan_steps(const struct row *row, const struct call *g,
                                   const struct device *device)
{
    return (struct gemm_steps){.packs = {true, true},
                               .through_sums = !has_sums_in_c(g),
                               .splits = 1,
                               .depth = g->extents[GEMM_K],
                               .longest = LONGEST_SUM,
                               .scratch_bytes = scratch_bytes(g),
                               .seconds = estimate(row, *g, device)};
}

static pk_status finish(struct track *track, const struct variant *variant, const struct call *g,
                        const struct tensor *sums, struct place notes)
{
    struct product size = gemm_size(g);
    struct binding bindings[6];
    u32 skip = 0;
    bindings[1] = bind_place(notes, pairs_notes_bytes(all_lines(g)), &skip);
    struct pairs_finish_args args = {
        .m = (u32)size.m,
        .n = (u32)size.n,
        .k = (u32)size.k,
        .batch = (u32)size.batch,
        .sums_offset = bind_tensor(g, sums, &bindings[0]),
        .sums_step_m = (u32)sums->steps[GEMM_M],
        .sums_step_batch = (u32)sums->steps[GEMM_BATCH],
        .notes = (u32)(skip / NOTE_BYTES),
        .a = bind_input(g, GEMM_A, &bindings[2]),
        .b = bind_input(g, GEMM_B, &bindings[3]),
        .c = gemm_describe_output(g, bindings + 4),
    };
    uint64_t groups =
        size.batch * divide_up(size.m, PAIRS_TILE_M) * divide_up(size.n, PAIRS_TILE_N);
    /* As if every sum were in doubt. */
    return variant_launch(track, variant, GEMM_KERNEL_FINISH, groups,
                          PAIRS_TILE_M * PAIRS_TILE_N / 2.0 * (double)(size.k + PAIRS_BLOCK), &args,
                          bindings);
}

pk_status pairs_take_steps(struct track *track, const struct variant *variant, const struct call *g)
{
    struct product size = gemm_size(g);
    uint64_t copies = pairs_copy_bytes(all_lines(g), size.k);
    struct place place;
    TRY(scratch_take(track, copies + pairs_notes_bytes(all_lines(g)), &place));
    TRY(pairs_make(track, variant, g, place, copies));

    struct call product;
    size.k = round_up(size.k, PAIRS_BLOCK);
    gemm_start(&product, size);
    for (unsigned slot = GEMM_A; slot <= GEMM_B; slot++) {
        uint64_t step = has_batch(g, &g->operands[slot]) ? g->extents[own_axis(slot)] * size.k : 0;
        product.operands[slot] = gemm_matrix(PK_TYPE_F32, GEMM_K, own_axis(slot), size.k, step);
        product.operands[slot].data.place = place;
        place.offset += pairs_copy_bytes(count_lines(g, slot), size.k);
    }
    struct tensor *sums = &product.operands[GEMM_C];
    *sums = *call_output(g);
    if (!has_sums_in_c(g)) {
        *sums = tensor_laid(g, PK_TYPE_F32, (unsigned[]){GEMM_N, GEMM_M, GEMM_BATCH}, 3, true);
        TRY(tensor_take_scratch(track, g, sums));
    }
    TRY(gemm_multiply(track, variant, &product,
                      (struct gemm_steps){.splits = 1, .depth = size.k, .longest = size.k}));
    return finish(track, variant, g, sums, place);
}

/* One input needs its low halves. Its first terms meet zeros, and are so large in two of its lines
 * that the low halves of the one are subnormal, and the sums of the other in doubt. */
double pairs_draw(bool has_low_halves, uint64_t line, uint64_t k, uint64_t *random)
{
    if (k)
        return small_integer(random) * (has_low_halves ? 1 + 0x1p-12 : 1);
    return !has_low_halves ? 0 : line == 0 ? 0x1p26 : line == 1 ? 0x1p60 : 1;
}
