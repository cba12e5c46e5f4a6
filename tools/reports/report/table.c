/* Results as tables: one for each card and one for the host, with a line for each case and a column
 * for each route. */
#include "report.h"

#include "base/numbers.h"
#include "base/text.h"
#include "console.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_COLUMNS 32
#define NO_COLUMN MAX_COLUMNS
#define LINE_BYTES 2048

static const char *const rivals[] = {"clblast", "openblas"};

/* A result, with what tells its table. */
struct placed {
    const cJSON *result;
    double index;
    size_t column;
};

struct table {
    struct member *members; /* of its own results, each a `struct placed` */
    size_t count;
    const cJSON *columns[MAX_COLUMNS]; /* the routes that opened */
    size_t column_count;
    bool by_variant, with_peers, with_shares;
    int label_width;
};

static const struct placed *placed_at(const struct table *table, size_t at)
{
    return table->members[at].item;
}

static void label_of(const struct table *table, const cJSON *result, char *label, size_t size)
{
    text_copy(label, size, field_text(result, "case"));
    if (field_number(result, "numa_node") >= 0)
        text_append(label, size, ", node %.0f", field_number(result, "numa_node"));
    if (table->by_variant)
        text_append(label, size, "  %s", field_text(result, "variant"));
}

static void take_results(struct table *table, struct placed *all, size_t count)
{
    for (size_t column = 0; column < table->column_count; column++) {
        double index = field_number(table->columns[column], "index");
        const char *backend = field_text(table->columns[column], "backend");
        for (struct placed *each = all; each < all + count; each++)
            if (each->index == index && each->column == NO_COLUMN &&
                field_is(each->result, "backend", backend))
                each->column = column;
    }
    for (struct placed *each = all; each < all + count; each++) {
        if (each->column == NO_COLUMN || isnan(each->index))
            continue;
        char label[256];
        label_of(table, each->result, label, sizeof label);
        uint64_t key = key_of_text(key_of_text(0, field_text(each->result, "case")), label);
        table->members[table->count++] = (struct member){.key = key, .item = each};
        table->label_width = (int)max_u64((uint64_t)table->label_width, strlen(label));
        table->with_peers |= field(each->result, "peer") != NULL;
        table->with_shares |= field(each->result, "share") != NULL;
        each->index = NAN; /* no later table takes it */
    }
}

static bool is_latency(const cJSON *result)
{
    return field_is(result, "unit", "calls/s");
}

/* That a route has no f16, say, is no news. */
static bool is_absent_peak(const cJSON *result)
{
    return text_starts(field_text(result, "case"), "peak.") &&
           field_is(result, "status", "skipped");
}

static void add_cell(const struct table *table, char *line, const char *figure, const cJSON *result)
{
    char ratio[32] = "", share[32] = "";
    double times = field_number(result, "peer_seconds") / field_number(result, "seconds");
    if (field(result, "peer") && isfinite(times))
        TEXT_APPEND(ratio, "%.2fx", times);
    if (field_number(result, "share") >= 0)
        TEXT_APPEND(share, "%.0f%%", 100 * field_number(result, "share"));
    text_append(line, LINE_BYTES, " %10s", figure);
    if (table->with_peers)
        text_append(line, LINE_BYTES, " %-5s", ratio);
    if (table->with_shares)
        text_append(line, LINE_BYTES, " %4s", share);
}

static void add_result(const struct table *table, char *line, const cJSON *result)
{
    char figure[32] = "-";
    if (field_is(result, "status", "ok"))
        format_rate(figure, sizeof figure,
                    is_latency(result) ? 1e6 * field_number(result, "seconds")
                                       : field_number(result, "rate"));
    else if (result && !is_absent_peak(result))
        TEXT_COPY(figure, field_text(result, "status"));
    add_cell(table, line, figure, result);
}

static void add_other_rate(char *line, const char *name, const cJSON *result, double seconds)
{
    char rate[32];
    format_rate(rate, sizeof rate,
                field_number(result, "rate") * field_number(result, "seconds") / seconds);
    text_append(line, LINE_BYTES, "  %s %s", name, rate);
}

static void add_remarks(const struct table *table, char *line, const cJSON *const *cells)
{
    char limits[128] = "";
    const cJSON *with_peer = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *limit = field_text(cells[i], "limit");
        if (limit[0] && !strstr(limits, limit))
            TEXT_APPEND(limits, "%s %s", limits[0] ? "," : "  of", limit);
        with_peer = field(cells[i], "peer") ? cells[i] : with_peer;
    }
    text_append(line, LINE_BYTES, "%s", limits);
    if (with_peer)
        add_other_rate(line, field_text(with_peer, "peer"), with_peer,
                       field_number(with_peer, "peer_seconds"));
    for (size_t i = 0; i < table->column_count * COUNT_OF(rivals); i++) {
        const cJSON *result = cells[i / COUNT_OF(rivals)];
        char key[32] = "";
        TEXT_APPEND(key, "%s_seconds", rivals[i % COUNT_OF(rivals)]);
        if (!field(result, key))
            continue;
        add_other_rate(line, rivals[i % COUNT_OF(rivals)], result, field_number(result, key));
        double times = field_number(result, key) / field_number(result, "seconds");
        if (isfinite(times))
            text_append(line, LINE_BYTES, " (%s %.2fx)", field_text(result, "backend"), times);
    }
}

static void begin_line(const struct table *table, char *line, const char *label, const char *unit)
{
    snprintf(line, LINE_BYTES, "%-*s  %-7s", table->label_width, label, unit);
}

static void print_results(const struct table *table)
{
    for (size_t at = 0; at < table->count;) {
        const cJSON *first = placed_at(table, at)->result, *cells[MAX_COLUMNS] = {0};
        for (size_t end = end_of_group(table->members, table->count, at); at < end; at++)
            cells[placed_at(table, at)->column] = placed_at(table, at)->result;
        char label[256], line[LINE_BYTES];
        label_of(table, first, label, sizeof label);
        begin_line(table, line, label, is_latency(first) ? "us" : unit_of(first));
        for (size_t i = 0; i < table->column_count; i++)
            add_result(table, line, cells[i]);
        add_remarks(table, line, cells);
        print_unfolded(2, "%s", line);
    }
}

static void print_times(const struct table *table, const char *label, const char *name)
{
    char line[LINE_BYTES];
    begin_line(table, line, label, "ms");
    bool any = false;
    for (size_t i = 0; i < table->column_count; i++) {
        char figure[32] = "-";
        if (field(table->columns[i], name)) {
            format_rate(figure, sizeof figure, 1e3 * field_number(table->columns[i], name));
            any = true;
        }
        add_cell(table, line, figure, NULL);
    }
    if (any)
        print_unfolded(2, "%s", line);
}

static void print_heading(const struct table *table)
{
    const cJSON *card = table->columns[0];
    if (field_is(card, "type", "cpu")) {
        puts("On the CPU");
        for (size_t i = 0; i < table->column_count; i++)
            print_unfolded(2, "%s: %s", field_text(table->columns[i], "backend"),
                           field_text(table->columns[i], "device"));
    } else {
        char details[LINE_BYTES] = "";
        if (field_number(card, "index") >= 0)
            TEXT_APPEND(details, ", device %.0f", field_number(card, "index"));
        if (field_text(card, "pci")[0])
            TEXT_APPEND(details, ", %s", field_text(card, "pci"));
        if (field_text(card, "driver")[0])
            TEXT_APPEND(details, ", driver %s", field_text(card, "driver"));
        if (details[0])
            print_unfolded(0, "%s (%s)", field_text(card, "device"), details + strlen(", "));
        else
            print_unfolded(0, "%s", field_text(card, "device"));
    }
    char line[LINE_BYTES];
    begin_line(table, line, "case", "unit");
    for (size_t i = 0; i < table->column_count; i++)
        add_cell(table, line, field_text(table->columns[i], "backend"), NULL);
    putchar('\n');
    print_unfolded(2, "%s", line);
}

/* Results that follow each other with one reason, as after a crash, share a note. */
static void print_failures(const struct table *table, size_t column)
{
    const cJSON *route = table->columns[column], *first = NULL;
    unsigned more = 0;
    for (size_t at = 0;; at++) {
        const cJSON *r = at < table->count ? placed_at(table, at)->result : NULL;
        if (r && (placed_at(table, at)->column != column || field_is(r, "status", "ok") ||
                  is_absent_peak(r)))
            continue;
        if (r && first && field_is(r, "reason", field_text(first, "reason"))) {
            more++;
            continue;
        }
        char others[32] = "";
        if (more)
            TEXT_APPEND(others, " and %u more", more);
        if (first)
            print_wrapped(2, "%s%s on %s: %s", field_text(first, "case"), others,
                          field_text(route, "backend"), field_text(first, "reason"));
        if (!r)
            return;
        first = r;
        more = 0;
    }
}

/* A library that is missing is so for every case, and is told once. */
static void print_untimed(const struct table *table, const char *library, const char *name)
{
    char key[32] = "";
    TEXT_APPEND(key, "%s_reason", library);
    const char *told = "";
    for (size_t at = 0; at < table->count; at++) {
        const cJSON *result = placed_at(table, at)->result;
        if (!field(result, key) || field_is(result, key, told))
            continue;
        told = field_text(result, key);
        print_wrapped(2, "%s was not timed: %s", name, told);
    }
}

static int order_by_place(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return ORDER(a->place, b->place);
}

static void print_table(struct table *table)
{
    print_heading(table);
    group_members(table->members, table->count);
    print_results(table);
    print_times(table, "open", "open_seconds");
    print_times(table, "first call", "first_call_seconds");
    qsort(table->members, table->count, sizeof *table->members, order_by_place);
    for (size_t i = 0; i < table->column_count; i++)
        print_failures(table, i);
    print_untimed(table, "peer", "the peer");
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        print_untimed(table, rivals[i], rivals[i]);
    putchar('\n');
}

pk_status print_tables(const cJSON *report)
{
    const cJSON *results = field_list(report, "results");
    size_t room = (size_t)cJSON_GetArraySize(results) + 1, count = 0;
    struct placed *all = calloc(room, sizeof *all);
    struct member *members = calloc(room, sizeof *members);
    bool allocated = all && members;
    FOR_EACH(result, allocated ? results : NULL)
        all[count++] = (struct placed){result, field_number(result, "index"), NO_COLUMN};
    const cJSON *route = cJSON_GetArrayItem(field_list(report, "routes"), 0);
    while (allocated && route) {
        struct table table = {members, .by_variant = field(report, "variants"),
                              .label_width = (int)strlen("first call")};
        const cJSON *first = route;
        do {
            if (field(route, "open_seconds") && table.column_count < MAX_COLUMNS)
                table.columns[table.column_count++] = route;
            route = route->next;
        } while (route && same_hardware(first, route));
        if (!table.column_count)
            continue;
        take_results(&table, all, count);
        print_table(&table);
    }
    free(all);
    free(members);
    return allocated ? PK_OK : FAIL_HOST_MEMORY();
}
