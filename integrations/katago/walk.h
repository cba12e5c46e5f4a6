/* One way through a network's layers serves two ends. The first walk has no queue. It makes the
 * plans, gathers the constants, and finds how large each buffer must be. Every later walk queues
 * the calls, and meets those plans and constants in the same order.
 *
 * The first failure sticks, and every later step then does nothing. */
#ifndef KATAGO_WALK_H
#define KATAGO_WALK_H

#include "error.h"
#include "network.h"

#define MOST_JOINED 3

struct walk {
    struct network *net;
    pk_queue *queue;
    struct batch_shape shape;
    pk_status status;
    size_t plans_met;
    uint64_t constants_met, outputs_met; /* in floats */
    float *gathered; /* the constants, on the first walk; the caller's to free */
    uint64_t gathered_room;
};

/* A row of channels for each point of each position, or one for each position. */
struct rows {
    enum slot slot;
    pk_operand data;
    uint32_t channels;
    bool on_points;
};

/* Filters that read the same input, side by side. Each output channel is multiplied by its scale,
 * if the filter has scales, and by the factor. */
struct joined {
    const struct filter *filters[MOST_JOINED];
    const float *scales[MOST_JOINED];
    float factor;
};

/* Makes the call, or on the first walk notes that its kernels are needed. */
#define STEP(walk, operation, function, ...)                                                       \
    do {                                                                                           \
        if (!(walk)->queue)                                                                        \
            (walk)->net->operations |= (operation);                                                \
        else if ((walk)->status == PK_OK)                                                          \
            (walk)->status = checked(function((walk)->queue, __VA_ARGS__));                        \
    } while (0)

struct rows katago_on_points(struct walk *w, enum slot slot, pk_type type, uint32_t channels);
/* These two are f32. */
struct rows katago_on_boards(struct walk *w, enum slot slot, uint32_t channels);
struct rows katago_next_output(struct walk *w, uint32_t channels, bool on_points);

/* As (positions, points or 1, channels). */
pk_tensor katago_tensor(const struct walk *w, struct rows rows);

/* Only on the first walk is there anything to fill in; `*values` is NULL on the others. */
pk_operand katago_next_constant(struct walk *w, uint64_t count, float **values);
/* The values times the factor. It is empty if they are NULL. */
pk_operand katago_constant(struct walk *w, const float *values, uint32_t count, float factor);

uint32_t katago_joined_channels(const struct joined *joined);
/* `desc` has what follows the sum, from the bias to the mask. x may have more channels than the
 * filters, if those are 0. */
void katago_convolve(struct walk *w, const struct joined *joined, struct rows x, struct rows y,
                     pk_conv_desc desc);

#endif
