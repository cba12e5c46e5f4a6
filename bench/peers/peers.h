/* The libraries that we are timed beside. They are loaded at run time, by portbench alone,
 * and declared here by hand so that building needs none of their headers. */
#ifndef PK_PEERS_H
#define PK_PEERS_H

#include "measure.h"
#include "os/os.h"

/* The peer for this case on this card, or NULL if there is none. */
const struct contestant_steps *peer_for(const pk_route *card, const struct workload *w);
/* The same for a rival: an open library on the route's own API, timed beside that route alone. */
const struct contestant_steps *rival_for(const pk_context *ctx, const struct workload *w);

extern const struct contestant_steps cublas_steps, cudnn_steps, openblas_steps, clblast_steps;

/* CLBlast uses the numbers of CBLAS. */
#define CBLAS_ROW_MAJOR 101
static inline int cblas_transpose(bool transposed)
{
    return transposed ? 112 : 111;
}

/* ---- What the CUDA peers share ---- */

/* For results of 16 bits. */
#define NARROW_PEER_ACCURACY ((struct accuracy){SUM_TRUNCATED, 2, .narrow_splits = true})

struct cuda_peer {
    struct contestant base;
    /* Puts one call, on that copy of the operands, on the stream. */
    pk_status (*call)(const struct cuda_peer *self, unsigned copy);
    int card;
    void *context, *stream, *events[2];
    void *memory[SLOT_COUNT];
    bool recording;
    void *graphs[2]; /* of the untimed calls, and of the timed ones */
};

/* Loads the first of the libraries, a list that ends with NULL, that is there. */
pk_status peer_load(const char *const *names, const struct os_symbol *symbols, size_t count,
                    void *table);

/* Makes the card's context current and allocates the operands. Close it also after a failure. */
pk_status cuda_peer_open(struct cuda_peer *peer);
void cuda_peer_close(struct cuda_peer *peer);

/* Fills every copy of an operand. */
pk_status cuda_peer_upload(struct cuda_peer *peer, enum slot slot, const void *data);
/* Wipes the right answers that a search for the fastest algorithm has left behind. */
pk_status cuda_peer_poison(struct cuda_peer *peer);
void *cuda_peer_operand(const struct cuda_peer *peer, enum slot slot, unsigned copy);
pk_status cuda_peer_allocate(uint64_t size, void **memory);
void cuda_peer_release(void *memory);

pk_status cuda_peer_start_clock(struct contestant *base);
pk_status cuda_peer_stop_clock(struct contestant *base, double *seconds);
pk_status cuda_peer_fetch(struct contestant *base, unsigned copy);

/* replay.c: a contestant's steps. Queued calls run only when the clock is stopped, or on a fetch.
 */
pk_status replay_load(void);
pk_status replay_enqueue(struct contestant *base, unsigned copy);
pk_status replay_start_clock(struct contestant *base);
pk_status replay_stop_clock(struct contestant *base, double *seconds);
pk_status replay_fetch(struct contestant *base, unsigned copy);
void replay_discard(struct cuda_peer *peer);
/* The time of a call as the peer is now set up, to choose among algorithms; INFINITY if it fails.
 */
double replay_trial(struct cuda_peer *peer, double to_beat);

/* For the status codes of these libraries and their drivers, where 0 is success. */
pk_status peer_check(int result, const char *call);
#define PEER_TRY(table, function, ...) TRY(peer_check((table).function(__VA_ARGS__), #function))

/* Defines a table of the `functions`, each given as F(result, name, parameters...), and a function
 * that fills it from the first of the named libraries that is there. */
#define PEER_FIELD(result, name, ...) result (*(name))(__VA_ARGS__);
#define PEER_SYMBOL(result, name, ...) {#name, offsetof(table_type, name)},
#define PEER_LIBRARY(table, load, functions, ...)                                                  \
    static struct {                                                                                \
        functions(PEER_FIELD)                                                                      \
    }(table);                                                                                      \
    static pk_status load(void)                                                                    \
    {                                                                                              \
        typedef __typeof__(table) table_type;                                                      \
        static const struct os_symbol symbols[] = {functions(PEER_SYMBOL)};                        \
        static const char *const names[] = {__VA_ARGS__, NULL};                                    \
        return peer_load(names, symbols, sizeof symbols / sizeof *symbols, &(table));              \
    }

#endif
