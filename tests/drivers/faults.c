/* When a fault strikes, and the faults that look the same in every API. */
#include "control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static _Atomic uint64_t bytes_in_use[MAX_CARDS];

/* The file's length is the count, which appending raises atomically. */
static uint64_t count_in_all_processes(const char *name, int card)
{
    int file = open_state(name, card);
    off_t count = write(file, ".", 1) == 1 ? lseek(file, 0, SEEK_CUR) : 1;
    close(file);
    return (uint64_t)count;
}

bool fault_strikes(enum fault fault, int card, const char *kernel)
{
    static _Atomic uint64_t occasions;
    if (fault != config.fault || (kernel && !strstr(kernel, config.kernel)))
        return false;
    if (card != ANY_CARD && config.card != MAX_CARDS && config.card != (uint64_t)card)
        return false;
    return ++occasions >= config.after &&
           (!config.times || count_in_all_processes("faults", 0) <= config.times);
}

_Noreturn void hang_for_ever(void)
{
    for (;;)
        pause();
}

/* Dies of the signal, with no core file and no sanitizer's report. */
_Noreturn void crash(int number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0); /* the limit does not hold where cores go to a pipe */
    signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    raise(number);
    abort();
}

int open_state(const char *name, int card)
{
    const char *folder = getenv("FAKE_STATE");
    char path[4096];
    int file = -1;
    if (folder) {
        snprintf(path, sizeof path, "%s/%s-%s-%d", folder, config.api, name, card);
        file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    }
    if (file < 0) {
        fprintf(stderr, "FAKE_STATE must name a folder that can be written\n");
        _exit(99);
    }
    return file;
}

static bool is_third_attempt(const char *name, int card)
{
    return count_in_all_processes(name, card) % 3 == 0;
}

void on_load(const char *api, const char *variable)
{
    config_read(api, variable);
    if (config.program)
        log_event("serve %d", config.program);
    log_event("load %s", config.driver);
    if (config.fault == CRASH_ON_LOAD)
        crash(SIGSEGV);
    if (config.fault == HANG_ON_LOAD)
        hang_for_ever();
    if (config.fault == EXIT_ON_LOAD)
        exit(0);
    if (config.fault == INTERRUPT_ON_LOAD)
        raise(SIGINT);
}

bool on_start(void)
{
    static atomic_bool started;
    if (!started) {
        started = config.fault != FLAKY_START || is_third_attempt("starts", 0);
        log_event("start %s", started ? "ok" : "failed");
    }
    return started;
}

enum fault on_open(int card)
{
    log_event("open %d", card);
    if (fault_strikes(CRASH_ON_OPEN, card, NULL))
        crash(SIGSEGV);
    if (fault_strikes(HANG_ON_OPEN, card, NULL))
        hang_for_ever();
    if (fault_strikes(FLAKY_OPEN, card, NULL) && !is_third_attempt("opens", card))
        return FLAKY_OPEN;
    return fault_strikes(BUSY, card, NULL) ? BUSY : NO_FAULT;
}

bool on_compile(int card, const char *kernel)
{
    log_event("compile %s", kernel);
    if (fault_strikes(ABORT_IN_COMPILE, card, kernel)) {
        fprintf(stderr, "LLVM ERROR: Cannot select an instruction in function %s\n", kernel);
        crash(SIGABRT);
    }
    if (fault_strikes(HANG_IN_COMPILE, card, kernel))
        hang_for_ever();
    return !fault_strikes(FAIL_COMPILE, card, kernel);
}

uint64_t spilled_bytes(int card, const char *kernel)
{
    return fault_strikes(SPILL, card, kernel) ? config.code : 0;
}

void on_event(const char *event)
{
    enum fault fault = config.fault;
    if (fault < CRASH_ANYWHERE || fault > SCRIBBLE_ANYWHERE || strncmp(event, "fault", 5) == 0 ||
        strncmp(event, config.call, strlen(config.call)) != 0 ||
        !fault_strikes(fault, ANY_CARD, NULL))
        return;
    log_event("fault %.*s", (int)strcspn(event, " "), event);
    if (fault == BLOCK_ANYWHERE)
        hang_for_ever();
    if (fault == EXIT_ANYWHERE)
        _exit(0);
    if (fault == SCRIBBLE_ANYWHERE)
        scribble_on_board(config.after);
    crash(fault == ABORT_ANYWHERE ? SIGABRT : fault == KILLED_ANYWHERE ? SIGKILL : SIGSEGV);
}

enum fault on_launch(int card, const char *kernel, uint64_t groups)
{
    enum fault fault = config.fault;
    bool of_launches = fault == CRASH_IN_LAUNCH || fault == HANG || fault == WRONG ||
                       fault == WRONG_ONE || fault == WRONG_LAST || fault == LOSE || fault == SLOW;
    if (!of_launches || groups <= config.above || !fault_strikes(fault, card, kernel))
        return NO_FAULT;
    if (fault != SLOW)
        log_event("fault %s", kernel);
    if (fault == CRASH_IN_LAUNCH)
        crash(SIGSEGV);
    return fault;
}

static bool reserve(int card, uint64_t bytes)
{
    if (fault_strikes(OUT_OF_MEMORY, card, NULL) || bytes > config.max_buffer)
        return false;
    if (atomic_fetch_add(&bytes_in_use[card], bytes) + bytes <= config.memory)
        return true;
    bytes_in_use[card] -= bytes;
    return false;
}

bool on_allocate(int card, bool pinned, uint64_t bytes)
{
    bool granted = pinned ? !fault_strikes(NO_PINNED, card, NULL) : reserve(card, bytes);
    log_event(granted ? "allocate %s %" PRIu64 : "refuse %s %" PRIu64, pinned ? "pinned" : "device",
              bytes);
    return granted;
}

void on_free(int card, bool pinned, uint64_t bytes)
{
    on_event("free");
    if (!pinned)
        bytes_in_use[card] -= bytes;
}
