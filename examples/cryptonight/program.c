/* Variant r draws a program from the height. It takes random instructions until a model of a CPU
 * would need DEADLINE cycles for each target. It then adds more until a model of an ASIC would need
 * as many for one. Every detail of the two models is a part of the hash. */
#include "cryptonight.h"

#include <string.h>

#define DEADLINE 45
#define SHORTEST_PROGRAM 60
#define UNITS 3 /* of which the first alone multiplies */
#define LONGEST_WAIT 7
#define MOST_DRAWS 256
#define MOST_LATE 64
#define SPARE_SOURCE 8
#define UNWRITTEN 255 /* names the value of a register that no instruction can change */

enum op {
    OP_MULTIPLY,
    OP_ADD, /* and a number too */
    OP_SUBTRACT,
    OP_ROTATE_RIGHT,
    OP_ROTATE_LEFT,
    OP_XOR
};

static const int cpu_cycles[] = {[OP_MULTIPLY] = 3,     [OP_ADD] = 2,         [OP_SUBTRACT] = 1,
                                 [OP_ROTATE_RIGHT] = 2, [OP_ROTATE_LEFT] = 2, [OP_XOR] = 1};

struct stream {
    uint8_t bytes[DIGEST_BYTES];
    size_t used;
};

struct instruction {
    uint32_t op, target, source;
};

struct draft {
    struct stream *stream;
    uint32_t *words, length;
    int stages;
    struct {
        int on_cpu, on_asic;   /* the cycle in which its value is ready */
        uint32_t value;        /* a name for that: the place of the instruction that made it */
        uint32_t op, other;    /* which, and the name of its source's value */
        int ready_in, read_in; /* the first stage that sees its value, and the last that uses it */
    } registers[REGISTERS];
    bool is_busy[DEADLINE + 1][UNITS];
    int rotations, late;
    bool has_spare_source;
};

static uint32_t draw(struct stream *stream, size_t bytes)
{
    if (stream->used + bytes > sizeof stream->bytes) {
        blake256(stream->bytes, sizeof stream->bytes, stream->bytes);
        stream->used = 0;
    }
    uint32_t value = 0;
    memcpy(&value, stream->bytes + stream->used, bytes);
    stream->used += bytes;
    return value;
}

static bool rotates(uint32_t op)
{
    return op == OP_ROTATE_RIGHT || op == OP_ROTATE_LEFT;
}

static int later(int a, int b)
{
    return a > b ? a : b;
}

static struct instruction draw_instruction(struct stream *stream)
{
    static const uint32_t ops[8] = {OP_MULTIPLY, OP_MULTIPLY,     OP_MULTIPLY, OP_ADD,
                                    OP_SUBTRACT, OP_ROTATE_RIGHT, OP_XOR,      OP_XOR};
    uint32_t byte = draw(stream, 1);
    struct instruction i = {ops[byte % 8], byte / 8 % TARGETS, byte / 32};
    if (rotates(i.op) && draw(stream, 1) >= 128)
        i.op = OP_ROTATE_LEFT;
    if (i.source == i.target && i.op != OP_MULTIPLY && !rotates(i.op))
        i.source = SPARE_SOURCE;
    return i;
}

/* Whether it could be merged with the last one on its target. */
static bool is_redundant(const struct draft *d, struct instruction i)
{
    uint32_t last = d->registers[i.target].op;
    return (rotates(i.op) && rotates(last)) ||
           (i.op != OP_MULTIPLY && i.op == last &&
            d->registers[i.target].other == d->registers[i.source].value);
}

/* Moves `*cycle` on to the first in which a unit is free for the op, or to the deadline. */
static int find_unit(const struct draft *d, uint32_t op, int *cycle)
{
    for (; *cycle < DEADLINE; ++*cycle) {
        if (rotates(op) && *cycle < d->rotations * cpu_cycles[op])
            continue;
        for (int unit = op == OP_MULTIPLY ? 0 : UNITS - 1; unit >= 0; unit--)
            if (!d->is_busy[*cycle][unit] && !(op == OP_ADD && d->is_busy[*cycle + 1][unit]))
                return unit;
    }
    return 0;
}

static void append(struct draft *d, struct instruction i)
{
    int start = later(d->registers[i.target].on_asic, d->registers[i.source].on_asic);
    d->registers[i.target].on_asic = start + (i.op == OP_MULTIPLY ? 3 : 1);
    int stage = later(later(d->registers[i.target].ready_in, d->registers[i.target].read_in),
                      d->registers[i.source].ready_in);
    d->registers[i.target].ready_in = stage + 1;
    d->registers[i.source].read_in = later(d->registers[i.source].read_in, stage);
    d->stages = later(d->stages, stage + 1);
    d->length++;
    uint32_t *words = d->words + STAGE_WORDS * (size_t)stage + i.target;
    words[SOURCE_AT] = i.source;
    words[XOR_MASK_AT] = i.op == OP_XOR ? UINT32_MAX : 0;
    words[TURN_AT] = (uint32_t)((i.op == OP_ROTATE_RIGHT) - (i.op == OP_ROTATE_LEFT));
    words[PRODUCT_MASK_AT] = i.op == OP_MULTIPLY ? UINT32_MAX : 0;
    words[SIGN_AT] = (uint32_t)((i.op == OP_ADD) - (i.op == OP_SUBTRACT));
    words[NUMBER_AT] = i.op == OP_ADD ? draw(d->stream, sizeof *words) : 0;
}

static void try_instruction(struct draft *d, struct instruction i)
{
    int ready = d->registers[i.target].on_cpu, cycle = later(ready, d->registers[i.source].on_cpu);
    int unit = find_unit(d, i.op, &cycle);
    if (is_redundant(d, i) || cycle > ready + LONGEST_WAIT)
        return;
    if (cycle + cpu_cycles[i.op] > DEADLINE) {
        d->late++;
        return;
    }
    d->is_busy[cycle][unit] = d->is_busy[cycle + (i.op == OP_ADD)][unit] = true;
    d->rotations += rotates(i.op);
    d->has_spare_source |= i.source == SPARE_SOURCE;
    d->registers[i.target].on_cpu = cycle + cpu_cycles[i.op];
    d->registers[i.target].op = i.op;
    d->registers[i.target].other = d->registers[i.source].value;
    d->registers[i.target].value = d->length;
    append(d, i);
}

static bool keeps_cpu_busy(const struct draft *d)
{
    for (unsigned r = 0; r < TARGETS; r++)
        if (d->registers[r].on_cpu < DEADLINE)
            return false;
    return true;
}

/* Each instruction makes the earliest target wait for the latest. */
static void keep_asic_busy(struct draft *d)
{
    for (unsigned added = 0; d->length < LONGEST_PROGRAM; added++) {
        struct instruction i = {added % 3 ? OP_MULTIPLY : OP_ROTATE_RIGHT, 0, 0};
        for (uint32_t r = 1; r < TARGETS; r++) {
            i.target = d->registers[r].on_asic < d->registers[i.target].on_asic ? r : i.target;
            i.source = d->registers[r].on_asic > d->registers[i.source].on_asic ? r : i.source;
        }
        if (d->registers[i.source].on_asic >= DEADLINE)
            return;
        append(d, i);
    }
}

uint32_t make_program(uint64_t height, uint32_t words[PROGRAM_WORDS])
{
    struct stream stream = {.bytes = {[20] = 0xDA}, .used = sizeof stream.bytes};
    memcpy(stream.bytes, &height, sizeof height);
    for (;;) {
        struct draft d = {.stream = &stream,
                          .words = memset(words, 0, PROGRAM_WORDS * sizeof *words)};
        for (uint32_t r = 0; r < REGISTERS; r++)
            d.registers[r].value = r < TARGETS ? r : UNWRITTEN;
        for (int draws = 0; draws < MOST_DRAWS && d.late < MOST_LATE &&
                            d.length < SHORTEST_PROGRAM && !keeps_cpu_busy(&d);
             draws++)
            try_instruction(&d, draw_instruction(&stream));
        keep_asic_busy(&d);
        if (d.has_spare_source && d.length >= SHORTEST_PROGRAM)
            return (uint32_t)d.stages;
    }
}
