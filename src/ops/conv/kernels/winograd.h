/* The three transforms of Winograd's F(SIDE x SIDE, 3x3); the products between them are a batched
 * GEMM. A thread takes one channel of one filter or tile as a square in registers, and transforms
 * its columns and then its rows. A tile whose outputs cannot be trusted is summed again directly,
 * by the threads that would have stored them.
 *
 * Pairs need the largest of a tile's points before any is stored. So the input is transformed
 * twice: once only to measure it, and again as WINOGRAD_PAIRS. That moves fewer bytes than a copy
 * would.
 *
 * The including file gives load_*() and store_*() on the bindings. */
#include "ops/conv/kernels/winograd_lines.h"
#include "ops/conv/kernels/winograd_place.h"

#include "ops/conv/kernels/winograd_levels.h"
#include "ops/conv/kernels/winograd_store.h"
#include "ops/gemm/kernels/pairs.h"

#define FROM (STAGE == WINOGRAD_FILTER ? 3u : PATCH)
#define TO (STAGE == WINOGRAD_OUTPUT ? SIDE : PATCH)

FUNCTION void transform_columns(INOUT float square[7][7])
{
    EACH_OF(s, FROM) {
        float line[7];
        EACH_OF(r, FROM)
            line[r] = square[r][s];
        transform_line(STAGE, SIDE, line);
        EACH_OF(r, TO)
            square[r][s] = line[r];
    }
}

FUNCTION void transform_square(INOUT float square[7][7])
{
    transform_columns(square);
    EACH_OF(r, TO)
        transform_line(STAGE, SIDE, square[r]);
}

FUNCTION float largest_point(float square[7][7])
{
    float largest = 0.0f;
    EACH_OF(i, PATCH * PATCH)
        largest = LARGER(largest, ABSOLUTE(square[i / PATCH][i % PATCH]));
    return largest;
}

FUNCTION void transform_and_store(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    if (!p.exists)
        return;
    transform_columns(square);
    EACH_OF(r, TO) {
        transform_line(STAGE, SIDE, square[r]);
        EACH_OF(s, TO)
            store_point(job, p.transformed, (r * TO + s) * job.args.point_step, square[r][s]);
    }
}

FUNCTION void transform_filter(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    bool turned = has_form(job.args.y, FORM_TURNED_WEIGHTS);
    EACH_OF(r, 3u)
        load_taps(job, turned ? p.channel : p.image, turned ? p.image : p.channel, r, square[r]);
    transform_and_store(job, p, square);
}

FUNCTION void transform_input(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    EACH_OF(r, PATCH)
        load_pixels(job, p, p.channel, r, square[r]);
    u32 words[LEVEL_WORDS];
    measure_windows(square, words);
    if (IN_PAIRS != 0u) {
        transform_square(square);
        words[WINDOW_WORDS] = exponent_of(largest_point(square));
    }
    share_levels(job, p, words);
    if (IN_PAIRS == 0u)
        transform_and_store(job, p, square);
    BARRIER();
    store_team_levels(job, p);
}

/* As gemm/kernels/pairs.h says. The high half is rounded by its bits, so that no compiler can skip
 * that. */
FUNCTION void transform_to_pairs(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    share_tile_levels(job, p);
    EACH_OF(r, PATCH)
        load_pixels(job, p, p.channel, r, square[r]);
    BARRIER();
    if (!p.exists)
        return;
    float scale = scale_for_pairs(larger(level_of_points(job, p), LOWEST_LEVEL));
    u32 at = 2u * p.transformed - p.channel % PAIRS_BLOCK;
    transform_square(square);
    EACH_OF(i, PATCH * PATCH) {
        float scaled = square[i / PATCH][i % PATCH] * scale;
        float high = AS_FLOAT((AS_BITS(scaled) + 0x1000u) & 0xFFFFE000u);
        store_pair(job, at, 2u * i * job.args.point_step, high, scaled - high);
    }
}

/* A row of taps at a time: a whole channel would double the registers of every thread. */
FUNCTION void sum_directly(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    EACH_OF(i, WINDOWS)
        square[i / SIDE][i % SIDE] = 0.0f;
    ROLLED
    for (u32 channel = 0u; channel < job.args.channels; channel++) {
        ROLLED
        for (u32 k = 0u; k < 3u; k++) {
            float taps[7], pixels[7];
            load_taps(job, p.channel, channel, k, taps);
            EACH_OF(r, SIDE) {
                load_pixels(job, p, channel, r + k, pixels);
                EACH_OF(s, SIDE)
                    square[r][s] +=
                        taps[0] * pixels[s] + taps[1] * pixels[s + 1u] + taps[2] * pixels[s + 2u];
            }
        }
    }
}

/* Undoes the scaling of pairs. False if what they have lost is over four roundings of the largest
 * point. Nobody has counted the tile's losses, so each term of a sum is taken to have lost the most
 * that it can. */
FUNCTION bool scale_points(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    u32 level = level_of_points(job, p);
    u32 both = larger(level, LOWEST_LEVEL) + FILTER_NOTES(job)[2u * p.channel];
    float losses = PICK(level == 0u, NOTHING_TO_LOSE, GREATEST_LOSS * TO_FLOAT(job.args.channels)) +
                   AS_FLOAT(FILTER_NOTES(job)[2u * p.channel + 1u]);
    float largest = largest_point(square);
    EACH_OF(i, PATCH * PATCH)
        square[i / PATCH][i % PATCH] = scale_back(both, square[i / PATCH][i % PATCH]);
    return !is_in_doubt(both, losses, MARGIN_OF_ONE_ROUNDING / 4.0f, largest);
}

FUNCTION void transform_output(STRUCT winograd_job job, STRUCT place p, INOUT float square[7][7])
{
    share_tile_levels(job, p); /* first, or the two would need their registers at once */
    EACH_OF(i, PATCH * PATCH)
        square[i / PATCH][i % PATCH] = load_point(job, p.transformed, i * job.args.point_step);
    float bias = load_channel_bias(job, p.channel), all = 0.0f;
    BARRIER();
    if (!p.exists)
        return;
    bool is_sure = IN_PAIRS == 0u || scale_points(job, p, square);
    transform_columns(square);
    EACH_OF(r, SIDE) {
        transform_line(STAGE, SIDE, square[r]);
        float row = square[r][0];
        EACH_OF(s, SIDE - 1u)
            row += square[r][s + 1u];
        all += row;
    }

    /* NaN, infinity and an overflow within the transforms all reach the sum of the outputs. */
    u32 verdict = judge_tile(job, p);
    if (verdict == UNEVEN_TILE || !is_finite(all) || !is_sure) {
        sum_directly(job, p, square);
    } else if (verdict != 0u) {
        EACH_OF(i, WINDOWS)
            square[i % SIDE][i / SIDE] =
                PICK((verdict & 1u << i) != 0u, 0.0f, square[i % SIDE][i / SIDE]);
    }

    store_tile(job, p, bias, square);
}

FUNCTION void run(STRUCT winograd_job job)
{
    STRUCT place p = find_place(job);
    float square[7][7];
    if (STAGE == WINOGRAD_FILTER)
        transform_filter(job, p, square);
    else if (STAGE == WINOGRAD_INPUT)
        transform_input(job, p, square);
    else if (STAGE == WINOGRAD_PAIRS)
        transform_to_pairs(job, p, square);
    else
        transform_output(job, p, square);
}
