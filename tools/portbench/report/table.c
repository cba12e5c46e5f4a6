/* Results as tables: one for each card and one for the host, with a line for each case and a column
 * for each route. */
#include "portbench.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define MAX_COLUMNS 32
#define LINE_BYTES 2048

static const char *const rivals[] = {"clblast", "openblas"};

struct table {
    const cJSON *results;
    const cJSON *columns[MAX_COLUMNS]; /* the routes that opened */
    size_t column_count;
    bool by_variant, with_peers, with_shares;
    int label_width;
};

static bool on_route(const cJSON *result, const cJSON *route)
{
    return same_card(result, route) && field_is(result, "backend", field_text(route, "backend"));
}

/* MAX_COLUMNS if the result is another table's. */
static size_t column_of(const struct table *table, const cJSON *result)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (on_route(result, table->columns[i]))
            return i;
    return MAX_COLUMNS;
}

static void label_of(const struct table *table, const cJSON *result, char *label, size_t size)
{
    text_copy(label, size, field_text(result, "case"));
    if (field(result, "numa_node"))
        text_append(label, size, ", node %.0f", field_number(result, "numa_node"));
    if (table->by_variant)
        text_append(label, size, "  %s", field_text(result, "variant"));
}

/* Finds the results of the line that `first` is in. False if an earlier one has begun it. */
static bool gather_line(const struct table *table, const cJSON *first, const cJSON **cells)
{
    char label[256], other[256];
    label_of(table, first, label, sizeof label);
    bool reached = false;
    FOR_EACH(result, table->results) {
        reached |= result == first;
        if (!field_is(result, "case", field_text(first, "case")))
            continue;
        label_of(table, result, other, sizeof other);
        size_t column = column_of(table, result);
        if (column == MAX_COLUMNS || strcmp(label, other) != 0)
            continue;
        if (!reached)
            return false;
        cells[column] = result;
    }
    return true;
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
    if (field(result, "peer"))
        TEXT_APPEND(ratio, "%.2fx",
                    field_number(result, "peer_seconds") / field_number(result, "seconds"));
    if (field(result, "share"))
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
        text_append(line, LINE_BYTES, " (%s %.2fx)", field_text(result, "backend"),
                    field_number(result, key) / field_number(result, "seconds"));
    }
}

static void begin_line(const struct table *table, char *line, const char *label, const char *unit)
{
    snprintf(line, LINE_BYTES, "%-*s  %-7s", table->label_width, label, unit);
}

static void print_results(const struct table *table)
{
    FOR_EACH(first, table->results) {
        const cJSON *cells[MAX_COLUMNS] = {0};
        if (column_of(table, first) == MAX_COLUMNS || !gather_line(table, first, cells))
            continue;
        char label[256], line[LINE_BYTES];
        label_of(table, first, label, sizeof label);
        begin_line(table, line, label, is_latency(first) ? "us" : field_text(first, "unit"));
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
        print_unfolded(0, "%s (device %.0f%s%s, driver %s)", field_text(card, "device"),
                       field_number(card, "index"), field_is(card, "pci", "") ? "" : ", ",
                       field_text(card, "pci"), field_text(card, "driver"));
    }
    char line[LINE_BYTES];
    begin_line(table, line, "case", "unit");
    for (size_t i = 0; i < table->column_count; i++)
        add_cell(table, line, field_text(table->columns[i], "backend"), NULL);
    putchar('\n');
    print_unfolded(2, "%s", line);
}

/* Results that follow each other with one reason, as after a crash, share a note. */
static void print_failures(const struct table *table, const cJSON *route)
{
    const cJSON *first = NULL;
    unsigned more = 0;
    for (const cJSON *r = table->results->child;; r = r->next) {
        if (r && (!on_route(r, route) || field_is(r, "status", "ok") || is_absent_peak(r)))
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
    FOR_EACH(result, table->results) {
        if (column_of(table, result) == MAX_COLUMNS || !field(result, key) ||
            field_is(result, key, told))
            continue;
        told = field_text(result, key);
        print_wrapped(2, "%s was not timed: %s", name, told);
    }
}

static void print_table(struct table *table)
{
    table->label_width = (int)strlen("first call");
    FOR_EACH(result, table->results) {
        if (column_of(table, result) == MAX_COLUMNS)
            continue;
        char label[256];
        label_of(table, result, label, sizeof label);
        table->label_width = (int)max_u64((uint64_t)table->label_width, strlen(label));
        table->with_peers |= field(result, "peer") != NULL;
        table->with_shares |= field(result, "share") != NULL;
    }
    print_heading(table);
    print_results(table);
    print_times(table, "open", "open_seconds");
    print_times(table, "first call", "first_call_seconds");
    for (size_t i = 0; i < table->column_count; i++)
        print_failures(table, table->columns[i]);
    print_untimed(table, "peer", "the peer");
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        print_untimed(table, rivals[i], rivals[i]);
    putchar('\n');
}

void print_tables(const cJSON *report)
{
    const cJSON *route = cJSON_GetArrayItem(field_list(report, "routes"), 0);
    while (route) {
        struct table table = {field_list(report, "results"),
                              .by_variant = field(report, "variants")};
        const cJSON *first = route;
        do {
            if (field(route, "open_seconds") && table.column_count < MAX_COLUMNS)
                table.columns[table.column_count++] = route;
            route = route->next;
        } while (route && same_hardware(first, route));
        if (table.column_count)
            print_table(&table);
    }
}
