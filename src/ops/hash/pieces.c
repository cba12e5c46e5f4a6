#include "ops/hash/pieces.h"

/* Sums of two sizes must fit a kernel's 32 bits. */
#define DEVICE_PIECE_BYTES (2 * GIB)
/* One is uploaded while the one before is hashed. */
#define HOST_PIECE_BYTES (32 * MIB)
/* Where each takes scratch memory, or a place in a sorted list. */
#define MAX_LISTED_MESSAGES (256 * KIB)

struct cutter cutter_start(const struct hash_call *h, const struct device *device)
{
    uint64_t room = min_u64(power_of_two_below(operand_limit(device)),
                            h->data.host ? HOST_PIECE_BYTES : DEVICE_PIECE_BYTES);
    while (room > LEAST_BINDING && h->data.host && !operand_fits(h->data, 2 * room, device))
        room /= 2;
    struct cutter cutter = {.whole = h, .room = room, .longest = room};
    cutter.most = room / max_u64(h->algorithm->digest_bytes, SPAN_BYTES);
    if (h->lengths || !digests_in_place(h))
        cutter.most = min_u64(cutter.most, MAX_LISTED_MESSAGES);
    /* XXH3's chain takes under two trips for a block. Serial hashes keep to a cap in passes. */
    uint32_t cap = device->limits.max_loop;
    if (cap && h->algorithm->kernel == KERNEL_XXH3)
        cutter.longest = min_u64(room, power_of_two_below(max_u64(cap / 2, 2)) * XXH3_BLOCK_BYTES);
    return cutter;
}

static void cut_part(struct cutter *cutter, struct piece *piece)
{
    const struct hash_call *h = cutter->whole;
    struct hash_call *part = &piece->call;
    uint64_t left = message_length(h, cutter->next) - cutter->taken;
    part->before = h->before + cutter->taken;
    part->length = hash_next_part(h, part->before, left, cutter->longest);
    part->goes_on = h->goes_on || part->length < left;
    part->count = 1;
    part->offsets = part->lengths = NULL;
    part->stride = part->longest = part->total = piece->high = part->length;
    part->data = operand_advance(h->data, message_offset(h, cutter->next) + cutter->taken);
    cutter->taken = part->length < left ? cutter->taken + part->length : 0;
    cutter->next += part->length == left;
}

static void cut_by_stride(const struct cutter *cutter, uint64_t most, struct piece *piece)
{
    struct hash_call *some = &piece->call;
    uint64_t stride = device_stride(some);
    /* Messages may overlap, and it is their bytes in all that take time and scratch memory. */
    if (some->length)
        most = min_u64(most, 1 + (cutter->room - some->length) / max_u64(stride, some->length));
    some->data = operand_advance(some->data, message_offset(some, cutter->next));
    some->count = most;
    some->total = most * some->length;
    piece->high = size_span(most, some->length, stride);
}

static void cut_by_spans(const struct cutter *cutter, uint64_t most, struct piece *piece)
{
    struct hash_call *some = &piece->call;
    some->offsets += cutter->next;
    some->lengths += cutter->next;
    some->longest = some->total = 0;
    for (some->count = 0; some->count < most; some->count++) {
        uint64_t length = some->lengths[some->count];
        if (!length)
            continue;
        uint64_t start =
            hash_gathers(some) ? gathered_size(piece->high) : some->offsets[some->count];
        uint64_t low = some->total ? min_u64(piece->low, start) : start;
        uint64_t high = max_u64(piece->high, start + length);
        if (length > cutter->longest || max_u64(high - low, some->total + length) > cutter->room)
            break;
        piece->low = low;
        piece->high = high;
        some->longest = max_u64(some->longest, length);
        some->total += length;
    }
}

bool cutter_next(struct cutter *cutter, struct piece *piece)
{
    const struct hash_call *h = cutter->whole;
    if (cutter->next == h->count)
        return false;
    *piece = (struct piece){.call = *h};
    piece->call.digests = operand_advance(h->digests, cutter->next * h->algorithm->digest_bytes);
    if (hash_is_part(h) || message_length(h, cutter->next) > cutter->longest) {
        cut_part(cutter, piece);
        return true;
    }
    uint64_t most = min_u64(cutter->most, h->count - cutter->next);
    if (h->lengths)
        cut_by_spans(cutter, most, piece);
    else
        cut_by_stride(cutter, most, piece);
    cutter->next += piece->call.count;
    return true;
}
