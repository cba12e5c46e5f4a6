/* What the parts of the page share. Charts are SVG with x in percent and y in pixels, so that they
 * stretch to any width while their text keeps its size. Names and reasons are HTML, which wraps. */
#ifndef PORTBENCH_HTML_H
#define PORTBENCH_HTML_H

#include "report/report.h"

/* ---- markup.c ---- */

struct page {
    char *text;
    size_t size, capacity;
    bool out_of_memory;
};

/* Only `format` is markup: every %s is escaped. It also takes %d, %zu, %.2f and %%, and no more. */
PRINTF_LIKE(2) void html_put(struct page *page, const char *format, ...);
void html_put_raw(struct page *page, const char *text, size_t size);

/* Cleared memory. A failure gives NULL, and keeps the page from being written. */
void *html_allocate(struct page *page, size_t count, size_t size);

/* One entry of a <dl>; nothing if the value is empty, or if the list holds no text. */
void html_fact(struct page *page, const char *name, const char *value);
void html_list_fact(struct page *page, const char *name, const cJSON *list);

/* A status, a verdict or a severity, in its own word and in its colour. */
void html_badge(struct page *page, const char *word);
/* Why a result has no rate. */
void html_no_rate(struct page *page, const cJSON *result);

/* Starts a chart and its caption's line of detail, which html_end_caption() ends. */
void html_begin_chart(struct page *page, const char *id, const char *title);
void html_end_caption(struct page *page);

/* ---- numbers.c. The texts are empty for what is not finite. ---- */

struct label {
    char text[64];
};

struct label label_rate(double rate);
struct label label_number(double number, const char *unit); /* the unit brings its own space */
struct label label_percent(double share);
struct label label_seconds(double seconds);
struct label label_bytes(double bytes);
struct label label_tick(double number);

#define SCALE_STEPS 4

/* The end of an axis from 0 that holds `most`, and has round numbers at its steps. */
double scale_top(double most);
/* From 0 to 100, whatever the arguments. */
double scale_percent(double value, double top);

/* ---- devices.c ---- */

/* A route: one name in a chart. */
struct series {
    const cJSON *seat; /* the first route or result that named it */
    uint64_t key;      /* of its backend and its name for the device */
    double index;
    struct label name;
    bool has_twin; /* another of the device's routes has the same backend */
};

struct entry {
    const cJSON *json;
    const struct series *series;
    const char *name; /* of a result's case */
    double node;      /* NUMA; -1 if none */
};

/* One card, or all devices that run on the CPU. */
struct device {
    bool is_cpu;
    struct label id, title;
    const char *name, *pci;
    struct series *series;
    struct entry *routes, *results;
    size_t series_count, route_count, result_count;
};

/* In the order of their indices, with the CPU last. */
struct device *devices_gather(struct page *page, const cJSON *report, size_t *count);
void devices_free(struct device *devices, size_t count);

void html_device_name(struct page *page, const struct device *device);
/* For a caption: the name and, with twins, which route is which. */
void html_device_detail(struct page *page, const struct device *device);

/* Whether a route or a result stands for a whole backend that is missing. */
bool seat_is_missing(const cJSON *seat);
/* The rate of a result that is `ok`, if it can be drawn; otherwise NAN. */
double seat_rate(const cJSON *result);
const char *backend_title(const cJSON *seat);
const char *backend_class(const cJSON *seat); /* gives its colour in style.css */

/* ---- peers.c ---- */

#define PEER_KINDS 3

/* Another library that was timed beside a result. */
struct peer {
    const char *name, *reason;
    double rate, ratio; /* NAN unless it was timed; the ratio is ours over its */
    bool per_route;     /* otherwise all routes of the card share it */
};

/* False if the result has none of that kind. */
bool peer_of(const cJSON *result, int kind, struct peer *peer);

/* How a result compares with its peers and with its ceiling, each as a <span>. */
void html_ratios(struct page *page, const cJSON *result);
void html_share(struct page *page, const cJSON *result);

/* ---- bars.c ---- */

struct chart {
    const struct device *device;
    const char *id, *title, *unit;
    const char *prefix; /* which the names of the cases drop */
    bool as_time;       /* microseconds for a call, in place of the rate */
    const struct entry *results;
    size_t count;
};

void html_bars(struct page *page, const struct chart *chart);

/* ---- plot.c ---- */

struct plot {
    double left, right; /* x at the two edges */
    double top;         /* y at the upper edge; it is 0 at the lower */
    int height;
};

struct point {
    double x, y;
};

struct stroke {
    const char *classes;
    size_t shape; /* of its markers */
    size_t marks; /* about how many points get one */
};

void plot_begin(struct page *page, const struct plot *plot, const char *title);
void plot_tick(struct page *page, const struct plot *plot, double x, const char *label);
void plot_sort(struct point *points, size_t count);
/* The points are in the order of x. */
void plot_line(struct page *page, const struct plot *plot, const struct stroke *stroke,
               const struct point *points, size_t count);
void plot_failure(struct page *page, const struct plot *plot, double x);
void plot_end(struct page *page);

/* Samples for a legend. */
void plot_key(struct page *page, const struct stroke *stroke);
void plot_failure_key(struct page *page);

/* ---- The parts of the page: summary.c, soak.c, routes.c, facts.c and so on ---- */

void html_summary(struct page *page, const cJSON *report);
void html_soak(struct page *page, const cJSON *report);
void html_routes(struct page *page, const struct device *device);
void html_missing_routes(struct page *page, const cJSON *report);
void html_card_facts(struct page *page, const cJSON *card);
void html_system_facts(struct page *page, const cJSON *system);
void html_families(struct page *page, const struct device *device);
/* False, with nothing written, if the transfers have fewer than two sizes. */
bool html_bandwidth(struct page *page, const struct chart *chart);
void html_table(struct page *page, const struct device *device);

#endif
