/* Nodes that become one call. Each fusion asks the library first. That also catches a result that
 * ggml has put over an input which it takes to be dead by then. */
#include "pass.h"

static const struct ggml_tensor *node_at(const struct pass *pass, int index)
{
    return pass->graph->nodes[index];
}

static bool is_op(const struct pass *pass, int index, enum ggml_op op)
{
    return index >= 0 && node_at(pass, index)->op == op;
}

/* For making a descriptor, so that a refusal ends only the fusion. */
static struct job draft(const struct pass *pass)
{
    return (struct job){.card = pass->job.card, .mode = JOB_ASKS};
}

static bool try_call(struct pass *pass, const struct job *drafted, uint32_t operation,
                     const void *desc)
{
    if (drafted->status != PK_OK || pk_supports(drafted->card->ctx, operation, desc) != PK_OK)
        return false;
    call(&pass->job, operation, desc);
    return true;
}

/* The same for a call whose output `y` is the result of a node, which is narrowed if it can be. */
static bool try_narrowed(struct pass *pass, const struct job *drafted, uint32_t operation,
                         const void *desc, pk_operand *y, int index)
{
    if (move_result(pass, index, (struct moved){.is_narrowed = true})) {
        y->type = PK_TYPE_F16;
        if (try_call(pass, drafted, operation, desc))
            return true;
        y->type = PK_TYPE_F32;
        pass->moved_count--;
    }
    return try_call(pass, drafted, operation, desc);
}

/* A node by itself, with its result narrowed. */
static bool narrow_node(struct pass *pass)
{
    struct placed_node placed;
    struct ggml_tensor node = *place_node(pass, pass->at, &placed), narrowed;
    if (!move_result(pass, pass->at, (struct moved){.is_narrowed = true}))
        return false;
    (void)place_tensor(pass, node_at(pass, pass->at), &narrowed);
    memcpy(narrowed.src, node.src, sizeof node.src);
    struct job job = draft(pass);
    do_node(&job, &narrowed);
    if (job.status == PK_OK)
        do_node(&pass->job, &narrowed);
    else
        pass->moved_count--;
    return job.status == PK_OK;
}

static pk_tensor input_of(const struct pass *pass, struct job *job, const struct ggml_tensor *t,
                          uint32_t rank)
{
    struct ggml_tensor placed;
    (void)place_tensor(pass, t, &placed);
    return tensor_of_rank(job, &placed, rank);
}

/* If the only reader of a node is that operation of two inputs, and keeps its shape, this gives the
 * reader and its other input. Otherwise it gives -1. */
static int combined_with(const struct pass *pass, int index, enum ggml_op op,
                         const struct ggml_tensor **other)
{
    int next = only_reader(pass, index);
    if (!is_op(pass, next, op) || !ggml_are_same_shape(node_at(pass, next), node_at(pass, index)))
        return -1;
    *other = node_at(pass, next)->src[node_at(pass, next)->src[0] == node_at(pass, index)];
    return next;
}

/* ---- A norm, with its scale and its bias ---- */

static bool fuse_norm(struct pass *pass)
{
    const struct ggml_tensor *scale = NULL, *bias = NULL;
    int scaled = combined_with(pass, pass->at, GGML_OP_MUL, &scale);
    if (scaled < 0)
        return false;
    int shifted = combined_with(pass, scaled, GGML_OP_ADD, &bias);
    struct job job = draft(pass);
    struct placed_node placed;
    pk_normalize_desc d = describe_norm(&job, place_node(pass, pass->at, &placed));
    d.scale = input_of(pass, &job, scale, GGML_MAX_DIMS);
    d.bias = bias ? input_of(pass, &job, bias, GGML_MAX_DIMS) : ABSENT;
    int last = bias ? shifted : scaled;
    d.y = tensor_of(&job, node_at(pass, last));
    if (!try_narrowed(pass, &job, PK_OP_NORMALIZE, &d, &d.y.data, last))
        return false;
    mark_done(pass, scaled);
    mark_done(pass, shifted);
    return true;
}

/* ---- An RMS norm and its scale, with the products that read them ---- */

/* The weights must be there already, since the product will run before its turn. */
static bool is_projection(const struct ggml_tensor *node, const struct ggml_tensor *x)
{
    return node->op == GGML_OP_MUL_MAT && node->src[1] == x && node->src[0]->op == GGML_OP_NONE &&
           !node->src[0]->view_src && rounding_of(node);
}

/* Lists the readers of a node, and counts them. It gives 0 unless all are projections. */
static int find_projections(const struct pass *pass, int index, int found[PK_MAX_MATRICES])
{
    const struct ggml_tensor *x = node_at(pass, index);
    int uses = uses_of(pass->graph, x), count = 0;
    if (uses > PK_MAX_MATRICES || x->view_src || may_be_read_later(pass, x))
        return 0;
    while (count < uses && (index = next_work(pass, index)) >= 0)
        if (is_projection(node_at(pass, index), x))
            found[count++] = index;
    return count == uses ? count : 0;
}

/* The node that follows those two products at once and gates them, or -1. */
static int find_gate(const struct pass *pass, int scaled, const int products[2])
{
    int gate = only_reader(pass, products[1]);
    const struct ggml_tensor *first = node_at(pass, products[0]);
    bool fits = gate >= 0 && gate_of(node_at(pass, gate)) &&
                next_work(pass, scaled) == products[0] &&
                next_work(pass, products[0]) == products[1] && has_one_use(pass, first);
    return fits && (node_at(pass, gate)->src[0] == first || node_at(pass, gate)->src[1] == first)
               ? gate
               : -1;
}

static bool is_turned_next(const struct pass *pass, int index)
{
    const struct ggml_tensor *product = node_at(pass, index);
    while ((index = next_work(pass, index)) >= 0)
        if (is_op(pass, index, GGML_OP_ROPE) && node_at(pass, index)->src[0]->view_src == product)
            return true;
    return false;
}

static void swap(int *a, int *b)
{
    int was = *a;
    *a = *b;
    *b = was;
}

/* Moves the results side by side, and gives the tensor of them all. */
static pk_tensor move_together(struct pass *pass, struct job *job, const int *products, int count)
{
    uint64_t rows = (uint64_t)node_at(pass, products[0])->ne[1], pitch = 0, offset = 0;
    for (int i = 0; i < count; i++)
        pitch += node_at(pass, products[i])->nb[1];
    pk_operand room = take_room(&pass->job, ROOM_MOVED, rows * pitch);
    pass->room.context = room.buffer;
    for (int i = 0; i < count; i++) {
        uint64_t row_bytes = node_at(pass, products[i])->nb[1];
        refuse_if(job,
                  !room.buffer || !move_result(pass, products[i],
                                               (struct moved){.offset = offset, row_bytes, pitch}));
        offset += row_bytes;
    }
    return PK_DENSE(room, rows, pitch / sizeof(float));
}

static bool fuse_projections(struct pass *pass)
{
    const struct ggml_tensor *norm = node_at(pass, pass->at), *scale = NULL;
    int scaled = combined_with(pass, pass->at, GGML_OP_MUL, &scale), products[PK_MAX_MATRICES];
    int count = scaled < 0 || is_room_in_use(pass) ? 0 : find_projections(pass, scaled, products);
    if (!count || !ggml_is_matrix(norm) || (count == 1 && next_work(pass, scaled) != products[0]))
        return false;
    /* With many rows, two products would need memory that ggml has set aside already. */
    if (count == 2 && norm->ne[1] > FEW_ROWS)
        return false;
    size_t moved_before = pass->moved_count;
    struct job job = draft(pass);
    pk_project_desc d = PK_PROJECT_DESC_INIT;
    d.flags = PK_ROUND_INPUTS;
    d.epsilon = real_parameter(norm, 0);
    d.x = tensor_of_rank(&job, norm->src[0], 2);
    d.scale = tensor_of_rank(&job, scale, 1);
    int gate = count == 2 ? find_gate(pass, scaled, products) : -1;
    if (gate >= 0) {
        d.gate = gate_of(node_at(pass, gate));
        if (node_at(pass, gate)->src[0] != node_at(pass, products[0]))
            swap(&products[0], &products[1]);
    }
    /* With the keys beside the queries, one call can turn both. */
    if (count == 3 && !is_turned_next(pass, products[1]))
        swap(&products[1], &products[2]);
    for (int i = 0; i < count; i++)
        d.weights[i] = tensor_of_rank(&job, node_at(pass, products[i])->src[0], 2);
    d.y = gate >= 0 || count == 1
              ? tensor_of_rank(&job, node_at(pass, gate >= 0 ? gate : products[0]), 2)
              : move_together(pass, &job, products, count);
    if (!try_call(pass, &job, PK_OP_PROJECT, &d)) {
        pass->moved_count = moved_before;
        return false;
    }
    mark_done(pass, scaled);
    mark_done(pass, gate);
    for (int i = 0; i < count; i++)
        mark_done(pass, products[i]);
    return true;
}

/* ---- The rotary embeddings of queries and keys that were moved side by side ---- */

/* Its entry, if the node turns all of a moved result and is all that reads it. */
static const struct moved *turned_result(const struct pass *pass, int index)
{
    const struct ggml_tensor *rope = node_at(pass, index), *x = rope->src[0];
    if (rope->op != GGML_OP_ROPE || x->op != GGML_OP_RESHAPE || x->ne[3] != 1)
        return NULL;
    for (const struct moved *m = pass->moved; m < pass->moved + pass->moved_count; m++)
        if (m->node == x->src[0] && !m->is_narrowed && m->row_bytes == x->nb[2] &&
            has_one_use(pass, m->node) && has_one_use(pass, x))
            return m;
    return NULL;
}

static bool turn_alike(const struct ggml_tensor *a, const struct ggml_tensor *b)
{
    return a->src[1] == b->src[1] && a->src[2] == b->src[2] && a->ne[0] == b->ne[0] &&
           memcmp(a->op_params, b->op_params, sizeof a->op_params) == 0;
}

static bool fuse_ropes(struct pass *pass)
{
    const struct moved *first = turned_result(pass, pass->at), *second = NULL;
    int other = pass->at;
    while (first && !second && (other = next_work(pass, other)) >= 0)
        second = turned_result(pass, other);
    if (!second || second->offset != first->offset + first->row_bytes ||
        !turn_alike(node_at(pass, pass->at), node_at(pass, other)))
        return false;
    struct placed_node placed;
    (void)place_node(pass, pass->at, &placed);
    struct ggml_tensor *x = placed.node.src[0], *y = &placed.node;
    y->ne[1] = x->ne[1] += node_at(pass, other)->ne[1];
    y->buffer = x->buffer;
    y->data = x->data;
    memcpy(y->nb, x->nb, sizeof y->nb);
    size_t moved_before = pass->moved_count;
    if (!move_result(pass, pass->at, *first) || !move_result(pass, other, *second)) {
        pass->moved_count = moved_before;
        return false;
    }
    do_node(&pass->job, y);
    mark_done(pass, other);
    return true;
}

/* ---- The writes of keys and of values to their caches ---- */

/* Makes `first` a batch of two. They must be alike, and in that order in one buffer. */
static void pair_up(struct job *job, pk_tensor *first, pk_tensor second)
{
    pk_operand a = first->data, b = second.data;
    size_t size = pk_type_size(a.type);
    refuse_if(job, a.buffer != b.buffer || a.type != b.type || a.offset > b.offset || !size ||
                       (b.offset - a.offset) % size || first->shape[0] != 1);
    for (uint32_t axis = 0; axis < first->rank; axis++)
        refuse_if(job,
                  first->shape[axis] != second.shape[axis] ||
                      (second.shape[axis] > 1 && first->strides[axis] != second.strides[axis]));
    first->shape[0] = 2;
    first->strides[0] = (int64_t)((b.offset - a.offset) / MAX(size, 1) * pk_type_block(a.type));
}

static bool fuse_scatters(struct pass *pass)
{
    int other = next_work(pass, pass->at);
    if (!is_op(pass, other, GGML_OP_SET_ROWS))
        return false;
    struct job job = draft(pass);
    struct placed_node placed;
    pk_scatter_desc d = describe_scatter(&job, place_node(pass, pass->at, &placed));
    pk_scatter_desc second = describe_scatter(&job, place_node(pass, other, &placed));
    pair_up(&job, &d.x, second.x);
    pair_up(&job, &d.indices, second.indices);
    pair_up(&job, &d.y, second.y);
    if (!try_call(pass, &job, PK_OP_SCATTER, &d))
        return false;
    mark_done(pass, other);
    return true;
}

/* ---- A product, with what is added to it and its activation ---- */

/* ggml puts a sum where its first input was. If that is the residual, the product can add to it,
 * and the sum needs no pass of its own. */
void put_residuals_first(struct ggml_cgraph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++) {
        struct ggml_tensor *sum = graph->nodes[i], *product = sum->src[0], *other = sum->src[1];
        if (sum->op == GGML_OP_ADD && !sum->view_src && product->op == GGML_OP_MUL_MAT &&
            ggml_is_quantized(product->src[0]->type) && other->op != GGML_OP_NONE &&
            other->op != GGML_OP_MUL_MAT && ggml_are_same_layout(product, other)) {
            sum->src[0] = other;
            sum->src[1] = product;
        }
    }
}

static bool fuse_quantized_product(struct pass *pass)
{
    const struct ggml_tensor *product = node_at(pass, pass->at), *added = NULL;
    int sum = combined_with(pass, pass->at, GGML_OP_ADD, &added);
    struct job job = draft(pass);
    pk_project_desc d = PK_PROJECT_DESC_INIT;
    d.flags = rounding_of(product);
    d.weights[0] = input_of(pass, &job, product->src[0], 2);
    d.x = input_of(pass, &job, product->src[1], 2);
    d.residual = added ? input_of(pass, &job, added, 2) : ABSENT;
    d.y = tensor_of_rank(&job, added ? node_at(pass, sum) : product, 2);
    if (!try_call(pass, &job, PK_OP_PROJECT, &d))
        return false;
    mark_done(pass, sum);
    return true;
}

static bool fuse_product(struct pass *pass)
{
    const struct ggml_tensor *product = node_at(pass, pass->at), *bias = NULL;
    int sum = combined_with(pass, pass->at, GGML_OP_ADD, &bias);
    if (bias &&
        (!ggml_is_vector(bias) || bias->ne[0] != product->ne[0] || !ggml_is_contiguous(bias)))
        sum = -1;
    int last = sum < 0 ? pass->at : sum, next = only_reader(pass, last);
    pk_activation activation = next < 0 ? PK_ACTIVATION_NONE : activation_of(node_at(pass, next));
    bool scales = sum < 0 && is_op(pass, next, GGML_OP_SCALE) &&
                  real_parameter(node_at(pass, next), 0) != 0 &&
                  real_parameter(node_at(pass, next), 1) == 0;
    last = activation || scales ? next : last;
    if (last == pass->at || !ggml_is_matrix(product) || !ggml_is_contiguous_rows(product->src[0]) ||
        !ggml_is_contiguous_rows(product->src[1]))
        return false;
    struct job job = draft(pass);
    pk_tensor w = input_of(pass, &job, product->src[0], GGML_MAX_DIMS);
    pk_tensor x = input_of(pass, &job, product->src[1], GGML_MAX_DIMS);
    pk_gemm_desc g =
        describe_product(&job, &w, &x, tensor_of(&job, node_at(pass, last)), rounding_of(product));
    refuse_if(&job, !g.a.buffer || !g.b.buffer); /* it would need a copy */
    g.alpha = scales ? real_parameter(node_at(pass, last), 0) : 1;
    g.activation = activation;
    if (sum >= 0)
        g.bias = input_of(pass, &job, bias, 1).data;
    if (!try_narrowed(pass, &job, PK_OP_GEMM, &g, &g.c, last))
        return false;
    mark_done(pass, sum);
    mark_done(pass, last);
    return true;
}

bool fuse(struct pass *pass)
{
    const struct ggml_tensor *node = node_at(pass, pass->at);
    switch (node->op) {
    case GGML_OP_RMS_NORM:
        return fuse_projections(pass) || fuse_norm(pass);
    case GGML_OP_NORM:
        return fuse_norm(pass);
    case GGML_OP_GLU:
    case GGML_OP_UNARY:
    case GGML_OP_FLASH_ATTN_EXT:
        return narrow_node(pass);
    case GGML_OP_ROPE:
        return fuse_ropes(pass);
    case GGML_OP_SET_ROWS:
        return fuse_scatters(pass);
    case GGML_OP_MUL_MAT:
        return narrow_node(pass) ||
               (ggml_is_quantized(node->src[0]->type) && fuse_quantized_product(pass)) ||
               fuse_product(pass);
    default:
        return false;
    }
}
