/* What each platform's folder gives the code that they share. Failures set errno. */
#ifndef PK_OS_PLATFORM_H
#define PK_OS_PLATFORM_H

#include "os/os.h"

/* ---- Files, as descriptors of the C library: binary, and not inherited ---- */

enum open_mode {
    OPEN_TO_READ,
    OPEN_NEW,     /* private */
    OPEN_TO_LOCK, /* private, and created if need be */
};

/* How much to read or write in one call: Windows counts in 32 bits. */
static inline unsigned platform_portion(size_t bytes)
{
    return bytes < 1U << 30 ? (unsigned)bytes : 1U << 30;
}

int platform_open(const char *path, enum open_mode mode);
int platform_open_standard_input(void);
/* Takes up a number, and can be neither read nor written. */
int platform_open_placeholder(void);
/* Tells a placeholder from whatever a program may put in its place. */
intptr_t platform_descriptor_tag(int file);
void platform_await_input(int file);
bool platform_sync(int file);
uint64_t platform_largest_file(void); /* that this process may write */
bool platform_rename(const char *from, const char *to, bool durably);

/* Gives EWOULDBLOCK if another has it. */
bool platform_try_lock(int file);
void platform_unlock(int file);

struct file_info {
    enum {
        KIND_NONE,
        KIND_PLAIN,
        KIND_FOLDER,
        KIND_SPECIAL /* a device or a pipe */
    } kind;
    uint64_t size, changed;
    double date; /* of that change, in seconds since 1970 */
};

/* Of what the path leads to. */
struct file_info platform_file_info(const char *path);

bool platform_make_private_folder(const char *path);
bool platform_is_private(const char *path);

/* ---- Shared libraries ---- */

/* `symbol` is one of its own, by which a stand-in for it is known. NULL if it fails. */
void *platform_library_open(const char *name, const char *symbol, char *why, size_t why_size);
void *platform_library_find(void *library, const char *symbol);

/* ---- Threads ---- */

/* The program's signals do not land on a thread that is `deaf`. */
bool platform_thread_start(struct os_thread *thread, bool deaf);
void platform_thread_join(struct os_thread *thread);

/* It needs no destruction. */
#ifdef _WIN32
typedef void *os_condition; /* a CONDITION_VARIABLE */
#define OS_CONDITION_INIT NULL
#else
typedef pthread_cond_t os_condition;
#define OS_CONDITION_INIT PTHREAD_COND_INITIALIZER
#endif

#define WAKE_ALL (~0U)
void platform_condition_wait(os_condition *condition, os_mutex *mutex);
void platform_condition_wake(os_condition *condition, unsigned threads);

/* ---- The helper ---- */

/* A worker that is stuck in the kernel does not die when it is killed. */
#define WORKER_DEATH_SECONDS 2.0
#define SUPERVISOR_DEATH_SECONDS (WORKER_DEATH_SECONDS + 1)

/* ---- The environment, as NAME=value ---- */

void platform_list_variables(os_text_fn each, void *user);

#endif
