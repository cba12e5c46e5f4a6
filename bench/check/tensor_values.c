/* The data of a case of a tensor operation. */
#include "check/tensor_case.h"
#include "reference_tensor.h"

#include <math.h>

static double fraction(struct trial *t)
{
    float value;
    random_floats(&t->random, &value, 1);
    return value;
}

/* Any 16-bit float, the tie between it and the next, or an f32 beside that tie. */
static double edge_of(struct trial *t, pk_type type)
{
    /* The ends of the subnormals and of the finite values, and NaN: in f16, and then in bf16. */
    static const uint16_t ends[] = {0,      1,      0x03FF, 0x7BFE, 0x7BFF,
                                    0x7C00, 0x7E00, 0x007F, 0x7F7F, 0x7F80};
    uint64_t bits = trial_one_in(t, 8) ? ends[trial_between(t, 0, COUNT_OF(ends) - 1)]
                                       : trial_between(t, 0, 0x7FFE);
    const uint16_t around[] = {(uint16_t)(bits - 1), (uint16_t)bits, (uint16_t)(bits + 1)};
    double value = reference_load(around, type, 1), gap = reference_load(around, type, 2) - value;
    if (isinf(gap))
        gap = value - reference_load(around, type, 0);
    float tie = (float)(value + gap / 2);
    const double choices[] = {value, tie, nextafterf(tie, 0), nextafterf(tie, INFINITY), 3 * value};
    double chosen = choices[trial_between(t, 0, COUNT_OF(choices) - 1)];
    return trial_one_in(t, 2) ? chosen : -chosen;
}

static double draw_value(struct trial *t, enum values values, uint64_t number, pk_type type,
                         pk_type y_type)
{
    if (type == PK_TYPE_U8)
        return (double)trial_between(t, 0, 255);
    switch (values) {
    case VALUES_WHOLE:
        return (double)trial_between(t, 0, 8) - 4;
    case VALUES_NEGATIVE:
        return trial_one_in(t, 3000) ? NAN : fraction(t) - 2;
    case VALUES_EDGES:
        return edge_of(t, type != PK_TYPE_F32 ? type : y_type);
    case VALUES_FAR:
        return 1000 + sqrt(3) * fraction(t);
    case VALUES_LARGE:
        return 3000 + 150 * fraction(t);
    case VALUES_EQUAL:
        return 40000.3;
    case VALUES_RISING:
        return 1e-6 * (double)number;
    case VALUES_HUGE:
        return 1e37 * (fraction(t) + 0.5);
    case VALUES_TINY:
        return 1e-30 * (fraction(t) + 0.5);
    default:
        return fraction(t);
    }
}

/* Any value but 0 keeps an element, and is no factor. */
static double draw_mask(struct trial *t, pk_type type)
{
    static const double bytes[] = {0, 0, 1, 1, 2, 128, 255},
                        floats[] = {0, -0.0, 1, 1, 2, -1, 0x1p-24};
    return (type == PK_TYPE_U8 ? bytes : floats)[trial_between(t, 0, COUNT_OF(bytes) - 1)];
}

static double draw_index(struct trial *t, uint64_t entries)
{
    const double edges[] = {0,       (double)entries - 1, (double)entries, -1,
                            1 << 30, INT32_MAX,           INT32_MIN};
    if (!entries || trial_one_in(t, 4))
        return edges[trial_between(t, 0, COUNT_OF(edges) - 1)];
    return (double)trial_between(t, 0, entries - 1);
}

static void store(const pk_tensor *tensor, uint64_t number, double value)
{
    reference_store((void *)tensor->data.host, tensor->data.type,
                    reference_tensor_offset(tensor, tensor, number), value);
}

static void fill_input(struct trial *t, const struct tensor_case *c, enum tensor_role role)
{
    const pk_tensor *all = c->request.tensors, *tensor = &all[role];
    pk_type type = tensor->data.type;
    enum values values = role == ROLE_X || c->values == VALUES_WHOLE ? c->values : VALUES_FRACTION;
    bool infinities = role == ROLE_X && c->request.op == PK_OP_SOFTMAX && !all[ROLE_MASK].data.type;
    uint64_t count = reference_tensor_count(tensor);
    /* Of three rows, that is the first, and more than a chunk of a long second one. */
    uint64_t hole = c->flags & HOLES ? count * 3 / 5 : 0;
    for (uint64_t i = 0; i < count; i++) {
        if (role == ROLE_MASK)
            store(tensor, i, i < hole ? 0 : draw_mask(t, type));
        else if (role == ROLE_INDICES)
            store(tensor, i, draw_index(t, all[ROLE_X].shape[0]));
        else if (infinities && hole && (i < hole || trial_one_in(t, 4)))
            store(tensor, i, -INFINITY);
        else
            store(tensor, i, draw_value(t, values, i, type, all[ROLE_Y].data.type));
    }
}

static bool repeats(const pk_tensor *tensor, const pk_tensor *whole)
{
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (!tensor->strides[axis] && tensor->shape[axis] > 1)
            return true;
    return reference_tensor_count(tensor) != reference_tensor_count(whole);
}

/* Puts NaN and infinity where the mask drops the input. */
static void spoil_dropped(const struct tensor_request *r, const pk_tensor *input)
{
    static const double spoilers[] = {NAN, INFINITY, -INFINITY};
    const pk_tensor *mask = &r->tensors[ROLE_MASK];
    const pk_tensor *whole = &r->tensors[r->op == PK_OP_REDUCE ? ROLE_X : ROLE_Y];
    if (!mask->data.host || !input->data.host || input->data.type == PK_TYPE_U8 ||
        repeats(input, whole))
        return;
    for (uint64_t i = 0, count = reference_tensor_count(whole); i < count; i++)
        if (reference_load(mask->data.host, mask->data.type,
                           reference_tensor_offset(mask, whole, i)) == 0)
            store(input, i, spoilers[i % COUNT_OF(spoilers)]);
}

pk_status tensor_case_fill(struct trial *t, struct tensor_case *c)
{
    pk_tensor *tensors = c->request.tensors;
    if (c->values == VALUES_ANY)
        c->values = trial_one_in(t, 2) ? VALUES_WHOLE : VALUES_FRACTION;
    for (enum tensor_role role = ROLE_COUNT; role--;) {
        pk_operand *data = &tensors[role].data;
        if (!data->type)
            continue;
        if (c->is_y[role])
            data->host = tensors[ROLE_Y].data.host;
        else
            TRY(trial_alloc(
                t, reference_tensor_span(&tensors[role]) * reference_type_bytes(data->type),
                &data->host));
        if (role != ROLE_Y)
            fill_input(t, c, role);
    }
    for (enum tensor_role role = ROLE_X; role < ROLE_MASK; role++)
        spoil_dropped(&c->request, &tensors[role]);
    return PK_OK;
}
