/* A part of a file where the system's cache has it, which saves copying it. */
#ifndef PORTBENCH_VIEW_H
#define PORTBENCH_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VIEW_COUNT 2

/* Points view `number` at the input's next bytes, and moves past them. It must be closed, and
 * `position`, which is where the input is, a multiple of 64 KiB. NULL if they have to be read. */
const uint8_t *view_open(unsigned number, int input, uint64_t position, size_t size);
/* Whether some of its bytes turned out to be unreadable, or cut off the file. They read as zeros.
 */
bool view_has_failed(unsigned number);
void view_close(unsigned number); /* if it is open */

#endif
