/* Arrays that grow. */
#ifndef PK_ARRAY_H
#define PK_ARRAY_H

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* `array` is the address of the pointer. */
static inline pk_status array_grow(void *array, size_t *capacity, size_t element_bytes)
{
    void *elements = NULL;
    memcpy((void *)&elements, array, sizeof elements);
    size_t wanted = 2 * *capacity + 16;
    if (wanted > SIZE_MAX / element_bytes ||
        !(elements = realloc(elements, wanted * element_bytes)))
        return FAIL_HOST_MEMORY();
    memcpy(array, (void *)&elements, sizeof elements);
    *capacity = wanted;
    return PK_OK;
}

/* For one more element. */
/* NOLINTBEGIN(bugprone-sizeof-expression): the elements may be pointers */
#define MAKE_ROOM(array, count, capacity)                                                          \
    ((count) < (capacity) ? PK_OK : array_grow((void *)&(array), &(capacity), sizeof *(array)))
/* NOLINTEND(bugprone-sizeof-expression) */

#endif
