/* A child's channel is its standard input. The worker is in a job that only the supervisor holds,
 * so it ends with the supervisor, as does whatever a driver starts. The supervisor's standard
 * output is a leash: a second channel, on which nothing comes but its end. */
#include "os/windows/win32.h"

#include "os/process.h"

#include <errno.h>
#include <string.h>

#define COMMAND_LINE_MAX (3 * OS_PATH_MAX)

/* How we end a process: an error's code with the bit that Windows leaves to programs. */
#define EXIT_STOPPED 0xE0706B00

enum {
    INPUT_STREAM,
    OUTPUT_STREAM,
    ERROR_STREAM,
    STREAM_COUNT
};

/* Quotes each argument for the C runtime, to which backslashes are special only before a quote. */
static bool join_arguments(const char *const *arguments, wchar_t wide[COMMAND_LINE_MAX])
{
    char line[COMMAND_LINE_MAX] = "";
    size_t used = 0;
    for (; *arguments; arguments++) {
        if (used + 2 * strlen(*arguments) + sizeof " \"\"" > sizeof line) {
            errno = E2BIG;
            return false;
        }
        if (used)
            line[used++] = ' ';
        line[used++] = '"';
        for (const char *at = *arguments; *at; at++) {
            char next = at[strspn(at, "\\")];
            if (next == '"' || !next)
                line[used++] = '\\';
            line[used++] = *at;
        }
        line[used++] = '"';
    }
    return win32_widen(line, wide, COMMAND_LINE_MAX);
}

static HANDLE inheritable_copy(HANDLE handle)
{
    HANDLE self = GetCurrentProcess(), copy = NULL;
    if (handle && handle != INVALID_HANDLE_VALUE)
        DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS);
    return copy;
}

/* The child inherits these streams and no other handle. */
static bool create(const char *path, const char *const *arguments, HANDLE streams[STREAM_COUNT],
                   DWORD flags, PROCESS_INFORMATION *process)
{
    wchar_t program[OS_PATH_MAX], line[COMMAND_LINE_MAX];
    if (!win32_path(path, program) || !join_arguments(arguments, line))
        return false;
    void *attributes[32];
    SIZE_T size = sizeof attributes;
    STARTUPINFOEXW start = {
        .StartupInfo = {.cb = sizeof start,
                        .dwFlags = STARTF_USESTDHANDLES | STARTF_FORCEOFFFEEDBACK,
                        .hStdInput = streams[INPUT_STREAM],
                        .hStdOutput = streams[OUTPUT_STREAM],
                        .hStdError = streams[ERROR_STREAM]},
        .lpAttributeList = (LPPROC_THREAD_ATTRIBUTE_LIST)attributes};
    if (!InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size))
        return win32_fail();
    /* With the program named apart from its command line, no folder is searched. */
    bool created =
        (UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                   streams, STREAM_COUNT * sizeof *streams, NULL, NULL) &&
         CreateProcessW(program, line, NULL, NULL, TRUE, flags | EXTENDED_STARTUPINFO_PRESENT, NULL,
                        NULL, &start.StartupInfo, process)) ||
        win32_fail();
    DeleteProcThreadAttributeList(start.lpAttributeList);
    return created;
}

static bool spawn(const char *path, const char *const *arguments, HANDLE channel, HANDLE leash,
                  bool audible, DWORD flags, PROCESS_INFORMATION *process)
{
    HANDLE nowhere = CreateFileW(L"NUL", GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                                 OPEN_EXISTING, 0, NULL);
    HANDLE errors = audible ? inheritable_copy(GetStdHandle(STD_ERROR_HANDLE)) : NULL;
    HANDLE streams[STREAM_COUNT] = {inheritable_copy(channel),
                                    inheritable_copy(leash ? leash : nowhere),
                                    errors ? errors : inheritable_copy(nowhere)};
    /* It shares our console only to write to it, and never gets a window of its own. Either way it
     * is deaf to Ctrl-C. */
    DWORD mode = 0;
    flags |= errors && GetConsoleMode(errors, &mode) ? CREATE_NEW_PROCESS_GROUP : DETACHED_PROCESS;
    errno = EMFILE;
    bool started = streams[INPUT_STREAM] && streams[OUTPUT_STREAM] && streams[ERROR_STREAM] &&
                   create(path, arguments, streams, flags, process);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (streams[i])
            CloseHandle(streams[i]);
    if (nowhere != INVALID_HANDLE_VALUE)
        CloseHandle(nowhere);
    return started;
}

bool os_child_start(struct os_child *child, const char *const *arguments, bool audible)
{
    HANDLE ours[2], theirs[2];
    PROCESS_INFORMATION process = {0};
    int pairs = 0;
    while (pairs < 2 && win32_channel_pair(&ours[pairs], &theirs[pairs]))
        pairs++;
    bool started =
        pairs == 2 && spawn(arguments[0], arguments, theirs[0], theirs[1], audible, 0, &process);
    while (pairs--) {
        CloseHandle(theirs[pairs]);
        if (!started)
            CloseHandle(ours[pairs]);
    }
    if (!started)
        return false;
    CloseHandle(process.hThread);
    *child = (struct os_child){(int)process.dwProcessId, ours[0], process.hProcess, ours[1]};
    return true;
}

bool os_child_start_image(struct os_child *child, const void *image, size_t size,
                          const char *const *arguments, bool audible)
{
    (void)child, (void)image, (void)size, (void)arguments, (void)audible;
    errno = ENOSYS;
    return false;
}

static bool has_ended(HANDLE process, double seconds)
{
    return WaitForSingleObject(process, (DWORD)(seconds * 1e3)) == WAIT_OBJECT_0;
}

void os_show_as_helper(void)
{
}

void os_ignore_requests_to_end(void)
{
}

/* No program here can wait for all of its children. */
bool os_detach(void)
{
    return true;
}

void os_child_disown(const struct os_child *child)
{
    (void)child;
}

void os_child_stop(const struct os_child *child)
{
    /* Merely closed, a pipe would seem open for as long as it holds an unread message. */
    DisconnectNamedPipe(child->channel);
    DisconnectNamedPipe(child->leash);
    if (!has_ended(child->handle, SUPERVISOR_DEATH_SECONDS)) {
        TerminateProcess(child->handle, EXIT_STOPPED);
        has_ended(child->handle, 1);
    }
}

void os_child_end(struct os_child *child)
{
    if (!child->id)
        return;
    os_child_stop(child);
    CloseHandle(child->channel);
    CloseHandle(child->leash);
    CloseHandle(child->handle);
    child->id = 0;
}

os_channel os_caller_channel(void)
{
    return GetStdHandle(STD_INPUT_HANDLE);
}

/* A process that was killed is known only by its code. Task Manager and taskkill give 1, and
 * PowerShell -1. A driver that exits with those is tried again, which does less harm than blocking
 * a sound one. */
static bool is_from_outside(DWORD code)
{
    return code == EXIT_STOPPED || code == 1 || code == (DWORD)-1 ||
           code == STATUS_CONTROL_C_EXIT || code == DBG_TERMINATE_PROCESS;
}

static void describe(DWORD code, struct os_ending *ending)
{
    ending->by_fault = !is_from_outside(code);
    if (!ending->by_fault)
        snprintf(ending->how, sizeof ending->how, "was interrupted with status 0x%lX", code);
    else if (code >> 31)
        snprintf(ending->how, sizeof ending->how, "crashed with exception 0x%lX%s", code,
                 code == STATUS_ACCESS_VIOLATION ? " (access violation)" : "");
    else
        snprintf(ending->how, sizeof ending->how, "exited with status %lu", code);
}

static HANDLE create_job(void)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                       JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    if (job)
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    return job;
}

/* Lets the worker run; false if the caller lets go first. */
static bool run_worker(const PROCESS_INFORMATION *worker)
{
    HANDLE leash = GetStdHandle(STD_OUTPUT_HANDLE);
    OVERLAPPED read = {.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)};
    char nothing = 0;
    DWORD count = 0;
    ResumeThread(worker->hThread);
    bool held = !ReadFile(leash, &nothing, 1, NULL, &read) && GetLastError() == ERROR_IO_PENDING;
    bool wanted = held && WaitForMultipleObjects(2, (HANDLE[]){read.hEvent, worker->hProcess},
                                                 FALSE, INFINITE) != WAIT_OBJECT_0;
    if (held && CancelIoEx(leash, &read))
        GetOverlappedResult(leash, &read, &count, TRUE);
    CloseHandle(read.hEvent);
    return wanted;
}

void os_supervise(const char *const *arguments, struct os_ending *ending)
{
    *ending = (struct os_ending){false, "was stopped"};
    PROCESS_INFORMATION worker = {0};
    if (!spawn(os_this_program(), arguments, os_caller_channel(), NULL, true, CREATE_SUSPENDED,
               &worker))
        return;
    HANDLE job = create_job();
    if (job)
        AssignProcessToJobObject(job, worker.hProcess);
    DWORD code = 0;
    if (run_worker(&worker) && GetExitCodeProcess(worker.hProcess, &code))
        describe(code, ending);
    else if (TerminateProcess(worker.hProcess, EXIT_STOPPED))
        has_ended(worker.hProcess, WORKER_DEATH_SECONDS);
    if (job)
        CloseHandle(job);
    CloseHandle(worker.hThread);
    CloseHandle(worker.hProcess);
}

static LONG WINAPI end_with_exception(EXCEPTION_POINTERS *exception)
{
    TerminateProcess(GetCurrentProcess(), exception->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

void os_worker_begin(void)
{
    /* A dialog or a debugger would keep a crashed worker alive until it counts as hung. */
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
    SetUnhandledExceptionFilter(end_with_exception);
    SetHandleInformation(os_caller_channel(), HANDLE_FLAG_INHERIT, 0);
}

void os_worker_end(void)
{
    TerminateProcess(GetCurrentProcess(), EXIT_STOPPED);
}
