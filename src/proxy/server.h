/* What the helper's files share. */
#ifndef PK_SERVER_H
#define PK_SERVER_H

#include "proxy/board.h"

/* ---- host_memory.c: the caller's pinned memory ---- */

struct host_memory;

pk_status host_memory_create(struct device *device, uint64_t size, enum memory_kind kind,
                             struct host_memory **out);
void host_memory_destroy(struct device *device, struct host_memory *memory);

/* The rest belongs to the thread of RING_WORK. `batch` counts a stream's submissions from 0. */

pk_status host_memory_upload(struct device *device, struct stream *stream, struct range to,
                             struct range from);
pk_status host_memory_download(struct device *device, struct stream *stream, uint64_t batch,
                               struct range to, struct range from);

/* Whether some download needs host_memory_deliver(). */
bool host_memory_awaits_delivery(void);
/* The stream's first `batches` are done. UINT64_MAX says that it is gone, and delivers nothing. */
void host_memory_deliver(const struct stream *stream, uint64_t batches);

/* ---- streams.c: the commands of RING_WORK ---- */

pk_status streams_run(const struct command *command, struct reply *reply);
bool streams_are_busy(void);
/* Puts the markers that have been reached on the board, and says whether there were any. */
pk_status streams_poll(struct board *board, bool *has_news);

/* Points it at its own parts. */
static inline struct launch unpack(const struct packed_launch *packed)
{
    struct launch launch = packed->launch;
    launch.arguments = packed->arguments;
    launch.tile_maps = packed->tile_maps;
    return launch;
}

#endif
