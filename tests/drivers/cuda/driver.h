/* What the files of the stand-in libcuda share. */
#ifndef FAKE_CUDA_DRIVER_H
#define FAKE_CUDA_DRIVER_H

#include "card.h"

#pragma GCC visibility push(default)
#include <cuda.h>

/* The header renames these to later versions. Drivers export the first ones too. */
#undef cuDeviceGetUuid
#undef cuDevicePrimaryCtxRelease
#undef cuEventElapsedTime
#undef cuGraphInstantiate
/* NOLINTBEGIN(readability-redundant-declaration): it depends on the toolkit */
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev);
CUresult cuDevicePrimaryCtxRelease(CUdevice dev);
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd);
CUresult cuGraphInstantiate(CUgraphExec *made, CUgraph graph, CUgraphNode *node, char *log,
                            size_t size);
/* NOLINTEND(readability-redundant-declaration) */
#pragma GCC visibility pop

#define DEVICE_UNAVAILABLE ((CUresult)46)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

/* device.c */
CUresult check_device(CUdevice card);
/* The code of `fault=error`, if it is meant for this call. */
CUresult injected_error(const char *call, int card, const char *kernel);
/* Logs the caller's mistake, and returns `result`. */
CUresult misuse(CUresult result, const char *what);

/* context.c. Both give the card of the current context; the second fails once it is lost. */
CUresult current_card(int *card);
CUresult working_card(int *card);

/* graph.c. Whether this thread is capturing. If so, the call is added, unless it is NULL. */
bool graph_captures(const struct call *call);

/* module.c */
struct CUfunc_st {
    struct CUfunc_st *next;
    struct entry entry;
    int card;
};

#endif
