/* One call computes queries, keys and values side by side, but ggml has a place for each, which may
 * still be in use for something else. So the results go to the plug-in's own memory, and their
 * readers are sent there. */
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

/* NOLINTNEXTLINE(misc-no-recursion): a view of a view comes later in the graph */
static bool readers_can_follow(struct pass *pass, int index)
{
    const struct ggml_tensor *t = pass->graph->nodes[index];
    struct ggml_tensor placed;
    int left = uses_of(pass->graph, t), end = MIN(pass->graph->n_nodes, pass->at + LOOKAHEAD);
    if (!left || t->flags & GGML_TENSOR_FLAG_OUTPUT || !place_tensor(pass, t, &placed))
        return false;
    while (left > 0 && ++index < end) {
        const struct ggml_tensor *reader = pass->graph->nodes[index];
        int before = left;
        for (size_t i = 0; i < GGML_MAX_SRC; i++)
            left -= reader->src[i] == t;
        if (left == before)
            continue;
        /* One that works in place would write where ggml has put it. */
        if (ggml_op_is_empty(reader->op) ? !readers_can_follow(pass, index)
                                         : reader->view_src == owner_of(t) || !can_run(pass, index))
            return false;
        pass->last_reader = MAX(pass->last_reader, index);
    }
    return !left;
}

bool move_result(struct pass *pass, int index, struct moved to)
{
    to.node = pass->graph->nodes[index];
    if (pass->moved_count == MOST_MOVED || to.node->view_src || !ggml_is_contiguous(to.node))
        return false;
    pass->moved[pass->moved_count++] = to;
    return readers_can_follow(pass, index);
}
