/* ggml's buffers, on the card and pinned, and the transfers between them and the host. */
#include "card.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 128
#define OUTBOX_BYTES MIB
#define SMALL_UPLOAD (OUTBOX_BYTES / 4)
/* A sleep would add a few percent to a token. A longer wait gives up the core. */
#define SPIN_MICROSECONDS 50000

struct pinned {
    struct pinned *next;
    pk_buffer *buffer;
};

pk_status card_wait(struct card *card)
{
    bool spins = pk_context_route(card->ctx)->type != PK_DEVICE_CPU;
    pk_status status = PK_ERROR_TIMEOUT;
    for (int64_t end = ggml_time_us() + SPIN_MICROSECONDS; status == PK_ERROR_TIMEOUT;)
        status = pk_wait(card->queue, spins && ggml_time_us() < end ? 0 : PK_FOREVER);
    card->outbox_used = 0;
    return status;
}

/* ---- Transfers ---- */

static struct card *lock_card(ggml_backend_buffer_t buffer)
{
    struct card *card = buffer->buft->context;
    pthread_mutex_lock(&card->lock);
    return card;
}

static void unlock_card(struct card *card, pk_status status)
{
    if (status != PK_OK && card->failure == PK_OK) {
        GGML_LOG_ERROR("portkern: a transfer failed on %s, and so will every later graph: %s\n",
                       card->name, pk_last_error());
        card->failure = status;
    }
    pthread_mutex_unlock(&card->lock);
}

static pk_operand advanced(pk_operand operand, uint64_t bytes)
{
    operand.offset += bytes;
    return operand;
}

/* The card reaches pinned memory directly, and any other through a copy. */
static pk_operand host_operand(const struct card *card, const void *data, size_t size)
{
    for (const struct pinned *p = card->pinned; p; p = p->next) {
        uint64_t offset = (uintptr_t)data - (uintptr_t)pk_buffer_host(p->buffer);
        if (offset < pk_buffer_size(p->buffer) && size <= pk_buffer_size(p->buffer) - offset)
            return pk_device(p->buffer, offset);
    }
    return pk_host(data);
}

static pk_status copy_and_wait(struct card *card, pk_operand to, pk_operand from, uint64_t bytes)
{
    pk_status status = pk_copy(card->queue, to, from, bytes);
    return status == PK_OK ? card_wait(card) : status;
}

/* A token has half a dozen small inputs. They are queued, so that none costs a wait. */
static pk_status upload(struct card *card, pk_operand to, const void *data, size_t size)
{
    if (size > SMALL_UPLOAD)
        return copy_and_wait(card, to, host_operand(card, data, size), size);
    pk_status status = card->outbox_used + size > OUTBOX_BYTES ? card_wait(card) : PK_OK;
    if (status != PK_OK)
        return status;
    uint64_t at = card->outbox_used;
    card->outbox_used += GGML_PAD(size, ALIGNMENT);
    memcpy((char *)pk_buffer_host(card->outbox) + at, data, size);
    return pk_copy(card->queue, to, pk_device(card->outbox, at), size);
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size)
{
    struct card *card = lock_card(buffer);
    unlock_card(card, upload(card, advanced(operand_of(tensor), offset), data, size));
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size)
{
    struct card *card = lock_card(buffer);
    pk_status status = card->failure;
    if (status == PK_OK)
        status = copy_and_wait(card, host_operand(card, data, size),
                               advanced(operand_of(tensor), offset), size);
    /* As floats these are NaN, which no program can take for an answer. */
    if (status != PK_OK)
        memset(data, 0xFF, size);
    unlock_card(card, status);
}

/* ggml takes any other copy through the host. */
static bool copy_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *from,
                        struct ggml_tensor *to)
{
    if ((from->buffer ? from : from->view_src)->buffer->buft != buffer->buft)
        return false;
    struct card *card = lock_card(buffer);
    unlock_card(card, pk_copy(card->queue, operand_of(to), operand_of(from), ggml_nbytes(from)));
    return true;
}

/* It uploads a little, and doubles that on the card. */
static void set_bytes(ggml_backend_buffer_t buffer, pk_operand to, uint8_t value, uint64_t size)
{
    char start[4096];
    memset(start, value, sizeof start);
    struct card *card = lock_card(buffer);
    pk_status status = upload(card, to, start, MIN(size, sizeof start));
    for (uint64_t done = sizeof start; done < size && status == PK_OK; done *= 2)
        status = pk_copy(card->queue, advanced(to, done), to, MIN(done, size - done));
    unlock_card(card, status);
}

static void set_tensor_bytes(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor,
                             uint8_t value, size_t offset, size_t size)
{
    set_bytes(buffer, advanced(operand_of(tensor), offset), value, size);
}

static void clear(ggml_backend_buffer_t buffer, uint8_t value)
{
    set_bytes(buffer, pk_device(buffer->context, 0), value, buffer->size);
}

/* ---- Memory on the card ---- */

static void *base_of(ggml_backend_buffer_t buffer)
{
    (void)buffer;
    return BUFFER_BASE;
}

static void free_on_card(ggml_backend_buffer_t buffer)
{
    struct card *card = lock_card(buffer);
    card_forget_graphs(card);
    pk_buffer_free(buffer->context);
    unlock_card(card, PK_OK);
}

static ggml_backend_buffer_t allocate_on_card(ggml_backend_buffer_type_t type, size_t size)
{
    static const struct ggml_backend_buffer_i functions = {.free_buffer = free_on_card,
                                                           .get_base = base_of,
                                                           .memset_tensor = set_tensor_bytes,
                                                           .set_tensor = set_tensor,
                                                           .get_tensor = get_tensor,
                                                           .cpy_tensor = copy_tensor,
                                                           .clear = clear};
    const struct card *card = type->context;
    pk_buffer *buffer = NULL;
    if (pk_buffer_create(card->ctx, PK_MEMORY_DEVICE, size, &buffer) != PK_OK)
        return NULL;
    return ggml_backend_buffer_init(type, functions, buffer, size);
}

static const char *name_of(ggml_backend_buffer_type_t type)
{
    const struct card *card = type->context;
    return type == &card->device_memory ? card->name : card->pinned_name;
}

static size_t alignment_of(ggml_backend_buffer_type_t type)
{
    const struct card *card = type->context;
    return type == &card->device_memory
               ? ALIGNMENT
               : ggml_backend_buft_get_alignment(ggml_backend_cpu_buffer_type());
}

static size_t largest_on_card(ggml_backend_buffer_type_t type)
{
    return pk_context_limits(((const struct card *)type->context)->ctx)->max_buffer_bytes;
}

/* ---- Pinned memory: a buffer of ggml's CPU backend, over one of ours ---- */

static void free_pinned(ggml_backend_buffer_t buffer)
{
    struct card *card = lock_card(buffer);
    struct pinned **link = &card->pinned;
    while (pk_buffer_host((*link)->buffer) != ggml_backend_buffer_get_base(buffer))
        link = &(*link)->next;
    struct pinned *found = *link;
    *link = found->next;
    pk_buffer_free(found->buffer);
    free(found);
    unlock_card(card, PK_OK);
}

static ggml_backend_buffer_t allocate_pinned(ggml_backend_buffer_type_t type, size_t size)
{
    struct card *card = type->context;
    struct pinned *made = calloc(1, sizeof *made);
    if (!made || size > largest_on_card(type) ||
        pk_buffer_create(card->ctx, PK_MEMORY_PINNED, size, &made->buffer) != PK_OK ||
        (uintptr_t)pk_buffer_host(made->buffer) % alignment_of(type)) {
        pk_buffer_free(made ? made->buffer : NULL);
        free(made);
        return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    }
    ggml_backend_buffer_t buffer =
        ggml_backend_cpu_buffer_from_ptr(pk_buffer_host(made->buffer), size);
    buffer->buft = type;
    buffer->iface.free_buffer = free_pinned;
    lock_card(buffer);
    made->next = card->pinned;
    card->pinned = made;
    unlock_card(card, PK_OK);
    return buffer;
}

static bool is_on_host(ggml_backend_buffer_type_t type)
{
    (void)type;
    return true;
}

pk_status card_start_memory(struct card *card)
{
    card->queue = pk_default_queue(card->ctx);
    snprintf(card->pinned_name, sizeof card->pinned_name, "%s_Host", card->name);
    card->device_memory = (struct ggml_backend_buffer_type){{.get_name = name_of,
                                                             .alloc_buffer = allocate_on_card,
                                                             .get_alignment = alignment_of,
                                                             .get_max_size = largest_on_card},
                                                            &card->device,
                                                            card};
    card->pinned_memory = (struct ggml_backend_buffer_type){{.get_name = name_of,
                                                             .alloc_buffer = allocate_pinned,
                                                             .get_alignment = alignment_of,
                                                             .is_host = is_on_host},
                                                            &card->device,
                                                            card};
    float ramp[RAMP_LENGTH];
    for (size_t i = 0; i < RAMP_LENGTH; i++)
        ramp[i] = (float)i;
    pk_status status = pk_buffer_create(card->ctx, PK_MEMORY_PINNED, OUTBOX_BYTES, &card->outbox);
    if (status == PK_OK)
        status = pk_buffer_create(card->ctx, PK_MEMORY_DEVICE, sizeof ramp, &card->ramp);
    if (status == PK_OK)
        status = upload(card, pk_device(card->ramp, 0), ramp, sizeof ramp);
    if (status != PK_OK) {
        pk_buffer_free(card->outbox);
        pk_buffer_free(card->ramp);
    }
    return status;
}
