/* Reading rules, matching them and adding up their effects. */
#include "support.h"

#include "base/numbers.h"
#include "base/text.h"
#include "select/quirks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RULE "format = 1\n[a]\n"
#define BLOCK "action = block\nreason = r\n"

static void every_shipped_rule_has_its_source(void **state)
{
    (void)state;
    struct quirks quirks = {0};
    assert_ok(quirks_load(&quirks, ""));
    assert_true(quirks.count >= 4);
    for (size_t i = 0; i < quirks.count; i++) {
        const struct quirk *rule = &quirks.items[i];
        assert_true(rule->evidence);
        if (!text_equal(evidence_names[rule->evidence], "reproduced"))
            assert_true(text_starts(rule->source, "https://"));
    }
    free(quirks.items);
}

static void a_bad_rule_gives_file_and_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[a]\naction = block\n", "f:2: the file must begin with 'format = 1'"},
        {"format = 1\naction = block\n", "f:2: 'action' stands before"},
        {"format = 1\n[a]\nbackend = metal\n", "f:3: backend: 'metal' is not one of"},
        {"format = 1\r\n\r\n[a]\r\ncolour = red\r\n", "f:4: key: 'colour'"},
        {"format = 1\r\r[a]\rcolour = red\r", "f:4: key: 'colour'"},
        {"format = 1\n[a]\nbackend\n", "f:3: expected"},
        {"format = 1\n[a\n", "f:2: expected"},
        {"format = 1\n[a]\nvendor =\n", "f:3: vendor has no value"},
        {"format = 1\n[a]\nos = linux\nos = windows\n", "f:4: os is given twice"},
        {"format = 1\n[a]\ndriver_below = 23.x\n", "f:3: driver_below: '23.x'"},
        {"format = 1\n[a]\nreason = r\n[b]\n", "f:2: the rule needs an action"},
        {"format = 1\n#\n[a]\naction = block\n", "f:3: the rule needs a reason"},
        {"format = 1\n[a]\naction = block\nreason = r\nevidence = disputed\n", "but not block"},
        {RULE "api_from = 1.2\napi_below = 1.1\n" BLOCK,
         "f:2: the rule matches nothing between api"},
        {RULE "compiler_below = 9\n" BLOCK, "f:2: the rule must name the compiler"},
        {RULE "driver = 1, 2.x\n", "f:3: driver: '2.x'"},
        {RULE "driver = 1,2,3,4,5,6,7,8,9\n", "f:3: driver takes at most 8"},
        {RULE "device = RX 6800; RX 6900\n", "f:3: device: 'RX 6800; RX 6900' has ';' in it"},
        {RULE "device = RX (6800|6900)\n", "f:3: device: 'RX (6800|6900)' has '|' in it"},
        {RULE "device = RX 6800 or RX 6900\n", "put commas between names"},
        {RULE "device = \"RX 6800\" \"RX 6900\"\n", "put commas between names"},
        {RULE "device = [RX 6800, RX 6900]\n", "write the list without brackets"},
        {RULE "device = .*6800.*\n", "no regular expression"},
        {RULE "device = !RX 6800\n", "f:3: device: '!RX 6800' begins with '!'"},
        {RULE "device = RX 6800 // crashes\n", "put # before a comment"},
        {RULE "device == RX 6800\n", "write one = after the key"},
        {RULE "device = # RX 6800\n", "f:3: device has no value"},
        {RULE "compiler = LLVM, E031\n", "f:3: compiler: 'LLVM, E031' is not one name"},
        {RULE "compiler = E0*\n", "f:3: compiler: 'E0*' is not one name"},
        {RULE "architecture = navi*\n", "f:3: architecture: 'navi*' is not one of"},
        {RULE "backend = cuda metal\n", "f:3: backend: 'metal' is not one of"},
        {RULE "driver = 23.*\n", "f:3: driver: '23.*' is not a version"},
        {RULE "disable_kernel = hash.xxh[3,6]*\n", "f:3: disable_kernel: 'hash.xxh[3'"},
        {"format = 1\n[a] device = RX 6800\n", "f:2: 'key = value' must have a line of its own"},
        {RULE "beside = cuda\n", "f:3: beside: 'cuda'"},
        {RULE "max_allocation = 2047\n", "f:3: max_allocation: '2047' is not a size"},
        {RULE "max_allocation = 1.5 GiB\n", "f:3: max_allocation"},
        {RULE "max_allocation = 0 MiB\n", "f:3: max_allocation"},
        {RULE "max_submission_ms = 0\n", "f:3: max_submission_ms: '0'"},
        {RULE "disable_kernel = hash.*; gemm.*\n", "f:3: disable_kernel: 'hash.*;'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct quirks quirks = {0};
        assert_fails(quirks_parse(&quirks, cases[i][0], "f"), PK_ERROR_INVALID, cases[i][1]);
        free(quirks.items);
    }
    struct quirks quirks = {0};
    assert_fails(quirks_parse(&quirks, "format = 2\n", "f"), PK_ERROR_UNSUPPORTED, "format 2");
}

static void comments_quotes_and_blanks_are_no_part_of_a_value(void **state)
{
    (void)state;
    static const char *const lines[] = {"reason=a; b#c", "\treason : a; b#c \t",
                                        "reason = a; b#c ; why", "reason = 'a; b#c' # why",
                                        "; [b]\n  # reason = d\nreason = \"a; b#c\"\t;why\r"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        char text[256] = "format = 1\n [the rule] ; why\naction = block\n";
        TEXT_APPEND(text, "%s", lines[i]);
        struct quirks quirks = {0};
        assert_ok(quirks_parse(&quirks, text, "f"));
        assert_int_equal(quirks.count, 1);
        assert_string_equal(quirks.items[0].name, "the rule");
        assert_string_equal(quirks.items[0].reason, "a; b#c");
        free(quirks.items);
    }
}

static struct quirk rule_with(const char *line)
{
    char text[512] = "format = 1 #one\n[a] #mine\n" BLOCK;
    TEXT_APPEND(text, "%s\n", line);
    struct quirks quirks = {0};
    assert_ok(quirks_parse(&quirks, text, "f"));
    struct quirk rule = quirks.items[0];
    free(quirks.items);
    return rule;
}

static void a_device_is_named_as_people_would(void **state)
{
    (void)state;
    static const char *const xt = "AMD Radeon RX 6800 XT (RADV NAVI21)";
    static const char *const other = "AMD Radeon RX 7900 (radeonsi, navi31, LLVM 15.0.6, DRM 3.49)";
    static const char *const pipe = "llvmpipe (LLVM 15.0.6, 256 bits)";
    /* The value, a device that it names, and one that it does not. */
    const char *const cases[][3] = {
        {"RX 6800, RX 6900", xt, other},
        {"RX 6900,rx 6800,", xt, other},
        {"'RX 6900', \"RX 6800\"", xt, other},
        {"\"RX 6900, RX 6800\"", xt, other},
        {"RX 6800 #crashes, RX 7900", xt, other},
        {"RX 6800#crashes", xt, other},
        {"'RX 6800'\t# it's bad", xt, other},
        {"*6800*", xt, other},
        {"rx 6?00*", xt, other},
        {"RX 6[89]00", xt, other},
        {"radeon*NAVI2[0-3]", xt, other},
        {"RX \t6800", xt, other},
        {"'6800 '", xt, "RX 6800M"},
        {"'GPU #2'", "GPU #2", "GPU #1"},
        {"A100, llvmpipe (LLVM 15.0.6, 256 bits)", pipe, other},
        {"(LLVM 15.0.6, 256", pipe, other},
        {"LLVM 15.0.6, 256 bits)", pipe, other},
        {"LLVM 15.0.6\\, 256", pipe, other},
        {"Graphics [0x56a0]", "Intel(R) Graphics [0x56a0]", "Intel(R) UHD Graphics 630"},
        {"[Radeon RX 6800]", "Navi 21 [Radeon RX 6800]", other},
        {"3:00.0", xt, other},
        {"GPU-0A1B", xt, other},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char line[128] = "device = ";
        TEXT_APPEND(line, "%s", cases[i][0]);
        struct quirk rule = rule_with(line);
        struct route_info named = {.pci = "0000:03:00.0", .uuid = "0a1b"}, spared = {0};
        TEXT_COPY(named.device, cases[i][1]);
        TEXT_COPY(spared.device, cases[i][2]);
        if (!quirk_has_device(&rule, &named) || quirk_has_device(&rule, &spared))
            fail_msg("'%s' is misread", line);
    }
}

static void other_keys_take_lists_patterns_and_comments(void **state)
{
    (void)state;
    uint32_t rdna = rule_with("architecture = rdna1, rdna2, rdna3, rdna4").architectures;
    assert_int_equal(rule_with("architecture = RDNA* #all").architectures, rdna);
    assert_int_equal(rule_with("architecture = RDNA 1, rdna[23] 'rdna4'").architectures, rdna);
    assert_int_equal(rule_with("backend = cuda vulkan#both").backends,
                     1 << PK_BACKEND_CUDA | 1 << PK_BACKEND_VULKAN);
    assert_string_equal(rule_with("compiler = LLVM #old").compiler, "LLVM");
    assert_int_equal(rule_with("max_loop = 4096 #trips").restrictions.max_loop, 4096);
    assert_string_equal(rule_with("disable_kernel = 'a*', 'b*' #c").restrictions.disabled_kernels,
                        "a*,b*");
    assert_string_equal(rule_with("source = bug #12, page#top # ours").source, "bug #12, page#top");
}

static struct restrictions restrictions_of(const struct quirks *quirks,
                                           const struct route_info *route)
{
    struct identity identity = identify(route);
    struct restrictions held = {0};
    for (size_t i = 0; i < quirks->count; i++)
        if (quirk_matches(&quirks->items[i], "linux", route, &identity))
            restrictions_add(&held, &quirks->items[i].restrictions);
    return held;
}

static void the_strictest_of_each_effect_holds(void **state)
{
    (void)state;
    struct quirks quirks = {0};
    assert_ok(quirks_parse(&quirks,
                           RULE "max_allocation = 8 GiB\nmax_submission_ms = 20\nreason = r\n"
                                "[b]\nmax_allocation = 512mib\nmax_submission_ms = 50\nreason = r\n"
                                "[c]\ndisable_kernel = hash.*ahead* conv.*.winograd.*\n"
                                "disable_kernel = *.nt\nreason = r\n"
                                "[d]\ndisable_kernel = *.tt\nreason = r\n",
                           "f"));
    assert_int_equal(quirks.items[0].restrictions.max_allocation, 8 * GIB);
    struct restrictions held =
        restrictions_of(&quirks, &(struct route_info){.backend = PK_BACKEND_CUDA});
    assert_int_equal(held.max_allocation, 512 * MIB);
    assert_int_equal(held.max_submission_ms, 20);
    assert_false(restrictions_allow_kernel(&held, "hash.xxh3.ahead-4"));
    assert_false(restrictions_allow_kernel(&held, "conv.f32.winograd.64x64x8-8x4"));
    assert_false(restrictions_allow_kernel(&held, "gemm.f32.32x32x16-4x4.nt"));
    assert_false(restrictions_allow_kernel(&held, "gemm.f32.32x32x16-4x4.tt"));
    assert_true(restrictions_allow_kernel(&held, "gemm.f32.32x32x16-4x4.nn"));
    assert_true(restrictions_allow_kernel(&held, "hash.xxh3.baseline"));
    free(quirks.items);
}

/* Adds patterns until the file is refused. Up to there, the last one must be in force. */
static void fill_with_patterns(const char *between, const char *refusal)
{
    char text[8192] = RULE "reason = r\n", variant[64];
    pk_status status = PK_OK;
    for (int i = 0; status == PK_OK && i < 120; i++) {
        snprintf(variant, sizeof variant, "gemm.f32.variant-%d", i);
        TEXT_APPEND(text, "%sdisable_kernel = %s\n", i ? between : "", variant);
        struct quirks quirks = {0};
        status = quirks_parse(&quirks, text, "f");
        struct restrictions held =
            restrictions_of(&quirks, &(struct route_info){.backend = PK_BACKEND_CUDA});
        assert_true(status != PK_OK || !restrictions_allow_kernel(&held, variant));
        free(quirks.items);
    }
    assert_fails(status, PK_ERROR_INVALID, refusal);
}

static void no_pattern_is_lost(void **state)
{
    (void)state;
    fill_with_patterns("", "disable_kernel is longer than");
    fill_with_patterns("[b]\nreason = r\n", "patterns of all rules exceed");
}

static void versions_bound_a_rule(void **state)
{
    (void)state;
    static const struct {
        const char *rule, *driver;
        bool matches;
    } cases[] = {
        {"driver_from = 23.1\ndriver_below = 24\n" BLOCK, "23.1.0", true},
        {"driver_from = 23.1\ndriver_below = 24\n" BLOCK, "23.0.9", false},
        {"driver_from = 23.1\ndriver_below = 24\n" BLOCK, "24.0.0", false},
        {"driver = 22, 23.3\n" BLOCK, "22.1.7", true},
        {"driver = 22, 23.3\n" BLOCK, "23.3.2-devel", true},
        {"driver = 22, 23.3\n" BLOCK, "23.30", false},
        /* With no version, only what costs speed applies. */
        {"driver_below = 24\n" BLOCK, "", false},
        {"driver = 23\naction = demote\nreason = r\n", "git", false},
        {"driver_below = 24\ndisable = f16\nreason = r\n", "", true},
        {BLOCK, "", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[256] = RULE;
        TEXT_APPEND(text, "%s", cases[i].rule);
        struct quirks quirks = {0};
        assert_ok(quirks_parse(&quirks, text, "f"));
        struct route_info route = {.backend = PK_BACKEND_VULKAN, .driver_id = 3};
        TEXT_COPY(route.driver, cases[i].driver);
        struct identity identity = identify(&route);
        if (quirk_matches(quirks.items, "linux", &route, &identity) != cases[i].matches)
            fail_msg("driver '%s' is misjudged by\n%s", cases[i].driver, text);
        free(quirks.items);
    }
}

static void amdvlk_alone_has_its_allocations_capped(void **state)
{
    (void)state;
    struct quirks quirks = {0};
    assert_ok(quirks_load(&quirks, ""));
    struct route_info route = {.backend = PK_BACKEND_VULKAN, .driver_id = 2};
    assert_in_range(restrictions_of(&quirks, &route).max_allocation, GIB, 2 * GIB - 1);
    route.driver_id = 3;
    assert_int_equal(restrictions_of(&quirks, &route).max_allocation, 0);
    free(quirks.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shipped_rule_has_its_source),
        cmocka_unit_test(a_bad_rule_gives_file_and_line),
        cmocka_unit_test(comments_quotes_and_blanks_are_no_part_of_a_value),
        cmocka_unit_test(a_device_is_named_as_people_would),
        cmocka_unit_test(other_keys_take_lists_patterns_and_comments),
        cmocka_unit_test(the_strictest_of_each_effect_holds),
        cmocka_unit_test(no_pattern_is_lost),
        cmocka_unit_test(versions_bound_a_rule),
        cmocka_unit_test(amdvlk_alone_has_its_allocations_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
