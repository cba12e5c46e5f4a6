/* Sequences as CUDA graphs. The launches are captured from streams of their own, which keeps all
 * that an ordinary launch may ask for. */
#include "backend/cuda/driver.h"

#include "base/numbers.h"

#define LANES 4 /* streams for launches that run side by side */

struct capture {
    CUstream lanes[LANES];
    CUevent event;
};

static pk_status order(const struct capture *capture, unsigned first, unsigned then)
{
    TRY(cuda_check(cu.event_record(capture->event, capture->lanes[first]), "cuEventRecord"));
    return cuda_check(cu.stream_wait(capture->lanes[then], capture->event, 0), "cuStreamWaitEvent");
}

static pk_status capture_steps(const struct capture *capture, const struct sequence_step *steps,
                               size_t count)
{
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (end = first + 1; end < count && !steps[end].waits;)
            end++;
        unsigned lanes = (unsigned)min_u64(end - first, LANES);
        for (unsigned lane = 1; lane < lanes; lane++)
            TRY(order(capture, 0, lane));
        for (size_t i = first; i < end; i++)
            TRY(cuda_launch_inside(capture->lanes[(i - first) % LANES], &steps[i].launch));
        for (unsigned lane = 1; lane < lanes; lane++)
            TRY(order(capture, lane, 0));
    }
    return PK_OK;
}

static pk_status make_graph(struct capture *capture, const struct sequence_step *steps,
                            size_t count, CUgraphExec *made)
{
    for (unsigned lane = 0; lane < LANES; lane++)
        TRY(cuda_check(cu.stream_create(&capture->lanes[lane], CU_STREAM_NON_BLOCKING),
                       "cuStreamCreate"));
    TRY(cuda_check(cu.event_create(&capture->event, CU_EVENT_DISABLE_TIMING), "cuEventCreate"));
    /* Any other mode would make the caller's own CUDA calls fail meanwhile. */
    TRY(cuda_check(cu.capture_begin(capture->lanes[0], CU_STREAM_CAPTURE_MODE_RELAXED),
                   "cuStreamBeginCapture"));
    pk_status status = capture_steps(capture, steps, count);
    CUgraph graph = NULL;
    CUresult ended = cu.capture_end(capture->lanes[0], &graph);
    if (status == PK_OK)
        status = cuda_check(ended, "cuStreamEndCapture");
    if (status == PK_OK)
        status = cuda_check(cu.graph_instantiate(made, graph, NULL, NULL, 0), "cuGraphInstantiate");
    if (graph)
        cu.graph_destroy(graph);
    return status;
}

pk_status cuda_sequence_create(struct device *device, const struct sequence_step *steps,
                               size_t count, struct sequence **out)
{
    if (!cu.capture_begin || !cu.capture_end || !cu.graph_instantiate || !cu.graph_destroy ||
        !cu.graph_launch || !cu.executable_destroy)
        return FAIL(PK_ERROR_UNSUPPORTED, "graphs need a driver for CUDA 10.1");
    TRY(cuda_check(cu.push(device->native), "cuCtxPushCurrent"));
    struct capture capture = {0};
    CUgraphExec made = NULL;
    pk_status status = make_graph(&capture, steps, count, &made);
    for (unsigned lane = 0; lane < LANES && capture.lanes[lane]; lane++)
        cu.stream_destroy(capture.lanes[lane]);
    if (capture.event)
        cu.event_destroy(capture.event);
    (void)cuda_leave(CUDA_SUCCESS);
    *out = (struct sequence *)made;
    return status;
}

pk_status cuda_sequence_run(struct device *device, struct stream *stream, struct sequence *sequence)
{
    return cuda_check(INSIDE(device, cu.graph_launch((CUgraphExec)sequence, (CUstream)stream)),
                      "cuGraphLaunch");
}

void cuda_sequence_destroy(struct device *device, struct sequence *sequence)
{
    (void)INSIDE(device, cu.executable_destroy((CUgraphExec)sequence));
}
