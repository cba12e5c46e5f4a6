#include "card.h"

#include "fail.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct owned {
    pk_buffer *buffer;
    pk_plan *plan;
    struct owned *next;
};

struct card card_open(void)
{
    static const char *const types[] = {[PK_DEVICE_DISCRETE] = "discrete",
                                        [PK_DEVICE_INTEGRATED] = "integrated",
                                        [PK_DEVICE_OTHER] = "other",
                                        [PK_DEVICE_CPU] = "cpu"};
    struct card card = {0};
    check(pk_open(NULL, &card.ctx));
    card.queue = pk_default_queue(card.ctx);
    const pk_route *route = pk_context_route(card.ctx);
    printf("route %s %s %s\n", pk_backend_name(route->backend), types[route->type], route->device);
    fflush(stdout);
    return card;
}

void card_close(struct card *card)
{
    while (card->owned) {
        struct owned *first = card->owned;
        card->owned = first->next;
        pk_buffer_free(first->buffer);
        pk_plan_free(first->plan);
        free(first);
    }
    pk_close(card->ctx);
}

static struct owned *own(struct card *card)
{
    struct owned *owned = allocate(1, sizeof *owned);
    owned->next = card->owned;
    return card->owned = owned;
}

pk_tensor card_tensor(struct card *card, pk_type type, struct shape shape)
{
    pk_buffer **buffer = &own(card)->buffer;
    uint64_t bytes = shape_bytes(shape, pk_type_size(type));
    check(pk_buffer_create(card->ctx, PK_MEMORY_DEVICE, bytes, buffer));
    return pk_dense(pk_typed(pk_device(*buffer, 0), type), shape.rank, shape.extents);
}

pk_tensor card_copy(struct card *card, pk_type type, pk_tensor tensor)
{
    struct shape shape = {.rank = tensor.rank};
    memcpy(shape.extents, tensor.shape, sizeof shape.extents);
    pk_tensor copy = card_tensor(card, type, shape);
    check(pk_convert(card->queue, copy, tensor));
    return copy;
}

pk_gemm_desc card_plan_gemm(struct card *card, pk_gemm_desc desc)
{
    pk_plan **plan = &own(card)->plan;
    check(pk_plan_gemm(card->ctx, &desc, plan));
    desc.plan = *plan;
    if (desc.flags & PK_PREPARE_B)
        desc.b = pk_host(NULL);
    return desc;
}

pk_conv_desc card_plan_conv(struct card *card, pk_conv_desc desc)
{
    pk_plan **plan = &own(card)->plan;
    check(pk_plan_conv(card->ctx, &desc, plan));
    desc.plan = *plan;
    if (desc.flags & PK_PREPARE_W)
        desc.w = pk_host(NULL);
    return desc;
}

void card_ready(struct card *card)
{
    check(pk_wait(card->queue, PK_FOREVER));
    puts("planned");
    fflush(stdout);
}
