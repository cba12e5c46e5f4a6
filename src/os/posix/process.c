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
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLER_CHANNEL 3
#define LOOKING_STEP_MS 50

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

static bool start(struct os_child *child, const char *path, const char *const *arguments,
                  bool audible)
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
    for (int stream = 0; stream < (audible ? 1 : 3); stream++)
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    if (audible)
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t id = 0;
    bool started = spawn(&id, path, arguments, &actions);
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

bool os_child_start(struct os_child *child, const char *const *arguments, bool audible)
{
    return start(child, arguments[0], arguments, audible);
}

bool os_child_start_image(struct os_child *child, const void *image, size_t size,
                          const char *const *arguments, bool audible)
{
    int made = posix_memory_file(size);
    if (made < 0)
        return false;
    /* The child's channel must not take its number. */
    int file = fcntl(made, F_DUPFD_CLOEXEC, CALLER_CHANNEL + 1);
    close(made);
    if (file < 0)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    bool started =
        write(file, image, size) == (ssize_t)size && start(child, path, arguments, audible);
    int cause = errno;
    close(file);
    errno = cause;
    return started;
}

/* True too if the program has reaped it, or has SIGCHLD ignored. */
static bool has_ended(pid_t id, double seconds, int *status)
{
    for (double end = os_now() + seconds; waitpid(id, status, WNOHANG) == 0; os_sleep(200e-6))
        if (os_now() >= end)
            return false;
    return true;
}

void os_child_disown(const struct os_child *child)
{
    has_ended(child->id, SUPERVISOR_DEATH_SECONDS, NULL);
}

void os_child_stop(const struct os_child *child)
{
    /* A fork of the caller may hold the channel too, so closing would not be enough. */
    shutdown(child->channel, SHUT_WR);
    for (double end = os_now() + SUPERVISOR_DEATH_SECONDS; os_now() < end;)
        if (poll(&(struct pollfd){child->channel, POLLRDHUP, 0}, 1, 100) > 0)
            break;
    shutdown(child->channel, SHUT_RD);
    /* By its group, since one that has detached comes back to a container's first process. */
    if (!has_ended(-child->id, 1, NULL)) {
        kill(-child->id, SIGKILL);
        has_ended(-child->id, 1, NULL);
    }
}

void os_child_end(struct os_child *child)
{
    if (!child->id)
        return;
    os_child_stop(child);
    close(child->channel);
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

void os_show_as_helper(void)
{
    prctl(PR_SET_NAME, OS_HELPER_NAME);
}

void os_ignore_requests_to_end(void)
{
    sigset_t requests;
    sigemptyset(&requests);
    for (const int *number = (const int[]){SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, 0}; *number;)
        sigaddset(&requests, *number++);
    pthread_sigmask(SIG_BLOCK, &requests, NULL);
}

bool os_detach(void)
{
    return fork() == 0;
}

/* The channel stays open after the caller's death if it has forked, so it is watched itself. */
static pid_t caller_id(void)
{
    struct ucred caller = {0};
    getsockopt(CALLER_CHANNEL, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){sizeof caller});
    return caller.pid;
}

/* Readable once the process has ended. Before Linux 5.3 it is -1, which poll() passes over. */
static int watch(pid_t id)
{
    return (int)syscall(SYS_pidfd_open, id, 0);
}

void os_supervise(const char *const *arguments, struct os_ending *ending)
{
    /* Whoever reads the caller's pipes must not be kept waiting for us. */
    syscall(SYS_close_range, CALLER_CHANNEL + 1, ~0U, 0);
    for (int file = CALLER_CHANNEL + 1; file < 1024; file++) /* before Linux 5.9 */
        close(file);
    *ending = (struct os_ending){false, "was stopped"};
    pid_t worker = 0;
    if (!spawn(&worker, os_this_program(), arguments, NULL))
        return;
    struct pollfd signs[] = {{CALLER_CHANNEL, POLLRDHUP, 0},
                             {watch(caller_id()), POLLIN, 0},
                             {watch(worker), POLLIN, 0}};
    int status = 0;
    while (waitpid(worker, &status, WNOHANG) == 0) {
        poll(signs, 3, signs[2].fd < 0 ? LOOKING_STEP_MS : -1);
        if (signs[0].revents || signs[1].revents) {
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
    /* It naps between its looks at the device, and by default a nap ends 50 us late. */
    prctl(PR_SET_TIMERSLACK, 1000);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fcntl(CALLER_CHANNEL, F_SETFD, FD_CLOEXEC);
}

void os_worker_end(void)
{
    kill(getpid(), SIGKILL);
}
