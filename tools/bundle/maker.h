/* What the files of portkern-bundle share. It ends at its first error, so it frees little. */
#ifndef BUNDLE_MAKER_H
#define BUNDLE_MAKER_H

#include "bundle/bundle.h"
#include "compilers.h"

/* Bytes that grow as they are written. */
struct text {
    FILE *stream;
    char *bytes;
    size_t size;
};

struct maker {
    const char *manifest_path, *glslang, *clang, *nvcc, *nvcc_arch;
    uint32_t left_out; /* a bit for each enum code_kind */
    struct manifest manifest;
    char work[OS_PATH_MAX];
    struct text sources;             /* the paths that have been read, as make wants them */
    struct text (*code)[CODE_KINDS]; /* for each build */
};

/* ---- main.c ---- */

PRINTF_LIKE(2) _Noreturn void give_up(int status, const char *format, ...);
void text_open(struct text *text);
void text_close(struct text *text);
/* Without a byte-order mark. `wanted_at` begins the error. */
char *read_source(struct maker *maker, const char *path, const char *wanted_at);

/* ---- source.c ---- */

/* All that a compiler is given for one kind of code. With `is_stored`, it names no folder. */
void write_source(struct maker *maker, const struct build *build, enum code_kind kind,
                  bool is_stored, FILE *to);

/* ---- compile.c ---- */

extern const char *const code_names[]; /* of the kinds that may be left out; ends with NULL */
void compile_build(struct maker *maker, size_t index);

/* ---- c_file.c ---- */

/* Gives preprocessed C names of its own, so that many builds can share a file. */
void rename_c(const char *source, const struct build *build, FILE *to);
void write_c_file(const struct maker *maker, const struct text *bundle, FILE *to);
void write_header(const struct manifest *manifest, FILE *to);

#endif
