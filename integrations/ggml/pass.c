#include "pass.h"

#include <limits.h>

/* The library sends calls off in large batches. The card would idle while the first one fills. */
#define FIRST_CALLS_SENT 3

bool is_work(const struct ggml_tensor *node)
{
    return node->flags & GGML_TENSOR_FLAG_COMPUTE && computes(node);
}

int uses_of(const struct ggml_cgraph *graph, const struct ggml_tensor *node)
{
    const struct ggml_hash_set *known = &graph->visited_hash_set;
    if (!graph->use_counts || !known->size)
        return 0;
    size_t place = ggml_hash_find(known, node);
    return place != GGML_HASHSET_FULL && ggml_bitset_get(known->used, place)
               ? graph->use_counts[place]
               : 0;
}

/* A program that watches a graph, as llama-imatrix does, gets it in parts. After each it may read
 * the last node's inputs. */
bool may_be_read_later(const struct pass *pass, const struct ggml_tensor *node)
{
    const struct ggml_tensor *last = pass->graph->nodes[pass->graph->n_nodes - 1];
    for (size_t i = 0; i < GGML_MAX_SRC; i++)
        if (last->src[i] == node)
            return true;
    return node->flags & GGML_TENSOR_FLAG_OUTPUT;
}

bool has_one_use(const struct pass *pass, const struct ggml_tensor *node)
{
    return uses_of(pass->graph, node) == 1 && !may_be_read_later(pass, node);
}

int next_work(const struct pass *pass, int index)
{
    int end = MIN(pass->graph->n_nodes, pass->at + LOOKAHEAD);
    while (index >= 0 && ++index < end)
        if (!(pass->done >> (index - pass->at) & 1) && is_work(pass->graph->nodes[index]))
            return index;
    return -1;
}

int only_reader(const struct pass *pass, int index)
{
    int next = next_work(pass, index);
    if (next < 0)
        return -1;
    const struct ggml_tensor *node = pass->graph->nodes[index], *reader = pass->graph->nodes[next];
    bool reads = reader->src[0] == node || reader->src[1] == node;
    return reads && !node->view_src && has_one_use(pass, node) ? next : -1;
}

void mark_done(struct pass *pass, int index)
{
    if (index >= 0)
        pass->done |= UINT64_C(1) << (index - pass->at);
}

struct job do_graph(struct card *card, const struct ggml_cgraph *graph, bool is_recorded)
{
    _Static_assert(LOOKAHEAD <= 64, "each has a bit");
    struct pass pass = {.job = {.card = card}, .graph = graph};
    unsigned calls_to_send = is_recorded ? UINT_MAX : FIRST_CALLS_SENT;
    for (; pass.at < graph->n_nodes && pass.job.status == PK_OK; pass.at++, pass.done >>= 1) {
        const struct ggml_tensor *node = graph->nodes[pass.at];
        if (pass.done & 1 || !is_work(node))
            continue;
        forget_moved(&pass);
        struct placed_node placed;
        if (!fuse(&pass))
            do_node(&pass.job, place_node(&pass, pass.at, &placed));
        if (pass.job.status == PK_OK && pass.job.calls >= calls_to_send) {
            pass.job.status = pk_flush(card->queue);
            calls_to_send = 4 * pass.job.calls;
        }
        if (pass.job.status != PK_OK)
            GGML_LOG_ERROR("portkern: %s failed at the node \"%s\"\n", ggml_op_desc(node),
                           node->name);
    }
    return pass.job;
}
