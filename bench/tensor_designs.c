#include "tensors.h"

#include <math.h>
#include <string.h>

/* Only cards get this far. No route has a limit on rows that is lower than the largest case. */
#define FIRST_LARGE_CASE 30
#define LARGEST_CASE (1 << 20)

static bool is_large(const struct trial *t)
{
    return t->number >= FIRST_LARGE_CASE && !t->clamped;
}

static uint64_t choose_count(struct trial *t)
{
    if (is_large(t))
        return trial_between(t, 1, trial_one_in(t, 4) ? LARGEST_CASE : LARGEST_CASE / 16);
    return trial_between(t, 1, t->quick ? 200 : t->clamped || trial_one_in(t, 4) ? 12000 : 1500);
}

/* One axis, most often the last, takes what the short ones leave of the count. */
static void choose_shape(struct trial *t, uint32_t rank, struct design *d)
{
    if (!rank)
        return;
    uint64_t left = choose_count(t), longest = trial_one_in(t, 3) ? 70 : 6;
    uint64_t long_axis = trial_one_in(t, 2) ? rank - 1 : trial_between(t, 0, rank - 1);
    if (d->flags & IN_VECTORS)
        left = divide_up(left, 4);
    for (uint32_t axis = rank; axis--;) {
        d->shape[axis] = axis == long_axis ? 1 : trial_between(t, 1, min_u64(left, longest));
        left /= d->shape[axis];
    }
    d->shape[long_axis] = left;
    if (d->flags & IN_VECTORS)
        d->shape[rank - 1] *= 4;
}

uint32_t draft_shape(struct trial *t, struct draft *draft, uint32_t least_rank)
{
    struct design *d = &draft->design;
    uint32_t rank = (uint32_t)trial_between(t, least_rank, trial_one_in(t, 2) ? 3 : PK_MAX_RANK);
    d->flags = (trial_one_in(t, 2) ? IN_VECTORS : 0) | (trial_one_in(t, 5) ? SPLIT : 0) |
               (trial_one_in(t, 5) ? HOLES : 0);
    choose_shape(t, rank, d);
    return rank;
}

const char *draft_layout(struct trial *t, struct draft *draft, unsigned slot, uint64_t rank,
                         const char *choices)
{
    char *letters = draft->letters[slot];
    for (uint64_t axis = 0; axis < rank; axis++)
        letters[axis] = choices[trial_between(t, 0, strlen(choices) - 1)];
    if (rank && draft->design.flags & IN_VECTORS && letters[rank - 1] != '1')
        letters[rank - 1] = '.';
    return letters;
}

const char *draft_optional(struct trial *t, struct draft *draft, unsigned slot, uint32_t rank)
{
    if (trial_one_in(t, 2))
        return NULL;
    uint64_t kept = trial_one_in(t, 3) ? trial_between(t, 0, rank) : rank;
    return draft_layout(t, draft, slot, kept, ".....go110");
}

bool draft_in_place(struct trial *t, struct design *d)
{
    if (!trial_one_in(t, 4))
        return false;
    *(d->bias && trial_one_in(t, 2) ? &d->bias : &d->x) = "y";
    return true;
}

/* Stretches the first axis. */
static void enlarge(struct trial *t, struct design *d)
{
    uint64_t count = 1;
    for (size_t axis = 0; axis < PK_MAX_RANK; axis++)
        count *= max_u64(d->shape[axis], 1);
    if (d->indices && !d->indices[0])
        count *= d->entries; /* the table grows too */
    d->shape[0] *= max_u64(choose_count(t) / count, 1);
}

bool draft_from_list(struct trial *t, struct draft *draft, const struct design *list, size_t count)
{
    *draft = (struct draft){0};
    if (t->variant.name && t->number < count) {
        draft->design = list[t->number];
        return true;
    }
    if (!(is_large(t) || t->clamped) || t->quick || !trial_one_in(t, 2))
        return false;
    draft->design = list[trial_between(t, 0, count - 1)];
    if (is_large(t))
        enlarge(t, &draft->design);
    return true;
}

/* Gives the tensor, which has its rank and shape, the strides that the letters ask for. `t` is NULL
 * for a timed case. */
static void lay_out(struct trial *t, const char *letters, bool in_vectors, pk_tensor *tensor)
{
    uint64_t stride = 1;
    /* First the inner axes from the last one, and then the outer ones from the first. */
    for (uint32_t turn = 0; turn < 3 * tensor->rank; turn++) {
        uint32_t ring = turn / tensor->rank;
        uint32_t axis = ring ? turn % tensor->rank : tensor->rank - 1 - turn;
        char letter = letters[axis];
        if (ring != (letter == 'O' ? 2U : letter == 'o') || letter == '0')
            continue;
        if (letter == 'g')
            stride += in_vectors ? 4 : trial_between(t, 1, 2);
        if (letter == '1')
            tensor->shape[axis] = 1;
        /* The stride of an extent of 1 must not matter. */
        tensor->strides[axis] = (int64_t)(letter == '1' && t ? trial_between(t, 0, 9) : stride);
        stride *= max_u64(tensor->shape[axis], 1);
    }
}

static pk_type any_type(struct trial *t, bool is_input)
{
    static const pk_type types[] = {PK_TYPE_F32, PK_TYPE_F32, PK_TYPE_F16, PK_TYPE_BF16,
                                    PK_TYPE_U8};
    return types[trial_between(t, 0, COUNT_OF(types) - (is_input ? 1 : 2))];
}

/* Half of the calls have one type throughout, as networks do. */
static void choose_types(struct trial *t, const struct design *d, pk_type *types)
{
    types[Y] = d->y_type ? d->y_type : any_type(t, false);
    bool mixed = trial_one_in(t, 2);
    for (unsigned slot = X; slot <= MASK; slot++)
        types[slot] = mixed && slot != Y ? any_type(t, true) : types[Y];
    if (d->x_type)
        types[X] = d->x_type;
    else if (types[X] == PK_TYPE_U8 && (d->values || d->flags & HOLES))
        types[X] = PK_TYPE_F32; /* the design needs signs, or infinity */
    if (trial_one_in(t, 2))
        types[MASK] = PK_TYPE_U8;
    if (d->indices)
        types[INDICES] = PK_TYPE_I32;
}

/* Of the design's shape: y's, or x's if y is reduced. */
static uint32_t rank_of(const struct design *d)
{
    return (uint32_t)max_u64(strlen(d->y),
                             d->x && !d->indices && d->x[0] != 'y' ? strlen(d->x) : 0);
}

/* y comes first, since others may be the same. */
static const unsigned slot_order[] = {Y, MASK, BIAS, SCALE, X};

static const char *layout_of(const struct design *d, unsigned slot)
{
    const char *layouts[] = {d->x, d->indices ? d->indices : d->scale, d->y, d->bias, d->mask};
    return layouts[slot];
}

static void declare_operand(struct trial *t, struct workload *w, const struct design *d,
                            unsigned slot, pk_type type)
{
    const char *layout = layout_of(d, slot);
    pk_tensor tensor = {.data.type = type, .rank = (uint32_t)strlen(layout)};
    for (size_t axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = d->indices && slot == INDICES ? d->shape[axis]
                             : d->indices && slot == X && !axis
                                 ? d->entries
                                 : d->shape[rank_of(d) + axis - tensor.rank];
    lay_out(t, layout, d->flags & IN_VECTORS, &tensor);
    declare_tensor(w, slot, tensor);
}

void design_declare(struct trial *t, struct workload *w, const struct design *d)
{
    pk_type types[SLOT_COUNT];
    choose_types(t, d, types);
    for (size_t axis = 0; axis < rank_of(d); axis++)
        TEXT_APPEND(t->what, "%s%" PRIu64, axis ? "x" : "", d->shape[axis]);
    for (size_t i = 0; i < COUNT_OF(slot_order); i++) {
        unsigned slot = slot_order[i];
        const char *layout = layout_of(d, slot);
        if (!layout)
            continue;
        if (layout[0] == 'y')
            declare_in_place(w, slot);
        else
            declare_operand(t, w, d, slot, types[slot]);
        pk_type type = w->tensors[slot].data.type;
        t->alignment[slot] = d->flags & IN_VECTORS ? 4 * reference_type_bytes(type) : 0;
        TEXT_APPEND(t->what, " %s:%s[%s]", w->op->operands[slot], reference_type_name(type),
                    layout);
    }
    t->split = d->flags & SPLIT ? SPLIT_ALWAYS : SPLIT_SOMETIMES;
}

void draw_tensor(struct trial *t, struct workload *w, unsigned slot, uint64_t unit, pk_tensor dense)
{
    pk_type type = dense.data.type;
    bool has_blocks = reference_block(type) > 1;
    t->alignment[slot] = has_blocks ? 0 : min_u64(reference_bytes(type, unit), 16);
    unit = has_blocks ? reference_block(type) : unit;
    uint32_t order[PK_MAX_RANK], fixed = unit != 0; /* from the fastest */
    for (uint32_t i = 0; i < dense.rank; i++) {
        uint32_t other =
            i >= fixed && trial_one_in(t, 4) ? (uint32_t)trial_between(t, fixed, i) : i;
        order[i] = other == i ? 0 : order[other];
        order[other] = dense.rank - 1 - i;
    }
    uint64_t stride = 1;
    for (uint32_t i = 0; i < dense.rank; i++) {
        if (i >= fixed)
            stride = round_up(stride + trial_one_in(t, 4), max_u64(unit, 1));
        dense.strides[order[i]] = (int64_t)stride;
        stride *= max_u64(dense.shape[order[i]], 1);
    }
    TEXT_APPEND(t->what, " %s:%s", w->op->operands[slot], reference_type_name(type));
    for (uint32_t axis = 0; axis < dense.rank; axis++)
        TEXT_APPEND(t->what, "%c%" PRIu64 "/%" PRId64, axis ? 'x' : '=', dense.shape[axis],
                    dense.strides[axis]);
    declare_tensor(w, slot, dense);
}

pk_type draw_float_type(struct trial *t)
{
    return any_type(t, false);
}

uint64_t longest_row(const struct workload *w)
{
    uint64_t longest = 0;
    for (const pk_tensor *tensor = w->tensors; tensor < w->tensors + SLOT_COUNT; tensor++)
        longest = max_u64(
            longest, reference_bytes(tensor->data.type, size_span(reference_extent(tensor, 1), 1,
                                                                  reference_step(tensor, 1))));
    return longest;
}

/* ---- Values ---- */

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
                    reference_offset(tensor, tensor, number), value);
}

pk_status draw_indices(struct trial *t, struct workload *w, unsigned slot, uint64_t entries)
{
    TRY(trial_blank(w, slot));
    for (uint64_t i = reference_count(&w->tensors[slot]); i--;)
        store(&w->tensors[slot], i, draw_index(t, entries));
    return PK_OK;
}

static void fill_input(struct trial *t, const pk_tensor *all, const struct design *d, unsigned slot)
{
    const pk_tensor *tensor = &all[slot];
    pk_type type = tensor->data.type;
    enum values values = slot == X || d->values == VALUES_WHOLE ? d->values : VALUES_FRACTION;
    bool infinities = slot == X && d->flags & INFINITIES && !all[MASK].data.type;
    uint64_t count = reference_count(tensor);
    /* Of three rows, that is the first, and more than a chunk of a long second one. */
    uint64_t hole = d->flags & HOLES ? count * 3 / 5 : 0;
    for (uint64_t i = 0; i < count; i++) {
        if (slot == MASK)
            store(tensor, i, i < hole ? 0 : draw_mask(t, type));
        else if (slot == INDICES && d->indices)
            store(tensor, i, draw_index(t, all[X].shape[0]));
        else if (infinities && hole && (i < hole || trial_one_in(t, 4)))
            store(tensor, i, -INFINITY);
        else
            store(tensor, i, draw_value(t, values, i, type, all[Y].data.type));
    }
}

static bool repeats(const pk_tensor *tensor, const pk_tensor *whole)
{
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (!tensor->strides[axis] && tensor->shape[axis] > 1)
            return true;
    return reference_count(tensor) != reference_count(whole);
}

/* Puts NaN and infinity where the mask drops the input. */
static void spoil_dropped(const pk_tensor *input, const pk_tensor *mask, const pk_tensor *whole)
{
    static const double spoilers[] = {NAN, INFINITY, -INFINITY};
    if (!mask->data.host || !input->data.host || input->data.type == PK_TYPE_U8 ||
        repeats(input, whole))
        return;
    for (uint64_t i = 0, count = reference_count(whole); i < count; i++)
        if (reference_load(mask->data.host, mask->data.type, reference_offset(mask, whole, i)) == 0)
            store(input, i, spoilers[i % COUNT_OF(spoilers)]);
}

pk_status design_fill(struct trial *t, struct workload *w, const struct design *d)
{
    struct design chosen = *d;
    if (d->values == VALUES_ANY)
        chosen.values = trial_one_in(t, 2) ? VALUES_WHOLE : VALUES_FRACTION;
    for (size_t i = 0; i < COUNT_OF(slot_order); i++) {
        unsigned slot = slot_order[i];
        if (!w->tensors[slot].data.type)
            continue;
        TRY(trial_blank(w, slot));
        if (slot != Y)
            fill_input(t, w->tensors, &chosen, slot);
    }
    pk_tensor whole = pk_dense(pk_host(NULL), rank_of(d), d->shape);
    spoil_dropped(&w->tensors[X], &w->tensors[MASK], &whole);
    spoil_dropped(&w->tensors[SCALE], &w->tensors[MASK], &whole);
    spoil_dropped(&w->tensors[BIAS], &w->tensors[MASK], &whole);
    t->only_device_memory = trial_one_in(t, 3);
    return PK_OK;
}

/* ---- Timed cases ---- */

const char *const tensor_type_words[] = {"f32", "f16", NULL};

pk_status describe_design(struct workload *w, const struct shape *shape)
{
    struct design d = *(const struct design *)w->source->design;
    memcpy(w->params, d.desc, w->op->params_size);
    pk_type type = shape->words[0] ? F16 : F32, other = shape->words[0] ? F32 : F16;
    pk_type types[] = {type, d.indices ? PK_TYPE_I32 : type, d.flags & CAST ? other : type, type,
                       U8};
    d.entries = shape->numbers[0] / reference_type_bytes(type);
    for (uint32_t axis = 1; axis < rank_of(&d); axis++)
        d.entries /= d.shape[axis];
    d.shape[0] = d.entries;
    for (unsigned slot = X; slot <= MASK; slot++)
        if (layout_of(&d, slot))
            declare_operand(NULL, w, &d, slot, types[slot]);
    return PK_OK;
}

pk_status compile_tensors(const struct workload *w, pk_context *ctx, pk_plan **plan)
{
    (void)plan;
    return pk_plan_tensors(ctx, ((const struct tensor_family *)w->op->family)->op);
}

void fill_tensor(const struct workload *w, unsigned slot, uint64_t start, uint64_t bytes,
                 uint64_t *random)
{
    if (w->tensors[slot].data.type == PK_TYPE_I32) {
        /* Steps of a large prime reach every entry once, so none comes from a cache. */
        for (uint64_t i = start / sizeof(int32_t); i < (start + bytes) / sizeof(int32_t); i++)
            ((int32_t *)w->host[slot])[i] = (int32_t)(i * 2654435761U % w->tensors[X].shape[0]);
        return;
    }
    /* The random bits that are kept, and the bits that are set. */
    static const uint64_t bits[][2] = {[PK_TYPE_F32] = {0x81FFFFFF81FFFFFF, 0x3E0000003E000000},
                                       [PK_TYPE_U8] = {0x0F0F0F0F0F0F0F0F, 0},
                                       [PK_TYPE_F16] = {0x8FFF8FFF8FFF8FFF, 0x3000300030003000}};
    const uint64_t *of_type = bits[w->tensors[slot].data.type];
    uint8_t *chunk = (uint8_t *)w->host[slot] + start;
    for (uint64_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        uint64_t word = (random_next(random) & of_type[0]) | of_type[1];
        if (bytes - done >= sizeof word)
            memcpy(chunk + done, &word, sizeof word);
        else
            memcpy(chunk + done, &word, bytes - done);
    }
}
