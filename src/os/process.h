/* The helper process. The caller starts a supervisor, which starts the worker that touches drivers.
 * So the caller learns how the worker ended whatever it does with SIGCHLD, never has to signal a
 * process id that may have been reused, and leaves no hung worker behind when it dies. */
#ifndef PK_PROCESS_H
#define PK_PROCESS_H

#include "os/os.h"

#ifdef _WIN32
#define OS_HELPER_NAME "portkern-helper.exe"
typedef void *os_channel;
#else
#define OS_HELPER_NAME "portkern-helper"
typedef int os_channel;
#endif

/* A path that runs this program again; empty if there is none. */
const char *os_this_program(void);

/* The start of its file's name. */
#define OS_PROGRAM_NAME_SIZE 32
void os_program_name(char name[OS_PROGRAM_NAME_SIZE]);

/* The arguments of main() in UTF-8, which Windows gives it in a code page that may lack their
 * characters. They last as long as the process. */
char *const *os_utf8_arguments(int *argc, char *const *argv);

/* For a program, never the library: makes the standard streams carry bytes as they are, and the
 * terminal read them as UTF-8. */
void os_prepare_streams(void);

/* The folder of the file that holds this code: the shared library, or the program. */
bool os_code_folder(char *path, size_t size);
bool os_is_absolute(const char *path);
bool os_is_program(const char *path);

/* ---- Channels, which carry whole messages both ways ---- */

enum os_receipt {
    OS_RECEIVED,
    OS_CLOSED,
    OS_TIMED_OUT,
};

bool os_send(os_channel channel, const void *message, size_t size);
/* A message of another size counts as the end of the channel. */
enum os_receipt os_receive(os_channel channel, void *message, size_t size, double seconds);

/* ---- In the caller ---- */

struct os_child {
    int id; /* 0: none */
    os_channel channel;
    void *handle, *leash; /* on Windows */
};

/* `arguments` begin with the program's path and end with NULL. The child is deaf to the terminal's
 * signals, and its output is dropped unless `audible`. */
bool os_child_start(struct os_child *child, const char *const *arguments, bool audible);
/* The same for a program that is in memory, and on no disk. Only Linux can do it. */
bool os_child_start_image(struct os_child *child, const void *image, size_t size,
                          const char *const *arguments, bool audible);
/* For a child that has called os_detach(). */
void os_child_disown(const struct os_child *child);
/* Has it end, and waits a few seconds at most. Other threads may still use the channel. */
void os_child_stop(const struct os_child *child);
/* The same, and closes the channel. */
void os_child_end(struct os_child *child);

/* ---- In the helper ---- */

os_channel os_caller_channel(void);

struct os_ending {
    bool by_fault; /* a crash, an abort or an exit, rather than a signal from outside */
    char how[64];  /* as "crashed with signal 11 (Segmentation fault)" */
};

/* In lists of processes, where it would be "exe" or a number. */
void os_show_as_helper(void);
/* Service managers and job schedulers signal all of a program's processes, and the program may want
 * to save its work from the device then. Threads that start later are deaf too. */
void os_ignore_requests_to_end(void);
/* Goes on in a process that is not the caller's child. A program that waits for all of its children
 * would otherwise wait for a helper that stays. Gives false in the process that is now to end. */
bool os_detach(void);
/* Runs this program again with `arguments`, until that ends, or the caller ends or stops us. */
void os_supervise(const char *const *arguments, struct os_ending *ending);
void os_worker_begin(void);
/* Ends the worker without the exit handlers of drivers, which may hang. */
void os_worker_end(void);

#endif
