/* An open route, with the buffers and plans that last as long as it does. */
#ifndef EXAMPLES_CARD_H
#define EXAMPLES_CARD_H

#include "shape.h"

struct card {
    pk_context *ctx;
    pk_queue *queue; /* the default one */
    struct owned *owned;
};

/* Opens the best route, or the one that PORTKERN_BACKEND and PORTKERN_DEVICE name, and prints it.
 */
struct card card_open(void);
void card_close(struct card *card);

/* A dense tensor in a new device buffer. */
pk_tensor card_tensor(struct card *card, pk_type type, struct shape shape);
/* A dense copy of a tensor, in a new device buffer. */
pk_tensor card_copy(struct card *card, pk_type type, pk_tensor tensor);

/* Plan a call, and return it as it is then made: with the plan, and without prepared weights. */
pk_gemm_desc card_plan_gemm(struct card *card, pk_gemm_desc desc);
pk_conv_desc card_plan_conv(struct card *card, pk_conv_desc desc);

/* Waits for the uploads, and prints that planning is over. */
void card_ready(struct card *card);

#endif
