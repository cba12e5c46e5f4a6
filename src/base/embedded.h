/* Small files that the build puts into the library (cmake/embed.cmake). */
#ifndef PK_EMBEDDED_H
#define PK_EMBEDDED_H

#include "os/compiler.h"

#include <stddef.h>

struct embedded {
    const char *name;          /* the file's, without its extension */
    const unsigned char *data; /* aligned to 16 bytes and followed by a zero byte */
    size_t size;
};

/* Each list ends with a NULL name. */
extern const struct embedded embedded_quirks[];
/* portkern-helper, in the libraries for Linux. Elsewhere the list is empty. */
extern const struct embedded embedded_helper[];

/* For the generated lists. `path` has no quote or backslash. */
#define EMBED(label, path)                                                                         \
    __asm__(OS_BEGIN_CONSTANTS ".balign 16\n" #label ":\n.incbin \"" path                          \
                               "\"\n.byte 0\n" OS_END_CONSTANTS);                                  \
    extern OS_HIDDEN const unsigned char(label)[]

#endif
