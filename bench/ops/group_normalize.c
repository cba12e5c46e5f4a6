/* Group normalisation. */
#include "tensors.h"

#include <math.h>

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_group_normalize_desc d = *(const pk_group_normalize_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.scale = placed_tensor(w, p, SCALE);
    d.bias = placed_tensor(w, p, BIAS);
    d.mask = placed_tensor(w, p, MASK);
    d.y = placed_tensor(w, p, Y);
    return pk_group_normalize(p->queue, &d);
}

static bool is_kept(const pk_tensor *all, uint64_t number)
{
    return load_or(&all[MASK], reference_offset(&all[MASK], &all[X], number), 1) != 0;
}

/* A line is one channel. */
static pk_status judge_line(struct line *line)
{
    const pk_group_normalize_desc *d = line->workload->params;
    const pk_tensor *all = line->workload->tensors, *x = &all[X];
    uint64_t count = x->shape[1] / d->groups * line->width, first = line->first / count * count;
    uint64_t channel = line->first / line->width % x->shape[1];
    double kept = 0, mean = 0, variance = 0;
    for (uint64_t i = first; i < first + count; i++)
        kept += is_kept(all, i);
    for (uint64_t i = first; i < first + count && !(d->flags & PK_NORMALIZE_RMS); i++)
        mean += is_kept(all, i) ? load_or(x, reference_offset(x, x, i), 0) / kept : 0;
    for (uint64_t i = first; i < first + count; i++)
        variance +=
            is_kept(all, i) ? pow(load_or(x, reference_offset(x, x, i), 0) - mean, 2) / kept : 0;
    double factor = load_or(&all[SCALE], channel * reference_step(&all[SCALE], 1), 1) /
                    sqrt(variance + d->epsilon);
    double bias = load_or(&all[BIAS], channel * reference_step(&all[BIAS], 1), 0);
    line->activation = d->activation;
    for (uint64_t i = 0; i < line->width; i++) {
        double centred = line_input(line, X, i) - mean, value = centred * factor + bias;
        double error =
            fabs(factor) * (LONG_SUM_ERROR * (fabs(centred) + sqrt(variance)) + ULP * fabs(mean));
        TRY(is_kept(all, line->first + i) ? line_expect(line, i, value, added_error(value, error))
                                          : line_expect(line, i, 0, 0));
    }
    return PK_OK;
}

/* What the mask drops may hold anything. */
static pk_status draw_mask(struct trial *t, struct workload *w)
{
    const pk_tensor *mask = &w->tensors[MASK], *x = &w->tensors[X];
    TRY(trial_blank(w, MASK));
    uint64_t dropped = trial_between(t, 1, 8); /* of 8 */
    for (uint64_t i = 0; i < reference_count(mask); i++)
        reference_store(w->host[MASK], mask->data.type, reference_offset(mask, mask, i),
                        trial_between(t, 1, 8) > dropped);
    for (uint64_t i = 0; i < reference_count(x); i++)
        if (!is_kept(w->tensors, i))
            reference_store(w->host[X], x->data.type, reference_offset(x, x, i), NAN);
    return PK_OK;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    pk_group_normalize_desc *d = w->params;
    d->epsilon = 1e-5, d->groups = trial_between(t, 1, t->quick ? 2 : 3);
    d->activation = trial_one_in(t, 2) ? PK_ACTIVATION_SILU : 0;
    d->flags = trial_one_in(t, 2) ? PK_NORMALIZE_RMS : 0;
    uint64_t unit = t->number % 2 ? 0 : 4, batch = trial_between(t, 1, 2);
    uint64_t channels = d->groups * trial_between(t, 1, t->quick ? 2 : 4);
    uint64_t most = t->quick ? 12 : t->number % 3 ? 200 : trial_on_card(t) ? 20000 : 2500;
    uint64_t positions = round_up(trial_between(t, 1, most), max_u64(unit, 1));
    TEXT_APPEND(t->what, "flags=%u groups=%" PRIu64 " activation=%u", d->flags, d->groups,
                d->activation);
    DRAW_TENSOR(t, w, Y, draw_float_type(t), unit, batch, channels, positions);
    if (trial_one_in(t, 3))
        declare_in_place(w, X);
    else
        DRAW_TENSOR(t, w, X, draw_float_type(t), unit, batch, channels, positions);
    for (unsigned slot = SCALE; slot <= BIAS; slot += BIAS - SCALE)
        if (trial_one_in(t, 2))
            DRAW_TENSOR(t, w, slot, draw_float_type(t), 0, channels);
    if (t->number % 4 > 1)
        DRAW_TENSOR(t, w, MASK, trial_one_in(t, 2) ? U8 : draw_float_type(t), unit, batch,
                    trial_one_in(t, 3) ? channels : 1, positions);
    t->least_binding = max_u64(max_u64(w->size[X], w->size[Y]), w->size[MASK]) /
                       (unit && channels == d->groups ? batch : 1);
    TRY(trial_blank(w, Y));
    TRY(trial_fill(t, w, X));
    /* A mean far from 0 must not cost the variance its digits. */
    const pk_tensor *x = &w->tensors[X];
    for (uint64_t i = x->data.type == F32 && trial_one_in(t, 2) ? reference_count(x) : 0; i--;)
        ((float *)w->host[X])[reference_offset(x, x, i)] += 300;
    return w->size[MASK] ? draw_mask(t, w) : PK_OK;
}

const struct bench_op group_normalize_bench = {
    .name = "group_normalize",
    .variants = "tensor.group_normalize",
    .operands = {"x", "scale", "y", "bias", "mask"},
    .family = &(const struct tensor_family){PK_OP_GROUP_NORMALIZE, judge_line},
    .params_size = sizeof(pk_group_normalize_desc),
    .enqueue = enqueue,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"group_normalize", 9, 4, 15, .draw = draw}, {0}},
};
