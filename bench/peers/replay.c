/* Records a peer's calls in CUDA graphs, and times those. cuDNN spends some 60 us of the host's
 * time on a call, which is more than the card needs for most cases. */
#include "peers/peers.h"

#include "base/numbers.h"

#define CAPTURE_RELAXED 2

static struct {
    int (*cuStreamBeginCapture_v2)(void *, int);
    int (*cuStreamEndCapture)(void *, void **);
    int (*cuGraphInstantiateWithFlags)(void **, void *, unsigned long long);
    int (*cuGraphUpload)(void *, void *);
    int (*cuGraphLaunch)(void *, void *);
    int (*cuGraphDestroy)(void *);
    int (*cuGraphExecDestroy)(void *);
} cuda;

pk_status replay_load(void)
{
    static const struct os_symbol symbols[] = {
        PEER_SYMBOL(cuda, cuStreamBeginCapture_v2),
        PEER_SYMBOL(cuda, cuStreamEndCapture),
        PEER_SYMBOL(cuda, cuGraphInstantiateWithFlags),
        PEER_SYMBOL(cuda, cuGraphUpload),
        PEER_SYMBOL(cuda, cuGraphLaunch),
        PEER_SYMBOL(cuda, cuGraphDestroy),
        PEER_SYMBOL(cuda, cuGraphExecDestroy),
    };
    static const char *const names[] = {OS_CUDA_LIBRARY, NULL};
    return peer_load(names, symbols, COUNT_OF(symbols), &cuda);
}

pk_status replay_record(struct cuda_peer *peer)
{
    if (!peer->recording)
        PEER_TRY(cuda, cuStreamBeginCapture_v2, peer->stream, CAPTURE_RELAXED);
    peer->recording = true;
    return PK_OK;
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
