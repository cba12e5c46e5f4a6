/* What portbench and the tests need beyond the public header. Not installed, and free to change. */
#ifndef PK_LAB_H
#define PK_LAB_H

#include "portkern.h"

#include <stdbool.h>

struct lab_variant {
    const char *name;
    const char *op;                  /* "gemm", "conv", "hash" and so on */
    uint32_t family;                 /* the op's own */
    uint32_t tile_m, tile_n, tile_k; /* 0 where it has none; in convolution filters, pixels, taps */
    bool any_layout, transpose_a, transpose_b; /* in convolution, the last means channels last */
    /* Both are PK_TYPE_DEFAULT if it takes every type. Otherwise A has one and B the other, either
     * way round. */
    pk_type types[2];
    uint32_t winograd; /* the side of its tiles of outputs; 0 for other algorithms */
    /* The only convolutions that it takes: 1x1 without stride, padding or groups; or those with one
     * input channel in each group. */
    bool pointwise, depthwise;
    /* If not 0, it takes only this stride along a row, no dilation there, and short filters. The
     * filters of a group are one if it is depthwise, and otherwise come in fours. */
    uint32_t direct_stride;
    uint32_t channel_step; /* it takes only a multiple of so many channels in a group */
    uint32_t least_k;
    bool matrix_units, dot_products;
    bool pairs;        /* f32 on the matrix units, with three products for each term */
    bool may_truncate; /* as it adds */
    bool writes_tiles; /* a GEMM row whose product stores whole tiles of C in their final form */
    bool in_use;       /* the table may choose it on this route */
};

/* Walks the variants that fit the context's route. Start with `*cursor` at 0. */
bool lab_next_variant(const pk_context *ctx, size_t *cursor, struct lab_variant *variant);

bool lab_find_variant(const pk_context *ctx, const char *name, struct lab_variant *variant);

/* As pk_supports(), for the variant of that name. */
bool lab_takes(pk_context *ctx, const char *name, uint32_t operation, const void *desc);

bool lab_calibrates(const pk_context *ctx);
uint32_t lab_compute_units(const pk_context *ctx);
/* What the driver calls the device: on OpenCL, its cl_device_id. It loads the driver into this
 * process, and gives NULL if that fails. */
void *lab_driver_handle(const pk_context *ctx);

/* Makes the queue's calls use that variant or fail. NULL gives the choice back to the table. */
pk_status lab_pin(pk_queue *queue, const char *name);

/* Makes the queue's replays run one launch after another, even those that could run side by side.
 */
void lab_replay_in_order(pk_queue *queue);

/* pk_plan_conv() for the variant of that name, or with NULL for the table's choice. */
pk_status lab_plan_conv(pk_context *ctx, const char *name, const pk_conv_desc *desc,
                        pk_plan **plan);

/* Holds the context to the limits that a baseline may assume, and to bindings of `max_binding`
 * bytes. Nothing else may be using the context. */
void lab_clamp(pk_context *ctx, uint64_t max_binding);

/* The limits past which a launch is cut and a call is split. Lowering them puts small cases through
 * what large ones meet. */
struct lab_caps {
    uint64_t launch_groups, binding_bytes;
};
struct lab_caps lab_get_caps(const pk_context *ctx);
void lab_set_caps(pk_context *ctx, struct lab_caps caps);

/* Lowers the size under which a hasher gathers pieces, to no less than 2 KiB. For a new hasher. */
void lab_hasher_gather(pk_hasher *hasher, uint64_t bytes);

/* Writes the 32-bit sum of the words of each block. */
#define LAB_READ_BLOCK_BYTES 65536
pk_status lab_read(pk_queue *queue, pk_operand data, uint64_t blocks, pk_operand sums);

/* Arithmetic alone; see ops/peak/work.h. `work.groups` is not 0. */
struct peak_work;
pk_status lab_peak(pk_queue *queue, const struct peak_work *work, pk_operand words);

/* The kernel of the queue's last copy within the device, or "driver". */
const char *lab_last_copy(const pk_queue *queue);

/* Whether the driver has refused a kernel's usual code, and taken that for old drivers. */
bool lab_runs_old_code(const pk_context *ctx);

/* The same for a route in every process. */
uint64_t lab_route_key(const pk_machine *machine, size_t index);

/* PK_OK if some route has a rank; otherwise the error that pk_open() would give. */
pk_status lab_require_route(const pk_machine *machine);
/* PK_OK, or how the route failed to open, if the record bars it for that. */
pk_status lab_route_failure(const pk_machine *machine, size_t index);
bool lab_route_wanted(const pk_machine *machine, size_t index);
bool lab_backend_wanted(const pk_machine *machine, pk_backend backend);
const char *lab_install_hint(pk_backend backend);
const char *lab_device_type_name(pk_device_type type);

#endif
