/* One panel of lines, with its axes. */
#include "html.h"

#include "base/numbers.h"

#include <stdlib.h>

#define COLUMNS 500 /* a line keeps two points for each */

static double x_of(const struct plot *plot, double x)
{
    return scale_percent(x - plot->left, plot->right - plot->left);
}

static double y_of(const struct plot *plot, double y)
{
    return plot->height * (1 - scale_percent(y, plot->top) / 100);
}

void plot_begin(struct page *page, const struct plot *plot, const char *title)
{
    html_put(
        page,
        "<div class=\"plot\"><h4>%s</h4><div><svg height=\"%d\" role=\"img\" aria-label=\"%s\">",
        title, plot->height, title);
    int stride = plot->height < 100 ? 2 : 1;
    for (int step = 0; step <= SCALE_STEPS; step += stride) {
        double value = plot->top / SCALE_STEPS * step, y = y_of(plot, value);
        html_put(page,
                 "<line class=\"%s\" x2=\"100%%\" y1=\"%.2f\" y2=\"%.2f\"/>"
                 "<text class=\"y\" x=\"-8\" y=\"%.2f\">%s</text>\n",
                 step ? "grid" : "base", y, y, y + 4, label_tick(value).text);
    }
}

void plot_tick(struct page *page, const struct plot *plot, double x, const char *label)
{
    double at = x_of(plot, x);
    html_put(page, "<line class=\"grid\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%d\"/>", at, at,
             plot->height + 4);
    if (label[0])
        html_put(page, "<text class=\"x\" x=\"%.2f%%\" y=\"%d\">%s</text>\n", at, plot->height + 19,
                 label);
}

static int compare_points(const void *a, const void *b)
{
    const struct point *first = a, *second = b;
    return (first->x > second->x) - (first->x < second->x);
}

void plot_sort(struct point *points, size_t count)
{
    qsort(points, count, sizeof *points, compare_points);
}

/* Shapes tell lines apart where colours do not. */
static void put_marker(struct page *page, size_t shape, double x, double y)
{
    static const char *const shapes[] = {"M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
                                         "M-3-3h6v6h-6z",
                                         "M0-4.5l4.5 8h-9z",
                                         "M0-4.5L4.5 0 0 4.5-4.5 0z",
                                         "M0 4.5l4.5-8h-9z",
                                         "M-4.5 0l8-4.5v9z",
                                         "M4.5 0l-8-4.5v9z",
                                         "M-4-4h8l-8 8h8z"};
    html_put(page, "<svg class=\"marker\" x=\"%.2f%%\" y=\"%.2f\"><path d=\"%s\"/></svg>", x, y,
             shapes[shape % COUNT_OF(shapes)]);
}

static void put_point(struct page *page, const struct plot *plot, const struct point *point)
{
    html_put(page, "%.2f,%.2f ", x_of(plot, point->x), y_of(plot, point->y));
}

/* A long soak has more samples than the panel has pixels. Keeping the extremes keeps every dip. */
static void put_thinned(struct page *page, const struct plot *plot, const struct point *points,
                        size_t count)
{
    size_t run = divide_up(count, COLUMNS);
    for (size_t first = 0; first < count; first += run) {
        size_t low = first, high = first;
        for (size_t i = first; i < min_u64(first + run, count); i++) {
            low = points[i].y < points[low].y ? i : low;
            high = points[i].y >= points[high].y ? i : high;
        }
        put_point(page, plot, &points[min_u64(low, high)]);
        if (low != high)
            put_point(page, plot, &points[max_u64(low, high)]);
    }
}

void plot_line(struct page *page, const struct plot *plot, const struct stroke *stroke,
               const struct point *points, size_t count)
{
    if (!count)
        return;
    html_put(page,
             "<g class=\"line %s\"><svg viewBox=\"0 0 100 %d\" preserveAspectRatio=\"none\">"
             "<polyline points=\"",
             stroke->classes, plot->height);
    put_thinned(page, plot, points, count);
    html_put(page, "\"/></svg>");
    if (stroke->marks) {
        /* Staggered, since the lines of like cards lie on one another. */
        size_t stride = divide_up(count, stroke->marks);
        for (size_t i = (stroke->shape * divide_up(stride, 8)) % stride; i < count; i += stride)
            put_marker(page, stroke->shape, x_of(plot, points[i].x), y_of(plot, points[i].y));
    }
    html_put(page, "</g>\n");
}

static void put_cross(struct page *page, double x, int y)
{
    html_put(page, "<svg x=\"%.2f%%\" y=\"%d\"><path d=\"M-4-4l8 8m0-8l-8 8\"/></svg>", x, y);
}

void plot_failure(struct page *page, const struct plot *plot, double x)
{
    double at = x_of(plot, x);
    html_put(page, "<g class=\"failure\"><line x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%d\"/>", at, at,
             plot->height);
    put_cross(page, at, 0);
    html_put(page, "</g>\n");
}

void plot_end(struct page *page)
{
    html_put(page, "</svg></div></div>\n");
}

void plot_key(struct page *page, const struct stroke *stroke)
{
    html_put(page,
             "<svg class=\"key line %s\" aria-hidden=\"true\"><polyline points=\"0,6 36,6\"/>",
             stroke->classes);
    put_marker(page, stroke->shape, 50, 6);
    html_put(page, "</svg>");
}

void plot_failure_key(struct page *page)
{
    html_put(page, "<svg class=\"key failure\" aria-hidden=\"true\">");
    put_cross(page, 50, 6);
    html_put(page, "</svg>");
}
