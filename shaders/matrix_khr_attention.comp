#version 450
// Attention on VK_KHR_cooperative_matrix. A subgroup takes OWN_ROWS rows, whose queries, logits and
// sums stay in its matrices. The group's keys and values wait in registers while the ones before
// them are used.
//
// The extension does not say which element of a matrix an invocation holds, so whatever depends on
// the row or the key goes through shared memory. That includes the largest logit of a row, which is
// brought up to date only when a weight would outgrow MOST_RISE.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include "common.glsl"

#include "ops/attention/args.h"
#define JOB_ARGS attention_args
#define JOB_NAME kernel_is_matrix_khr_attention
#define INPUTS 6
#include "tensor.glsl"

layout(constant_id = 1) const uint SIZE = 64;
layout(constant_id = 2) const uint SUBGROUPS = 4;
layout(constant_id = 3) const uint KEYS_AT_ONCE = 32;
layout(constant_id = 9) const uint M = 16;
layout(constant_id = 10) const uint N = 16;
layout(constant_id = 11) const uint K = 16;
layout(constant_id = 12) const uint LANES = 32;

const uint QUERIES = 0, KEYS = 1, VALUES = 2, MASK = 3, SLOPES = 4, LENGTHS = 5;
const uint OWN_ROWS = 16;
const uint DOWN = OWN_ROWS / M, VECTORS = SIZE / 8, PITCH = VECTORS + 1,
           STAGE = KEYS_AT_ONCE * PITCH;
const uint COPIES = (KEYS_AT_ONCE * VECTORS + SUBGROUPS * LANES - 1) / (SUBGROUPS * LANES);
const uint OWN_PITCH = KEYS_AT_ONCE / 4 + 1, ACROSS = KEYS_AT_ONCE / N, WIDTH = SIZE / N;
const uint ROUNDS = (M * N / 4 + LANES - 1) / LANES; // to store a matrix
// Lavapipe takes a subgroup's barrier for the group's, so there none may skip what another does.
const bool IN_STEP = LANES == 8;
const float MOST_RISE = 8; // as a power of two

shared float shared_memory[MASK_FLOATS];
shared uvec4 stages[2 * STAGE];
shared uvec4 own_rows[SUBGROUPS * OWN_ROWS * OWN_PITCH];

#include "ops/tensor/kernels/values.h"

#include "ops/attention/kernels/notes.h"

#define job the_job
#define Floats coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define Halves coopmat<float16_t, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
// With length() as the bound, NVIDIA's compiler keeps the matrices in memory.
#define EACH_ELEMENT(e) EACH_OF(e, M * N / LANES)
#define EACH_LANE(i, count) for (uint i = gl_SubgroupInvocationID; (i) < (count); (i) += LANES)

tile t;
Left queries[DOWN * SIZE / K];
Floats sums[DOWN * WIDTH], logits[DOWN * ACROSS], tops[DOWN], totals[DOWN];
uvec4 held[2 * COPIES];

uint own(uint row)
{
    return (gl_SubgroupID * OWN_ROWS + row) * OWN_PITCH;
}

void meet()
{
    subgroupMemoryBarrierShared();
    subgroupBarrier();
}

void fetch(uint first)
{
    EACH_OF(i, 2 * COPIES) {
        uint item = i % COPIES * THREADS + thread_index(), key = first + item / VECTORS;
        uint vector = item % VECTORS,
             size = i < COPIES ? HEAD_SIZE(job.args) : VALUE_SIZE(job.args);
        cache_operand o = i < COPIES ? job.args.k : job.args.v;
        held[i] = uvec4(0);
        if (key < t.end && 8 * vector < size)
            held[i] = load_four_words(job, i < COPIES ? KEYS : VALUES,
                                      (cache_start(o, t) + key * o.steps[2]) / 16 + vector);
    }
}

void commit()
{
    EACH_OF(i, 2 * COPIES) {
        uint item = i % COPIES * THREADS + thread_index();
        if (item < KEYS_AT_ONCE * VECTORS)
            stages[i / COPIES * STAGE + item / VECTORS * PITCH + item % VECTORS] = held[i];
    }
}

uvec4 eight_of_query(uint start, uint column)
{
    if (column >= HEAD_SIZE(job.args))
        return uvec4(0);
    if (TYPE_OF(job.args.q.form) == TYPE_F16)
        return load_four_words(job, QUERIES, (start + column) / 8);
    vec4 low = uintBitsToFloat(load_four_words(job, QUERIES, (start + column) / 4));
    vec4 high = uintBitsToFloat(load_four_words(job, QUERIES, (start + column) / 4 + 1));
    return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy),
                 packHalf2x16(high.zw));
}

// 32 columns at a time, through the subgroup's own rows.
void load_queries()
{
    const uint EACH = (4 * OWN_ROWS + LANES - 1) / LANES;
    uvec4 eights[SIZE / 32 * EACH];
    EACH_OF(i, EACH) {
        uint item = i * LANES + gl_SubgroupInvocationID;
        uint start = row_start(job, job.args.q, t, gl_SubgroupID * OWN_ROWS + item / 4 % OWN_ROWS);
        EACH_OF(part, SIZE / 32)
            eights[part * EACH + i] = eight_of_query(start, 32 * part + item % 4 * 8);
    }
    EACH_OF(part, SIZE / 32) {
        EACH_OF(i, EACH) {
            uint item = i * LANES + gl_SubgroupInvocationID;
            if (item < 4 * OWN_ROWS)
                own_rows[own(item / 4) + item % 4] = eights[part * EACH + i];
        }
        meet();
        EACH_OF(i, DOWN * 32 / K)
            coopMatLoad(queries[(part * 32 / K + i / DOWN) * DOWN + i % DOWN], own_rows,
                        own(i % DOWN * M) + i / DOWN * K / 8, OWN_PITCH, BY_ROWS);
        meet();
    }
}

void find_logits()
{
    EACH_OF(i, DOWN * ACROSS)
        logits[i] = Floats(0);
    EACH_OF(k, SIZE / K) {
        EACH_OF(j, ACROSS) {
            Right keys;
            coopMatLoad(keys, stages, j * N * PITCH + k * K / 8, PITCH,
                        gl_CooperativeMatrixLayoutColumnMajor);
            EACH_OF(i, DOWN)
                logits[j * DOWN + i] =
                    coopMatMulAdd(queries[k * DOWN + i], keys, logits[j * DOWN + i]);
        }
    }
}

float finish_logit(float logit, uint row, uint key, bool adds, float slope)
{
    logit *= job.args.scale * LOG2_E;
    if (job.args.soft_cap != 0)
        logit = capped(job, logit);
    if (adds)
        logit = with_mask(logit, slope,
                          load_value(job, MASK, job.args.mask.form,
                                     row_start(job, job.args.mask, t, row) + min(key, t.end - 1)));
    if (has_distances(job))
        logit -= slope * abs(float(key) - position_of(job, t, row));
    return key < min(limit_of(job, t, row), t.end) ? logit : DROPPED;
}

// Gives what the logits must still be multiplied by. Most tiles need nothing else.
float finish_logits(uint first, uint seen_by_all)
{
    bool adds = mask_adds(job, t, first);
    if (!adds && !has_distances(job) && job.args.soft_cap == 0 && job.args.scale > 0 &&
        first + KEYS_AT_ONCE <= seen_by_all)
        return job.args.scale * LOG2_E;
    EACH_OF(i, DOWN * ACROSS)
        coopMatStore(logits[i], own_rows, own(i % DOWN * M) + i / DOWN * N / 4, OWN_PITCH, BY_ROWS);
    meet();
    ROLLED
    EACH_LANE(i, OWN_ROWS * KEYS_AT_ONCE / 4) {
        uint row = gl_SubgroupID * OWN_ROWS + i % OWN_ROWS, at = own(i % OWN_ROWS) + i / OWN_ROWS;
        float slope = load_slope(job, SLOPES, head_of(job, t, row));
        vec4 some = uintBitsToFloat(own_rows[at]);
        EACH_OF(j, 4)
            some[j] = finish_logit(some[j], row, first + i / OWN_ROWS * 4 + j, adds, slope);
        own_rows[at] = floatBitsToUint(some);
    }
    meet();
    EACH_OF(i, DOWN * ACROSS)
        coopMatLoad(logits[i], own_rows, own(i % DOWN * M) + i / DOWN * N / 4, OWN_PITCH, BY_ROWS);
    meet();
    return 1;
}

// Gives every element the largest of its row, or the row's sum.
Floats fold_rows(Floats values, bool largest)
{
    coopMatStore(values, own_rows, own(0), OWN_PITCH, BY_ROWS);
    meet();
    EACH_LANE(row, M) {
        vec4 some = uintBitsToFloat(own_rows[own(row)]);
        UNROLL
        for (uint i = 1; i < N / 4; i++) {
            vec4 more = uintBitsToFloat(own_rows[own(row) + i]);
            some = largest ? max(some, more) : some + more;
        }
        float folded = largest ? max(max(some.x, some.y), max(some.z, some.w))
                               : some.x + some.y + some.z + some.w;
        EACH_OF(i, N / 4)
            own_rows[own(row) + i] = uvec4(floatBitsToUint(folded));
    }
    meet();
    coopMatLoad(values, own_rows, own(0), OWN_PITCH, BY_ROWS);
    meet();
    return values;
}

// 2 to the power of factor * values - less.
Floats powers(Floats values, float factor, Floats less)
{
    EACH_ELEMENT(e)
        values[e] = exp2(fma(values[e], factor, -less[e]));
    return values;
}

void follow_tops(uint i, float factor)
{
    Floats was = tops[i], top = logits[i];
    EACH_OF(j, ACROSS - 1) {
        Floats some = logits[(j + 1) * DOWN + i];
        EACH_ELEMENT(e)
            top[e] = max(top[e], some[e]);
    }
    float rise = 0;
    EACH_ELEMENT(e)
        rise = max(rise, fma(top[e], factor, -was[e]));
    if (!IN_STEP && !subgroupAny(rise > MOST_RISE))
        return;
    EACH_ELEMENT(e)
        top[e] = max(was[e], top[e] * factor);
    top = fold_rows(top, true);
    Floats factors = powers(was, 1, top);
    tops[i] = top; // only now, since in Mesa 26 that changes `was` too
    totals[i] = totals[i] * factors;
    EACH_OF(j, WIDTH)
        sums[j * DOWN + i] = sums[j * DOWN + i] * factors;
}

void add_values(float factor)
{
    EACH_OF(i, DOWN * ACROSS) {
        Floats some = powers(logits[i], factor, tops[i % DOWN]);
        totals[i % DOWN] += some;
        coopMatStore(Halves(some), own_rows, own(i % DOWN * M) + i / DOWN * N / 8, OWN_PITCH,
                     BY_ROWS);
    }
    meet();
    EACH_OF(k, KEYS_AT_ONCE / K) {
        Left weights[DOWN];
        EACH_OF(i, DOWN)
            coopMatLoad(weights[i], own_rows, own(i * M) + k * K / 8, OWN_PITCH, BY_ROWS);
        EACH_OF(j, WIDTH) {
            Right values;
            coopMatLoad(values, stages, STAGE + k * K * PITCH + j * N / 8, PITCH, BY_ROWS);
            EACH_OF(i, DOWN)
                sums[j * DOWN + i] = coopMatMulAdd(weights[i], values, sums[j * DOWN + i]);
        }
    }
}

// A matrix goes to N columns of y, or of the rows' records, in runs of four.
void store_matrix(Floats values, uint i, uint left, uint count, uint starts[ROUNDS])
{
    coopMatStore(values, own_rows, own(0), OWN_PITCH, BY_ROWS);
    meet();
    EACH_OF(turn, starts.length()) {
        uint item = turn * LANES + gl_SubgroupInvocationID, row = item / (N / 4),
             column = item % (N / 4) * 4;
        if (row >= M || gl_SubgroupID * OWN_ROWS + i * M + row >= t.rows || column >= count)
            continue;
        uvec4 bits = own_rows[own(row) + column / 4];
        vec4 some = uintBitsToFloat(bits);
        uint at = (starts[turn] + left + column) / 4;
        if (HAS_MODE(job.args, ATTENTION_PARTIAL) || TYPE_OF(job.args.y.form) == TYPE_F32)
            store_four_words(job, at, bits);
        else
            store_two_words(job, at,
                            uvec2(round_two(job, true, TYPE_F16, some.x, some.y),
                                  round_two(job, true, TYPE_F16, some.z, some.w)));
    }
    meet();
}

// The largest logit and the sum of the weights, into the records of M rows.
void store_notes(uint i, Floats total)
{
    coopMatStore(tops[i], own_rows, own(0), OWN_PITCH, BY_ROWS);
    coopMatStore(total, own_rows, own(0) + N / 4, OWN_PITCH, BY_ROWS);
    meet();
    EACH_LANE(lane, M) {
        uint row = gl_SubgroupID * OWN_ROWS + i * M + lane;
        if (row < t.rows)
            store_four_words(job, record_of(job, t, row) + VALUE_SIZE(job.args) / 4,
                             uvec4(own_rows[own(lane)].x, own_rows[own(lane) + N / 4].x, 0, 0));
    }
    meet();
}

void store_rows(uint i)
{
    bool partial = HAS_MODE(job.args, ATTENTION_PARTIAL);
    uint size = VALUE_SIZE(job.args), starts[ROUNDS];
    EACH_OF(turn, starts.length()) {
        uint row =
            gl_SubgroupID * OWN_ROWS + i * M + (turn * LANES + gl_SubgroupInvocationID) / (N / 4);
        starts[turn] = partial ? 4 * record_of(job, t, row) : row_start(job, job.args.y, t, row);
    }
    Floats total = fold_rows(totals[i], false), factors = total;
    if (partial)
        store_notes(i, total);
    EACH_ELEMENT(e)
        factors[e] = partial ? 1 : 1 / total[e];
    EACH_OF(j, WIDTH) {
        Floats some = sums[j * DOWN + i] * factors;
        EACH_ELEMENT(e)
            some[e] = total[e] == 0 ? 0 : some[e];
        store_matrix(some, i, j * N, size - min(j * N, size), starts);
    }
}

void main()
{
    t = place_rows(job, OWN_ROWS * SUBGROUPS);
    t = place_keys(job, t, load_length(job, LENGTHS, t.batch), KEYS_AT_ONCE);
    if (HAS_MASK(job.args))
        survey_mask(job, MASK, t, THREADS);
    uint key = next_kept(job, t, t.first, KEYS_AT_ONCE),
         seen_by_all = min(limit_of(job, t, 0), t.end);
    fetch(key);
    load_queries();
    EACH_OF(i, DOWN) {
        tops[i] = Floats(LEAST_LOGIT);
        totals[i] = Floats(0);
    }
    EACH_OF(i, DOWN * WIDTH)
        sums[i] = Floats(0);
    ROLLED
    while (key < t.end) {
        uint next = next_kept(job, t, key + KEYS_AT_ONCE, KEYS_AT_ONCE);
        commit();
        barrier();
        fetch(next);
        if (IN_STEP || gl_SubgroupID * OWN_ROWS < t.rows) {
            find_logits();
            float factor = finish_logits(key, seen_by_all);
            EACH_OF(i, DOWN)
                follow_tops(i, factor);
            add_values(factor);
        }
        barrier();
        key = next;
    }
    EACH_OF(i, DOWN)
        store_rows(i);
}
