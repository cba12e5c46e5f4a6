/* The simulated card behind the CUDA and OpenCL drivers. A thread of its own runs the commands of
 * all streams in the order in which they came. */
#ifndef FAKE_CARD_H
#define FAKE_CARD_H

#include "kernels/kernels.h"

enum direction {
    UPLOAD,
    DOWNLOAD,
    WITHIN
};

enum progress {
    PENDING,
    DONE,
    FAILED
};

struct marker;

/* card.c */
void card_launch(int card, const struct call *call);
void card_copy(int card, enum direction direction, void *to, const void *from, size_t bytes);
/* Waits for the commands so far, which on a hung card is for ever. */
void card_finish(int card);
/* Work goes on being accepted until a marker or a wait has revealed the loss. */
bool card_is_lost(int card);

struct marker *card_mark(int card);
/* If it is done, `seconds` says when. */
enum progress marker_progress(struct marker *marker, double *seconds);
void marker_release(struct marker *marker);

/* memory.c */
void *memory_allocate(int card, bool pinned, size_t bytes);
bool memory_pin(int card, void *start, size_t bytes);
bool memory_free(void *start, bool pinned);
size_t memory_in_use(int card); /* on the device */
/* The bytes from `address` to the end of its allocation, or 0 if it is in none of that kind. */
size_t memory_room(int card, bool pinned, const void *address);

/* wrong.c. Runs a launch, and spoils all that it writes or one word of it. */
void run_wrongly(int card, const struct call *call, enum fault fault);

void *allocate_zeroed(size_t bytes); /* aborts rather than fail */

#endif
