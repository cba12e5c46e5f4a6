/* Which rows calibration rates and chooses, on cards whose ratings are made up. */
#include "support.h"

#include "base/numbers.h"
#include "core/tuning.h"
#include "ops/gemm/gemm.h"
#include "select/calibration.h"

#include <string.h>

static const struct route_info radeon = {.backend = PK_BACKEND_VULKAN, .vendor_id = VENDOR_ID_AMD};
static atomic_bool none_ruled_out[1024];

/* Rows that match `pattern` differ from the table. */
struct card {
    const char *pattern;
    double slowness;
    uint64_t spilled_bytes;
    uint64_t compile_ms; /* of every row */
    uint32_t max_sums;

    struct device device;
    struct calibration *calibration;
    unsigned ratings_made;
};

static void start(struct card *card)
{
    card->device = (struct device){.route = &radeon,
                                   .features = UINT32_MAX & ~(uint32_t)FEATURE_DOT_F16,
                                   .limits = {.max_buffer = GIB,
                                              .max_binding = GIB,
                                              .bind_alignment = VECTOR_BYTES,
                                              .max_bindings = MAX_BINDINGS,
                                              .max_threads = 1024,
                                              .max_shared = 64 * KIB,
                                              .compute_units = 64,
                                              .matrix_units = MATRIX_VULKAN_F16,
                                              .max_sums = card->max_sums}};
    card->calibration = calibration_create(&card->device, none_ruled_out);
    assert_non_null(card->calibration);
}

static struct call square(uint64_t side, pk_type type)
{
    struct call g;
    gemm_start(&g, (struct product){1, side, side, side});
    for (unsigned slot = GEMM_A; slot <= GEMM_B; slot++)
        g.operands[slot] = gemm_dense(&g, slot, type, true);
    g.operands[GEMM_C] = gemm_dense(&g, GEMM_C, type, true);
    return g;
}

static void rate(struct card *card, const struct row *row, bool is_rival)
{
    bool differs = card->pattern && os_glob_match(card->pattern, row->name);
    double speed = row_speed(row, &card->device) / (differs ? card->slowness : 1);
    calibration_note(card->calibration, row,
                     (struct rating){.speed = (uint64_t)(speed * RATING_SCALE),
                                     .spilled_bytes = differs ? card->spilled_bytes : 0,
                                     .compile_ms = card->compile_ms,
                                     .added_ms = 20 + (is_rival ? card->compile_ms : 0)});
    card->ratings_made++;
}

static const struct row *choose(struct card *card, uint64_t side, pk_type type)
{
    struct call g = square(side, type);
    const struct row *standard = row_fastest(&g, &card->device, none_ruled_out);
    for (const struct row *row; (row = calibration_wanted(card->calibration, &g, standard));)
        rate(card, row, row != standard);
    return calibration_choose(card->calibration, &g, standard, true);
}

static void a_card_that_is_as_the_table_says_costs_one_rating(void **state)
{
    (void)state;
    struct card card = {.compile_ms = 10};
    start(&card);
    assert_string_equal(choose(&card, 4096, PK_TYPE_F32)->name, "gemm.f32.128x128x8-8x8.nt");
    assert_int_equal(card.ratings_made, 1);
    calibration_destroy(card.calibration);
}

static void slow_matrix_units_are_left_however_long_a_compile_takes(void **state)
{
    (void)state;
    struct card card = {.pattern = "*.khr.*", .slowness = 10, .compile_ms = 5000};
    start(&card);
    assert_int_equal(choose(&card, 4096, PK_TYPE_F16)->matrix_units, 0);
    assert_int_equal(card.ratings_made, 2);
    calibration_destroy(card.calibration);
}

static void a_row_that_spills_badly_loses_even_if_its_probe_is_fast(void **state)
{
    (void)state;
    for (uint64_t bytes = 100; bytes <= 1000; bytes *= 10) {
        struct card card = {
            .pattern = "*8x8.nt", .slowness = 1, .spilled_bytes = bytes, .compile_ms = 5000};
        start(&card);
        assert_int_equal(row_sums(choose(&card, 4096, PK_TYPE_F32)), bytes == 100 ? 64 : 32);
        assert_int_equal(card.ratings_made, bytes == 100 ? 1 : 2);
        calibration_destroy(card.calibration);
    }
}

static void a_wrong_belief_about_registers_is_overruled_if_there_is_time(void **state)
{
    (void)state;
    for (uint64_t milliseconds = 200; milliseconds <= 2000; milliseconds *= 10) {
        struct card card = {.max_sums = 32, .compile_ms = milliseconds};
        start(&card);
        assert_int_equal(row_sums(choose(&card, 4096, PK_TYPE_F32)) > 32, milliseconds == 200);
        calibration_destroy(card.calibration);
    }
}

static void rivals_get_under_a_second_and_a_later_program_adds_nothing(void **state)
{
    (void)state;
    struct card cold = {.pattern = "*", .slowness = 1.9, .compile_ms = 250}, warm = cold;
    start(&cold);
    start(&warm);
    const struct row *chosen = choose(&cold, 4096, PK_TYPE_F32);
    uint64_t added_ms = 0;
    for (size_t i = 0; i < row_count(); i++)
        added_ms += (warm.calibration->ratings[i] = cold.calibration->ratings[i]).added_ms;
    assert_true(cold.ratings_made > 1 && added_ms < 1000);
    assert_ptr_equal(choose(&warm, 4096, PK_TYPE_F32), chosen);
    assert_int_equal(warm.ratings_made, 0);
    calibration_destroy(cold.calibration);
    calibration_destroy(warm.calibration);
}

static void a_call_keeps_its_row_whatever_is_rated_later(void **state)
{
    (void)state;
    struct card card = {.pattern = "*32x32x16*", .slowness = 0.1, .compile_ms = 5000};
    start(&card);
    const struct row *first = choose(&card, 4096, PK_TYPE_F32);
    assert_contains(choose(&card, 256, PK_TYPE_F32)->name, "32x32x16");
    assert_contains(choose(&card, 4000, PK_TYPE_F32)->name, "32x32x16");
    /* More shapes than it remembers. */
    for (uint64_t side = 100; side < 100 + MOST_CHOICES; side++)
        (void)choose(&card, side, PK_TYPE_F32);
    assert_true(card.calibration->stopped);
    assert_null(strstr(first->name, "32x32x16"));
    assert_ptr_equal(choose(&card, 4096, PK_TYPE_F32), first);
    calibration_destroy(card.calibration);
}

static void every_probe_suits_its_row(void **state)
{
    (void)state;
    size_t rated = 0;
    for (size_t i = 0; i < row_count(); i++) {
        const struct row *row = row_at(i);
        char shape[SHAPE_SIZE];
        struct tuning_job job;
        if (!row_can_be_rated(row))
            continue;
        assert_true(row_op(row)->tuning->probe(row, 3, shape));
        assert_ok(row_op(row)->tuning->make(shape, 1, &job));
        if (!row_takes(row, &job.call))
            fail_msg("%s does not take %s", row->name, shape);
        rated++;
    }
    assert_true(rated > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_card_that_is_as_the_table_says_costs_one_rating),
        cmocka_unit_test(slow_matrix_units_are_left_however_long_a_compile_takes),
        cmocka_unit_test(a_row_that_spills_badly_loses_even_if_its_probe_is_fast),
        cmocka_unit_test(a_wrong_belief_about_registers_is_overruled_if_there_is_time),
        cmocka_unit_test(rivals_get_under_a_second_and_a_later_program_adds_nothing),
        cmocka_unit_test(a_call_keeps_its_row_whatever_is_rated_later),
        cmocka_unit_test(every_probe_suits_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
