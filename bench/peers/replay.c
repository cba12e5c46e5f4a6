/* Records a peer's calls in CUDA graphs, and times those. A call takes some 15 us of the host's
 * time in cuBLAS and 60 in cuDNN, which is more than the card needs for many cases. */
#include "peers/peers.h"

#include "base/numbers.h"

#include <math.h>

#define CAPTURE_RELAXED 2
#define TRIALS 4
#define TRIAL_SECONDS 2e-3
#define MOST_TRIAL_CALLS 64
#define HOPELESS_FACTOR 3
#define LAUNCH_SECONDS 100e-6

#define CUDA_FUNCTIONS(F)                                                                          \
    F(int, cuStreamBeginCapture_v2, void *, int)                                                   \
    F(int, cuStreamEndCapture, void *, void **)                                                    \
    F(int, cuGraphInstantiateWithFlags, void **, void *, unsigned long long)                       \
    F(int, cuGraphUpload, void *, void *)                                                          \
    F(int, cuGraphLaunch, void *, void *)                                                          \
    F(int, cuGraphDestroy, void *)                                                                 \
    F(int, cuGraphExecDestroy, void *)
PEER_LIBRARY(cuda, load_driver, CUDA_FUNCTIONS, OS_CUDA_LIBRARY)

pk_status replay_load(void)
{
    return load_driver();
}

pk_status replay_enqueue(struct contestant *base, unsigned copy)
{
    struct cuda_peer *peer = (struct cuda_peer *)base;
    if (!peer->recording)
        PEER_TRY(cuda, cuStreamBeginCapture_v2, peer->stream, CAPTURE_RELAXED);
    peer->recording = true;
    pk_status status = peer->call(peer, copy);
    if (status != PK_OK)
        replay_discard(peer);
    return status;
}

/* Turns what has been recorded, if anything, into a graph that is ready on the card. */
static pk_status end_recording(struct cuda_peer *peer, void **ready)
{
    if (!peer->recording)
        return PK_OK;
    peer->recording = false;
    void *graph = NULL;
    PEER_TRY(cuda, cuStreamEndCapture, peer->stream, &graph);
    int result = cuda.cuGraphInstantiateWithFlags(ready, graph, 0);
    cuda.cuGraphDestroy(graph);
    TRY(peer_check(result, "cuGraphInstantiateWithFlags"));
    PEER_TRY(cuda, cuGraphUpload, *ready, peer->stream);
    return PK_OK;
}

void replay_discard(struct cuda_peer *peer)
{
    void *graph = NULL;
    if (peer->recording && cuda.cuStreamEndCapture(peer->stream, &graph) == 0)
        cuda.cuGraphDestroy(graph);
    peer->recording = false;
    for (size_t i = 0; i < COUNT_OF(peer->graphs); i++) {
        if (peer->graphs[i])
            cuda.cuGraphExecDestroy(peer->graphs[i]);
        peer->graphs[i] = NULL;
    }
}

static pk_status launch(const struct cuda_peer *peer, void *graph)
{
    return graph ? peer_check(cuda.cuGraphLaunch(graph, peer->stream), "cuGraphLaunch") : PK_OK;
}

pk_status replay_start_clock(struct contestant *base)
{
    struct cuda_peer *peer = (struct cuda_peer *)base;
    return end_recording(peer, &peer->graphs[0]);
}

static pk_status time_graphs(struct cuda_peer *peer, double *seconds)
{
    TRY(end_recording(peer, &peer->graphs[1]));
    TRY(launch(peer, peer->graphs[0]));
    TRY(cuda_peer_start_clock(&peer->base));
    TRY(launch(peer, peer->graphs[1]));
    return cuda_peer_stop_clock(&peer->base, seconds);
}

pk_status replay_stop_clock(struct contestant *base, double *seconds)
{
    pk_status status = time_graphs((struct cuda_peer *)base, seconds);
    replay_discard((struct cuda_peer *)base);
    return status;
}

pk_status replay_fetch(struct contestant *base, unsigned copy)
{
    double unused = 0;
    TRY(replay_stop_clock(base, &unused));
    return cuda_peer_fetch(base, copy);
}

/* The best of several, so that a hiccup of the host cannot hand us a slower opponent. One that is
 * hopeless twice, call by call, gets no more. */
double replay_trial(struct cuda_peer *peer, double to_beat)
{
    replay_discard(peer);
    /* The first call loads kernels, which a graph cannot record. */
    if (peer->call(peer, 0) != PK_OK)
        return INFINITY;
    double best = INFINITY, seconds = 0;
    for (int i = 0; i < 2 && contestant_time(&peer->base, 1, &seconds) == PK_OK; i++)
        best = fmin(best, seconds);
    if (isinf(best) || best > HOPELESS_FACTOR * to_beat + LAUNCH_SECONDS)
        return best;
    unsigned calls = (unsigned)fmin(ceil(TRIAL_SECONDS / best), MOST_TRIAL_CALLS);
    best = INFINITY;
    for (int i = 0; i < TRIALS && contestant_time(&peer->base, calls, &seconds) == PK_OK; i++)
        best = fmin(best, seconds);
    return best;
}
