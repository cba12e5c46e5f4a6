/* Results as tables: one for each card and one for the host, with a line for each case and a column
 * for each route. */
#include "portbench.h"

#include "base/text.h"

#include <string.h>

#define CELL_WIDTH 15

/* Consecutive seats that share a table. */
struct block {
    const struct seat *first, *end;
    const struct results *results;
    bool by_variant;
};

const char *status_word(const struct timing *timing)
{
    switch (timing->status) {
    case PK_OK:
        return "ok";
    case PK_ERROR_WRONG_RESULT:
        return "wrong";
    case PK_ERROR_UNAVAILABLE:
    case PK_ERROR_BUSY:
        return "unavailable";
    case PK_ERROR_UNSUPPORTED:
    case PK_ERROR_OUT_OF_MEMORY:
        return "skipped";
    default:
        return "failed";
    }
}

static bool in_block(const struct block *block, const struct result *result)
{
    return result->seat >= block->first && result->seat < block->end && result->seat->ctx;
}

static bool same_line(const struct block *block, const struct result *a, const struct result *b)
{
    return a->source == b->source &&
           (!block->by_variant || strcmp(a->ours.variant, b->ours.variant) == 0);
}

/* The first result of the line, on that seat or, with NULL, on any. */
static const struct result *find(const struct block *block, const struct result *line,
                                 const struct seat *seat)
{
    const struct results *results = block->results;
    for (const struct result *r = results->items; r < results->items + results->count; r++)
        if (in_block(block, r) && same_line(block, r, line) && (!seat || r->seat == seat))
            return r;
    return NULL;
}

static void add_cell(char *line, size_t size, const struct result *result)
{
    char rate[32] = "-", ratio[16] = "";
    if (result && result->ours.status != PK_OK)
        TEXT_COPY(rate, status_word(&result->ours));
    else if (result)
        format_rate(rate, sizeof rate, result->ours.rate);
    if (result && result_ratio(result) > 0)
        TEXT_APPEND(ratio, "%.2fx", result_ratio(result));
    text_append(line, size, "%*s %-5s", CELL_WIDTH - 6, rate, ratio);
}

static void print_trimmed(const char *line)
{
    size_t length = strlen(line);
    while (length && line[length - 1] == ' ')
        length--;
    printf("%.*s\n", (int)length, line);
}

static void print_line(const struct block *block, const struct result *first)
{
    char line[2048] = "", rate[32];
    TEXT_APPEND(line, "  %-25s", first->source->name);
    if (block->by_variant)
        TEXT_APPEND(line, "%-28s", first->ours.variant);
    TEXT_APPEND(line, "%-7s", case_unit(first->source));
    for (const struct seat *seat = block->first; seat < block->end; seat++)
        if (seat->ctx)
            add_cell(line, sizeof line, find(block, first, seat));
    bool has_peer = first->peer_name && first->peer.status == PK_OK;
    format_rate(rate, sizeof rate, has_peer ? first->peer.rate : first->ceiling);
    if (has_peer || first->ceiling > 0)
        TEXT_APPEND(line, "  %s %s", has_peer ? first->peer_name : "memory", rate);
    for (const struct seat *seat = block->first; seat < block->end; seat++) {
        const struct result *r = find(block, first, seat);
        if (!r || !r->rival_name || r->rival.status != PK_OK)
            continue;
        format_rate(rate, sizeof rate, r->rival.rate);
        TEXT_APPEND(line, "  %s %s (%s %.2fx)", r->rival_name, rate, pk_backend_name(seat->backend),
                    r->ours.rate / r->rival.rate);
    }
    print_trimmed(line);
}

static void print_heading(const struct block *block)
{
    const pk_route *card = block->first->card;
    if (card->type == PK_DEVICE_CPU) {
        printf("On the CPU\n");
        for (const struct seat *seat = block->first; seat < block->end; seat++)
            if (seat->ctx)
                printf("  %s: %s\n", pk_backend_name(seat->backend), seat_device(seat));
    } else {
        printf("%s (device %u%s%s, driver %s)\n", card->device, card->device_index,
               card->pci[0] ? ", " : "", card->pci, card->driver);
    }
    char line[2048] = "";
    TEXT_APPEND(line, "  %-*s%-7s", block->by_variant ? 53 : 25, "case", "unit");
    for (const struct seat *seat = block->first; seat < block->end; seat++)
        if (seat->ctx)
            TEXT_APPEND(line, "%*s      ", CELL_WIDTH - 6, pk_backend_name(seat->backend));
    bool any_ratio = false;
    for (size_t i = 0; i < block->results->count; i++)
        any_ratio |= in_block(block, &block->results->items[i]) &&
                     result_ratio(&block->results->items[i]) > 0;
    TEXT_APPEND(line, "%s", any_ratio ? "  ratios are to" : "");
    putchar('\n');
    print_trimmed(line);
}

/* A library that is missing is so for every case, and is told once. */
static void note_untimed(const char *name, const struct timing *timing, const char **told)
{
    if (timing->status == PK_OK || (*told && strcmp(*told, timing->reason) == 0))
        return;
    print_wrapped(2, "%s was not timed: %s", name, timing->reason);
    *told = timing->reason;
}

static void print_block(const struct block *block)
{
    const struct result *items = block->results->items, *end = items + block->results->count;
    bool started = false;
    for (const struct result *r = items; r < end; r++) {
        const struct result *first = find(block, r, NULL);
        if (!first || first != r)
            continue;
        if (!started)
            print_heading(block);
        started = true;
        print_line(block, r);
    }
    const char *told_of_peer = NULL, *told_of_rival[PK_BACKEND_OPENCL + 1] = {0};
    for (const struct result *r = items; r < end; r++) {
        if (!in_block(block, r))
            continue;
        if (r->ours.status != PK_OK)
            print_wrapped(2, "%s on %s: %s", r->source->name, pk_backend_name(r->seat->backend),
                          r->ours.reason);
        note_untimed(r->peer_name, &r->peer, &told_of_peer);
        note_untimed(r->rival_name, &r->rival, &told_of_rival[r->seat->backend]);
    }
    if (started)
        putchar('\n');
}

void print_results(const struct testbed *bed, const struct results *results, bool by_variant)
{
    const struct seat *end = bed->seats + bed->count;
    struct block block = {bed->seats, bed->seats, results, by_variant};
    for (; block.first < end && block.first->card; block.first = block.end) {
        while (block.end < end && seats_share_hardware(block.first, block.end))
            block.end++;
        print_block(&block);
    }
    if (print_unavailable(bed, true))
        putchar('\n');
}
