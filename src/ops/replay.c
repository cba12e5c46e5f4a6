#include "ops/replay.h"

#include <stdlib.h>
#include <string.h>

/* Of a call that spans more, only the part that was checked is run again. */
#define LARGEST_WHOLE_CALL (256 * MIB)
#define KEPT_ALIGNMENT 256
#define MAX_OPERANDS MAX_TAKES

struct replay {
    uint64_t bytes;
    struct replay_source source; /* whose pointers mean nothing */
    uint64_t judges_seed;
    struct whereabouts {
        bool on_device, is_output;
        uint64_t offset; /* in its buffer */
    } operands[MAX_OPERANDS];

    /* What a hashing call points to. */
    uint32_t algorithm;
    uint64_t listed_messages;
    char state[MAX_STATE_BYTES];

    uint64_t values_bytes;
    uint64_t tail[]; /* the messages' offsets and lengths, and then the values of each take */
};

/* ---- What differs between the ops ---- */

static bool is_tensor_op(const struct op *op)
{
    return op->sample == tensor_sample;
}

static size_t call_bytes(const struct op *op)
{
    return op == &op_gemm   ? sizeof(struct gemm_call)
           : op == &op_conv ? sizeof(struct conv_call)
           : op == &op_hash ? sizeof(struct hash_call)
                            : sizeof(struct tensor_call);
}

/* The output is the last. */
struct operands {
    struct operand *data[MAX_OPERANDS];
    uint64_t spans[MAX_OPERANDS];
    unsigned count;
};

static void add(struct operands *list, struct operand *data, uint64_t span)
{
    list->data[list->count] = data;
    list->spans[list->count++] = span;
}

static void add_matrices(struct operands *list, struct matrix *const *matrices)
{
    for (; *matrices; matrices++)
        add(list, &(*matrices)->data, matrix_span_bytes(*matrices));
}

static uint64_t messages_span(const struct hash_call *h)
{
    uint64_t end = h->lengths || !h->length ? 0 : size_span(h->count, h->length, h->stride);
    for (uint64_t i = 0; h->lengths && i < h->count; i++)
        end = max_u64(end, size_add(message_offset(h, i), h->lengths[i]));
    return end;
}

static struct operands operands_of(const struct op *op, union any_call *call)
{
    struct operands list = {0};
    struct gemm_call *g = &call->gemm;
    struct conv_call *c = &call->conv;
    struct hash_call *h = &call->hash;
    if (op == &op_gemm) {
        add_matrices(&list, (struct matrix *[]){&g->a.matrix, &g->b.matrix, &g->bias, &g->c, NULL});
    } else if (op == &op_conv) {
        add_matrices(&list, (struct matrix *[]){&c->x, &c->w, &c->bias, &c->residual, &c->y, NULL});
    } else if (op == &op_hash) {
        add(&list, &h->data, messages_span(h));
        add(&list, &h->digests, h->count * hash_output_bytes(h));
    } else {
        for (struct tensor *t = call->tensor.operands; list.count < TENSOR_SLOTS; t++)
            add(&list, &t->data, tensor_span_bytes(&call->tensor, t));
    }
    return list;
}

static void keep_hash_data(struct replay *replay, const struct hash_sample *sample)
{
    const struct hash_call *h = &replay->source.call.hash;
    replay->algorithm = (uint32_t)(h->algorithm - hash_algorithm(1)) + 1;
    if (h->before)
        memcpy(replay->state, h->state, h->algorithm->state_bytes);
    for (uint64_t i = 0; i < replay->listed_messages; i++) {
        replay->tail[i] = h->lengths[i] ? h->offsets[i] - sample->data_start : 0;
        replay->tail[h->count + i] = h->lengths[i];
    }
}

static void restore_hash_data(const struct replay *replay, struct hash_call *h)
{
    h->algorithm = hash_algorithm(replay->algorithm);
    h->state = replay->state;
    if (!replay->listed_messages)
        return;
    h->offsets = replay->tail;
    h->lengths = replay->tail + h->count;
    h->longest = h->total = 0;
    for (uint64_t i = 0; i < h->count; i++) {
        h->longest = max_u64(h->longest, h->lengths[i]);
        h->total = size_add(h->total, h->lengths[i]);
    }
}

/* ---- Making one ---- */

void replay_note_source(struct replay_source *source, const struct op *op, const void *call,
                        const struct sampler *sampler)
{
    memcpy(&source->call, call, call_bytes(op));
    source->budget = sampler->budget;
    source->random = sampler->random;
}

static bool is_same_place(const struct operand *a, const struct operand *b)
{
    return a->host == b->host && a->place.buffer == b->place.buffer &&
           a->place.offset == b->place.offset;
}

static bool can_stay_whole(const struct op *op, union any_call *call)
{
    /* A part of one message is its own sample. The caller's arrays may be gone. */
    if (op == &op_hash && (hash_is_part(&call->hash) || call->hash.lengths))
        return hash_is_part(&call->hash);
    struct operands list = operands_of(op, call);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < list.count; i++)
        bytes = size_add(bytes, list.spans[i]);
    return bytes <= LARGEST_WHOLE_CALL;
}

static void describe_call(struct replay *head, const struct op *op, const void *sample)
{
    union any_call *call = &head->source.call;
    bool whole = can_stay_whole(op, call);
    /* Listing a hashing call's operands would read its arrays. */
    if (op == &op_hash)
        call->hash.lengths = NULL;
    struct operands list = operands_of(op, call);
    for (unsigned i = 0; i < list.count; i++)
        head->operands[i] =
            (struct whereabouts){.on_device = !list.data[i]->host,
                                 .offset = list.data[i]->place.offset % KEPT_ALIGNMENT};
    if (!whole) {
        memcpy(call, sample, call_bytes(op));
        head->source.budget = SIZE_OVERFLOW;
    }
    if (!whole && is_tensor_op(op))
        tensor_simplify(&call->tensor);
    if (op == &op_conv)
        call->conv.prepared = (struct conv_prepared){0};
    head->listed_messages = op == &op_hash && call->hash.lengths ? call->hash.count : 0;
    for (unsigned i = 0; i < list.count; i++)
        head->operands[i].is_output = is_same_place(list.data[i], list.data[list.count - 1]);
}

struct replay *replay_create(const struct op *op, const struct replay_source *source,
                             const struct sampler *sampler, const void *sample)
{
    struct replay head = {.source = *source, .judges_seed = sampler->random};
    describe_call(&head, op, sample);
    head.values_bytes = sampler_values_bytes(sampler);
    uint64_t lists_bytes = size_mul(head.listed_messages, 2 * sizeof(uint64_t));
    head.bytes = size_add(sizeof head, size_add(lists_bytes, head.values_bytes));
    struct replay *replay = head.bytes < PTRDIFF_MAX ? malloc(head.bytes) : NULL;
    if (!replay)
        return NULL;
    memcpy(replay, &head, sizeof head);
    if (op == &op_hash)
        keep_hash_data(replay, sample);
    sampler_save_values(sampler, (char *)replay->tail + lists_bytes);
    return replay;
}

uint64_t replay_bytes(const struct replay *replay)
{
    return replay->bytes;
}

/* ---- Running one ---- */

struct rerun {
    const struct replay *replay;
    const struct op *op;
    union any_call call;
    struct operands list;
    /* Each operand's bytes on the host, and on the device if it was there. Those that are the
     * output have none of their own. */
    char *images[MAX_OPERANDS];
    struct buffer *buffers[MAX_OPERANDS];
    void *sample;
    struct sampler sampler;
};

static unsigned owner_of(const struct rerun *rerun, unsigned operand)
{
    return rerun->replay->operands[operand].is_output ? rerun->list.count - 1 : operand;
}

static void pick_sample(struct rerun *rerun)
{
    const struct replay_source *source = &rerun->replay->source;
    rerun->sampler = (struct sampler){.budget = source->budget, .random = source->random};
    rerun->op->sample(&rerun->call, &rerun->sampler, rerun->sample);
}

static pk_status make_images(struct rerun *rerun)
{
    const struct replay *replay = rerun->replay;
    struct operands *list = &rerun->list;
    for (unsigned i = 0; i < list->count; i++) {
        uint64_t *span = &list->spans[owner_of(rerun, i)];
        /* The last row of a padded matrix goes on with zeros to the end of a vector. */
        *span = round_up(min_u64(max_u64(*span, list->spans[i]), PTRDIFF_MAX), VECTOR_BYTES);
    }
    for (unsigned i = list->count; i--;) {
        unsigned owner = owner_of(rerun, i);
        if (owner == i && list->spans[i] &&
            (list->spans[i] > PTRDIFF_MAX || !(rerun->images[i] = calloc(1, list->spans[i]))))
            return FAIL_HOST_MEMORY();
        *list->data[i] = (struct operand){.host = list->spans[i] ? rerun->images[owner] : NULL};
    }
    pick_sample(rerun);
    if (sampler_values_bytes(&rerun->sampler) != replay->values_bytes)
        return FAIL(PK_ERROR_INVALID, "the call changed while it was copied");
    sampler_restore_values(&rerun->sampler,
                           (const char *)(replay->tail + 2 * replay->listed_messages));
    return PK_OK;
}

static pk_status move_to_device(struct rerun *rerun, struct track *track)
{
    const struct operands *list = &rerun->list;
    for (unsigned i = list->count; i--;) {
        unsigned owner = owner_of(rerun, i);
        const struct whereabouts *was = &rerun->replay->operands[owner];
        uint64_t span = list->spans[i];
        if (!span || !was->on_device)
            continue;
        if (owner == i) {
            TRY(buffer_create(track->device, was->offset + span, false, &rerun->buffers[i]));
            TRY(track_upload(track, (struct place){rerun->buffers[i], was->offset}, span,
                             (struct rows){rerun->images[i], 1, span, span}));
        }
        *list->data[i] = (struct operand){.place = {rerun->buffers[owner], was->offset}};
    }
    return PK_OK;
}

static pk_status run_and_judge(struct rerun *rerun, struct track *track,
                               const struct variant *variant)
{
    TRY(make_images(rerun));
    TRY(move_to_device(rerun, track));
    pick_sample(rerun);
    TRY(sampler_fetch(&rerun->sampler, track, TAKE_BEFORE));
    TRY(variant_run(track, variant, &rerun->call));
    TRY(track_wait(track, PK_FOREVER));
    TRY(sampler_fetch(&rerun->sampler, track, TAKE_AFTER));
    return rerun->op->verify(variant->row, rerun->sample, rerun->replay->judges_seed);
}

pk_status replay_run(struct track *track, const struct variant *variant,
                     const struct replay *replay)
{
    const struct op *op = variant->row->op;
    struct rerun rerun = {
        .replay = replay, .op = op, .call = replay->source.call, .sample = malloc(op->sample_size)};
    if (op == &op_hash)
        restore_hash_data(replay, &rerun.call.hash);
    rerun.list = operands_of(op, &rerun.call);
    pk_status status = rerun.sample ? run_and_judge(&rerun, track, variant) : FAIL_HOST_MEMORY();
    sampler_release(&rerun.sampler);
    for (unsigned i = 0; i < MAX_OPERANDS; i++) {
        buffer_release(rerun.buffers[i]);
        free(rerun.images[i]);
    }
    free(rerun.sample);
    return status;
}
