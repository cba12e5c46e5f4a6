/* What the files for Linux share. */
#ifndef PK_OS_POSIX_H
#define PK_OS_POSIX_H

#include "os/platform.h"

/* Opens a file of /proc or /sys, to be read by lines. NULL if it fails. */
FILE *posix_open_lines(const char *path);

/* A file of that many zeros, in memory and with no name, which cannot shrink. -1 if it fails. */
int posix_memory_file(uint64_t size);

/* ---- cgroups.c ---- */

/* Gives `each` the folder of this process's control group, and of those above it. `mount` names a
 * controller of the first version, or is empty for the second. */
void cgroup_list_folders(const char *mount, os_text_fn each, void *user);
/* The number after `label` at the start of a line; otherwise, as for "max", UINT64_MAX. */
uint64_t cgroup_number(const char *folder, const char *name, const char *label);
/* Lowers a uint64_t to the cores that the folder's quota pays for, rounded up. */
void cgroup_heed_quota(void *user, const char *folder);
/* That, for all the folders; UINT64_MAX if none has a quota. */
uint64_t cgroup_cores(void);

#endif
