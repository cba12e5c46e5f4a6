/* Rotary position embedding. */
#include "tensors.h"

#include <math.h>

#define POSITIONS INDICES
#define FACTORS BIAS
#define TURNS MASK

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_rope_desc d = *(const pk_rope_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.positions = placed_tensor(w, p, POSITIONS);
    d.factors = placed_tensor(w, p, FACTORS);
    d.turns = placed_tensor(w, p, TURNS);
    d.y = placed_tensor(w, p, Y);
    return pk_rope(p->queue, &d);
}

/* The pair that makes so many turns in the original context. */
static double pair_with_turns(const pk_rope_desc *d, double turns)
{
    return (double)d->rotated * log(d->original_context / (turns * 2 * acos(-1))) /
           (2 * log(d->base));
}

static double frequency(const pk_rope_desc *d, double pair)
{
    double mix = 0;
    if (d->extrapolation != 0) {
        double low = fmax(floor(pair_with_turns(d, d->beta_fast)), 0);
        double high = fmin(ceil(pair_with_turns(d, d->beta_slow)), (double)d->rotated - 1);
        mix = d->extrapolation * (1 - fmin(fmax((pair - low) / fmax(high - low, 0.001), 0), 1));
    }
    return pow(d->base, -2 * pair / (double)d->rotated) * (d->frequency_scale * (1 - mix) + mix);
}

static pk_status judge_line(struct line *line)
{
    const pk_tensor *all = line->workload->tensors;
    const pk_rope_desc *d = line->workload->params;
    pk_tensor tokens = {.rank = 2, .shape = {all[Y].shape[0], all[Y].shape[1]}};
    uint64_t token = line->first / line->width / all[Y].shape[2], pairs = d->rotated / 2;
    double position =
        load_or(&all[POSITIONS], reference_offset(&all[POSITIONS], &tokens, token), 0);
    for (uint64_t i = 0; i < pairs; i++) {
        uint64_t first = d->flags ? i : 2 * i, second = first + (d->flags ? pairs : 1);
        double angle = 0, cosine = 0, sine = 0;
        if (line->workload->size[TURNS]) {
            cosine = line_input(line, TURNS, 2 * i), sine = line_input(line, TURNS, 2 * i + 1);
        } else {
            angle = position * frequency(d, (double)i) /
                    load_or(&all[FACTORS], i * reference_step(&all[FACTORS], 1), 1);
            cosine = cos(angle), sine = sin(angle);
        }
        double a = d->magnitude * line_input(line, X, first),
               b = d->magnitude * line_input(line, X, second);
        /* The angle is worked out in f32. */
        double error = (fabs(a) + fabs(b)) * 2e-6 * (1 + fabs(angle));
        TRY(line_expect(line, first, a * cosine - b * sine, error));
        TRY(line_expect(line, second, a * sine + b * cosine, error));
    }
    for (uint64_t i = d->rotated; i < line->width; i++)
        TRY(line_expect(line, i, line_input(line, X, i), 0));
    return PK_OK;
}

static pk_status draw(struct trial *t, struct workload *w)
{
    pk_rope_desc *d = w->params;
    uint64_t unit = t->number / 2 % 2 ? 0 : 8, most = t->quick ? 2 : trial_on_card(t) ? 40 : 6;
    uint64_t size = round_up(2 * trial_between(t, 1, t->quick ? 8 : 64), max_u64(unit, 1));
    uint64_t batch = trial_between(t, 1, 2), tokens = trial_between(t, 1, most),
             heads = trial_between(t, 1, 5);
    *d = (pk_rope_desc){.flags = t->number % 2 ? PK_ROPE_HALVES : 0,
                        .rotated = size,
                        .base = trial_one_in(t, 2) ? 1e4 : 5e5,
                        .frequency_scale = 1,
                        .magnitude = 1};
    if (trial_one_in(t, 3))
        d->rotated = round_up(2 * trial_between(t, 1, size / 2), max_u64(unit, 1));
    bool has_turns = t->number % 3 == 2;
    if (has_turns) {
        d->base = d->frequency_scale = 0;
    } else if (trial_one_in(t, 2)) {
        d->frequency_scale = 0.25, d->magnitude = 1.125,
        d->extrapolation = (double)trial_between(t, 0, 2) / 2;
        d->original_context = 4096, d->beta_fast = 32, d->beta_slow = 1;
    }
    TEXT_APPEND(t->what, "flags=%u rotated=%" PRIu64 " extrapolation=%g", d->flags, d->rotated,
                d->extrapolation);
    DRAW_TENSOR(t, w, Y, draw_float_type(t), unit, batch, tokens, heads, size);
    if (trial_one_in(t, 3))
        declare_in_place(w, X);
    else
        DRAW_TENSOR(t, w, X, draw_float_type(t), unit, batch, tokens, heads, size);
    t->least_binding = longest_row(w);
    TRY(trial_fill(t, w, Y));
    TRY(w->is_output[X] ? workload_alloc_operand(w, X) : PK_OK);
    if (has_turns) {
        DRAW_TENSOR(t, w, TURNS, draw_float_type(t), 0, trial_one_in(t, 2) ? 1 : batch, tokens,
                    trial_one_in(t, 2) ? 1 : heads, d->rotated);
        t->least_binding = longest_row(w);
        return PK_OK;
    }
    DRAW_TENSOR(t, w, POSITIONS, PK_TYPE_I32, 0, trial_one_in(t, 2) ? 1 : batch, tokens);
    TRY(trial_blank(w, POSITIONS));
    for (uint64_t i = 0; i < w->size[POSITIONS] / sizeof(int32_t); i++)
        ((int32_t *)w->host[POSITIONS])[i] =
            (int32_t)trial_between(t, 0, trial_one_in(t, 2) ? 50 : 130000) - 5;
    if (trial_one_in(t, 2))
        return PK_OK;
    DRAW_TENSOR(t, w, FACTORS, F32, 0, d->rotated / 2);
    TRY(trial_blank(w, FACTORS));
    for (uint64_t i = 0; i < w->size[FACTORS] / sizeof(float); i++)
        ((float *)w->host[FACTORS])[i] = (float)trial_between(t, 3, 24) / 3;
    return PK_OK;
}

const struct bench_op rope_bench = {
    .name = "rope",
    .variants = "tensor.rope",
    .operands = {"x", "positions", "y", "factors", "turns"},
    .family = &(const struct tensor_family){PK_OP_ROPE, judge_line},
    .params_size = sizeof(pk_rope_desc),
    .enqueue = enqueue,
    .judge = judge_lines,
    .parts = (const struct check_part[]){{"rope", 12, 4, 20, .draw = draw}, {0}},
};
