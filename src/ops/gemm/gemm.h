#ifndef PK_GEMM_H
#define PK_GEMM_H

#include "ops/operand.h"
#include "ops/table.h"

#include "ops/gemm/args.h"

struct gemm_input {
    struct matrix matrix; /* as stored */
    bool k_major;         /* k runs along memory: A is m x k, or B is n x k */
};

/* Row-major. m, n and batch are not 0. Where A and B are not to be read, k and alpha are both 0. */
struct gemm_call {
    uint64_t m, n, k, batch;
    float alpha, beta;
    struct gemm_input a, b;
    struct matrix c;
    struct matrix bias; /* one row, of no columns if unused */
    bool bias_per_row;
    pk_activation activation;
    bool strict; /* 16-bit floats that must stay off the matrix units */
};

/* How a row computes. */
enum gemm_family {
    GEMM_F32,    /* in f32, from copies if the types are others; `finish` does the rest */
    GEMM_SKINNY, /* a few rows at a time, against an operand that is read once */
    GEMM_MATRIX, /* on the matrix units */
    GEMM_FAMILY_COUNT
};

/* The kernels of every GEMM row. */
enum {
    GEMM_KERNEL_PRODUCT,
    GEMM_KERNEL_PACK,
    GEMM_KERNEL_FINISH,
};

/* The bits of a layout; none is set where A is m x k and B is k x n. */
#define LAYOUT_TRANSPOSE_A 1U
#define LAYOUT_TRANSPOSE_B 2U

extern const struct op op_gemm;
pk_status gemm_on_cpu(const struct row *row, const void *call, unsigned threads);

/* ---- prepared.c ---- */

struct prepared {
    struct buffer *buffer; /* NULL: none */
    struct matrix matrix;  /* k runs along memory */
};

/* Copies the input to the device as `type`, and points it there. Release the buffer also after a
 * failure. */
pk_status prepared_create(struct device *device, struct gemm_input *input, pk_type type,
                          struct prepared *prepared);

/* ---- parts.c ---- */

enum gemm_axis {
    GEMM_BATCH,
    GEMM_M,
    GEMM_N,
    GEMM_K,
};

struct product gemm_as_product(const struct gemm_call *g);
uint64_t gemm_extent(const struct gemm_call *g, enum gemm_axis axis);
uint32_t gemm_transposes(const struct gemm_call *g);
bool gemm_has_epilogue(const struct gemm_call *g);

/* A part along k adds to what the ones before it have left in C, and only the last has the bias and
 * the activation. So C must have 32 bits. */
struct gemm_call gemm_part(struct gemm_call g, enum gemm_axis axis, uint64_t first, uint64_t count);

/* The same inputs, multiplied into `sums` with nothing else done. */
struct gemm_call gemm_product_only(struct gemm_call g, struct matrix sums);

/* The shape of a copy whose rows are whole vectors, ending in zeros. It has no data yet. */
struct matrix gemm_packed(const struct gemm_input *input, pk_type type, bool k_major);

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

struct gemm_steps gemm_plan_steps(const struct row *row, const struct gemm_call *g,
                                  const struct device *device);
/* What an input must be for the row's kernel. */
struct matrix gemm_packed_for(const struct row *row, const struct gemm_input *input, bool is_b,
                              bool *k_major);
/* Room for the product alone, in the type of its sums. It has no data yet. */
struct matrix gemm_sums(const struct gemm_call *g, pk_type type, uint64_t count);
uint64_t gemm_operand_bytes(const struct gemm_call *g);
/* What copies and sums may take: no more than the operands themselves, unless those are tiny. */
uint64_t gemm_scratch_budget(const struct gemm_call *g);
/* Whether so many launches would add to C that their roundings count. */
bool gemm_takes_too_many_turns(const struct gemm_call *g, const struct gemm_steps *steps);

/* ---- launch.c ---- */

/* All operands are on the device, and each fits a binding. Scratch memory stays within `budget`. */
pk_status gemm_on_device(struct track *track, const struct variant *variant,
                         const struct gemm_call *g, uint64_t budget);
/* Two of its steps. `packed` comes from gemm_packed(), and is given scratch memory. */
pk_status gemm_pack(struct track *track, const struct variant *variant, const struct matrix *matrix,
                    bool turns, struct matrix *packed);
pk_status gemm_multiply(struct track *track, const struct variant *variant,
                        const struct gemm_call *g, struct gemm_steps steps);
/* Adds up `sums->count / g->batch` partial sums for each output, and applies the rest of the call.
 */
pk_status gemm_finish(struct track *track, const struct variant *variant, const struct gemm_call *g,
                      const struct matrix *sums);

/* ---- self_test.c and cpu.c ---- */

struct gemm_sample {
    struct gemm_call call; /* first, so that a sample can be read as a call */
    struct matrix c_before;
};

struct panel;
void gemm_pack_panel(const struct gemm_input *input, const struct panel *panel);
pk_status gemm_self_test(struct track *track, const struct variant *variant, uint64_t seed);
void gemm_sample(const void *call, struct sampler *sampler, void *sample);
pk_status gemm_verify(const struct row *row, const void *sample, uint64_t seed);

#endif
