/* One card as ggml sees it. All its backends and buffers share one queue, under one lock. */
#ifndef PK_GGML_CARD_H
#define PK_GGML_CARD_H

#include <ggml-backend-impl.h>
#include <ggml-impl.h>
#include <portkern.h>

#include <pthread.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIB (UINT64_C(1) << 20)

/* A buffer has no address, so each tells ggml that it starts here. */
#define BUFFER_BASE ((char *)0x1000) /* NOLINT(performance-no-int-to-ptr) */

/* Device memory of the plug-in's own. Each grows to the most that has been asked of it. */
enum room {
    ROOM_FIRST, /* these three last for one node */
    ROOM_SECOND,
    ROOM_THIRD,
    ROOM_MOVED, /* see moved.c */
    ROOM_COUNT
};

/* The floats 0, 1, 2 and so on, from which constants are made. */
#define RAMP_LENGTH 1024

#define MOST_GRAPHS 256

struct known_graph {
    uint64_t hash[2], uid;
    uint64_t last_run; /* 0: the place is free */
    uint64_t scratch_bytes;
    bool is_worth_recording;
    pk_recording *recording;
};

struct card {
    struct ggml_backend_device device;
    struct ggml_backend_buffer_type device_memory, pinned_memory;
    char name[32], pinned_name[40], description[320];
    pk_context *ctx;

    pthread_mutex_t lock; /* of all that follows */
    pk_queue *queue;
    /* Of a transfer. ggml has no way to report that, so every later graph fails. */
    pk_status failure;
    pk_buffer *rooms[ROOM_COUNT], *ramp;
    pk_buffer *outbox; /* pinned, for small uploads */
    uint64_t outbox_used;
    struct pinned *pinned; /* a list of what ggml has allocated */
    struct known_graph graphs[MOST_GRAPHS];
    uint64_t runs;
};

/* ---- version.c ---- */

/* Whether the program's ggml is the one that this was built against. If not, the log says why. */
bool ggml_is_as_built(void);

/* ---- memory.c ---- */

/* Sets up the card's buffer types, and its own small buffers. */
pk_status card_start_memory(struct card *card);
/* With the card locked. */
pk_status card_wait(struct card *card);

static inline pk_operand operand_of(const struct ggml_tensor *tensor)
{
    const struct ggml_tensor *owner = tensor->buffer ? tensor : tensor->view_src;
    return pk_device(owner->buffer->context, (uint64_t)((char *)tensor->data - BUFFER_BASE));
}

/* ---- graphs.c ---- */

enum ggml_status card_compute(struct card *card, const struct ggml_cgraph *graph);
/* With the card locked, before a buffer is freed: a recording would keep its memory. */
void card_forget_graphs(struct card *card);

#endif
