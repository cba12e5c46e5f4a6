/* The rotary embedding. A thread takes WIDTH neighbouring pairs of one head, as two units. It works
 * out sines itself, since Vulkan's need have only 11 bits. */
#include "ops/tensor/kernels/signed.h"
#include "ops/tensor/kernels/units.h"
#include "ops/tensor/kernels/values.h"

/* Adding it rounds a smaller number to a whole one, whose low bits are then the float's. */
#define ROUNDER 12582912.0f

struct turn {
    float cosine, sine;
};

FUNCTION STRUCT turn turn_by(float turns)
{
    PRECISE float moved = turns + ROUNDER;
    PRECISE float quarters = 4.0f * (turns - (moved - ROUNDER));
    PRECISE float quadrant = quarters + ROUNDER;
    PRECISE float rest = quarters - (quadrant - ROUNDER);
    float a = 1.5707963268f * rest, s = a * a;
    float sine = a + a * s * (-0.1666665461f + s * (0.0083321609f - s * 0.0001951530f));
    float cosine =
        1.0f + s * (-0.5f + s * (0.0416666457f + s * (-0.0013887316f + s * 0.0000244332f)));
    u32 number = AS_BITS(quadrant);
    STRUCT turn t;
    t.cosine = (number % 2u == 0u ? cosine : -sine) * ((number & 2u) == 0u ? 1.0f : -1.0f);
    t.sine = (number % 2u == 0u ? sine : cosine) * ((number & 2u) == 0u ? 1.0f : -1.0f);
    return t;
}

/* For each position. */
FUNCTION float turns_of(STRUCT tensor_job job, u32 pair)
{
    float ramp = (TO_FLOAT(pair) - job.args.ramp_start) * job.args.ramp_slope;
    float mix = job.args.extrapolation * (ramp < 0.0f ? 1.0f : ramp > 1.0f ? 0.0f : 1.0f - ramp);
    float turns = 0.1591549431f * EXP2(TO_FLOAT(pair) * job.args.fall) *
                  (job.args.scale * (1.0f - mix) + mix);
    if (TYPE_OF(job.args.factors_form) == TYPE_NONE)
        return turns;
    return turns / load_value(job, 2u, job.args.factors_form,
                              OFFSET_OF(job.args.factors_form) + pair * job.args.factors_step);
}

FUNCTION STRUCT turn given_turn(STRUCT tensor_job job, u32 at, u32 pair)
{
    u32 form = job.args.positions.form, step = job.args.positions.steps[0];
    STRUCT turn t;
    t.cosine = load_value(job, 1u, form, at + 2u * pair * step);
    t.sine = load_value(job, 1u, form, at + (2u * pair + 1u) * step);
    return t;
}

FUNCTION STRUCT span two_units(STRUCT tensor_operand o, u32 at, u32 apart)
{
    STRUCT span s;
    s.form = o.form;
    s.at = at;
    s.step = apart * o.steps[0];
    s.count = 2u;
    s.repeats = false;
    return s;
}

/* By bits, since clang would make a choice into an index, and keep the array in memory. */
FUNCTION float blend(u32 mask, float if_set, float if_clear)
{
    return AS_FLOAT((AS_BITS(if_set) & mask) | (AS_BITS(if_clear) & ~mask));
}

FUNCTION void run(STRUCT tensor_job job)
{
    u32 item = group_index(job.args.first_group) * ROPE_THREADS + thread_index();
    u32 across = job.args.pairs / WIDTH, first = item % across * WIDTH, rest = item / across;
    u32 head = rest % job.args.heads, token = rest / job.args.heads % job.args.tokens;
    u32 batch = rest / job.args.heads / job.args.tokens;
    if (batch >= job.args.batch)
        return;
    bool turns = first < job.args.turned_pairs, in_halves = turns && job.args.in_halves != 0u;
    u32 column = in_halves ? first : 2u * first, apart = in_halves ? job.args.turned_pairs : WIDTH;
    float x[HELD], y[HELD];
    bool has_turns = TYPE_OF(job.args.positions.form) != TYPE_I32;
    u32 at = ELEMENT_AT(job.args.positions, 0u, head, token, batch);
    u32 bits = has_turns ? 0u : load_one(job, 1u, 4u, at);
    load(job, 0u, two_units(job.args.x, ELEMENT_AT(job.args.x, column, head, token, batch), apart),
         x);
    EACH_VALUE(i)
        y[i] = x[i];
    if (turns) {
        u32 halves = 0u - job.args.in_halves;
        float position = signed_word(bits), turned[HELD];
        EACH_IN_UNIT(i) {
            STRUCT turn t;
            if (has_turns)
                t = given_turn(job, at, first + i);
            else
                t = turn_by(position * turns_of(job, first + i));
            float a = blend(halves, x[i], x[2u * i]),
                  b = blend(halves, x[WIDTH + i], x[2u * i + 1u]);
            turned[2u * i] = job.args.magnitude * (a * t.cosine - b * t.sine);
            turned[2u * i + 1u] = job.args.magnitude * (a * t.sine + b * t.cosine);
        }
        EACH_OF(i, 2u * WIDTH)
            y[i] = blend(halves, turned[i % WIDTH * 2u + i / WIDTH], turned[i]);
    }
    store(job, two_units(job.args.y, ELEMENT_AT(job.args.y, column, head, token, batch), apart), y);
}
