/* The search on a device. The range goes in pieces, each with a report of two bits a nonce. The
 * next piece is queued before the host reads a report, so the device does not wait for it.
 *
 * Finding nothing is the usual result, so two checks tell it from a driver that does nothing, or
 * nonsense: every pair of a report has a stamp, and one random nonce of each piece, the canary,
 * reports its hash whatever the target. */
#include "ops/ethash/ethash.h"

#include <string.h>

/* Some 20 ms of the fastest cards, which hides their ramp at both ends of a launch. */
#define MOST_NONCES (8 * MIB)
#define LEAST_NONCES_PER_UNIT 512
#define PAIR_BYTES (2 * sizeof(u32))

struct search {
    struct track *track;
    const struct variant *variant;
    const struct ethash_call *call;
    struct ethash_search_args args;
    struct place report;
    uint64_t piece_size, queued, random;
};

struct piece {
    struct place landing;
    struct event *arrival; /* NULL if there is no such piece */
    u32 count, stamp;
    uint64_t canary; /* a nonce */
};

static uint64_t report_bytes(uint64_t nonces)
{
    return round_up((1 + divide_up(nonces, ETHASH_PAIR_NONCES)) * PAIR_BYTES, VECTOR_BYTES);
}

static pk_status queue_piece(struct search *search, struct piece *piece)
{
    const struct ethash_call *call = search->call;
    if (search->queued == call->count)
        return PK_OK;
    struct ethash_search_args *args = &search->args;
    uint64_t nonce = call->first_nonce + search->queued;
    args->nonce_low = (u32)nonce;
    args->nonce_high = (u32)(nonce >> 32);
    args->count = piece->count = (u32)min_u64(search->piece_size, call->count - search->queued);
    args->stamp = piece->stamp = (u32)random_next(&search->random);
    args->canary = (u32)random_between(&search->random, 0, args->count - 1);
    piece->canary = nonce + args->canary;
    search->queued += args->count;

    uint64_t bytes = report_bytes(args->count);
    uint32_t threads = search->variant->row->specs[ETHASH_KERNEL_SEARCH].threads;
    struct binding bindings[] = {{call->dataset, 0, call->dataset->size},
                                 {search->report.buffer, search->report.offset, bytes}};
    TRY(variant_launch(search->track, search->variant, ETHASH_KERNEL_SEARCH,
                       divide_up(args->count, threads),
                       threads * ETHASH_ACCESSES * ETHASH_PAGE_BYTES, args, bindings));
    TRY(track_copy(search->track, piece->landing, search->report, bytes));
    return track_mark(search->track, false, &piece->arrival);
}

static pk_status read_piece(const struct ethash_call *call, const struct piece *piece)
{
    bool checks_canary = call->canary_due && os_now() >= *call->canary_due;
    pk_ethash_result canary = {.nonce = piece->canary};
    if (checks_canary) {
        /* This takes milliseconds, which are spent while the device works. */
        ethash_hash(call->light, NULL, call->header, &canary, NULL);
        *call->canary_due = os_now() + call->canary_interval;
    }
    TRY(event_wait(piece->arrival, PK_FOREVER));
    const u32 *report = (const u32 *)(piece->landing.buffer->memory->host + piece->landing.offset);
    TRY(ethash_collect(call, report + 2, piece->count, piece->stamp));
    if (!checks_canary || memcmp(report, canary.hash, PAIR_BYTES) == 0)
        return PK_OK;
    call->outcome->has_suspect = true;
    call->outcome->suspect = canary.nonce;
    return FAIL(PK_ERROR_WRONG_RESULT, "the hash of nonce 0x%016" PRIx64 " differs from the CPU's",
                canary.nonce);
}

static uint64_t choose_piece_size(const struct ethash_call *call, const struct device *device)
{
    /* A report must fit a binding, and two of them an allocation. */
    uint64_t fitting = operand_limit(device) / 4 / PAIR_BYTES * ETHASH_PAIR_NONCES;
    uint64_t most = min_u64(min_u64(MOST_NONCES, fitting), call->count);
    return ethash_piece_size(call, (uint64_t)device->limits.compute_units * LEAST_NONCES_PER_UNIT,
                             most);
}

static pk_status run(struct track *track, const struct variant *variant, const struct call *c)
{
    const struct ethash_call *call = ethash_params(c)->call;
    struct search search = {.track = track,
                            .variant = variant,
                            .call = call,
                            .args.pages = call->light->pages,
                            .piece_size = choose_piece_size(call, track->device),
                            .random = call->seed};
    memcpy(search.args.header, call->header, sizeof search.args.header);
    for (size_t i = 0; i < sizeof search.args.target; i++)
        search.args.target[i / 4] = search.args.target[i / 4] << 8 | call->target[i];

    uint64_t bytes = report_bytes(search.piece_size);
    struct buffer *landing = NULL;
    TRY(scratch_take(track, bytes, &search.report));
    TRY(track_landing(track, 2 * bytes, &landing));
    struct piece pieces[2] = {{.landing = {landing, 0}}, {.landing = {landing, bytes}}};
    pk_status status = queue_piece(&search, &pieces[0]);
    for (unsigned turn = 0; status == PK_OK && !ethash_is_done(call); turn = !turn) {
        status = queue_piece(&search, &pieces[!turn]);
        if (status == PK_OK)
            status = read_piece(call, &pieces[turn]);
        event_release(pieces[turn].arrival);
        pieces[turn].arrival = NULL;
    }
    event_release(pieces[0].arrival);
    event_release(pieces[1].arrival);
    return status;
}

pk_status ethash_search(struct track *track, const struct variant *variant,
                        const struct ethash_call *call)
{
    struct call c = {.op = &op_ethash};
    ethash_params(&c)->call = call;
    return variant_run(track, variant, &c);
}

const struct op op_ethash = {
    .name = "ethash",
    .rows = &ethash_rows,
    .on_cpu = ethash_search_on_cpu,
    .run = run,
    .self_test = ethash_self_test,
};
