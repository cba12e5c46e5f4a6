/* Winograd's transforms spread each input over its whole tile, and rely on it cancelling where it
 * does not belong. What is left is about 1e-6 of the tile's largest input, which ruins an output
 * whose own window holds far smaller ones. These functions find such tiles.
 *
 * A window's level is the largest exponent in it, over all channels; 0 means that it is empty. The
 * input's transform leaves the levels that each team has seen, a byte each, and the output's merges
 * them. An empty window's output is set to 0, so a masked image needs no more than that.
 *
 * In pairs, the level of the tile's points goes the same way, in a word after those of its windows.
 */

#define PARTS_AT_ONCE 8u /* their loads wait together */
#define WINDOW_WORDS ((WINDOWS + 3u) / 4u)
#define USED_WORDS (WINDOW_WORDS + IN_PAIRS)

/* Between the levels of a tile. It keeps what is left over under 1e-3 of an output's usual size.
 * The larger tile rounds more, and so do more channels. */
FUNCTION u32 widest_gap(STRUCT winograd_job job)
{
    return (SIDE == 4u ? 6u : 5u) - (job.args.channels > 256u ? 1u : 0u);
}

/* Window (r, s) is number s * SIDE + r. Of three neighbours, the pair that starts at an odd place
 * is taken first, since the next window has it too. A NaN may go unseen, but shows in the products.
 */
FUNCTION void measure_windows(float square[7][7], INOUT u32 words[LEVEL_WORDS])
{
    float runs[7][5];
    EACH_OF(k, LEVEL_WORDS)
        words[k] = 0u;
    EACH_OF(s, PATCH) {
        EACH_OF(r, SIDE) {
            float pair = LARGER(ABSOLUTE(square[r | 1u][s]), ABSOLUTE(square[(r | 1u) + 1u][s]));
            runs[s][r] = LARGER(pair, ABSOLUTE(square[r + 2u * (r % 2u)][s]));
        }
    }
    EACH_OF(i, WINDOWS) {
        u32 s = i / SIDE, r = i % SIDE;
        float largest =
            LARGER(LARGER(runs[s | 1u][r], runs[(s | 1u) + 1u][r]), runs[s + 2u * (s % 2u)][r]);
        words[i / 4u] |= exponent_of(largest) << i % 4u * 8u;
    }
}

/* Each of the four keeps the largest that one byte has been, as its own top byte. */
FUNCTION void merge_word(u32 word, INOUT u32 tops[4])
{
    EACH_OF(j, 4u)
        tops[j] = larger(tops[j], word << (24u - 8u * j));
}

/* In shared memory, the words of one member of every team. One more evens out the banks. */
FUNCTION u32 member_pitch(STRUCT place p)
{
    return tiles_in_box(p.team_log2) * LEVEL_WORDS + 1u;
}

FUNCTION void share_levels(STRUCT winograd_job job, STRUCT place p, u32 words[LEVEL_WORDS])
{
    EACH_OF(k, USED_WORDS)
        SHARED(job)[p.member * member_pitch(p) + k * tiles_in_box(p.team_log2) + p.own] = words[k];
}

/* For merging, the group's first threads each take one word of one of its tiles. */
FUNCTION u32 merged_word(STRUCT place p)
{
    return thread_index() << p.team_log2 >> CONV_THREADS_LOG2;
}

FUNCTION u32 merged_tile(STRUCT place p)
{
    return p.first + (thread_index() & (tiles_in_box(p.team_log2) - 1u));
}

FUNCTION u32 count_parts(STRUCT winograd_job job)
{
    return ((job.args.channels - 1u) >> FORM_INPUT_TEAM_LOG2(job.args.y.form)) + 1u;
}

/* After a barrier. */
FUNCTION void store_team_levels(STRUCT winograd_job job, STRUCT place p)
{
    if (merged_word(p) >= USED_WORDS || merged_tile(p) >= job.args.tiles)
        return;
    u32 tops[4];
    tops[0] = tops[1] = tops[2] = tops[3] = 0u;
    ROLLED
    for (u32 first = 0u; first < 1u << p.team_log2; first += 1u << LEAST_TEAM_LOG2) {
        EACH_OF(i, 1u << LEAST_TEAM_LOG2)
            merge_word(SHARED(job)[(first + i) * member_pitch(p) + thread_index()], tops);
    }
    u32 word = 0u;
    EACH_OF(j, 4u)
        word |= tops[j] >> 24 << 8u * j;
    LEVELS(job)[(p.part * job.args.tiles + merged_tile(p)) * LEVEL_WORDS + merged_word(p)] = word;
}

/* Leaves in shared memory, for each four windows, a byte each for their highest level and for their
 * lowest but 0, and then a bit for each that is empty. */
FUNCTION void share_tile_levels(STRUCT winograd_job job, STRUCT place p)
{
    if (merged_word(p) >= USED_WORDS)
        return;
    u32 at = smaller(merged_tile(p), job.args.tiles - 1u) * LEVEL_WORDS + merged_word(p);
    u32 parts = count_parts(job), tops[4];
    tops[0] = tops[1] = tops[2] = tops[3] = 0u;
    ROLLED
    for (u32 first = 0u; first < parts; first += PARTS_AT_ONCE) {
        EACH_OF(i, PARTS_AT_ONCE)
            merge_word(
                LEVELS(job)[smaller(first + i, parts - 1u) * job.args.tiles * LEVEL_WORDS + at],
                tops);
    }
    u32 highest = 0u, lowest = 255u, empty = 0u;
    EACH_OF(j, 4u) {
        u32 level = tops[j] >> 24;
        highest = larger(highest, level);
        lowest = smaller(lowest, PICK(level == 0u, 255u, level));
        empty |= PICK(level == 0u, 1u << j, 0u);
    }
    SHARED(job)[thread_index()] = highest << 24 | lowest << 16 | empty;
}

/* After a barrier. */
FUNCTION u32 level_of_points(STRUCT winograd_job job, STRUCT place p)
{
    return SHARED(job)[WINDOW_WORDS * tiles_in_box(p.team_log2) + p.own] >> 24;
}

#define UNEVEN_TILE 0x80000000u

/* After a barrier: UNEVEN_TILE, or else a bit for each empty window. */
FUNCTION u32 judge_tile(STRUCT winograd_job job, STRUCT place p)
{
    u32 highest = 0u, lowest = 0xFFFFFFFFu, empty = 0u;
    EACH_OF(k, WINDOW_WORDS) {
        u32 summary = SHARED(job)[k * tiles_in_box(p.team_log2) + p.own];
        highest = larger(highest, summary);
        lowest = smaller(lowest, summary << 8);
        empty |= (summary & 15u) << 4u * k;
    }
    return highest >> 24 > (lowest >> 24) + widest_gap(job) ? UNEVEN_TILE
                                                            : empty & ((1u << WINDOWS) - 1u);
}
