/* Entries of a table, by their indices. */
#include "tensors.h"

static pk_status enqueue(const struct workload *w, const struct placement *p)
{
    pk_gather_desc d = *(const pk_gather_desc *)w->params;
    d.size = sizeof d;
    d.x = placed_tensor(w, p, X);
    d.indices = placed_tensor(w, p, INDICES);
    d.y = placed_tensor(w, p, Y);
    return pk_gather(p->queue, &d);
}

/* ---- The reference ---- */

static pk_status judge_line(struct line *line)
{
    const pk_tensor *x = &line->workload->tensors[X];
    const pk_tensor *indices = &line->workload->tensors[INDICES];
    pk_tensor entry = *x;
    entry.shape[0] = 1;
    uint64_t size = reference_count(&entry);
    for (uint64_t i = 0; i < line->width; i++) {
        uint64_t number = line->first + i;
        double index = load_or(indices, reference_offset(indices, indices, number / size), 0);
        double value = 0;
        if (index >= 0 && index < (double)x->shape[0])
            value = load_or(x, reference_offset(x, x, (uint64_t)index * size + number % size), 0);
        TRY(line_expect(line, i, value, 0));
    }
    return PK_OK;
}

/* ---- Timed cases ---- */

static const pk_gather_desc plain = {0};

static const struct timed_case timed[] = {
    TIMED_DESIGNS("gather", 256 * MIB, {0, 768}, "..", "..", .indices = ".", .desc = &plain),
    {0},
};

/* ---- Conformance ---- */

/* clang-format off */
static const struct design designs[] = {
    {{9, 12}, "..", "g.", .flags = IN_VECTORS, .indices = ".", 5},
    {{2, 5, 7}, ".g.", "..", .y_type = F16, .indices = "g.", 6},
    {{30}, ".", ".", .indices = ".", 20},
    {{40, 768}, "..", "..", .flags = IN_VECTORS, .indices = ".", 17},
    {{50, 64}, "..", "..", .flags = IN_VECTORS, VALUES_EDGES, F32, F16, ".", 30},
    {{5, 4099}, "g.", "..", .x_type = U8, .indices = "g", 3},
    {{3, 8}, "..", "...", .flags = IN_VECTORS, .indices = "", 40},
    {{2, 3, 2, 3, 2, 8}, "g.g.g.", ".og.", .flags = IN_VECTORS, .indices = ".o0", 7},
    {{3, 2, 3, 2, 5}, ".o..g", "..o.", .indices = ".o", 9},
    /* A table over a binding, an output over one, and a table of nothing. */
    {{60, 32}, "..", "..", .flags = IN_VECTORS | SPLIT, .indices = ".", 900},
    {{2000, 9}, "..", "..", .flags = SPLIT, .indices = ".", 1500},
    {{4, 8}, "..", "..", .indices = ".", 0},
};
/* clang-format on */

static pk_status draw(struct trial *t, struct workload *w)
{
    struct draft draft;
    struct design *d = &draft.design;
    if (!draft_from_list(t, &draft, designs, COUNT_OF(designs))) {
        uint32_t rank = draft_shape(t, &draft, 0);
        d->y = draft_layout(t, &draft, Y, rank, Y_LAYOUTS);
        uint64_t index_rank = trial_between(t, rank == PK_MAX_RANK, rank);
        d->indices = draft_layout(t, &draft, INDICES, index_rank, "....go0");
        d->x = draft_layout(t, &draft, X, rank - index_rank + 1, "....go");
        d->entries = trial_between(t, 1, index_rank ? min_u64(2 * d->shape[0], 500) : 3);
    }
    design_declare(t, w, d);
    TEXT_APPEND(t->what, " entries=%" PRIu64, d->entries);
    pk_tensor entry = w->tensors[X];
    entry.shape[0] = 1;
    t->least_binding = reference_span(&entry) * reference_type_bytes(entry.data.type);
    return design_fill(t, w, d);
}

static const struct check_part parts[] = {{"gather", 18, 8, 32, .draw = draw}, {0}};

const struct bench_op gather_bench = {TENSOR_HOOKS(gather, PK_OP_GATHER),
                                      .operands = {"x", "indices", "y"}};
