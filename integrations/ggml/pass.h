/* One pass over a graph, which turns its nodes into calls and fuses those that go together. */
#ifndef PK_GGML_PASS_H
#define PK_GGML_PASS_H

#include "job.h"

/* How far ahead a node's readers are looked for. */
#define LOOKAHEAD 64
#define MOST_MOVED 8
/* The library rounds the input of a product to f16 if it has more rows than this. */
#define FEW_ROWS 32

/* A result that is not as ggml has laid it out. */
struct moved {
    const struct ggml_tensor *node;
    bool is_narrowed;                  /* it is f16, and starts where it should */
    uint64_t offset, row_bytes, pitch; /* otherwise: its rows, in the plug-in's own memory */
    int last_reader;
};

struct pass {
    struct job job;
    const struct ggml_cgraph *graph;
    int at;
    uint64_t done; /* bit i: node at + i has been fused into an earlier call */

    struct moved moved[MOST_MOVED];
    size_t moved_count;
    struct ggml_backend_buffer room; /* stands for ROOM_MOVED */
};

/* A node whose inputs are where they really lie. It points into itself. */
struct placed_node {
    struct ggml_tensor node, inputs[GGML_MAX_SRC];
};

/* ---- pass.c ---- */

struct job do_graph(struct card *card, const struct ggml_cgraph *graph, bool is_recorded);

/* Whether it computes, and the program wants it to. */
bool is_work(const struct ggml_tensor *node);
/* In all of the program's graph, of which this may be a part. */
int uses_of(const struct ggml_cgraph *graph, const struct ggml_tensor *node);
/* By the program itself, so that it must be stored as ggml expects. */
bool may_be_read_later(const struct pass *pass, const struct ggml_tensor *node);
/* And is not read later. */
bool has_one_use(const struct pass *pass, const struct ggml_tensor *node);
/* The next node after that one which is still to be done, or -1. */
int next_work(const struct pass *pass, int index);
/* The same, if it is all that ever reads that one. */
int only_reader(const struct pass *pass, int index);
void mark_done(struct pass *pass, int index);

/* ---- moved.c ---- */

/* False if its strides cannot be had there. */
bool place_tensor(const struct pass *pass, const struct ggml_tensor *t, struct ggml_tensor *placed);
const struct ggml_tensor *place_node(const struct pass *pass, int index,
                                     struct placed_node *placed);
/* Adds the result of a node to the pass's list, unless one of its readers could not follow it. */
bool move_result(struct pass *pass, int index, struct moved to);
/* Drops the results that have been read. */
void forget_moved(struct pass *pass);
bool is_room_in_use(const struct pass *pass);

/* ---- fusions.c ---- */

/* Does the pass's node together with later ones. False if nothing has been done. */
bool fuse(struct pass *pass);
/* Before ggml places the nodes in memory. */
void put_residuals_first(struct ggml_cgraph *graph);

#endif
