/* Which results share a chart: those of one family and one unit. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum form {
    FORM_RATES,
    FORM_TIMES,
    FORM_SIZES, /* lines against size if there are several sizes, and otherwise rates */
};

/* In the order of the page. A case belongs to the first family with one of its beginnings. */
static const struct family {
    const char *id, *title;
    const char *prefix; /* dropped from the names */
    const char *beginnings[2];
    enum form form;
} families[] = {
    {"gemm-f32", "GEMM in f32", "gemm.f32.", {"gemm.f32."}, FORM_RATES},
    {"gemm-f16", "GEMM in f16 and bf16", "gemm.", {"gemm.f16.", "gemm.bf16."}, FORM_RATES},
    {"gemm-i8", "GEMM in i8", "gemm.i8.", {"gemm.i8."}, FORM_RATES},
    {"conv-f32", "Convolution in f32", "conv.f32.", {"conv.f32."}, FORM_RATES},
    {"conv-f16", "Convolution in f16 and bf16", "conv.", {"conv.f16.", "conv.bf16."}, FORM_RATES},
    {"tensor-f32", "Tensor operations in f32", "tensor.f32.", {"tensor.f32."}, FORM_RATES},
    {"tensor-f16", "Tensor operations in f16", "tensor.f16.", {"tensor.f16."}, FORM_RATES},
    {"hash", "Hashing", "hash.", {"hash."}, FORM_RATES},
    {"transfers",
     "Transfers between host and device",
     "memory.",
     {"memory.upload.", "memory.download."},
     FORM_SIZES},
    {"memory", "Device memory", "memory.", {"memory."}, FORM_RATES},
    {"peak", "Peak arithmetic", "peak.", {"peak."}, FORM_RATES},
    {"latency", "Latency of a call", "latency.", {"latency."}, FORM_TIMES},
    {"other", "Other cases", "", {""}, FORM_RATES},
};

static const struct family *family_of(const struct entry *result)
{
    for (const struct family *family = families;; family++)
        for (size_t i = 0; i < COUNT_OF(family->beginnings) && family->beginnings[i]; i++)
            if (text_starts(result->name, family->beginnings[i]))
                return family;
}

/* `chart` has its device, unit and results; the family gives the rest. */
static void put_chart(struct page *page, const struct family *family, size_t number,
                      struct chart chart)
{
    if (family->form == FORM_SIZES && number == 1 && html_bandwidth(page, &chart))
        return;
    struct label id = chart.device->id;
    TEXT_APPEND(id.text, "-%s", family->id);
    if (number > 1)
        TEXT_APPEND(id.text, "-%zu", number);
    chart.id = id.text;
    chart.title = family->title;
    chart.prefix = family->prefix;
    chart.as_time = family->form == FORM_TIMES;
    if (chart.as_time)
        chart.unit = "µs";
    html_bars(page, &chart);
}

static const char *first_unit(const struct entry *results, size_t count)
{
    const char *unit = "";
    for (size_t i = 0; i < count && !unit[0]; i++)
        unit = unit_of(results[i].json);
    return unit;
}

/* Moves the results with this unit to `taken`, and those with none, as one that failed may be. */
static size_t take_unit(struct entry *left, size_t *left_count, const char *unit,
                        struct entry *taken)
{
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < *left_count; i++) {
        if (strcmp(unit_of(left[i].json), unit) == 0 || field_is(left[i].json, "unit", ""))
            taken[count++] = left[i];
        else
            left[kept++] = left[i];
    }
    *left_count = kept;
    return count;
}

void html_families(struct page *page, const struct device *device)
{
    struct entry *left = html_allocate(page, 2 * device->result_count, sizeof *left);
    if (!left)
        return;
    struct entry *taken = left + device->result_count;
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        size_t left_count = 0;
        for (size_t i = 0; i < device->result_count; i++)
            if (family_of(&device->results[i]) == family)
                left[left_count++] = device->results[i];
        for (size_t number = 1; left_count; number++) {
            const char *unit = first_unit(left, left_count);
            size_t count = take_unit(left, &left_count, unit, taken);
            put_chart(
                page, family, number,
                (struct chart){.device = device, .unit = unit, .results = taken, .count = count});
        }
    }
    free(left);
}
