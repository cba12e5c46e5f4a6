/* The pages that a caller shares with the helper that runs its driver. README.md has the picture.
 * Both sides are one build, so these are plain structs. The pointers in them are the helper's: the
 * caller only keeps them and hands them back. */
#ifndef PK_BOARD_H
#define PK_BOARD_H

#include "os/sharing.h"
#include "select/start.h"

/* Each has a thread in the helper, so that a long compilation holds up no launch. */
enum ring_name {
    RING_WORK, /* all that concerns streams and markers */
    RING_MEMORY,
    RING_COMPILER,
    RING_COUNT
};

#define WORK_SLOTS 1024 /* the other rings have one each */
#define MOST_STREAMS 16384
#define MOST_LOG_LINES 4
#define CACHE_LINE 64

enum verb {
    DO_LAUNCH,
    DO_COPY,
    DO_UPLOAD,
    DO_DOWNLOAD,
    DO_SEQUENCE_RUN,
    DO_STREAM_AFTER,
    DO_SUBMIT,
    DO_MARKER_DESTROY,
    DO_ELAPSED,
    DO_STREAM_CREATE,
    DO_STREAM_DESTROY,

    DO_ALLOCATE, /* for memory on the host, its pages follow on the channel */
    DO_REGISTER, /* likewise, for a bundle; the reply has the spec of one of its kernels */
    DO_RELEASE,
    DO_FREE_BYTES,
    DO_SEQUENCE_CREATE,
    DO_SEQUENCE_DESTROY,

    DO_OPEN,
    DO_CLOSE,
    DO_LOAD,
    DO_UNLOAD,
    DO_SPILLED_BYTES,
};

static inline enum ring_name ring_of(enum verb verb)
{
    return verb < DO_ALLOCATE ? RING_WORK : verb < DO_OPEN ? RING_MEMORY : RING_COMPILER;
}

/* A launch with all that it points to. */
struct packed_launch {
    struct launch launch;
    _Alignas(VECTOR_BYTES) unsigned char arguments[MAX_ARGUMENT_BYTES];
    struct tile_map tile_maps[MAX_TILE_MAPS];
    bool waits; /* as a step of a sequence */
};

struct command {
    _Alignas(CACHE_LINE) enum verb verb;
    bool is_awaited; /* if not, its failure loses the device */
    void *device, *stream;
    void *object;        /* the memory, kernel or sequence */
    uint64_t number;     /* a size, a count, a stream's slot, a kernel's number or a serial */
    uint32_t option;     /* an enum memory_kind, a log's level, or whether a marker is timed */
    uint32_t markers[2]; /* the caller numbers them, so that it need not wait */
    union {
        struct packed_launch launch;
        struct range ends[2]; /* of a copy: to and from */
    };
};

struct reply {
    pk_status status;
    void *object;
    uint64_t number;
    double seconds;
    struct limits limits;
    char text[ERROR_TEXT_SIZE];
    uint32_t line_count;
    struct {
        uint32_t level;
        char text[ERROR_TEXT_SIZE];
    } lines[MOST_LOG_LINES];
};

struct ring {
    _Alignas(CACHE_LINE) _Atomic uint64_t written; /* commands, by the caller */
    _Atomic uint64_t wanted;                       /* done, before the caller is worth waking */
    _Alignas(CACHE_LINE) _Atomic uint64_t done;    /* by the helper */
    atomic_uint calling;                           /* as in struct activity */
    struct reply reply;                            /* to the last that was awaited */
};

/* The helper waits on the first RING_COUNT for commands, and the caller on the next for replies. */
#define BELL_OF_COMMANDS(ring) (ring)
#define BELL_OF_REPLIES(ring) (RING_COUNT + (ring))
#define BELL_OF_MARKERS (RING_COUNT + RING_COUNT)
#define BELL_COUNT (BELL_OF_MARKERS + 1)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the two sides write lines apart */
struct board {
    struct ring rings[RING_COUNT];
    _Alignas(CACHE_LINE) atomic_uint armed[BELL_COUNT];

    /* Set for good if a marker, or a command that was not awaited, has failed. */
    _Alignas(CACHE_LINE) _Atomic pk_status failure;
    char failure_text[ERROR_TEXT_SIZE];

    _Alignas(CACHE_LINE) _Atomic double polled_at; /* by the caller, for a marker not reached */

    /* A count, which shows that the device gets on. */
    _Alignas(CACHE_LINE) _Atomic uint64_t markers_reached;
    _Atomic uint64_t reached[MOST_STREAMS]; /* the serial of each stream's last such marker */

    struct command commands[WORK_SLOTS + RING_COUNT];
    struct setup setup;                             /* for DO_OPEN */
    struct packed_launch steps[MAX_SEQUENCE_STEPS]; /* for DO_SEQUENCE_CREATE */
};

static inline struct command *board_slot(struct board *board, enum ring_name ring, uint64_t count)
{
    return &board->commands[ring == RING_WORK ? count % WORK_SLOTS : WORK_SLOTS + ring];
}

/* One side's view. */
struct board_view {
    struct os_pages pages;
    struct board *board;
    struct os_bell bells[BELL_COUNT];
};

/* The caller offers it, and the helper accepts it. Sets errno if it fails. */
static inline bool board_share(struct board_view *view, os_channel channel, bool offers)
{
    if (!(offers ? os_pages_offer : os_pages_accept)(channel, sizeof(struct board), &view->pages))
        return false;
    view->board = (void *)view->pages.start;
    for (unsigned i = 0; i < BELL_COUNT; i++) {
        view->bells[i].armed = &view->board->armed[i];
        if (!(offers ? os_bell_offer : os_bell_accept)(channel, &view->bells[i]))
            return false;
    }
    return true;
}

#endif
