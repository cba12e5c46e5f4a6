/* What the kernels and the host agree on. A four is 16 bytes. */
#ifndef CRYPTONIGHT_LAYOUT_H
#define CRYPTONIGHT_LAYOUT_H

/* A hash's scratchpad, which is filled and folded in rows, and mixed in rounds. */
#define PAD_FOURS 131072u
#define ROW_FOURS 8u
#define ROWS (PAD_FOURS / ROW_FOURS)
#define ROUNDS 524288u
#define KEYS 10u

#define VARIANT_R 4u

/* A hash's state between launches, in fours. */
#define FILL_TEXT 0u
#define FOLD_TEXT (FILL_TEXT + ROW_FOURS)
#define FILL_KEYS (FOLD_TEXT + ROW_FOURS)
#define FOLD_KEYS (FILL_KEYS + KEYS)
#define STATE_A (FOLD_KEYS + KEYS)
#define STATE_B (STATE_A + 1u)
#define STATE_OLDER_B (STATE_B + 1u)
/* Variant 1 has its tweak there, 2 its quotient, remainder and root, and r its registers. */
#define STATE_EXTRA (STATE_OLDER_B + 1u)
#define NEXT_ROWS (STATE_EXTRA + 1u) /* a word for each four of a row */
#define STATE_FOURS (NEXT_ROWS + ROW_FOURS / 4u)

/* The constants, in words: AES's table, and the program of variant r. That is in stages, each of
 * which has one instruction for each target. They all read their sources before any writes. */
#define STAGE_COUNT 256u
#define PROGRAM (STAGE_COUNT + 1u)
#define LONGEST_PROGRAM 70u /* in instructions, so it has no more stages than that */
#define PROGRAM_WORDS (STAGE_WORDS * (LONGEST_PROGRAM + 1u)) /* the kernel reads one ahead */
#define CONSTANT_WORDS (PROGRAM + PROGRAM_WORDS)

/* The fields of a stage, with a word for each target. With x the target and y the source, every op
 * is one formula, so that no compiler makes branches of it. All zeros leave x as it is.
 *
 *     x = rotate_right(x ^ (y & XOR_MASK), y * TURN) * (PRODUCT_MASK ? y : 1) + y * SIGN + NUMBER
 */
#define SOURCE_AT 0u
#define XOR_MASK_AT 4u
#define TURN_AT 8u
#define PRODUCT_MASK_AT 12u
#define SIGN_AT 16u
#define NUMBER_AT 20u
#define STAGE_WORDS 24u

#define TARGETS 4u
#define REGISTERS 9u

#endif
