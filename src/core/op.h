/* What an operation tells the core, and what the core does with its rows. An op knows nothing of
 * Vulkan, CUDA or OpenCL. */
#ifndef PK_OP_H
#define PK_OP_H

#include "core/call.h"
#include "core/row.h"
#include "cpu/cpu.h"

struct composer;
struct op_tuning;
struct request;
struct sample;

/* A row made ready on one device. */
struct variant {
    const struct op *op;
    const struct row *row;
    struct kernel *kernels[MAX_ROW_KERNELS];
    struct pace *paces; /* one for each kernel */
    uint32_t number;    /* the row's */
};

struct operand_rule {
    const char *name;
    uint32_t types;     /* of TYPE_BIT() */
    bool optional;      /* as a pk_tensor */
    bool may_be_output; /* if it lies exactly as the output does */
    bool stays_on_host; /* the op reads it there, before the call returns */
};

/* All is optional but the name, the rows, `encode` or `run`, and a known-answer test. */
struct op {
    const char *name;
    uint32_t id; /* its PK_OP_* */
    const struct row_list *rows;

    /* ---- Its calls ---- */
    const struct operand_rule *operands; /* the last is the output */
    unsigned operand_count;
    unsigned updated_slot; /* if not 0, the input before the output, which is written too */
    bool has_windows;
    /* Checks a descriptor, and fills the request's call from it. */
    pk_status (*describe)(const void *desc, struct request *request);
    /* Refuses, naming the cause, a call that is beyond the device for a reason of the op's own. */
    pk_status (*check)(const struct call *c, const struct device *device);

    /* ---- Calls that are made of other calls; see compose.h ---- */
    bool (*is_composed)(const struct call *c, const struct device *device);
    pk_status (*compose)(struct composer *composer, const struct call *c);
    /* Whether the row that was chosen can do only a part of the call, which is then composed after
     * all. With no row: whether that is so of any. */
    bool (*is_composed_on)(const struct row *row, const struct call *c,
                           const struct device *device);
    bool has_no_baseline; /* so a call that no usable row takes is composed too */

    /* ---- Choosing a row. Without these, the row with the highest speed runs every call. ---- */
    /* For calls that leave no choice. */
    const struct row *(*named_row)(const struct call *c, const struct device *device);
    bool (*takes)(const struct row *row, const struct call *c);
    /* The seconds that a row would take, at its row_speed(). */
    double (*cost)(const struct row *row, const struct call *c, const struct device *device);
    /* With `cost`: a hash of all in the params that the choice of a row depends on. */
    uint64_t (*hash_params)(const struct call *c);
    /* Whether the CPU would be done with host operands before a GPU. */
    bool (*suits_cpu)(const struct call *c, struct cpu_power cpu);
    /* For a plan that serves calls of very different sizes: gives the call that size, or is false
     * if the plan need not. size_of() tells which of its variants a later call is nearest to. */
    bool (*resize)(struct call *c, const pk_plan *plan, uint64_t size);
    uint64_t (*size_of)(const struct call *c);
    const char *lacking; /* why no row fits, if not for the limits of a group */
    const struct op_tuning *tuning;

    /* ---- Running ---- */
    pk_status (*on_cpu)(const struct row *row, const struct call *c, struct thread_pool *threads);
    /* Launches a call whose operands are all on the device, and each fit a binding. */
    pk_status (*encode)(struct track *track, const struct variant *variant, const struct call *c);
    unsigned cuttable; /* the axes along which the core may halve a call, as a mask */
    /* Brings the params up to date, before the call is narrowed. */
    void (*narrow)(struct call *c, unsigned axis, uint64_t first, uint64_t count);
    bool pads_rows;      /* of the operands that are staged */
    bool rereads_inputs; /* so its parts are as large as the device allows */
    /* In place of run_in_parts(), for an op that knows better where to cut. */
    pk_status (*run)(struct track *track, const struct variant *variant, const struct call *c);
    /* The most scratch memory that the call borrows. */
    uint64_t (*scratch)(const struct row *row, const struct call *c, const struct device *device);
    /* For a plan: puts the call's weights, which are on the device, into the form that the variant
     * reads, if they lack it. Release the buffer of c->prepared, also after a failure. */
    pk_status (*prepare)(struct track *track, const struct variant *variant, struct call *c);

    /* ---- Checking results ---- */
    /* Judges a sample whose operands have arrived on the host. */
    pk_status (*verify)(const struct row *row, const struct sample *sample);
    /* For spot checks: narrows the sample's part to its budget. */
    void (*sample)(struct sample *sample);
    /* For the known-answer test: shapes call `index` of those that between them go through all of
     * the row's kernels, with no data. False after the last. */
    bool (*example)(const struct row *row, unsigned index, const struct device *device,
                    struct call *c);
    /* The value of one element of an example. Without this, it is a whole number from -2 to 2. */
    double (*draw)(const struct row *row, const struct call *c, unsigned slot, uint64_t index,
                   uint64_t *random);
    /* In place of examples. */
    pk_status (*self_test)(struct track *track, const struct variant *variant, uint64_t seed);
};

#define OPERANDS(rules) .operands = (rules), .operand_count = COUNT_OF(rules)

static inline const struct tensor *call_output(const struct call *c)
{
    return &c->operands[c->op->operand_count - 1];
}

/* 0 unless the call writes an operand beside its output. */
static inline unsigned call_updated_slot(const struct call *c)
{
    return c->only_reads_updated ? 0 : c->op->updated_slot;
}

/* For an op whose element the CPU is done with in the time that it takes to send it anywhere. */
bool always_suits_cpu(const struct call *c, struct cpu_power cpu);

/* ---- registry.c ---- */

#define OP(name) extern const struct op op_##name;
#include "ops/list.def"
#undef OP

extern const struct op *const all_ops[]; /* ends with NULL */

static inline bool op_has_row(const struct op *op, const struct row *row)
{
    return (uintptr_t)row - (uintptr_t)op->rows->rows < op->rows->count * sizeof *row;
}

/* The rows of all ops are numbered from 0, so that a device can keep something for each. Only a
 * name means the same row in another process. */
size_t row_count(void);
const struct row *row_at(size_t number);
size_t row_number(const struct row *row);
const struct op *row_op(const struct row *row);
/* Each row has MAX_ROW_KERNELS numbers for its kernels. The second gives NULL for an unused one. */
size_t kernel_number(const struct kernel_spec *spec);
const struct kernel_spec *kernel_spec_at(size_t number);

/* Guests are the kernels that programs bring; see bundle/README.md. Their rows are in no table.
 * They are numbered after all others, in the order in which this process has registered them. */
#define MOST_GUEST_ROWS 512
#define GUEST_PREFIX "bundle."
#define GUEST_NAME_SIZE 80
extern const struct op op_guest;
extern const struct row_list guest_rows;
size_t guest_row_count(void);
void guest_row_add(const struct row *row); /* one thread at a time */

static inline bool row_is_guest(const struct row *row)
{
    return op_has_row(&op_guest, row);
}

/* No row will have this number. */
static inline size_t row_limit(void)
{
    return row_count() + MOST_GUEST_ROWS;
}

/* NULL if there is none for that kind of backend. */
const struct row *row_named(const char *name, const struct device *device);

/* ---- dispatch.c: choosing a row ---- */

bool row_fits(const struct row *row, const struct device *device);
bool row_takes(const struct row *row, const struct call *c);

/* Whether the table may choose it: it has a speed on this kind of route, and is not thought to
 * spill there. */
bool row_is_default(const struct row *row, const struct device *device);
/* A row that has none on this kind of route is taken at its best on any other. */
double row_speed(const struct row *row, const struct device *device);
/* The time that the table expects, in the op's own unit. */
double row_estimate(const struct row *row, const struct call *c, const struct device *device);

/* Of the default rows that fit and are not ruled out by their numbers, the fastest for a call, or
 * the first that can run it. NULL if there is none. */
const struct row *row_fastest(const struct call *c, const struct device *device,
                              const atomic_bool *ruled_out);
const struct row *row_first(const struct call *c, const struct device *device,
                            const atomic_bool *ruled_out);

/* Calls of one op that share this get the same row, if it takes them. */
uint64_t call_shape_hash(const struct call *c);

/* ---- self_test.c ---- */

/* Runs the variant on inputs that the seed gives, and judges all of its results. */
pk_status variant_self_test(struct track *track, const struct variant *variant, uint64_t seed);

#endif
