/* An output that shares a byte with an input, or with itself, is refused; all else is computed. */
#include "support.h"

#include "core/region.h"

#include <string.h>

#define ARENA 4096

static char arena[ARENA];

static struct region random_region(uint64_t *random, uint64_t scale)
{
    for (;;) {
        struct operand start = {.host = arena + random_between(random, 0, 60)};
        struct region region = region_of_bytes(start, random_between(random, 1, 4));
        for (uint64_t axes = random_between(random, 0, 4); axes--;) {
            uint64_t count = random_between(random, 1, 5);
            region_repeat(&region, count, scale * random_between(random, 0, 150 / scale));
        }
        if (region_span_bytes(&region) < ARENA - 60)
            return region;
    }
}

/* Counts how often it has each byte of the arena. */
static void mark_bytes(const struct region *region, uint16_t marks[ARENA])
{
    memset(marks, 0, ARENA * sizeof *marks);
    for (uint64_t i = 0; i < region_dense_bytes(region); i++) {
        uint64_t at = (uint64_t)(region->data.host - arena) + i % region->run;
        for (uint64_t axis = 0, left = i / region->run; axis < region->rank; axis++) {
            at += left % region->axes[axis].count * region->axes[axis].step;
            left /= region->axes[axis].count;
        }
        marks[at]++;
    }
}

static void the_answer_is_that_of_counting_bytes(void **state)
{
    (void)state;
    uint64_t random = 16;
    unsigned interleaved = 0, shared = 0, repeating = 0;
    for (unsigned round = 0; round < 20000; round++) {
        uint64_t scale = random_between(&random, 1, 12);
        struct region a = random_region(&random, scale), b = random_region(&random, scale);
        uint16_t of_a[ARENA], of_b[ARENA];
        mark_bytes(&a, of_a);
        mark_bytes(&b, of_b);
        bool between = false, within = false;
        for (size_t i = 0; i < 60 + region_span_bytes(&a); i++) {
            between |= of_a[i] && of_b[i];
            within |= of_a[i] > 1;
        }
        assert_int_equal(overlap_between(&a, &b), between ? OVERLAP_FOUND : OVERLAP_NONE);
        assert_int_equal(overlap_within(&a), within ? OVERLAP_FOUND : OVERLAP_NONE);
        interleaved +=
            !between && spans_meet(&a.data, region_span_bytes(&a), &b.data, region_span_bytes(&b));
        shared += between;
        repeating += within;
    }
    assert_true(interleaved > 2000 && shared > 2000 && repeating > 2000);
}

/* A slice with steps along each axis of one array of floats, as indices. No memory is touched. */
struct slice {
    uint64_t first[PK_MAX_RANK], count[PK_MAX_RANK], step[PK_MAX_RANK];
};

static struct region random_slice(uint64_t *random, uint64_t rank, uint64_t side, struct slice *s)
{
    static struct buffer buffer;
    struct region region = region_of_bytes((struct operand){.place.buffer = &buffer}, 4);
    for (uint64_t axis = 0, stride = 4; axis < rank; axis++, stride *= side) {
        s->first[axis] = random_between(random, 0, side / 3);
        s->step[axis] = random_between(random, 1, 6);
        s->count[axis] = random_between(random, 1, (side - s->first[axis]) / s->step[axis]);
        region.data.place.offset += s->first[axis] * stride;
        region_repeat(&region, s->count[axis], s->step[axis] * stride);
    }
    return region;
}

static bool share_an_index(const struct slice *a, const struct slice *b, uint64_t axis)
{
    for (uint64_t i = 0; i < a->count[axis]; i++) {
        uint64_t past = a->first[axis] + i * a->step[axis] - b->first[axis];
        if (past % b->step[axis] == 0 && past / b->step[axis] < b->count[axis])
            return true;
    }
    return false;
}

static void slices_of_a_huge_array_are_always_decided(void **state)
{
    (void)state;
    uint64_t random = 4;
    for (unsigned round = 0; round < 3000; round++) {
        uint64_t rank = 1 + round % PK_MAX_RANK;
        uint64_t side = random_between(&random, 20, rank > 3 ? 1000 : 20000);
        struct slice s, t;
        struct region a = random_slice(&random, rank, side, &s);
        struct region b = random_slice(&random, rank, side, &t);
        bool shared = true;
        for (uint64_t axis = 0; axis < rank; axis++)
            shared &= share_an_index(&s, &t, axis);
        assert_int_equal(overlap_between(&a, &b), shared ? OVERLAP_FOUND : OVERLAP_NONE);
        assert_int_equal(overlap_within(&a), OVERLAP_NONE);
    }
}

enum {
    ROWS = 600,
    COLUMNS = 64
};

static float values[ROWS][COLUMNS], found[ROWS][COLUMNS];

static pk_tensor block(pk_operand m, uint64_t row, uint64_t rows, uint64_t column, uint64_t columns)
{
    return pk_sliced(pk_sliced(PK_DENSE(m, ROWS, COLUMNS), 0, row, rows), 1, column, columns);
}

/* Three blocks of 8 x 8, of which C is the product of the others. */
static pk_gemm_desc product_of(pk_tensor c, pk_tensor a, pk_tensor b)
{
    pk_gemm_desc g = PK_GEMM_DESC_INIT;
    g.m = g.n = g.k = 8;
    g.lda = g.ldb = g.ldc = COLUMNS;
    g.a = a.data, g.b = b.data, g.c = c.data;
    return g;
}

/* `m` and `same` are two names of one matrix. */
static void try_views(void **state, pk_operand m, pk_operand same)
{
    pk_queue *queue = pk_default_queue(*state);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            values[i][j] = (float)((i * COLUMNS + j) % 101);
    assert_ok(pk_copy(queue, m, pk_host(values), sizeof values));
    assert_fails(pk_convert(queue, block(m, 1, 599, 0, 32), block(same, 0, 599, 0, 32)),
                 PK_ERROR_INVALID, "y overlaps x");
    assert_fails(pk_add(queue, block(m, 3, 597, 5, 40), block(same, 3, 597, 50, 1),
                        block(same, 599, 1, 44, 1)),
                 PK_ERROR_INVALID, "y overlaps bias");
    pk_gemm_desc g =
        product_of(block(m, 20, 8, 16, 8), block(same, 20, 8, 8, 8), block(same, 20, 8, 24, 8));
    INVALID(pk_gemm, g, d.a = block(same, 13, 8, 9, 8).data, "c overlaps a");
    INVALID(pk_gemm, g, d.bias = block(same, 27, 1, 23, 8).data, "c overlaps bias");
    INVALID(pk_gemm, g, (d.batch = 2, d.stride_c = 8), "c overlaps b");
    INVALID(pk_gemm, g, (d.batch = 3, d.stride_c = 8 * COLUMNS, d.stride_a = 4), "c overlaps a");
    assert_ok(pk_copy(queue, pk_host(found), m, sizeof found));
    assert_memory_equal(found, values, sizeof values);

    assert_ok(pk_gemm(queue, &g));
    assert_ok(pk_convert(queue, block(m, 1, 599, 32, 16), block(same, 0, 599, 0, 16)));
    assert_ok(pk_copy(queue, pk_host(found), m, sizeof found));
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < COLUMNS; j++) {
            bool in_c = i >= 20 && i < 28 && j >= 16 && j < 24;
            float right = in_c ? 0 : i && j >= 32 && j < 48 ? values[i - 1][j - 32] : values[i][j];
            for (int k = 0; in_c && k < 8; k++)
                right += values[i][8 + k] * values[20 + k][j + 8];
            assert_true(found[i][j] == right);
        }
    }
}

static void views_of_one_matrix_in_any_memory(void **state)
{
    static float host[ROWS][COLUMNS];
    pk_buffer *device = new_buffer(*state, sizeof host), *pinned = NULL;
    assert_ok(pk_buffer_create(*state, PK_MEMORY_PINNED, sizeof host, &pinned));
    try_views(state, pk_host(host), pk_host(host));
    try_views(state, pk_device(device, 0), pk_device(device, 0));
    try_views(state, pk_device(pinned, 0), pk_host(pk_buffer_host(pinned)));
    pk_buffer_free(device);
    pk_buffer_free(pinned);
}

/* Places 2 i + 3 j, in which neither axis steps over the other, and yet none comes twice. */
static void outputs_may_interleave_in_any_way(void **state)
{
    static const float x[] = {1, 2, 3, 4, 5, 6}, one = 1, woven[8] = {1, 0, 3, 2, 5, 4, 0, 6};
    pk_queue *queue = pk_default_queue(*state);
    for (int round = 0; round < 4; round++) {
        float y[8] = {0};
        pk_operand out = round & 1 ? uploaded(*state, y, sizeof y) : pk_host(y);
        pk_gemm_desc g = PK_GEMM_DESC_INIT;
        g.batch = 3, g.m = 2, g.n = g.k = 1;
        g.a = pk_host(x), g.stride_a = 2, g.b = pk_host(&one);
        g.c = out, g.ldc = 3, g.stride_c = 2;
        pk_tensor tensor = {out, .rank = 2, .shape = {3, 2}, .strides = {2, 3}};
        assert_ok(round & 2 ? pk_gemm(queue, &g)
                            : pk_convert(queue, tensor, PK_DENSE(pk_host(x), 3, 2)));
        if (out.buffer)
            assert_ok(pk_copy(queue, pk_host(y), out, sizeof y));
        assert_memory_equal(y, woven, sizeof y);
        pk_buffer_free(out.buffer);
    }
    pk_tensor longer = {pk_host(found), .rank = 2, .shape = {4, 3}, .strides = {2, 3}};
    assert_fails(pk_fill(queue, longer, 0), PK_ERROR_INVALID, "y overlaps itself");
}

/* It is refused, so the memory need not be there. */
static void a_hopeless_search_is_given_up(void **state)
{
    pk_tensor y = {pk_host(found), .rank = PK_MAX_RANK};
    uint64_t random = 9;
    for (int axis = 0; axis < PK_MAX_RANK; axis++) {
        y.shape[axis] = 200;
        y.strides[axis] = (int64_t)random_between(&random, (uint64_t)1 << 48, (uint64_t)1 << 49);
    }
    assert_fails(pk_fill(pk_default_queue(*state), y, 0), PK_ERROR_UNSUPPORTED, "too irregular");
}

static void digests_may_lie_between_messages_but_not_on_their_list(void **state)
{
    uint64_t data[6] = {0}, offsets[] = {0, 32}, lengths[] = {16, 16};
    pk_hash_desc h = {.size = sizeof h,
                      .algorithm = PK_HASH_XXH64,
                      .count = 2,
                      .offsets = offsets,
                      .lengths = lengths,
                      .data = pk_host(data),
                      .digests = pk_host(data + 2)};
    INVALID(pk_hash, h, d.digests = pk_host(data + 3), "digests overlaps data");
    INVALID(pk_hash, h, d.digests = pk_host(lengths), "digests overlaps lengths");
    INVALID(pk_hash, h, d.digests = pk_host(offsets), "digests overlaps offsets");
    assert_ok(pk_hash(pk_default_queue(*state), &h));
    assert_true(data[2] && data[2] == data[3]);
}

/* With an argument, it tests the search, which needs no route. */
int main(int argc, char **argv)
{
    (void)argv;
    const struct CMUnitTest search[] = {
        cmocka_unit_test(the_answer_is_that_of_counting_bytes),
        cmocka_unit_test(slices_of_a_huge_array_are_always_decided),
    };
    const struct CMUnitTest calls[] = {
        cmocka_unit_test(views_of_one_matrix_in_any_memory),
        cmocka_unit_test(outputs_may_interleave_in_any_way),
        cmocka_unit_test(a_hopeless_search_is_given_up),
        cmocka_unit_test(digests_may_lie_between_messages_but_not_on_their_list),
    };
    return argc > 1 ? cmocka_run_group_tests(search, NULL, NULL)
                    : cmocka_run_group_tests(calls, open_context, close_context);
}
