#include "os/process.h"

#include "os/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLER_CHANNEL 3

const char *os_this_program(void)
{
    return "/proc/self/exe";
}

char *const *os_utf8_arguments(int *argc, char *const *argv)
{
    (void)argc;
    return argv;
}

void os_prepare_streams(void)
{
}

bool os_code_folder(char *path, size_t size)
{
    /* dladdr() may give a path that is relative to a working folder of the past. */
    FILE *maps = posix_open_lines("/proc/self/maps");
    if (!maps)
        return false;
    uintptr_t here = (uintptr_t)os_code_folder;
    char line[OS_PATH_MAX + 128];
    int length = -1;
    while (length < 0 && fgets(line, sizeof line, maps)) {
        char *rest = NULL;
        uintptr_t start = strtoumax(line, &rest, 16);
        const char *name = strchr(line, '/');
        if (name && here >= start && here < strtoumax(rest + 1, NULL, 16))
            length = snprintf(path, size, "%.*s", (int)(strrchr(name, '/') - name), name);
    }
    fclose(maps);
    return length >= 0 && (size_t)length < size;
}

bool os_is_absolute(const char *path)
{
    return path[0] == '/';
}

bool os_is_program(const char *path)
{
    return access(path, X_OK) == 0;
}

bool os_send(os_channel channel, const void *message, size_t size)
{
    ssize_t sent = 0;
    do
        sent = send(channel, message, size, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent == (ssize_t)size;
}

enum os_receipt os_receive(os_channel channel, void *message, size_t size, double seconds)
{
    for (double end = os_now() + seconds;;) {
        double left = end - os_now();
        ssize_t received = recv(channel, message, size, MSG_DONTWAIT | MSG_TRUNC);
        if (received >= 0 || (errno != EAGAIN && errno != EINTR))
            return received == (ssize_t)size ? OS_RECEIVED : OS_CLOSED;
        if (left <= 0)
            return OS_TIMED_OUT;
        poll(&(struct pollfd){channel, POLLIN, 0}, 1, 1 + (int)(fmin(left, 60) * 1e3));
    }
}

/* In a process group of its own, with every signal as it is by default. */
static bool spawn(pid_t *id, const char *path, const char *const *arguments,
                  const posix_spawn_file_actions_t *actions)
{
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETPGROUP);
    int error = posix_spawn(id, path, actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    return !error;
}

bool os_child_start(struct os_child *child, const char *const *arguments, bool audible)
{
    int ends[2];
    os_hold_streams();
    bool paired = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    os_release_streams();
    if (!paired)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], CALLER_CHANNEL);
    /* A standard error that the child would not get is replaced too. */
    audible = audible && fcntl(STDERR_FILENO, F_GETFD) == 0;
    for (int stream = 0; stream < (audible ? 2 : 3); stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    pid_t id = 0;
    bool started = spawn(&id, arguments[0], arguments, &actions);
    int cause = errno;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (started)
        *child = (struct os_child){.id = id, .channel = ends[0]};
    else
        close(ends[0]);
    errno = cause;
    return started;
}

/* True too if the program has reaped it, or has SIGCHLD ignored. */
static bool has_ended(pid_t id, double seconds, int *status)
{
    for (double end = os_now() + seconds; waitpid(id, status, WNOHANG) == 0; os_sleep(500e-6))
        if (os_now() >= end)
            return false;
    return true;
}

void os_child_end(struct os_child *child)
{
    if (!child->id)
        return;
    /* A fork of the caller may hold the channel too, so closing is not enough. */
    shutdown(child->channel, SHUT_RDWR);
    close(child->channel);
    if (!has_ended(child->id, SUPERVISOR_DEATH_SECONDS, NULL)) {
        kill(child->id, SIGKILL);
        has_ended(child->id, 1, NULL);
    }
    child->id = 0;
}

os_channel os_caller_channel(void)
{
    return CALLER_CHANNEL;
}

static void describe(int status, struct os_ending *ending)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    ending->by_fault = !number || number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                       number == SIGFPE || number == SIGABRT || number == SIGTRAP;
    if (number)
        snprintf(ending->how, sizeof ending->how, "%s signal %d (%s)",
                 ending->by_fault ? "crashed with" : "was interrupted by", number,
                 strsignal(number));
    else
        snprintf(ending->how, sizeof ending->how, "exited with status %d", WEXITSTATUS(status));
}

void os_supervise(const char *const *arguments, struct os_ending *ending)
{
    /* Whoever reads the caller's pipes must not be kept waiting for us. */
    for (int file = CALLER_CHANNEL + 1; file < 1024; file++)
        close(file);
    *ending = (struct os_ending){false, "was stopped"};
    pid_t worker = 0;
    if (!spawn(&worker, os_this_program(), arguments, NULL))
        return;
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        if (poll(&(struct pollfd){CALLER_CHANNEL, POLLRDHUP, 0}, 1, SUPERVISION_STEP_MS) > 0) {
            kill(-worker, SIGKILL);
            has_ended(worker, WORKER_DEATH_SECONDS, &status);
            return;
        }
    }
    describe(status, ending);
}

void os_worker_begin(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fcntl(CALLER_CHANNEL, F_SETFD, FD_CLOEXEC);
}

void os_worker_end(void)
{
    kill(getpid(), SIGKILL);
}
