/* What src/os promises on every platform. It works in the current folder. */
#include "support.h"

#include "base/numbers.h"
#include "base/text.h"
#include "os/input.h"
#include "os/os.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

/* No code page has all of these. */
#define FOLDER "os-é-жук-語-🂡"
#define FILE_PATH FOLDER "/ü.txt"

static int make_folder(void **state)
{
    (void)state;
    return !os_private_folder(FOLDER);
}

static void put_file(const char *path, const char *bytes, size_t size)
{
    assert_true(os_write_file(path, OS_WRITE_PRIVATE, NULL, 0, bytes, size));
}

static void assert_text(const char *path, const char *expected)
{
    char *text = NULL;
    assert_true(os_read_text(path, KIB, &text));
    assert_string_equal(text, expected);
    free(text);
}

static void a_file_is_mapped(void **state)
{
    (void)state;
    size_t size = 0;
    put_file(FILE_PATH, "abc", 3);
    const void *data = os_map_file(FILE_PATH, &size);
    assert_int_equal(size, 3);
    assert_memory_equal(data, "abc", 3);
    os_unmap_file(data, size);
    assert_null(os_map_file(FOLDER "/none", &size));
    assert_int_equal(errno, ENOENT);
}

static void patterns_match_as_in_the_shell(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        /* a pattern, what it matches, and what it does not */
        {"", "", "a"},
        {"*a", "a", "ab"},
        {"a**", "a", "ba"},
        {"a?c", "a.c", "ac"},
        {"*ab*c", "aabxbc", "abcx"},
        {"[cg]*e", "gemm.baseline", "hash.baseline"},
        {"[a-cx]", "b", "-"},
        {"[!a-c]", "d", "c"},
        {"[^a]", "^", "a"},
        {"[]-]", "]", "a"},
        {"[a-]", "-", "b"},
        {"[a", "[a", "a"},
        {"\\*", "*", "a"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!os_glob_match(cases[i][0], cases[i][1]) || os_glob_match(cases[i][0], cases[i][2]))
            fail_msg("'%s' is misread", cases[i][0]);
}

static void append_path(void *paths, const char *path)
{
    text_append(paths, OS_PATH_MAX, "%s", path);
}

static void a_file_at_a_long_path_is_written_listed_and_removed(void **state)
{
    (void)state;
    char folder[OS_PATH_MAX] = FOLDER, path[OS_PATH_MAX] = "";
    while (strlen(folder) < 600)
        TEXT_APPEND(folder, "/on the way past 260 characters " FOLDER);
    TEXT_APPEND(path, "%s/語", folder);
    assert_true(os_private_folder(folder));
    for (enum os_write_mode mode = OS_WRITE_PRIVATE; mode <= OS_WRITE_DURABLE; mode++) {
        char listed[OS_PATH_MAX] = "", expected[] = {'\r', '\n', 0x1A, (char)('0' + mode), '\0'};
        assert_true(os_write_file(path, mode, expected, 2, expected + 2, 2));
        assert_text(path, expected);
        assert_true(os_list_folder(folder, append_path, listed));
        assert_string_equal(listed, path);
    }
    assert_true(os_remove_file(path, true));
    assert_false(os_exists(path));
}

#define assert_errno(call, expected)                                                               \
    do {                                                                                           \
        errno = 0;                                                                                 \
        assert_false(call);                                                                        \
        assert_int_equal(errno, expected);                                                         \
    } while (0)

static void failures_name_their_cause(void **state)
{
    (void)state;
    char *data = NULL, listed[OS_PATH_MAX] = "";
    size_t size = 0;
    put_file(FILE_PATH, "12345", 5);
    assert_errno(os_read_file(FILE_PATH, 4, &data, &size), EFBIG);
    assert_errno(os_read_file(FOLDER "/none", KIB, &data, &size), ENOENT);
    assert_errno(os_read_file(FOLDER, KIB, &data, &size), EISDIR);
    assert_errno(os_write_file(FOLDER "/none/file", OS_WRITE_PRIVATE, "", 0, "", 0), ENOENT);
    assert_errno(os_private_folder(FILE_PATH), ENOTDIR);
    assert_false(os_list_folder(FILE_PATH, append_path, listed));
}

static void a_lock_has_one_holder(void **state)
{
    (void)state;
    for (int turn = 0; turn < 2; turn++) {
        int lock = os_file_lock(FOLDER "/lock", 0);
        assert_int_not_equal(lock, OS_NO_LOCK);
        assert_int_equal(os_file_lock(FOLDER "/lock", 0.01), OS_NO_LOCK);
        os_file_unlock(lock);
    }
}

static void nothing_takes_the_number_of_a_closed_stream(void **state)
{
    (void)state;
    int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    put_file(FILE_PATH, "", 0);
    int lock = os_file_lock(FOLDER "/lock", 0), input = os_input_open(FILE_PATH);
    int freed = dup(STDERR_FILENO);
    os_file_unlock(lock);
    os_input_close(input);
    close(freed);
    dup2(saved, STDIN_FILENO);
    close(saved);
    assert_true(lock > STDERR_FILENO && input > STDERR_FILENO);
    assert_int_equal(freed, STDIN_FILENO);
}

static void a_file_s_age_is_that_of_its_last_touch(void **state)
{
    (void)state;
    uint64_t size = 0;
    double age = 0;
    put_file("os-age", "123", 3);
    assert_int_equal(utime("os-age", &(struct utimbuf){1000000000, 1000000000}), 0);
    assert_true(os_file_size_and_age("os-age", &size, &age));
    assert_int_equal(size, 3);
    assert_true(fabs((double)os_date() - age - 1e9) < 86400);
    os_touch_file("os-age");
    assert_true(os_file_size_and_age("os-age", &size, &age) && fabs(age) < 3600);
    assert_true(os_remove_file("os-age", false));
    assert_false(os_file_size_and_age("os-age", &size, &age));
}

static void utf16_is_read_in_both_orders(void **state)
{
    (void)state;
    char bytes[] = "\xFF\xFE\x41\x00\xE9\x00\x9E\x8A\x3C\xD8\xA1\xDC";
    for (int order = 0; order < 2; order++) {
        put_file(FILE_PATH, bytes, sizeof bytes - 1);
        assert_text(FILE_PATH, "Aé語🂡");
        for (size_t cut = 1; cut <= 3; cut++) {
            char *text = NULL;
            put_file(FILE_PATH, bytes, sizeof bytes - 1 - cut);
            assert_errno(os_read_text(FILE_PATH, KIB, &text), EILSEQ);
        }
        for (char *unit = bytes; unit < bytes + sizeof bytes - 1; unit += 2)
            memcpy(unit, (char[]){unit[1], unit[0]}, 2);
    }
}

/* After the mark, each pair straddles a multiple of four bytes, and so the end of any chunk. */
static void a_character_may_be_cut_by_the_end_of_a_chunk(void **state)
{
    (void)state;
    enum {
        PAIRS = 40000
    };
    static char bytes[2 + 4 * PAIRS + 4] = "\xFF\xFE", line[4 * PAIRS + 1];
    for (size_t i = 0; i < PAIRS; i++)
        memcpy(bytes + 2 + 4 * i, (char[]){'\x3C', '\xD8', '\xA1', '\xDC'}, 4);
    memcpy(bytes + sizeof bytes - 4, (char[]){'\n', 0, '\xA1', '\xDC'}, 4);
    put_file(FILE_PATH, bytes, sizeof bytes);
    struct os_lines *lines = os_lines_open(FILE_PATH);
    assert_int_equal(os_lines_next(lines, line, sizeof line), OS_LINE_TEXT);
    for (size_t i = 0; i < PAIRS; i++)
        assert_memory_equal(line + 4 * i, "🂡", 4);
    assert_int_equal(os_lines_next(lines, line, sizeof line), OS_LINE_ERROR);
    os_lines_close(lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_in_the_shell),
        cmocka_unit_test(a_file_at_a_long_path_is_written_listed_and_removed),
        cmocka_unit_test(a_file_is_mapped),
        cmocka_unit_test(failures_name_their_cause),
        cmocka_unit_test(a_lock_has_one_holder),
        cmocka_unit_test(nothing_takes_the_number_of_a_closed_stream),
        cmocka_unit_test(a_file_s_age_is_that_of_its_last_touch),
        cmocka_unit_test(utf16_is_read_in_both_orders),
        cmocka_unit_test(a_character_may_be_cut_by_the_end_of_a_chunk),
    };
    return cmocka_run_group_tests(tests, make_folder, NULL);
}
