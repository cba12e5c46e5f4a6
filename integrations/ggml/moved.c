/* Results that are stored otherwise than ggml expects, and whose readers are told so.
 *
 * One call computes queries, keys and values side by side, but ggml has a place for each, which may
 * still be in use for something else. So those go to the plug-in's own memory.
 *
 * A product of many rows begins by rounding them to f16. A result that only such products read is
 * stored as f16 at once. So is a product that only a gate reads, unless it asks for sums in f32. */
#include "pass.h"

static const struct ggml_tensor *owner_of(const struct ggml_tensor *t)
{
    return t->view_src ? t->view_src : t;
}

bool place_tensor(const struct pass *pass, const struct ggml_tensor *t, struct ggml_tensor *placed)
{
    *placed = *t;
    const struct moved *m = pass->moved, *end = m + pass->moved_count;
    while (m < end && m->node != owner_of(t))
        m++;
    if (m == end)
        return true;
    if (m->is_narrowed) {
        placed->type = GGML_TYPE_F16;
        placed->data = (char *)t->data - t->view_offs / 2;
        for (size_t i = 0; i < GGML_MAX_DIMS; i++)
            placed->nb[i] /= 2;
        return true;
    }
    /* The rows have moved apart, so each axis must stay within one, or go from row to row. */
    uint64_t column = t->view_offs % m->row_bytes, reach = column;
    for (size_t i = 0; i < GGML_MAX_DIMS; i++) {
        if (t->nb[i] % m->row_bytes == 0)
            placed->nb[i] = t->nb[i] / m->row_bytes * m->pitch;
        else
            reach += (uint64_t)(t->ne[i] - 1) * t->nb[i];
    }
    placed->buffer = (struct ggml_backend_buffer *)&pass->room;
    placed->data = BUFFER_BASE + m->offset + t->view_offs / m->row_bytes * m->pitch + column;
    return reach < m->row_bytes;
}

const struct ggml_tensor *place_node(const struct pass *pass, int index, struct placed_node *placed)
{
    const struct ggml_tensor *node = pass->graph->nodes[index];
    if (!pass->moved_count)
        return node;
    placed->node = *node;
    for (size_t i = 0; i < GGML_MAX_SRC; i++) {
        if (node->src[i]) {
            (void)place_tensor(pass, node->src[i], &placed->inputs[i]);
            placed->node.src[i] = &placed->inputs[i];
        }
    }
    return &placed->node;
}

static bool can_run(const struct pass *pass, int index)
{
    struct placed_node placed;
    struct job job = {.card = pass->job.card, .mode = JOB_ASKS};
    do_node(&job, place_node(pass, index, &placed));
    return job.status == PK_OK;
}

static bool takes_halves(const struct ggml_tensor *reader, const struct ggml_tensor *t)
{
    if (reader->op == GGML_OP_GLU)
        return t->op == GGML_OP_MUL_MAT && whole_parameter(t, 0) == GGML_PREC_DEFAULT &&
               rounding_of(t);
    const struct ggml_tensor *weights = reader->src[0];
    return reader->op == GGML_OP_MUL_MAT && reader->src[1] == t && t->ne[1] > FEW_ROWS &&
           (weights->type == GGML_TYPE_F16 || ggml_is_quantized(weights->type)) &&
           rounding_of(reader);
}

/* NOLINTNEXTLINE(misc-no-recursion): a view of a view comes later in the graph */
static bool readers_can_follow(struct pass *pass, int index, struct moved *m)
{
    const struct ggml_tensor *t = pass->graph->nodes[index];
    struct ggml_tensor placed;
    int left = uses_of(pass->graph, t), end = MIN(pass->graph->n_nodes, pass->at + LOOKAHEAD);
    if (!left || may_be_read_later(pass, t) || !place_tensor(pass, t, &placed))
        return false;
    while (left > 0 && ++index < end) {
        const struct ggml_tensor *reader = pass->graph->nodes[index];
        int before = left;
        for (size_t i = 0; i < GGML_MAX_SRC; i++)
            left -= reader->src[i] == t;
        if (left == before)
            continue;
        m->last_reader = MAX(m->last_reader, index);
        /* One that works in place would write where ggml has put it. */
        bool follows = ggml_op_is_empty(reader->op)
                           ? readers_can_follow(pass, index, m)
                           : reader->view_src != m->node &&
                                 (!m->is_narrowed || takes_halves(reader, t)) &&
                                 can_run(pass, index);
        if (!follows)
            return false;
    }
    return !left;
}

bool move_result(struct pass *pass, int index, struct moved to)
{
    to.node = pass->graph->nodes[index];
    if (pass->moved_count == MOST_MOVED || to.node->view_src || to.node->type != GGML_TYPE_F32 ||
        !ggml_is_contiguous(to.node) || (to.is_narrowed && ggml_nrows(to.node) <= FEW_ROWS))
        return false;
    struct moved *m = &pass->moved[pass->moved_count++];
    *m = to;
    bool follow = readers_can_follow(pass, index, m);
    pass->moved_count -= !follow;
    return follow;
}

void forget_moved(struct pass *pass)
{
    size_t kept = 0;
    for (size_t i = 0; i < pass->moved_count; i++)
        if (pass->moved[i].last_reader >= pass->at)
            pass->moved[kept++] = pass->moved[i];
    pass->moved_count = kept;
}

bool is_room_in_use(const struct pass *pass)
{
    for (size_t i = 0; i < pass->moved_count; i++)
        if (!pass->moved[i].is_narrowed)
            return true;
    return false;
}
