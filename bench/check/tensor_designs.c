/* Each list starts with the tiny cases that --quick runs: one for each kernel. */
#include "check/tensor_case.h"

#define F32 PK_TYPE_F32
#define F16 PK_TYPE_F16
#define BF16 PK_TYPE_BF16
#define U8 PK_TYPE_U8

/* The fields in order: the shape; y, x, the mask, the bias and the scale. */
/* clang-format off */
static const struct design elementwise[] = {
    {{2, 3, 12}, "...", "g..", "..1", ".", "1.", .flags = IN_VECTORS},
    {{3, 2, 7}, ".g.", ".o.", "...", ".1", ".", .y_type = F16},
    /* The transposing copy, in tiles of 64 x 64. */
    {{20, 68}, "..", ".o", .flags = IN_VECTORS | PLAIN},
    {{65, 17}, "g.", ".o", .flags = PLAIN},
    {{204}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{3, 132, 64}, ".g.", "..o", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{2, 63, 3, 129}, "...o", "g...", .flags = PLAIN, .y_type = BF16},
    {{128, 200}, ".o", "..", .flags = IN_VECTORS | PLAIN | SPLIT, .x_type = F16, F16},
    /* Casts, in vectors and in single elements. */
    {{9000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, F16},
    {{9000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F32, BF16},
    {{3000}, "g", ".", .flags = PLAIN, VALUES_EDGES, F32, F16},
    {{3000}, ".", "g", .flags = PLAIN, VALUES_EDGES, F32, BF16},
    {{4000}, ".", ".", .flags = IN_VECTORS | PLAIN, VALUES_EDGES, F16, F32},
    {{3, 1001}, "g.", "..", .flags = PLAIN, VALUES_EDGES, F16, BF16},
    {{50, 40}, "..", "..", .flags = IN_VECTORS | PLAIN, .x_type = U8},
    /* Fills, and calls in place. The first of those is long enough for vectors and a tail. */
    {{5, 1028}, "g.", .flags = IN_VECTORS},
    {{7, 3, 5}, "gog", .y_type = BF16},
    {{65539}, ".", "y", NULL, ".", .flags = IN_VECTORS},
    {{33, 31}, "g.", ".", "..", "y", ".1", .flags = SPLIT},
    {{9, 19, 64}, "...", "...", "...", "...", "y", .flags = IN_VECTORS | SPLIT},
    /* No axis, and six that cannot be merged. */
    {{0}, "", "", NULL, "", .scale = ""},
    {{2, 3, 2, 3, 2, 8}, "g.g.g.", ".o.o..", ".1.1.1", "1.1.1.", "0.0..", .flags = IN_VECTORS},
    {{3, 2, 3, 2, 3, 5}, ".o.o.g", "gggggg", "1.1.1.", ".1.1.1", .scale = "o.o.0."},
    {{4, 0, 8}, "...", "...", .bias = "."},
};

static const struct design reduce[] = {
    /* Along the dense axis, and across it. */
    {{3, 72}, ".1", "g.", "..", .flags = IN_VECTORS},
    {{3, 37}, "g1", "..", ".", .flags = MEAN},
    {{2, 67, 12}, ".1.", "...", "..1", .flags = IN_VECTORS | MAXIMUM},
    {{21, 7}, ".", "g.", .y_type = F16},
    {{4100}, "", ".", .flags = IN_VECTORS, VALUES_WHOLE, .y_type = F32},
    {{37, 1028}, ".1", "..", .flags = IN_VECTORS | MAXIMUM, VALUES_NEGATIVE},
    {{5, 361, 68}, ".1.", "...", "..1", .flags = IN_VECTORS | MEAN | HOLES},
    {{5, 50, 67}, ".1.", "...", "...", .flags = MAXIMUM | HOLES, VALUES_NEGATIVE},
    {{300, 5}, ".1", "..", "..", .flags = MEAN | HOLES},
    /* Few outputs of many elements, which go in parts. */
    {{2, 40004}, ".1", "..", .flags = IN_VECTORS, VALUES_WHOLE, .y_type = F32},
    {{50021}, "", ".", ".", .flags = MEAN, VALUES_WHOLE, .y_type = F32},
    {{10007, 8}, ".", "..", ".1", .flags = IN_VECTORS | MEAN, VALUES_WHOLE, .y_type = F32},
    {{20011, 3}, "1.", "..", .values = VALUES_WHOLE, .y_type = F32},
    {{3, 12001}, ".1", "..", "..", .flags = MAXIMUM | HOLES, VALUES_FRACTION},
    {{30001}, "1", ".", ".", .flags = MEAN | SPLIT, VALUES_WHOLE},
    {{700, 36}, ".", "..", .flags = IN_VECTORS | MAXIMUM | SPLIT, VALUES_NEGATIVE},
    /* Sums that round one way, or leave the range of f32 on the way to a mean. */
    {{9000, 4}, ".", "..", .flags = IN_VECTORS, VALUES_EQUAL, F32, F32},
    {{3, 1000}, ".1", "..", .flags = IN_VECTORS | MEAN, VALUES_HUGE, F32, F32},
    {{3001, 8}, ".", "..", "..", .flags = IN_VECTORS | MEAN, VALUES_HUGE, F32, F32},
    {{40001}, "", ".", .flags = MEAN, VALUES_HUGE, F32, F32},
    {{3, 333}, ".1", "..", .flags = MEAN, VALUES_TINY, F32, F32},
    /* Along axes that lie apart, along all, along none, and along one without elements. */
    {{5, 3, 7, 2, 3, 8}, "1.1.1.", "gggg..", ".1.1..", .flags = IN_VECTORS},
    {{3, 5, 2, 7, 3, 9}, "g1o1.1", ".o.0..", "1.1.1.", .flags = MEAN},
    {{7, 9, 20}, "", "gg.", .flags = IN_VECTORS | MEAN},
    {{9, 24}, "..", "..", "..", .flags = IN_VECTORS | MAXIMUM},
    {{0}, "", "", .flags = MEAN},
    {{3, 0, 4}, ".1.", "...", .flags = MAXIMUM},
    {{5, 0}, "g1", "..", .flags = MEAN},
    {{0, 6}, ".", "..", .mask = ".."},
};

/* A chunk of a row has 512 elements in the baseline, and up to 8192 in the other variant. */
static const struct design normalize[] = {
    {{3, 40}, "..", "g.", NULL, ".", ".", .flags = IN_VECTORS},
    {{5, 13}, "g.", "..", NULL, ".1", ".", .flags = RMS, .y_type = F16},
    {{2, 516}, "..", "y", .flags = IN_VECTORS},
    {{515}, ".", ".", .scale = "."},
    {{70, 1}, "..", "..", .bias = ".."},
    {{300, 4}, "..", "..", .scale = ".1", .flags = IN_VECTORS},
    {{5, 511}, "..", "..", .flags = RMS},
    {{9, 512}, "..", "..", NULL, "y", ".", .flags = IN_VECTORS | RMS},
    {{7, 768}, "..", "..", NULL, ".", ".", .flags = IN_VECTORS, VALUES_FAR, F32, F32},
    {{3, 2049}, "..", "y", .values = VALUES_FAR, F32, F32},
    {{2, 8192}, "..", "..", .bias = ".", .flags = IN_VECTORS, .y_type = F32},
    {{2, 8193}, "..", "..", .scale = ".", .flags = RMS, .y_type = F32},
    {{2, 17004}, "g.", "..", .flags = IN_VECTORS, VALUES_FAR, F32, F32},
    {{17001}, ".", "y", .bias = ".", .y_type = F32},
    {{3, 384}, "..", "..", .flags = IN_VECTORS, VALUES_EQUAL, F32, F32},
    {{2, 5001}, "..", "..", .values = VALUES_EQUAL, F32, F32},
    {{5, 768}, "..", "..", .flags = IN_VECTORS, VALUES_HUGE, F32, F32},
    {{2, 4100}, "..", "y", .flags = IN_VECTORS | RMS, VALUES_HUGE, F32, F32},
    {{9, 77}, "..", "..", .values = VALUES_TINY, F32, F32},
    {{3, 1024}, "..", "..", .flags = IN_VECTORS | RMS, VALUES_TINY, F32, F32},
    {{2, 3, 2, 3, 2, 20}, "g.g.g.", ".o.o..", NULL, "1.1.1.", ".1.1.1", .flags = IN_VECTORS},
    {{3, 33, 21}, "..g", "..o", .scale = ".0."},
    {{90, 132}, "..", "..", NULL, ".", ".", .flags = IN_VECTORS | SPLIT},
    {{3, 0}, "..", .x = ".."},
};

static const struct design softmax[] = {
    {{3, 40}, "..", "g.", "..", ".", .flags = IN_VECTORS},
    {{5, 13}, "g.", "..", "..", ".1", .flags = HOLES, .y_type = F16},
    {{2, 516}, "..", "y", .flags = IN_VECTORS},
    {{515}, ".", ".", .values = VALUES_LARGE},
    {{70, 1}, "..", "..", .mask = ".."},
    {{300, 4}, "..", "..", ".1", .flags = IN_VECTORS},
    {{5, 511}, "..", "..", .flags = HOLES},
    {{9, 512}, "..", "..", ".", "y", .flags = IN_VECTORS},
    {{3, 1500}, "..", "..", "..", .flags = IN_VECTORS | HOLES, VALUES_LARGE},
    {{3, 2049}, "..", "y", .flags = HOLES, .y_type = F32},
    {{2, 8192}, "..", "..", .bias = ".", .flags = IN_VECTORS, .y_type = F32},
    {{2, 8193}, "..", "..", .values = VALUES_LARGE, F32, F32},
    {{3, 17004}, "g.", "..", "..", .flags = IN_VECTORS | HOLES, .y_type = F32},
    {{17001}, ".", "y", .bias = ".", .y_type = F32},
    {{60000}, ".", ".", .flags = IN_VECTORS, VALUES_RISING, F32, F32},
    {{2, 3, 2, 3, 2, 20}, "g.g.g.", ".o.o..", "1.1.1.", ".1.1.1", .flags = IN_VECTORS},
    {{3, 33, 21}, "..g", "..o", .mask = ".0."},
    {{90, 132}, "..", "..", "..", ".", .flags = IN_VECTORS | SPLIT},
    {{0, 3}, "..", .x = ".."},
};

static const struct design gather[] = {
    {{9, 12}, "..", "g.", .flags = IN_VECTORS, .indices = ".", 5},
    {{2, 5, 7}, ".g.", "..", .y_type = F16, .indices = "g.", 6},
    {{30}, ".", ".", .indices = ".", 20},
    {{40, 768}, "..", "..", .flags = IN_VECTORS, .indices = ".", 17},
    {{50, 64}, "..", "..", .flags = IN_VECTORS, VALUES_EDGES, F32, F16, ".", 30},
    {{5, 4099}, "g.", "..", .x_type = U8, .indices = "g", 3},
    {{3, 8}, "..", "...", .flags = IN_VECTORS, .indices = "", 40},
    {{2, 3, 2, 3, 2, 8}, "g.g.g.", ".og.", .flags = IN_VECTORS, .indices = ".o0", 7},
    {{3, 2, 3, 2, 5}, ".o..g", "..o.", .indices = ".o", 9},
    /* A table over a binding, an output over one, and a table of nothing. */
    {{60, 32}, "..", "..", .flags = IN_VECTORS | SPLIT, .indices = ".", 900},
    {{2000, 9}, "..", "..", .flags = SPLIT, .indices = ".", 1500},
    {{4, 8}, "..", "..", .indices = ".", 0},
};
/* clang-format on */

size_t tensor_designs(uint32_t op, const struct design **designs)
{
    static const struct {
        const struct design *first;
        size_t count;
    } lists[] = {[PK_OP_ELEMENTWISE] = {elementwise, COUNT_OF(elementwise)},
                 [PK_OP_REDUCE] = {reduce, COUNT_OF(reduce)},
                 [PK_OP_NORMALIZE] = {normalize, COUNT_OF(normalize)},
                 [PK_OP_SOFTMAX] = {softmax, COUNT_OF(softmax)},
                 [PK_OP_GATHER] = {gather, COUNT_OF(gather)}};
    *designs = lists[op].first;
    return lists[op].count;
}
