/* Running a graph. The first time, its calls are made one by one. If the same graph comes again,
 * they are recorded, and from then on replayed. */
#include "pass.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* For all recordings together, since each keeps its own. Calls that need more are long, and would
 * gain little. */
#define MOST_RECORDED_SCRATCH (16 * MIB)
#define LEAST_RECORDED_CALLS 4
/* A graph that has not come in so many runs has been outgrown, as by a longer cache. */
#define STALE_RUNS (2 * MOST_GRAPHS)

static void forget(struct known_graph *known)
{
    pk_recording_free(known->recording);
    *known = (struct known_graph){0};
}

void card_forget_graphs(struct card *card)
{
    for (size_t i = 0; i < MOST_GRAPHS; i++)
        forget(&card->graphs[i]);
}

static void hash_tensor(XXH3_state_t *state, const struct ggml_tensor *t)
{
    pk_operand place = t->data ? operand_of(t) : (pk_operand){0};
    const uint64_t words[] = {t->type,      (uintptr_t)place.buffer,
                              place.offset, t->ne[0],
                              t->ne[1],     t->ne[2],
                              t->ne[3],     t->nb[0],
                              t->nb[1],     t->nb[2],
                              t->nb[3]};
    XXH3_128bits_update(state, words, sizeof words);
}

/* Of all that the calls depend on. */
static XXH128_hash_t hash_graph(const struct ggml_cgraph *graph)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    for (int i = 0; i < graph->n_nodes; i++) {
        const struct ggml_tensor *node = graph->nodes[i];
        const int32_t words[] = {node->op, node->flags, uses_of(graph, node)};
        XXH3_128bits_update(&state, words, sizeof words);
        if (!is_work(node))
            continue;
        XXH3_128bits_update(&state, node->op_params, sizeof node->op_params);
        hash_tensor(&state, node);
        for (size_t j = 0; j < GGML_MAX_SRC; j++) {
            if (node->src[j]) {
                XXH3_128bits_update(&state, &j, sizeof j);
                hash_tensor(&state, node->src[j]);
            }
        }
    }
    return XXH3_128bits_digest(&state);
}

/* Gives the card's entry for the graph. If there is none, it gives NULL and fills `fresh`. */
static struct known_graph *look_up(struct card *card, const struct ggml_cgraph *graph,
                                   struct known_graph *fresh)
{
    struct known_graph *end = card->graphs + MOST_GRAPHS;
    /* ggml numbers a graph anew whenever it changes. */
    for (struct known_graph *known = card->graphs; graph->uid && known < end; known++)
        if (known->uid == graph->uid)
            return known;
    XXH128_hash_t hash = hash_graph(graph);
    *fresh = (struct known_graph){{hash.low64, hash.high64}, graph->uid, .last_run = card->runs};
    for (struct known_graph *known = card->graphs; known < end; known++)
        if (known->last_run && memcmp(known->hash, fresh->hash, sizeof known->hash) == 0)
            return known;
    return NULL;
}

static void remember(struct card *card, struct known_graph fresh)
{
    struct known_graph *oldest = card->graphs;
    for (struct known_graph *known = card->graphs; known < card->graphs + MOST_GRAPHS; known++) {
        if (known->last_run && card->runs - known->last_run > STALE_RUNS)
            forget(known);
        oldest = known->last_run < oldest->last_run ? known : oldest;
    }
    forget(oldest);
    *oldest = fresh;
}

static bool has_room_for(const struct card *card, const struct known_graph *wanted)
{
    uint64_t bytes = wanted->scratch_bytes;
    for (size_t i = 0; i < MOST_GRAPHS; i++)
        bytes += card->graphs[i].recording ? card->graphs[i].scratch_bytes : 0;
    return bytes <= MOST_RECORDED_SCRATCH;
}

/* A failure costs only time: the graph then goes call by call. */
static void record(struct card *card, const struct ggml_cgraph *graph, struct known_graph *known)
{
    known->is_worth_recording = false;
    if (pk_record_begin(card->queue) != PK_OK)
        return;
    struct job job = do_graph(card, graph, true);
    pk_recording *recording = NULL;
    if (pk_record_end(card->queue, &recording) != PK_OK || job.status != PK_OK) {
        pk_recording_free(recording);
        return;
    }
    known->recording = recording;
    GGML_LOG_DEBUG("portkern: %s replays a graph of %d nodes as %u calls\n", card->name,
                   graph->n_nodes, job.calls);
}

static pk_status queue_graph(struct card *card, const struct ggml_cgraph *graph)
{
    card->runs++;
    struct known_graph fresh = {0}, *known = look_up(card, graph, &fresh);
    if (known) {
        known->uid = graph->uid;
        known->last_run = card->runs;
        if (known->is_worth_recording && has_room_for(card, known))
            record(card, graph, known);
        if (known->recording)
            return pk_replay(card->queue, known->recording);
    }
    struct job job = do_graph(card, graph, false);
    fresh.is_worth_recording = job.calls >= LEAST_RECORDED_CALLS;
    fresh.scratch_bytes = job.scratch_bytes;
    if (!known && job.status == PK_OK)
        remember(card, fresh);
    return job.status;
}

/* It waits for the results, since this is the last moment at which ggml can take an error. */
enum ggml_status card_compute(struct card *card, const struct ggml_cgraph *graph)
{
    pthread_mutex_lock(&card->lock);
    pk_status status = card->failure;
    if (status == PK_OK) {
        status = queue_graph(card, graph);
        pk_status waited = card_wait(card);
        status = status == PK_OK ? waited : status;
    }
    pthread_mutex_unlock(&card->lock);
    if (status == PK_OK)
        return GGML_STATUS_SUCCESS;
    GGML_LOG_ERROR("portkern: a graph failed on %s: %s\n", card->name, pk_status_name(status));
    return status == PK_ERROR_OUT_OF_MEMORY ? GGML_STATUS_ALLOC_FAILED : GGML_STATUS_FAILED;
}
