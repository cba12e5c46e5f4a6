/* Times a network that is resident on the device, by the device's clock. */
#ifndef EXAMPLES_TIMING_H
#define EXAMPLES_TIMING_H

#include <portkern.h>

#include <stdbool.h>

#define MOST_REPEATS 10000

/* Checks the status of a call that was just queued. In a profile, its time counts for `kind`. */
void step(pk_queue *queue, const char *kind, pk_status status);

/* Queues one pass of a network, with each call in a step(). */
typedef void (*pass_fn)(const void *network);

/* Records a pass. After a warm-up, takes the median time of `repeats` replays, and if asked a
 * profile of one more pass, call by call. With neither, it runs nothing. */
struct timing *timing_measure(pk_queue *queue, pass_fn pass, const void *network, uint64_t repeats,
                              bool profile);
void timing_print(const struct timing *timing);
void timing_free(struct timing *timing);

#endif
