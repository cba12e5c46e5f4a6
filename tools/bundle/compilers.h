/* Running a compiler, for portkern-bundle and portbench. */
#ifndef BUNDLE_COMPILERS_H
#define BUNDLE_COMPILERS_H

#include "base/error.h"
#include "os/os.h"

/* The arguments end with NULL, and the first is looked for on the PATH. All that it prints goes to
 * standard error. PK_ERROR_UNAVAILABLE says that it cannot be run. */
pk_status compiler_run(const char *const *arguments);

pk_status work_folder_create(char path[OS_PATH_MAX]);
void work_folder_remove(const char *path); /* with its files */

#endif
