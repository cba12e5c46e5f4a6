/* Everything that differs between platforms. All paths and texts are UTF-8. */
#ifndef PK_OS_H
#define PK_OS_H

#include "os/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define OS_PATH_MAX 4096

#ifdef _WIN32
#define OS_SEPARATORS "/\\"
#else
#define OS_SEPARATORS "/"
#endif

/* ---- Shared libraries. They stay loaded: drivers leave threads and exit handlers behind. ---- */

#ifdef _WIN32
#define OS_VULKAN_LIBRARY "vulkan-1.dll"
#define OS_CUDA_LIBRARY "nvcuda.dll"
#define OS_OPENCL_LIBRARY "OpenCL.dll"
#define OS_NVML_LIBRARY "nvml.dll"
#define OS_CRYPTO_LIBRARIES "libcrypto-3-x64.dll"
#else
#define OS_VULKAN_LIBRARY "libvulkan.so.1"
#define OS_CUDA_LIBRARY "libcuda.so.1"
#define OS_OPENCL_LIBRARY "libOpenCL.so.1"
#define OS_NVML_LIBRARY "libnvidia-ml.so.1"
#define OS_CRYPTO_LIBRARIES "libcrypto.so.3", "libcrypto.so.1.1"
#endif

struct os_symbol {
    const char *name;
    size_t offset; /* of its function pointer in the caller's table */
};

/* Fills `table` from a library, which on Windows must be in the system's folder. On failure, writes
 * the loader's words to `why`. */
bool os_library_load(const char *name, const struct os_symbol *symbols, size_t count, void *table,
                     char *why, size_t why_size);

typedef void (*os_text_fn)(void *user, const char *text);

/* Gives `each`, in any order, texts that change when the drivers of "vulkan", "cuda" or "opencl"
 * do, or the devices that they would show. Loads nothing. False if there is no sign of a driver. */
bool os_survey_drivers(const char *api, os_text_fn each, void *user);

/* The display driver's version, which CUDA itself does not tell; empty if unknown. */
void os_nvidia_driver_version(char *version, size_t size);

/* ---- Time and threads ---- */

double os_now(void);    /* monotonic seconds */
uint64_t os_date(void); /* seconds since 1970 */
void os_sleep(double seconds);

/* The seconds since `*last`, which becomes now. For limits on a wait that looks often: a long gap
 * counts for little, since the machine was asleep or its container paused. */
static inline double os_time_awake_since(double *last)
{
    double before = *last;
    *last = os_now();
    return *last - before < 0.25 ? *last - before : 0.25;
}

/* From now on, each forked child calls it first. Later calls with the same flag do nothing. */
void os_after_fork(atomic_flag *is_set_up, void (*in_child)(void));

#ifdef _WIN32
typedef struct {
    void *state; /* an SRWLOCK, without all of windows.h */
} os_mutex;
#define OS_MUTEX_INIT                                                                              \
    {                                                                                              \
        0                                                                                          \
    }
typedef void *os_thread_handle;
#else
#include <pthread.h>
typedef pthread_mutex_t os_mutex;
#define OS_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
typedef pthread_t os_thread_handle;
#endif

void os_mutex_init(os_mutex *mutex);
void os_mutex_destroy(os_mutex *mutex);
void os_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);

/* Runs tasks 0 to count - 1 on at most `workers` threads, the caller's among them. The others are
 * started for this one job, so tasks may block. A context computes on its thread_pool.h instead. */
typedef void (*os_task_fn)(void *user, uint64_t task, unsigned worker);
void os_parallel_for(uint64_t count, unsigned workers, os_task_fn run, void *user);

/* Work that goes on beside the caller's. If no thread can start, os_thread_finish() does the work
 * itself. Finishing a cleared os_thread does nothing. */
struct os_thread {
    void (*run)(void *user);
    void *user;
    os_thread_handle handle;
    bool started;
};
void os_thread_start(struct os_thread *thread, void (*run)(void *user), void *user);
void os_thread_finish(struct os_thread *thread);

/* ---- The host ---- */

const char *os_name(void);
bool os_has_sysfs(void);     /* and /proc and /dev */
unsigned os_cpu_count(void); /* that the affinity mask and the quota let this process use */
void os_cpu_name(char *name, size_t size);
uint64_t os_memory_bytes(void);
void os_host_name(char *name, size_t size);
void os_boot_id(char *id, size_t size); /* empty if unknown */
unsigned long os_process_id(void);
bool os_is_privileged(void);             /* setuid or the like */
const char *os_getenv(const char *name); /* NULL in a privileged process */
bool os_is_terminal(FILE *stream);       /* one that takes escape sequences */

/* As the shell does: *, ?, [a-z], [!a-z], and a backslash before any of these. */
bool os_glob_match(const char *pattern, const char *text);

void *os_aligned_alloc(uint64_t bytes); /* aligned for any vector */
void os_aligned_free(void *memory);
void os_trim_heap(void); /* gives freed pages back to the system */

/* ---- Files. Failures set errno. ---- */

/* Between these two, nothing that is opened takes the number of a closed standard stream. They
 * nest, on any threads, and keep errno. The functions of this folder call them by themselves. */
void os_hold_streams(void);
void os_release_streams(void);

/* Reads to the end and appends a zero byte. More than `limit` bytes give EFBIG. Free the result. */
bool os_read_stream(FILE *stream, size_t limit, char **data, size_t *size);
bool os_read_file(const char *path, size_t limit, char **data, size_t *size);
/* Reads UTF-8, or UTF-16 with a byte-order mark as PowerShell writes it. Binary data gives EILSEQ.
 */
bool os_read_text(const char *path, size_t limit, char **text);

/* For reading. NULL if it fails, as it does for an empty file. */
const void *os_map_file(const char *path, size_t *size);
void os_unmap_file(const void *data, size_t size);

enum os_write_mode {
    OS_WRITE_PRIVATE,
    OS_WRITE_DURABLE, /* private, and on the disk itself when the call returns */
};

/* Writes head then body. The file appears whole or not at all. */
bool os_write_file(const char *path, enum os_write_mode mode, const void *head, size_t head_size,
                   const void *body, size_t body_size);

/* Makes a private file, and leaves it to the system when the text reaches the disk. The file stays
 * open, since NFS would send it on closing. Gives OS_NO_FILE if it fails; closing that does
 * nothing.
 */
#define OS_NO_FILE (-1)
int os_write_unsynced(const char *path, const char *text);
void os_close_file(int file);

/* The length of the path up to and with its last separator. */
size_t os_folder_length(const char *path);

bool os_exists(const char *path);
/* Whether it may be opened for writing, and for reading too. No device is started by this. */
bool os_may_write(const char *path, bool and_read);
bool os_real_path(const char *path, char real[OS_PATH_MAX]); /* absolute, and without links */
bool os_remove_file(const char *path, bool durably);
bool os_remove_empty_folder(const char *path);

/* The age is the seconds since it was written or touched. False if there is no such file. */
bool os_file_size_and_age(const char *path, uint64_t *size, double *age);
void os_touch_file(const char *path);

/* Gives `each` the path of every entry. False if it is no folder that can be read. */
bool os_list_folder(const char *path, os_text_fn each, void *user);

/* A lock among processes and threads, which ends with its process. Gives OS_NO_LOCK if it cannot be
 * had within `seconds`; unlocking that does nothing. */
#define OS_NO_LOCK (-1)
int os_file_lock(const char *path, double seconds);
void os_file_unlock(int lock);

bool os_user_cache_folder(char *path, size_t size);
/* Whether the folder can be written to, or made. */
bool os_folder_is_usable(const char *path);

/* Creates the folder and its parents. False unless it is ours and no one else can write to it. */
bool os_private_folder(const char *path);

#endif
