/* Wrong results. The launch first writes into a blank copy of its output, which shows the elements
 * that are its own: nothing else is spoiled, and no earlier right answer is left standing. */
#include "card.h"

#include "core/types.h"

#include <stdlib.h>
#include <string.h>

#define BLANK 0xA5

/* Hashes and the like count as integers. */
static pk_type output_type(const struct call *call)
{
    const struct family *family = call->entry.family;
    uint32_t type = family->writes_floats ? PK_TYPE_F32 : PK_TYPE_I32;
    if (family->type_offset)
        type = call->arguments[family->type_offset];
    return (pk_type)type;
}

static bool is_blank(const unsigned char *element, size_t size)
{
    return element[0] == BLANK && memcmp(element, element + 1, size - 1) == 0;
}

/* A float stays finite and of its own magnitude, so that only arithmetic can tell. */
static void spoil(unsigned char *element, pk_type type)
{
    if (type == PK_TYPE_I32 || type == PK_TYPE_I8) {
        element[type == PK_TYPE_I32] ^= 1;
        return;
    }
    double value = element_value(element, type, 0);
    element_set(element, type, 0, value < 0 ? 2 * value - 1 : 2 * value + 1);
}

void run_wrongly(int card, const struct call *call, enum fault fault)
{
    const struct family *family = call->entry.family;
    pk_type type = output_type(call);
    unsigned char *output = call->bindings[family->bindings - 1];
    size_t size = TYPE_BYTES(type), bytes = memory_room(card, false, output) / size * size;
    unsigned char *copy = allocate_zeroed(bytes + 1);
    memset(copy, BLANK, bytes);
    struct call trial = *call;
    trial.bindings[family->bindings - 1] = copy;
    kernel_run(&trial);
    /* A short element may equal the blank by chance, and must still be written. */
    bool runs_again = family->reads_output || size < 4;
    if (runs_again)
        kernel_run(call);

    size_t written = 0, seen = 0;
    for (size_t at = 0; at < bytes; at += size)
        written += !is_blank(copy + at, size);
    for (size_t at = 0; seen < written; at += size) {
        if (is_blank(copy + at, size))
            continue;
        if (!runs_again)
            memcpy(output + at, copy + at, size);
        if (fault == WRONG || seen == (fault == WRONG_ONE ? written / 2 : written - 1))
            spoil(output + at, type);
        seen++;
    }
    free(copy);
}
