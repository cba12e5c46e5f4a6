#ifndef PK_GEMM_H
#define PK_GEMM_H

#include "core/compose.h"
#include "ops/product.h"

#include "ops/gemm/args.h"
#include "ops/gemm/rows.h"

/* A call is row-major: C's rows run along n. The extents of m, n and the batch are not 0. Where A
 * and B are not to be read, k and alpha are both 0. */
enum {
    GEMM_BATCH,
    GEMM_M,
    GEMM_N,
    GEMM_K,
    GEMM_SLICES, /* of k, whose sums lie side by side; only sums run along it */
    GEMM_AXES,
    /* Only a composed call and a call of op_weights have these. */
    GEMM_OUTER = GEMM_AXES,
    GEMM_EXPERTS,
    GEMM_ALL_AXES
};

enum {
    GEMM_A,
    GEMM_B,
    GEMM_BIAS,
    GEMM_SUMS, /* in place of A and B, in what is left of a call after its product */
    GEMM_C,
    GEMM_CHOICES = GEMM_SUMS, /* of experts, in a call of op_weights */
};

/* A product of i8 with scales has no rows of its own. It has GEMM's first three operands. */
enum {
    SCALED_OF_A = GEMM_SUMS,
    SCALED_OF_B,
    SCALED_C
};
extern const struct op op_scaled_gemm;

struct gemm_params {
    float alpha, beta;
    pk_activation activation;
    bool strict;    /* floats that must stay off the matrix units */
    bool may_round; /* PK_ROUND_INPUTS */
    /* The number of B's first matrix, and how many the whole call has. */
    uint64_t first_expert, all_experts;
};
DEFINE_PARAMS(gemm_params)

/* ---- shape.c ---- */

/* Makes it a plain product with no operands yet. */
void gemm_start(struct call *g, struct product size);
void gemm_set_beta(struct call *g, float beta);
/* An operand whose rows run along `row_axis`, and are `ld` apart along `lines_axis`. */
struct tensor gemm_matrix(pk_type type, unsigned row_axis, unsigned lines_axis, uint64_t ld,
                          uint64_t batch_step);
/* The same without gaps. For A and B, `k_major` says whether k runs along memory. */
struct tensor gemm_dense(const struct call *g, unsigned slot, pk_type type, bool k_major);
/* A copy of A or B whose rows are whole vectors, ending in zeros. It has no data yet. */
struct tensor gemm_packed(const struct call *g, unsigned slot, pk_type type, bool k_major);
/* Room for the product alone, in so many slices. */
uint64_t gemm_sums_bytes(const struct call *g, uint64_t slices);

static inline struct product gemm_size(const struct call *g)
{
    return (struct product){g->extents[GEMM_BATCH], g->extents[GEMM_M], g->extents[GEMM_N],
                            g->extents[GEMM_K]};
}

static inline bool gemm_is_k_major(const struct tensor *input)
{
    return input->row_axis == GEMM_K;
}

static inline bool gemm_has_epilogue(const struct call *g)
{
    return g->operands[GEMM_BIAS].type || gemm_params(g)->activation;
}

/* The same product with A and B changed over, and so m and n. */
void gemm_swap_inputs(struct call *g);
/* Merges the outer batch into the batch, and either into m, where the operands allow. */
void gemm_merge_batches(struct call *g);

uint32_t gemm_transposes(const struct call *g);
/* Whether every row starts on a 16-byte boundary, as it will be on the device. */
bool gemm_is_aligned(const struct call *g, const struct tensor *t);
uint64_t gemm_operand_bytes(const struct call *g);

/* ---- steps.c: what a row has to do for a call on the device ---- */

/* f32 holds the sum of this many products of bytes exactly. */
#define EXACT_INTEGER_DEPTH 1024

struct gemm_steps {
    bool swapped;      /* a skinny row takes B as its few rows */
    bool packs[2];     /* A, B */
    bool through_sums; /* the product goes to scratch memory, and `finish` takes it from there */
    uint64_t splits, depth; /* of k, into sums that are computed side by side */
    uint64_t longest;       /* the k of one launch; more goes in turns, which add to C */
    uint64_t scratch_bytes;
    double seconds; /* an estimate */
};

struct gemm_steps gemm_plan_steps(const struct row *row, const struct call *g,
                                  const struct device *device);
/* What A or B must be for the row's kernel. */
struct tensor gemm_packed_for(const struct row *row, const struct call *g, unsigned slot);
/* What copies and sums may take: no more than the operands themselves, unless those are tiny. */
uint64_t gemm_scratch_budget(const struct row *row, const struct call *g);
/* Whether so many launches would add to C that their roundings count. */
bool gemm_takes_too_many_turns(const struct call *g, const struct gemm_steps *steps);

/* ---- launch.c ---- */

/* Scratch memory stays within the call's limit, or else within its budget. */
pk_status gemm_encode(struct track *track, const struct variant *variant, const struct call *g);
/* As run_halves(). Along k, a C of 16 bits goes through sums in f32. */
pk_status gemm_halve(struct track *track, const struct variant *variant, const struct call *g,
                     unsigned axis);
/* Two of the steps. The first gives `packed` scratch memory, and puts it in the operand's place. */
pk_status gemm_pack(struct track *track, const struct variant *variant, struct call *g,
                    unsigned slot, struct tensor packed);
pk_status gemm_multiply(struct track *track, const struct variant *variant, const struct call *g,
                        struct gemm_steps steps);
/* `bindings` receives the bias and C. */
struct output_args gemm_describe_output(const struct call *g, struct binding bindings[2]);

/* ---- pairs.c ---- */

struct gemm_steps pairs_plan_steps(const struct row *row, const struct call *g,
                                   const struct device *device);
pk_status pairs_take_steps(struct track *track, const struct variant *variant,
                           const struct call *g);

uint64_t pairs_copy_bytes(uint64_t lines, uint64_t k);
uint64_t pairs_notes_bytes(uint64_t lines);
/* Copies the lines of A, and of B if there is one. A binding can start at `to`, and the notes go so
 * many bytes after it. */
pk_status pairs_make(struct track *track, const struct variant *variant, const struct call *g,
                     struct place to, uint64_t notes);
/* A value for the known-answer test. */
double pairs_draw(bool has_low_halves, uint64_t line, uint64_t k, uint64_t *random);

/* ---- compose.c ---- */

/* As many rows as kernels for few rows take, before tiles are faster despite the copies. */
#define FEW_ROWS 32

bool gemm_is_composed(const struct call *g, const struct device *device);
pk_status gemm_compose(struct composer *composer, const struct call *g);
/* Puts a copy of A or B in that type, with k along memory, in the operand's place. */
pk_status gemm_convert_input(struct composer *composer, struct call *g, unsigned slot,
                             pk_type type);
bool gemm_resize(struct call *g, const pk_plan *plan, uint64_t size);
uint64_t gemm_rows_of(const struct call *g);

/* ---- gemm.c, describe.c, tuning.c, cpu.c, verify.c and examples.c ---- */

bool gemm_takes(const struct row *row, const struct call *g);
bool gemm_suits_cpu(const struct call *g, struct cpu_power cpu);
pk_status describe_gemm(const void *given, struct request *request);
extern const struct op_tuning gemm_tuning;

/* Packs from an operand with these steps, of which one of the last two is 1. */
void gemm_pack_panel(const struct tensor *t, uint64_t batch_step, uint64_t step, uint64_t k_step,
                     const struct panel *panel);
pk_status gemm_on_cpu(const struct row *row, const struct call *g, struct thread_pool *threads);
void gemm_sample(struct sample *sample);
pk_status gemm_verify(const struct row *row, const struct sample *sample);
bool gemm_example(const struct row *row, unsigned index, const struct device *device,
                  struct call *g);
double gemm_draw(const struct row *row, const struct call *g, unsigned slot, uint64_t index,
                 uint64_t *random);

#endif
