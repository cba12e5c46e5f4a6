/* What a path leads to. Each platform's folder has these. Failures set errno. */
#ifndef OUTPUTS_TARGET_H
#define OUTPUTS_TARGET_H

#include "outputs.h"

#include <stdint.h>

enum target_kind {
    TARGET_NEW, /* a file that does not exist yet */
    TARGET_FILE,
    TARGET_PIPE,
    TARGET_DEVICE,
};

struct target {
    enum target_kind kind;
    uint64_t volume, number; /* of the file; for a new one, of its folder */
    bool is_open;            /* the path names a descriptor, of this process or of another */
    int descriptor;          /* of this process, or -1 */
    bool has_other_names;
    char path[OUTPUT_PATH_MAX]; /* where the links end */
    size_t name_at;             /* in the path, after its folder */
};

struct contents {
    const void *head, *body;
    size_t head_size, body_size;
};

/* A folder gives EISDIR. */
bool target_of_path(const char *path, struct target *target);
bool target_of_descriptor(int descriptor, struct target *target);

bool target_same_name(const char *a, const char *b);

/* Changes nothing, and does not open a pipe. */
bool target_can_be_written(const struct target *target);
bool target_write(const struct target *target, const struct contents *contents);

/* A copy that other programs do not inherit, or -1. */
int descriptor_copy(int descriptor);

#endif
