/* Takes the next rows of each scratchpad: fills them from the text, or with FOLDS folds them into
 * it. A thread has one four of each row. Its place is in the state, so that one recording serves
 * all. */
#include "layout.h"

#define COPIES 32u
#include "aes.h"

FUNCTION void run(JOB job)
{
    load_table(job);
    BARRIER();
    u32 item = group_number(job) * THREADS + thread_index(), hash = item / ROW_FOURS;
    if (hash >= job.args.hashes)
        return;

    u32 state = hash * STATE_FOURS, lane = item % ROW_FOURS, pad = hash * PAD_FOURS + lane;
    u32 text_at = state + (FOLDS != 0u ? FOLD_TEXT : FILL_TEXT) + lane;
    u32 row_at = 4u * (state + NEXT_ROWS) + lane, row = WORD(job, states, row_at) % ROWS;
    u32x4 keys[KEYS], text = FOUR(job, states, text_at), ahead = four(0u, 0u, 0u, 0u);
    EACH_OF(k, KEYS)
        keys[k] = FOUR(job, states, state + (FOLDS != 0u ? FOLD_KEYS : FILL_KEYS) + k);
    if (FOLDS != 0u)
        ahead = FOUR(job, pads, pad + row * ROW_FOURS);
    ROLLED
    for (u32 i = 0u; i < job.args.count; i++) {
        u32 next = (row + 1u) % ROWS;
        if (FOLDS != 0u) {
            text = xor_fours(text, ahead);
            ahead = FOUR(job, pads, pad + next * ROW_FOURS);
        }
        EACH_OF(k, KEYS)
            text = aes_round(job, text, keys[k]);
        if (FOLDS == 0u)
            FOUR(job, pads, pad + row * ROW_FOURS) = text;
        row = next;
    }
    FOUR(job, states, text_at) = text;
    WORD(job, states, row_at) = row;
}
