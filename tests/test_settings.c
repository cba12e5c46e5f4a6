/* Who has the last word: the program, its user, or the quirks. */
#include "support.h"

#include <stdlib.h>

/* The OpenCL route is blocked by a shipped rule. */
static const char machine_json[] =
    "{\"format\": 1, \"os\": \"linux\", \"routes\": ["
    "{\"backend\": \"vulkan\", \"device\": \"Card\", \"type\": \"discrete\"},"
    "{\"backend\": \"opencl\", \"device\": \"Card\", \"type\": \"discrete\","
    " \"platform\": \"Clover\"}]}";

static const char *winner(const char *variable, const char *option, uint32_t flags)
{
    assert_int_equal(
        variable ? setenv("PORTKERN_BACKEND", variable, 1) : unsetenv("PORTKERN_BACKEND"), 0);
    pk_options options = {.size = sizeof options, .flags = flags, .backend = option};
    pk_machine *machine = NULL;
    assert_ok(pk_machine_parse(machine_json, &options, &machine));
    const char *name = "none";
    for (size_t i = 0; i < pk_machine_route_count(machine); i++)
        if (pk_machine_route(machine, i)->rank == 0)
            name = pk_backend_name(pk_machine_route(machine, i)->backend);
    pk_machine_free(machine);
    return name;
}

static void the_variable_beats_the_program(void **state)
{
    (void)state;
    assert_string_equal(winner(NULL, NULL, 0), "vulkan");
    assert_string_equal(winner(NULL, "cpu", 0), "cpu");
    assert_string_equal(winner("vulkan", "cpu", 0), "vulkan");
    assert_string_equal(winner("auto", "cpu", 0), "cpu");
    assert_string_equal(winner(" ", "cpu", 0), "cpu");
    assert_string_equal(winner("vulkan", "cpu", PK_OPTION_IGNORE_ENVIRONMENT), "cpu");
    assert_string_equal(winner("cpu", "auto", PK_OPTION_FROM_USER), "vulkan");
}

static void only_the_user_beats_a_quirk(void **state)
{
    (void)state;
    assert_string_equal(winner(NULL, "opencl", 0), "none");
    assert_string_equal(winner(NULL, "opencl,cpu", 0), "cpu");
    assert_string_equal(winner("opencl", NULL, 0), "opencl");
    assert_string_equal(winner(NULL, "opencl", PK_OPTION_FROM_USER), "opencl");
}

static void a_replayed_route_cannot_be_opened(void **state)
{
    (void)state;
    pk_machine *machine = NULL;
    pk_context *ctx = NULL;
    assert_ok(pk_machine_parse(machine_json, NULL, &machine));
    assert_fails(pk_open_route(machine, 0, &ctx), PK_ERROR_INVALID, "parsed description");
    pk_machine_free(machine);
}

static void expect_refusal(const char *variable, const char *value, pk_options options,
                           const char *words)
{
    pk_machine *machine = NULL;
    options.size = sizeof options;
    assert_int_equal(variable ? setenv(variable, value, 1) : 0, 0);
    assert_fails(pk_machine_parse(machine_json, &options, &machine), PK_ERROR_INVALID, words);
    assert_int_equal(variable ? unsetenv(variable) : 0, 0);
}

static void bad_safeguards_are_named(void **state)
{
    (void)state;
    const pk_options none = {0};
    expect_refusal("PORTKERN_DUTY", "0", none,
                   "PORTKERN_DUTY: '0' is not a whole number from 1 to 100");
    expect_refusal("PORTKERN_DUTY", "101", none, "'101'");
    expect_refusal("PORTKERN_DUTY", "half", none, "'half'");
    expect_refusal("PORTKERN_TIMEOUT", "-1", none, "PORTKERN_TIMEOUT: '-1'");
    expect_refusal("PORTKERN_THREADS", "0", none,
                   "PORTKERN_THREADS: '0' is not a whole number from 1 to 1024");
    expect_refusal(NULL, NULL, (pk_options){.threads = 1025}, "threads: '1025'");
    expect_refusal("PORTKERN_VERIFY", "often", none, "'often' is not one of sample, off, always");
    expect_refusal(NULL, NULL, (pk_options){.duty = 200}, "duty: '200'");
    expect_refusal(NULL, NULL, (pk_options){.helper = "portkern-helper"}, "not an absolute path");
    expect_refusal(NULL, NULL,
                   (pk_options){.flags = PK_OPTION_NO_HELPER | PK_OPTION_REQUIRE_HELPER}, "both");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variable_beats_the_program),
        cmocka_unit_test(only_the_user_beats_a_quirk),
        cmocka_unit_test(bad_safeguards_are_named),
        cmocka_unit_test(a_replayed_route_cannot_be_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
