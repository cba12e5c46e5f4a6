/* What the files for Linux share. */
#ifndef PK_OS_POSIX_H
#define PK_OS_POSIX_H

#include "os/platform.h"

/* Opens a file of /proc or /sys, to be read by lines. NULL if it fails. */
FILE *posix_open_lines(const char *path);

#endif
