/* The kernels of cuda/, compiled for the host. */
#ifndef FAKE_KERNELS_H
#define FAKE_KERNELS_H

#include "control.h"

#define MAX_BINDINGS 10
#define MAX_ARGUMENT_BYTES 128
#define MAX_THREADS 1024

struct call;

/* One source file, as the library's rows describe it. Its last binding is its output. */
struct family {
    const char *name;
    void (*invoke)(const struct call *call);
    size_t argument_bytes;
    unsigned bindings;
    unsigned opencl_bindings;      /* if fewer, the first stands for the rest */
    const char *const *parameters; /* OpenCL's macros, in the order of the entry's name */
    bool reads_output, writes_floats;
    size_t type_offset; /* of the byte that names the output's type; 0 if that is not known */
};

struct entry {
    char name[NAME_BYTES]; /* such as gemm_tiled_32_32_16_4_4_0_1 */
    const struct family *family;
    void (*function)(void);
};

struct call {
    struct entry entry;
    unsigned groups[2], threads;
    unsigned char arguments[MAX_ARGUMENT_BYTES];
    void *bindings[MAX_BINDINGS];
};

/* NULL past the last. */
EXPORT const struct family *kernel_family(size_t index);
EXPORT bool kernel_find(const char *name, struct entry *entry);
/* Any thread may call it; launches take turns. */
EXPORT void kernel_run(const struct call *call);

#endif
