/* Argmax, top-k and argsort. */
#include "tensors.h"

#include <math.h>
#include <stdlib.h>

struct entry {
    double value;
    uint64_t position;
    int direction; /* 1 if the least comes first */
};

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_sort_desc d = {sizeof d, *(const uint32_t *)w->params, placed_tensor(w, p, X),
                      placed_tensor(w, p, Y)};
    return pk_sort(p->queue, &d);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = isnan(a->value) || isnan(b->value) ? !isnan(b->value) - !isnan(a->value)
                                                   : (a->value > b->value) - (a->value < b->value);
    return order ? order * a->direction : (a->position > b->position) - (a->position < b->position);
}

static pk_status judge_line(struct line *line)
{
    uint64_t count = reference_extent(&line->workload->tensors[X], 1);
    struct entry *entries = malloc(count * sizeof *entries);
    if (!entries)
        return FAIL_HOST_MEMORY();
    for (uint64_t i = 0; i < count; i++)
        entries[i] = (struct entry){line_input(line, X, i), i,
                                    *(const uint32_t *)line->workload->params ? 1 : -1};
    qsort(entries, count, sizeof *entries, compare_entries);
    pk_status status = PK_OK;
    for (uint64_t i = 0; i < line->width && status == PK_OK; i++)
        status = line_expect(line, i, (double)entries[i].position, 0);
    free(entries);
    return status;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 0.5};
    bool is_long = t->number / 3 % 2 && !t->quick;
    uint64_t count = trial_between(t, 1,
                                   !is_long                          ? 130
                                   : trial_on_card(t) && !t->clamped ? 150000
                                                                     : 5000);
    uint64_t kept = t->number % 3 == 0   ? 1
                    : t->number % 3 == 1 ? count
                                         : trial_between(t, 1, min_u64(count, 700));
    uint64_t batch = trial_between(t, 1, 2),
             rows = trial_between(t, 1, is_long || t->quick ? 1 : 9);
    *(uint32_t *)w->params = trial_one_in(t, 3) ? PK_ASCENDING : 0;
    TEXT_APPEND(t->what, "flags=%u", *(uint32_t *)w->params);
    DRAW_TENSOR(t, w, X, draw_float_type(t), 0, batch, rows, count);
    DRAW_TENSOR(t, w, Y, PK_TYPE_I32, 0, batch, rows, kept);
    t->least_binding = max_u64(longest_row(w), 32 * count + 16 * KIB);
    TRY(trial_fill(t, w, X));
    const pk_tensor *x = &w->tensors[X];
    for (uint64_t i = trial_between(t, 0, 1) * (count / 8 + 1); i--;)
        reference_store(w->host[X], x->data.type,
                        reference_offset(x, x, trial_between(t, 0, reference_count(x) - 1)),
                        odd[trial_between(t, 0, COUNT_OF(odd) - 1)]);
    return PK_OK;
}

const struct bench_op sort_bench = {
    .name = "sort",
    .variants = "tensor.sort",
    .operands = {[X] = "x", [Y] = "y"},
    .family = &(const struct tensor_family){PK_OP_SORT, judge_line},
    .params_size = sizeof(uint32_t),
    .enqueue = enqueue,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"sort", 12, 6, 18, .draw = draw}, {0}},
};
