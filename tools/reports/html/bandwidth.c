/* Bandwidth against size: a panel for each direction and NUMA node, all on one scale. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LOG_SIZE 50

static const struct {
    const char *beginning, *title;
} directions[] = {{"memory.upload.", "Upload"}, {"memory.download.", "Download"}};

static bool is_pinned(const struct entry *result)
{
    return text_find(result->name, ".pinned") != NULL;
}

/* False if the result cannot be drawn. */
static bool point_of(const struct entry *result, struct point *point)
{
    *point = (struct point){log2(field_number(result->json, "bytes")), seat_rate(result->json)};
    return point->x >= 0 && point->x <= MAX_LOG_SIZE && !isnan(point->y);
}

/* Gives the number of points. */
static size_t find_line(const struct chart *chart, const char *direction,
                        const struct series *series, bool pinned, struct point *points)
{
    size_t count = 0;
    for (const struct entry *at = chart->results; at < chart->results + chart->count; at++)
        if (at->series == series && is_pinned(at) == pinned && text_starts(at->name, direction))
            count += point_of(at, &points[count]);
    plot_sort(points, count);
    return count;
}

/* With no plot, this writes the legend. */
static void put_lines(struct page *page, const struct chart *chart, const struct plot *plot,
                      const char *direction, struct point *points)
{
    for (size_t i = 0; i < 2 * chart->device->series_count; i++) {
        const struct series *series = &chart->device->series[i / 2];
        bool pinned = i % 2 == 0;
        size_t count = find_line(chart, direction, series, pinned, points);
        if (!count)
            continue;
        struct label classes = {""};
        TEXT_APPEND(classes.text, "%s%s", backend_class(series->seat), pinned ? "" : " dashed");
        struct stroke stroke = {.classes = classes.text, .shape = i / 2, .marks = count};
        if (plot) {
            plot_line(page, plot, &stroke, points, count);
        } else {
            html_put(page, "<li>");
            plot_key(page, &stroke);
            html_put(page, "%s, %s</li>", series->name.text, pinned ? "pinned" : "pageable");
        }
    }
}

/* A line at every other power of two, and as many labels as a phone has room for. */
static void put_sizes(struct page *page, const struct plot *plot)
{
    int span = (int)(plot->right - plot->left), step = span < 4 ? 1 : 2;
    int labelled = step * (int)divide_up(2 * span, 9 * step);
    for (int power = 0; power <= span; power += step)
        plot_tick(page, plot, plot->left + power,
                  power % labelled ? "" : label_bytes(exp2(plot->left + power)).text);
}

static bool has_panel(const struct chart *chart, const char *direction)
{
    struct point point;
    for (const struct entry *at = chart->results; at < chart->results + chart->count; at++)
        if (text_starts(at->name, direction) && point_of(at, &point))
            return true;
    return false;
}

/* The chart has the results of one node. */
static void put_node(struct page *page, const struct chart *chart, const struct plot *plot,
                     struct point *points)
{
    for (size_t i = 0; i < COUNT_OF(directions); i++) {
        if (!has_panel(chart, directions[i].beginning))
            continue;
        struct label title = {""};
        TEXT_COPY(title.text, directions[i].title);
        if (chart->results->node >= 0)
            TEXT_APPEND(title.text, ", NUMA node %s", label_number(chart->results->node, "").text);
        if (chart->unit[0])
            TEXT_APPEND(title.text, " (%s)", chart->unit);
        plot_begin(page, plot, title.text);
        put_sizes(page, plot);
        put_lines(page, chart, plot, directions[i].beginning, points);
        plot_end(page);
    }
}

static int order_by_node(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return ORDER(a->node, b->node);
}

static void put_panels(struct page *page, const struct chart *chart, const struct plot *plot,
                       struct point *points)
{
    struct entry *sorted = html_allocate(page, chart->count, sizeof *sorted);
    if (!sorted)
        return;
    memcpy(sorted, chart->results, chart->count * sizeof *sorted);
    qsort(sorted, chart->count, sizeof *sorted, order_by_node);
    html_put(page, "<div class=\"panels\">");
    for (size_t first = 0, end = 0; first < chart->count; first = end) {
        while (end < chart->count && sorted[end].node == sorted[first].node)
            end++;
        struct chart part = *chart;
        part.results = sorted + first;
        part.count = end - first;
        put_node(page, &part, plot, points);
    }
    html_put(page, "</div>\n");
    free(sorted);
}

static void put_undrawn(struct page *page, const struct chart *chart)
{
    struct point point;
    for (const struct entry *at = chart->results; at < chart->results + chart->count; at++) {
        if (point_of(at, &point))
            continue;
        html_put(page, "<p class=\"undrawn\">%s, %s", at->series->name.text, at->name);
        if (at->node >= 0)
            html_put(page, ", node %s", label_number(at->node, "").text);
        html_put(page, ": ");
        if (isnan(point.y))
            html_no_rate(page, at->json);
        else
            html_badge(page, "no size");
        html_put(page, "</p>\n");
    }
}

bool html_bandwidth(struct page *page, const struct chart *chart)
{
    double least = MAX_LOG_SIZE, most = 0, fastest = 0;
    for (size_t i = 0; i < chart->count; i++) {
        struct point point;
        if (point_of(&chart->results[i], &point)) {
            least = fmin(least, point.x);
            most = fmax(most, point.x);
            fastest = fmax(fastest, point.y);
        }
    }
    struct point *points = least < most ? html_allocate(page, chart->count, sizeof *points) : NULL;
    if (!points)
        return false;
    struct plot plot = {
        .left = floor(least), .right = ceil(most), .top = scale_top(fastest), .height = 200};
    struct label id = chart->device->id;
    TEXT_APPEND(id.text, "-bandwidth");
    html_begin_chart(page, id.text, "Bandwidth against size");
    html_device_detail(page, chart->device);
    html_put(page, " · sizes on a logarithmic axis");
    html_end_caption(page);
    html_put(page, "<ul class=\"legend\">");
    put_lines(page, chart, NULL, "", points);
    html_put(page, "</ul>\n");
    put_panels(page, chart, &plot, points);
    put_undrawn(page, chart);
    html_put(page, "</figure>\n");
    free(points);
    return true;
}
