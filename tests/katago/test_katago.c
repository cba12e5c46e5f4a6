/* The library's promises to an engine. Usage: test_katago MODEL. Other tests judge its numbers. */
#include "support.h"

#include "base/numbers.h"

#include <katago.h>

#include <math.h>
#include <pthread.h>

#define WIDTH 12
#define HEIGHT 10
#define POINTS ((size_t)WIDTH * HEIGHT)
#define MOST_BATCH 8
#define KINDS 4 /* of position */

#define assert_katago(call) assert_string_equal((call) == PK_OK ? "" : katago_last_error(), "")

static katago_model *model;
static const katago_options options = {WIDTH, HEIGHT, MOST_BATCH, false};

static void write_position(const katago_batch *batch, size_t place, uint64_t kind)
{
    static const size_t sides[KINDS] = {WIDTH, 9, 10, 5};
    const katago_info *info = katago_model_info(model);
    float *spatial = batch->spatial + place * info->spatial_features * POINTS;
    uint64_t random = kind;
    for (size_t i = 0; i < info->spatial_features * POINTS; i++) {
        bool on_board = i % WIDTH < sides[kind] && i % POINTS / WIDTH < sides[kind];
        spatial[i] = (float)(on_board && (i < POINTS || !random_between(&random, 0, 4)));
    }
    random_small_integers(&random, batch->global + place * info->global_features,
                          info->global_features);
}

static float outcome_of(const katago_batch *batch, size_t place)
{
    size_t moves = katago_model_info(model)->policy_channels * (POINTS + 1);
    return batch->value[3 * place] + batch->policy[place * moves + WIDTH + 1] +
           batch->policy[(place + 1) * moves - 1] + batch->ownership[place * POINTS + WIDTH];
}

struct player {
    katago_evaluator *evaluator;
    uint64_t random;
    bool failed;
};

/* A position's answer does not depend on its neighbours, its place or the batches before. */
static void *play(void *user)
{
    struct player *p = user;
    const katago_batch *batch = katago_evaluator_batch(p->evaluator);
    float alone[KINDS];
    for (uint64_t kind = 0; kind < KINDS; kind++) {
        write_position(batch, 0, kind);
        p->failed |= katago_evaluate(p->evaluator, 1) != PK_OK;
        alone[kind] = outcome_of(batch, 0);
    }
    for (uint32_t round = 0; round < 2 * MOST_BATCH; round++) {
        uint64_t kinds[MOST_BATCH], count = round % MOST_BATCH + 1;
        for (size_t i = 0; i < count; i++)
            write_position(batch, i,
                           kinds[i] = random_between(&p->random, round % KINDS, KINDS - 1));
        p->failed |= katago_evaluate(p->evaluator, (uint32_t)count) != PK_OK;
        for (size_t i = 0; i < count; i++)
            p->failed |= !(fabsf(outcome_of(batch, i) - alone[kinds[i]]) < 1e-3F);
    }
    return NULL;
}

static void two_threads_send_any_batches_and_nothing_is_compiled(void **state)
{
    (void)state;
    unsigned compiles = 0;
    pk_context *ctx = open_counting_compiles(0, &compiles);
    struct player players[2] = {{.random = 1}, {.random = 2}};
    for (int i = 0; i < 2; i++)
        assert_katago(katago_evaluator_create(ctx, model, &options, &players[i].evaluator));
    unsigned before = compiles;
    assert_true(before > 0);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, play, &players[1]), 0);
    play(&players[0]);
    pthread_join(other, NULL);
    assert_false(players[0].failed || players[1].failed);
    assert_int_equal(compiles, before);
    pk_close(ctx);
    katago_evaluator_free(players[0].evaluator);
    katago_evaluator_free(players[1].evaluator);
}

static void assert_refused(pk_status status, const char *words)
{
    assert_int_equal(status, PK_ERROR_INVALID);
    assert_contains(katago_last_error(), words);
}

static void a_bad_batch_leaves_the_outputs_and_the_evaluator_as_they_were(void **state)
{
    katago_evaluator *e = NULL;
    assert_refused(katago_evaluator_create(NULL, model, &options, &e), "NULL");
    assert_refused(katago_evaluator_create(*state, model, &(katago_options){9, 65, 1, false}, &e),
                   "height is 65");
    assert_null(e);
    assert_katago(katago_evaluator_create(*state, model, &options, &e));
    const katago_batch *batch = katago_evaluator_batch(e);
    write_position(batch, 0, 0);
    assert_katago(katago_evaluate(e, 1));
    float before = outcome_of(batch, 0);

    assert_refused(katago_evaluate(e, 0), "count is 0");
    assert_refused(katago_evaluate(e, MOST_BATCH + 1), "count is 9");
    assert_refused(katago_evaluate(e, 2), "position 1 has no board");
    batch->spatial[WIDTH + 2] = 0.5F;
    assert_refused(katago_evaluate(e, 1), "0.5 in row 1 and column 2");
    write_position(batch, 0, 0);
    batch->global[3] = NAN;
    assert_refused(katago_evaluate(e, 1), "a global feature is not a finite number");
    write_position(batch, 0, 0);
    for (size_t i = 0; i < katago_model_info(model)->global_features; i++)
        batch->global[i] = 3e38F;
    assert_refused(katago_evaluate(e, 1), "overflow f32");
    assert_true(outcome_of(batch, 0) == before);

    write_position(batch, 0, 0);
    assert_katago(katago_evaluate(e, 1));
    assert_true(outcome_of(batch, 0) == before);
    katago_evaluator_free(e);
}

int main(int argc, char **argv)
{
    if (argc != 2 || katago_model_load(argv[1], &model) != PK_OK)
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_threads_send_any_batches_and_nothing_is_compiled),
        cmocka_unit_test(a_bad_batch_leaves_the_outputs_and_the_evaluator_as_they_were),
    };
    int failures = cmocka_run_group_tests(tests, open_context, close_context);
    katago_model_free(model);
    return failures;
}
