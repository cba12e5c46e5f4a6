/* Graphs, as far as they are made by capture. They run their launches in the order of the
 * capture. */
#include "driver.h"

#include <stdlib.h>

struct CUgraph_st {
    int card;
    unsigned references;
    size_t count;
    struct call *calls;
};

static _Thread_local CUgraph captured;

bool graph_captures(const struct call *call)
{
    if (!captured || !call)
        return captured;
    captured->calls = realloc(captured->calls, ++captured->count * sizeof *call);
    if (!captured->calls)
        abort();
    captured->calls[captured->count - 1] = *call;
    return true;
}

#ifndef FERMI_ERA
CUresult cuStreamBeginCapture_v2(CUstream hStream, CUstreamCaptureMode mode)
{
    int card = 0;
    TRY(working_card(&card));
    if (captured || !hStream || mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        return misuse(CUDA_ERROR_INVALID_VALUE, "a capture that would disturb the caller");
    captured = allocate_zeroed(sizeof *captured);
    *captured = (struct CUgraph_st){.card = card, .references = 1};
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    (void)hStream;
    *phGraph = captured;
    captured = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *made, CUgraph graph, CUgraphNode *node, char *log,
                            size_t size)
{
    (void)node, (void)log, (void)size;
    TRY(injected_error("cuGraphInstantiate", graph->card, NULL));
    graph->references++;
    *made = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    (void)hStream;
    CUgraph graph = (CUgraph)hGraphExec;
    int card = 0;
    TRY(working_card(&card));
    log_event("sequence");
    for (size_t i = 0; i < graph->count; i++)
        card_launch(card, &graph->calls[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    if (!--hGraph->references) {
        free(hGraph->calls);
        free(hGraph);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return cuGraphDestroy((CUgraph)hGraphExec);
}
#endif
