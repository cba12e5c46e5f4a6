#include "registers.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* Rows share kernels, and each is compiled once. */
struct compiled {
    const struct kernel_spec *spec;
    struct usage usage;
};

struct survey {
    struct device *device;
    struct compiler compiler;
    struct compiled *kernels;
    size_t kernel_count;
    unsigned rows, failures;
};

static pk_status usage_of(struct survey *survey, const struct kernel_spec *spec,
                          struct usage *usage)
{
    for (size_t i = 0; i < survey->kernel_count; i++) {
        const struct kernel_spec *known = survey->kernels[i].spec;
        if (known->source == spec->source && known->threads == spec->threads &&
            memcmp(known->values, spec->values, sizeof spec->values) == 0) {
            *usage = survey->kernels[i].usage;
            return PK_OK;
        }
    }
    TRY(survey->compiler.measure(survey->device, spec, usage));
    survey->kernels[survey->kernel_count++] = (struct compiled){spec, *usage};
    return PK_OK;
}

/* A row of several kernels gets the worst of each figure. */
static pk_status usage_of_row(struct survey *survey, const struct row *row, struct usage *worst)
{
    TRY(usage_of(survey, &row->specs[0], worst));
    for (size_t i = 1; i < MAX_ROW_KERNELS && row->specs[i].source; i++) {
        struct usage usage;
        TRY(usage_of(survey, &row->specs[i], &usage));
        worst->vgprs = max_u64(worst->vgprs, usage.vgprs);
        worst->spills = max_u64(worst->spills, usage.spills);
        worst->scratch_bytes = max_u64(worst->scratch_bytes, usage.scratch_bytes);
        worst->shared_bytes = max_u64(worst->shared_bytes, usage.shared_bytes);
        worst->waves = min_u64(worst->waves, usage.waves);
    }
    return PK_OK;
}

/* Only the first kernel is the row's own; default rows have the others too. */
static pk_status accept_row(struct survey *survey, const struct row *row)
{
    TRY(survey->compiler.accept(survey->device, &row->specs[0]));
    struct usage unused;
    for (size_t i = 1; i < MAX_ROW_KERNELS && row->specs[i].source; i++)
        TRY(usage_of(survey, &row->specs[i], &unused));
    printf("%-34s     0 compiles\n", row->name);
    return PK_OK;
}

static pk_status measure_row(struct survey *survey, const struct row *row)
{
    struct usage usage;
    TRY(usage_of_row(survey, row, &usage));
    unsigned speed = row->speed[PROFILE_OTHER_GPU];
    bool failed = speed && (usage.spills || usage.scratch_bytes);
    survey->failures += failed;
    printf("%-34s %5u %5" PRIu64 " %6" PRIu64 " %7" PRIu64 " %6" PRIu64 " %5" PRIu64 " x %" PRIu64
           "%s\n",
           row->name, speed, usage.vgprs, usage.spills, usage.scratch_bytes, usage.shared_bytes,
           usage.waves, usage.wave_size, failed ? "  FAILED: a default row spills" : "");
    return PK_OK;
}

static void check_row(struct survey *survey, const struct row *row)
{
    survey->rows++;
    bool measured = row->speed[PROFILE_OTHER_GPU] || !survey->compiler.accept;
    if ((measured ? measure_row(survey, row) : accept_row(survey, row)) != PK_OK) {
        survey->failures++;
        printf("%-34s FAILED: %s\n", row->name, pk_last_error());
    }
}

/* A tiled GEMM with so few threads that each needs more than its 256 registers. */
static struct row oversized_row(void)
{
    const struct row *tiled = gemm_rows.rows;
    while (tiled->cpu || strcmp(tiled->specs[0].source->name, "gemm_tiled") != 0)
        tiled++;
    return (struct row){.name = "oversized",
                        .specs = {{.source = tiled->specs[0].source,
                                   .threads = 64,
                                   .values = {128, 128, 8, 16, 16, 0, 0}}},
                        .speed = {[PROFILE_OTHER_GPU] = 1}};
}

static bool is_wanted(const struct row *row, const char *pattern)
{
    if (text_starts(pattern, "default:"))
        return row->speed[PROFILE_OTHER_GPU] && os_glob_match(strchr(pattern, ':') + 1, row->name);
    return os_glob_match(pattern, row->name);
}

int check_registers(struct device *device, struct compiler compiler, const char *pattern)
{
    if (pattern)
        compiler.accept = NULL;
    else
        pattern = "*";
    struct survey survey = {.device = device, .compiler = compiler};
    survey.kernels = calloc(row_count() * MAX_ROW_KERNELS, sizeof *survey.kernels);
    if (!survey.kernels)
        return EXIT_FAILURE;
    printf("%s\n%-34s speed VGPRs spills scratch shared waves x lanes\n", device->route->device,
           "row");
    struct row oversized = oversized_row();
    if (strcmp(pattern, oversized.name) == 0)
        check_row(&survey, &oversized);
    for (size_t i = 0; i < row_count(); i++)
        if (row_fits(row_at(i), device) && is_wanted(row_at(i), pattern))
            check_row(&survey, row_at(i));
    printf("%u rows, %u failed\n", survey.rows, survey.failures);
    free(survey.kernels);
    return survey.rows && !survey.failures ? EXIT_SUCCESS : EXIT_FAILURE;
}
