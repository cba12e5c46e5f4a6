/* What the parts of the suite share. */
#ifndef PK_TRIAL_H
#define PK_TRIAL_H

#include "api/lab.h"
#include "base/numbers.h"
#include "base/text.h"
#include "reference.h"

#define MAX_OWNED 32

/* One case. It owns all that it allocates. */
struct trial {
    pk_context *ctx;
    pk_queue *queue;
    const char *op;             /* of its part */
    struct lab_variant variant; /* without a name, the table chooses */
    pk_algorithm algorithm;     /* in the parts that hash */
    unsigned number;            /* among the cases of its part */
    bool quick, clamped;
    bool only_device_memory; /* for the operands that place() makes */
    bool aligned;            /* a hash's messages all start at multiples of 16 bytes */
    uint64_t random;
    char what[512]; /* for the report of a failure */
    void *memory[MAX_OWNED];
    pk_buffer *buffers[MAX_OWNED];
    unsigned memory_count, buffer_count;
};

pk_status trial_alloc(struct trial *t, uint64_t bytes, void *pointer_to_pointer);
pk_status trial_buffer(struct trial *t, pk_memory memory, uint64_t bytes, pk_buffer **buffer);
void trial_clean_up(struct trial *t);

/* pk_last_call(). Where the table chose the variant, its name is added to `what`. */
const pk_call_info *trial_note_call(struct trial *t);

/* Software routes are slow, and get fewer and smaller cases. */
bool trial_on_card(const struct trial *t);

uint64_t trial_between(struct trial *t, uint64_t low, uint64_t high);
bool trial_one_in(struct trial *t, uint64_t chances);

/* A size for dimension `axis` of a tile: the first cases walk through 1 and both sides of its edge,
 * the later ones are random. Without a variant, sizes of 0 come up too. */
uint64_t trial_size(struct trial *t, uint32_t tile, unsigned axis);
#define TRIAL_EDGE_CASES 6

/* Has the call split: bindings shrink to a part of its `largest` operand, but not below the `least`
 * that it needs. */
void trial_shrink_bindings(struct trial *t, uint64_t least, uint64_t largest);
/* The same, in every other clamped case. */
void trial_squeeze(struct trial *t, uint64_t least, uint64_t largest);

/* Whole numbers if `exact`, so that the result must be exact too. */
pk_status trial_floats(struct trial *t, uint64_t count, bool exact, float **values);

/* An operand between guard bytes, in a random kind of memory, at a random offset. */
struct placed {
    const char *name;
    pk_operand operand;
    pk_operand whole;
    uint8_t *before; /* the whole as it was placed */
    uint64_t lead, bytes, size;
};

pk_status place(struct trial *t, const char *name, const void *data, uint64_t bytes,
                uint64_t element, struct placed *placed);
/* Checks the guards, and copies the operand out. */
pk_status collect(struct trial *t, const struct placed *placed, void *data);
pk_status check_unchanged(struct trial *t, const struct placed *placed);

pk_status try_gemm(struct trial *t);
pk_status try_conv(struct trial *t);
bool takes_long_sums(pk_context *ctx, struct lab_variant variant);
pk_status try_long_gemm(struct trial *t);
pk_status try_long_conv(struct trial *t);
pk_status try_tensor(struct trial *t);
pk_status try_hash(struct trial *t);
pk_status try_stream(struct trial *t);
pk_status try_huge_stream(struct trial *t);
pk_status try_ethash(struct trial *t);
pk_status try_peak(struct trial *t);
pk_status try_copy(struct trial *t);
pk_status try_queue(struct trial *t);

#endif
