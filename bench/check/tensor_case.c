/* Chooses the calls. A variant's first cases are the designs, and chance makes the others. */
#include "check/tensor_case.h"

#include "reference_tensor.h"

#include <string.h>

/* Only cards get this far. No route has a limit on rows that is lower than the largest case. */
#define FIRST_LARGE_CASE 30
#define LARGEST_CASE (1 << 20)

/* A design, and the room for layouts that are drawn at random. */
struct draft {
    struct design design;
    char letters[ROLE_COUNT][PK_MAX_RANK + 1];
};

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

/* Each axis has one of the `choices`. In vectors, the last stays dense or has extent 1. */
static const char *choose_layout(struct trial *t, struct draft *draft, enum tensor_role role,
                                 uint64_t rank, const char *choices)
{
    char *letters = draft->letters[role];
    for (uint64_t axis = 0; axis < rank; axis++)
        letters[axis] = choices[trial_between(t, 0, strlen(choices) - 1)];
    if (rank && draft->design.flags & IN_VECTORS && letters[rank - 1] != '1')
        letters[rank - 1] = '.';
    return letters;
}

static const char *choose_optional(struct trial *t, struct draft *draft, enum tensor_role role,
                                   uint32_t rank)
{
    if (trial_one_in(t, 2))
        return NULL;
    uint64_t kept = trial_one_in(t, 3) ? trial_between(t, 0, rank) : rank;
    return choose_layout(t, draft, role, kept, ".....go110");
}

static void choose_design(struct trial *t, uint32_t op, struct draft *draft)
{
    struct design *d = &draft->design;
    bool along_rows = op == PK_OP_NORMALIZE || op == PK_OP_SOFTMAX;
    uint32_t rank = (uint32_t)trial_between(t, along_rows, trial_one_in(t, 2) ? 3 : PK_MAX_RANK);
    d->flags = (trial_one_in(t, 2) ? IN_VECTORS : 0) | (trial_one_in(t, 5) ? SPLIT : 0) |
               (trial_one_in(t, 5) ? HOLES : 0);
    choose_shape(t, rank, d);
    d->y = choose_layout(t, draft, ROLE_Y, rank, op == PK_OP_REDUCE ? "..go111" : "....go");
    if (op == PK_OP_GATHER) {
        uint64_t index_rank = trial_between(t, rank == PK_MAX_RANK, rank);
        d->indices = choose_layout(t, draft, ROLE_INDICES, index_rank, "....go0");
        d->x = choose_layout(t, draft, ROLE_X, rank - index_rank + 1, "....go");
        d->entries = trial_between(t, 1, index_rank ? min_u64(2 * d->shape[0], 500) : 3);
        return;
    }
    d->x = choose_layout(t, draft, ROLE_X, rank,
                         op == PK_OP_REDUCE ? "......ggoo0" : "........ggoo01");
    if (op != PK_OP_NORMALIZE)
        d->mask = choose_optional(t, draft, ROLE_MASK, rank);
    if (op == PK_OP_REDUCE) {
        d->flags |= trial_one_in(t, 3) ? MAXIMUM : trial_one_in(t, 2) ? MEAN : 0;
        return;
    }
    d->bias = choose_optional(t, draft, ROLE_BIAS, rank);
    if (op != PK_OP_SOFTMAX)
        d->scale = choose_optional(t, draft, ROLE_SCALE, rank);
    if (trial_one_in(t, 4))
        *(d->bias && trial_one_in(t, 2) ? &d->bias : &d->x) = "y";
    else if (op == PK_OP_ELEMENTWISE && trial_one_in(t, 8))
        d->x = NULL;
    if (op == PK_OP_NORMALIZE && trial_one_in(t, 2))
        d->flags |= RMS;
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

static void choose_draft(struct trial *t, uint32_t op, struct draft *draft)
{
    const struct design *designs = NULL;
    size_t count = tensor_designs(op, &designs);
    if (t->variant.name && t->number < count) {
        draft->design = designs[t->number];
    } else if ((is_large(t) || t->clamped) && !t->quick && trial_one_in(t, 2)) {
        draft->design = designs[trial_between(t, 0, count - 1)];
        if (is_large(t))
            enlarge(t, &draft->design);
    } else {
        choose_design(t, op, draft);
    }
}

/* Gives the tensor, which has its rank and shape, the strides that the letters ask for. */
static void lay_out(struct trial *t, const char *letters, bool in_vectors, pk_tensor *tensor)
{
    uint64_t stride = 1;
    /* First the inner axes from the last one, and then the outer ones from the first. */
    for (uint32_t turn = 0; turn < 2 * tensor->rank; turn++) {
        bool outer = turn >= tensor->rank;
        uint32_t axis = outer ? turn - tensor->rank : tensor->rank - 1 - turn;
        if ((letters[axis] == 'o') != outer || letters[axis] == '0')
            continue;
        if (letters[axis] == '1') {
            tensor->shape[axis] = 1;
            tensor->strides[axis] = (int64_t)trial_between(t, 0, 9); /* it must not matter */
            continue;
        }
        if (letters[axis] == 'g')
            stride += in_vectors ? 4 : trial_between(t, 1, 2);
        tensor->strides[axis] = (int64_t)stride;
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
    types[ROLE_Y] = d->y_type ? d->y_type : any_type(t, false);
    bool mixed = trial_one_in(t, 2);
    for (enum tensor_role role = ROLE_X; role <= ROLE_MASK; role++)
        types[role] = mixed ? any_type(t, true) : types[ROLE_Y];
    if (d->x_type)
        types[ROLE_X] = d->x_type;
    else if (types[ROLE_X] == PK_TYPE_U8 && (d->values || d->flags & HOLES))
        types[ROLE_X] = PK_TYPE_F32; /* the design needs signs, or infinity */
    if (trial_one_in(t, 2))
        types[ROLE_MASK] = PK_TYPE_U8;
    types[ROLE_INDICES] = PK_TYPE_I32;
}

static void make_tensors(struct trial *t, const struct design *d, struct tensor_case *c)
{
    const char *layouts[ROLE_COUNT] = {d->x, d->scale, d->bias, d->mask, d->indices, d->y};
    pk_type types[ROLE_COUNT];
    choose_types(t, d, types);
    size_t rank = strlen(c->request.op == PK_OP_REDUCE ? d->x : d->y);
    for (size_t axis = 0; axis < rank; axis++)
        TEXT_APPEND(t->what, "%s%" PRIu64, axis ? "x" : "", d->shape[axis]);
    for (enum tensor_role role = ROLE_COUNT; role--;) {
        if (!layouts[role])
            continue;
        pk_tensor *tensor = &c->request.tensors[role];
        c->is_y[role] = layouts[role][0] == 'y';
        if (c->is_y[role]) {
            *tensor = c->request.tensors[ROLE_Y];
        } else {
            *tensor =
                (pk_tensor){.data.type = types[role], .rank = (uint32_t)strlen(layouts[role])};
            for (size_t axis = 0; axis < tensor->rank; axis++)
                tensor->shape[axis] = role == ROLE_INDICES ? d->shape[axis]
                                      : role == ROLE_X && d->indices && !axis
                                          ? d->entries
                                          : d->shape[rank + axis - tensor->rank];
            lay_out(t, layouts[role], d->flags & IN_VECTORS, tensor);
        }
        TEXT_APPEND(t->what, " %s:%s[%s]", role_names[role], reference_type_name(tensor->data.type),
                    layouts[role]);
    }
}

static void choose_parameters(struct trial *t, const struct design *d, struct tensor_request *r)
{
    /* The first three keep whole numbers exact; the last would turn -infinity round. */
    static const double factors[] = {1, 1, 0.5, 0.3, -2};
    static const double epsilons[] = {1e-5, 1e-5, 1e-12, 0.25};
    r->alpha = r->beta = 1;
    if (r->op == PK_OP_ELEMENTWISE && !(d->flags & PLAIN)) {
        r->alpha = factors[trial_between(t, 0, COUNT_OF(factors) - 1)];
        r->beta = factors[trial_between(t, 0, COUNT_OF(factors) - 1)];
        if (trial_one_in(t, 2))
            r->activation = (uint32_t)trial_between(t, PK_ACTIVATION_RELU, PK_ACTIVATION_MISH);
        TEXT_APPEND(t->what, " alpha=%g beta=%g activation=%u", r->alpha, r->beta, r->activation);
    } else if (r->op == PK_OP_REDUCE) {
        r->reduction = d->flags & MAXIMUM ? PK_REDUCE_MAX
                       : d->flags & MEAN  ? PK_REDUCE_MEAN
                                          : PK_REDUCE_SUM;
        TEXT_APPEND(t->what, " reduction=%u", r->reduction);
    } else if (r->op == PK_OP_NORMALIZE) {
        r->flags = d->flags & RMS ? PK_NORMALIZE_RMS : 0;
        r->epsilon = epsilons[trial_between(t, 0, COUNT_OF(epsilons) - 1)];
        r->epsilon *= d->values != VALUES_TINY; /* any of them would hide the row */
        TEXT_APPEND(t->what, " epsilon=%g%s", r->epsilon, r->flags ? " rms" : "");
    } else if (r->op == PK_OP_SOFTMAX) {
        r->alpha = factors[trial_between(t, 0, COUNT_OF(factors) - (d->flags & HOLES ? 2 : 1))];
        TEXT_APPEND(t->what, " alpha=%g", r->alpha);
    } else if (r->op == PK_OP_GATHER) {
        TEXT_APPEND(t->what, " entries=%" PRIu64, d->entries);
    }
}

void tensor_case_choose(struct trial *t, struct tensor_case *c)
{
    uint32_t op = PK_OP_ELEMENTWISE;
    while (strcmp(request_op_name(op), t->op) != 0)
        op *= 2;
    struct draft draft = {0};
    choose_draft(t, op, &draft);
    const struct design *d = &draft.design;
    *c = (struct tensor_case){.request.op = op, .flags = d->flags, .values = d->values};
    make_tensors(t, d, c);
    choose_parameters(t, d, &c->request);
}
