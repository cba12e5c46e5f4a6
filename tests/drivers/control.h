/* What every test driver shares: its configuration, its faults and its log. Each driver has a copy
 * of this state. README.md lists the keys. */
#ifndef FAKE_CONTROL_H
#define FAKE_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define MAX_CARDS 2
#define ANY_CARD (-1)
#define NAME_BYTES 128
#define VENDOR_NVIDIA 0x10DE
#define VENDOR_AMD 0x1002

#define FAULTS(X)                                                                                  \
    X(NO_FAULT, "none")                                                                            \
    X(CRASH_ON_LOAD, "crash-on-load")                                                              \
    X(HANG_ON_LOAD, "hang-on-load")                                                                \
    X(EXIT_ON_LOAD, "exit-on-load")                                                                \
    X(INTERRUPT_ON_LOAD, "interrupt-on-load")                                                      \
    X(CRASH_ON_OPEN, "crash-on-open")                                                              \
    X(CRASH_IN_MATRIX_QUERY, "crash-in-matrix-query")                                              \
    X(HANG_ON_OPEN, "hang-on-open")                                                                \
    X(ABORT_IN_COMPILE, "abort-in-compile")                                                        \
    X(HANG_IN_COMPILE, "hang-in-compile")                                                          \
    X(FAIL_COMPILE, "fail-compile")                                                                \
    X(CRASH_IN_LAUNCH, "crash-in-launch")                                                          \
    X(CRASH_ANYWHERE, "crash")                                                                     \
    X(ABORT_ANYWHERE, "abort")                                                                     \
    X(EXIT_ANYWHERE, "exit")                                                                       \
    X(BLOCK_ANYWHERE, "block")                                                                     \
    X(KILLED_ANYWHERE, "killed")                                                                   \
    X(SCRIBBLE_ANYWHERE, "scribble")                                                               \
    X(HANG, "hang")                                                                                \
    X(WRONG, "wrong")                                                                              \
    X(WRONG_ONE, "wrong-one")                                                                      \
    X(WRONG_LAST, "wrong-last")                                                                    \
    X(LOSE, "lose")                                                                                \
    X(LOSE_IN_DOWNLOAD, "lose-in-download")                                                        \
    X(OUT_OF_MEMORY, "out-of-memory")                                                              \
    X(BUSY, "busy")                                                                                \
    X(EXCLUSIVE, "exclusive")                                                                      \
    X(FLAKY_START, "flaky-start")                                                                  \
    X(FLAKY_OPEN, "flaky-open")                                                                    \
    X(NO_PINNED, "no-pinned")                                                                      \
    X(ERROR_CODE, "error")                                                                         \
    X(FAR_CORE, "far-core")                                                                        \
    X(SPILL, "spill")                                                                              \
    X(SLOW, "slow")

enum fault {
#define X(fault, name) fault,
    FAULTS(X)
#undef X
};

struct config {
    const char *api;
    int program; /* see served_program() */
    char name[NAME_BYTES], driver[NAME_BYTES], platform[NAME_BYTES], platform_version[NAME_BYTES];
    uint64_t vendor_id, device_id, driver_id, bus, cards, units;
    uint64_t memory, max_buffer, max_binding, shared_memory, allocations, no_import, queues;
    uint64_t capability, level; /* major * 10 + minor */

    enum fault fault;
    char kernel[NAME_BYTES], call[NAME_BYTES];
    char only[NAME_BYTES];
    uint64_t after, above, times, code, us;
    uint64_t rlimit, below;
    uint64_t card; /* MAX_CARDS for all */
};

extern struct config config;

/* config.c. A mistake in the variable ends the process with status 99. */
void config_read(const char *api, const char *variable);
void card_uuid(int card, uint8_t uuid[16]);

/* helper.c. In the helper that runs a program's live work, gives its id and name; otherwise 0. */
int served_program(char name[NAME_BYTES]);
void scribble_on_board(uint64_t seed);

/* log.c */
void log_event(const char *format, ...) __attribute__((format(printf, 1, 2)));
double seconds_now(void);
void sleep_until(double seconds);

/* faults.c. Whether this occasion meets the fault; it counts towards `after`. `kernel` may be NULL.
 */
bool fault_strikes(enum fault fault, int card, const char *kernel);
_Noreturn void crash(int number);
_Noreturn void hang_for_ever(void);
/* Opens a file in FAKE_STATE for appending. */
int open_state(const char *name, int card);

/* A driver calls these at each step. They log it, and do not return if the fault is fatal. */
void on_load(const char *api, const char *variable);
bool on_start(void);
enum fault on_open(int card); /* BUSY, FLAKY_OPEN or NO_FAULT */
bool on_compile(int card, const char *kernel);
uint64_t spilled_bytes(int card, const char *kernel);
enum fault on_launch(int card, const char *kernel, uint64_t groups); /* what it suffers */
void on_event(const char *event);                                    /* log_event() calls it */

/* Counts device memory against `memory`; after a success, on_free gives it back. */
bool on_allocate(int card, bool pinned, uint64_t bytes);
void on_free(int card, bool pinned, uint64_t bytes);

#endif
