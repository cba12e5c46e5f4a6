/* The kernels' code, as the build stores it (cmake/store_code.cmake).
 *
 * Every binary has the lists of files, but only the libraries have the bytes. The helper is handed
 * them by its caller. portbench and libportkern_blas read them from the shared library's file. */
#ifndef PK_CODE_H
#define PK_CODE_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct code_file {
    const char *name; /* without its extension */
    const struct code_set *set;
    size_t offset, stored_size; /* within the set's bytes */
    size_t size;                /* once decompressed */
};

/* In a library's file, a set's bytes follow this text and the set's hash, which begin at a multiple
 * of this alignment. */
#define CODE_MARK "portkern kernels"
#define CODE_MARK_ALIGNMENT 512

/* All the files of one format. */
struct code_set {
    const char *hash;
    const struct code_file *files; /* ends with a NULL name */
    size_t size;
    const unsigned char *_Atomic bytes; /* NULL until they are located or handed over */
    bool is_plain;                      /* none of its files is compressed */
};

/* What a bundle has for each of its kernels, in the order of its format. */
enum code_kind {
    CODE_SPIRV,
    CODE_OPENCL,
    CODE_FATBIN,
    CODE_OLD_PTX,
    CODE_C,
    CODE_KINDS
};

/* SPIR-V, OpenCL C, and fatbins of machine code. nvcc compresses a fatbin, so it is stored as it
 * is.
 */
extern struct code_set code_vulkan, code_opencl, code_cuda;

/* PTX: one module for each entry point, under the entry's name. Each begins with its .version,
 * .target and .address_size lines. The first is nvcc's. The second is for old cards and drivers,
 * and is empty if built without clang. */
extern struct code_set code_ptx, code_old_ptx;

/* Makes sure that the set has its bytes, which the functions below rely on. */
pk_status code_locate(struct code_set *set);

/* NULL if there is none. */
const struct code_file *code_find(const struct code_set *set, const char *name);

/* Aligned to 16 bytes. */
const void *code_stored(const struct code_file *file);

/* Gives memory to free, with a zero byte after the code. */
pk_status code_decompress(const struct code_file *file, char **code);

#endif
