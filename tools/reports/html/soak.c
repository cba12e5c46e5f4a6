/* The soak: its panels over one axis of time, and each card's outcome. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A field of the samples that gets a panel. */
struct measure {
    const char *field, *title;
    const char *unit;
    bool by_unit; /* only the cards whose load has this unit */
    int height;
};

/* The cards may all have one backend, so their colours are not the backends'. */
static struct stroke stroke_of(size_t place)
{
    static const char *const colours[] = {"card0", "card1", "card2", "card3",
                                          "card4", "card5", "card6", "card7"};
    size_t shape = place + place / COUNT_OF(colours);
    return (struct stroke){colours[place % COUNT_OF(colours)], shape, 5};
}

static bool point_of(const cJSON *sample, const char *name, struct point *point)
{
    *point = (struct point){field_number(sample, "time"), field_number(sample, name)};
    return point->x >= 0 && point->y >= 0;
}

static double duration_of(const cJSON *soak)
{
    double end = fmax(0, field_number(soak, "elapsed"));
    FOR_EACH(card, field_list(soak, "cards")) {
        end = fmax(end, field_number(card, "failed_at"));
        FOR_EACH(sample, field_list(card, "samples"))
            end = fmax(end, field_number(sample, "time"));
    }
    return end > 0 ? end : 1;
}

static void put_times(struct page *page, const struct plot *plot)
{
    double unit = plot->right > 4 * 3600 ? 3600 : plot->right > 4 * 60 ? 60 : 1;
    const char *name = unit == 3600 ? " h" : unit == 60 ? " min" : " s";
    double step = scale_top(plot->right / unit * 0.9) / SCALE_STEPS;
    for (int i = 0; i <= SCALE_STEPS && i * step * unit <= plot->right; i++)
        plot_tick(page, plot, i * step * unit, label_number(i * step, name).text);
}

static const cJSON *samples_of(const cJSON *card, const struct measure *measure)
{
    bool wanted = !measure->by_unit || strcmp(unit_of(card), measure->unit) == 0;
    return wanted ? field_list(card, "samples") : NULL;
}

static void put_card_line(struct page *page, const struct plot *plot, const cJSON *samples,
                          const char *name, size_t place)
{
    struct point *points = html_allocate(page, cJSON_GetArraySize(samples), sizeof *points);
    if (!points)
        return;
    size_t count = 0;
    FOR_EACH(sample, samples)
        count += point_of(sample, name, &points[count]);
    plot_sort(points, count);
    struct stroke stroke = stroke_of(place);
    plot_line(page, plot, &stroke, points, count);
    free(points);
}

static void put_failures(struct page *page, const struct plot *plot, const cJSON *cards)
{
    FOR_EACH(card, cards)
        if (field_number(card, "failed_at") >= 0)
            plot_failure(page, plot, field_number(card, "failed_at"));
}

static void put_panel(struct page *page, const cJSON *cards, double duration,
                      const struct measure *measure)
{
    double most = -1;
    struct point point;
    FOR_EACH(card, cards)
        FOR_EACH(sample, samples_of(card, measure))
            if (point_of(sample, measure->field, &point))
                most = fmax(most, point.y);
    if (most < 0)
        return;
    struct plot plot = {.right = duration, .top = scale_top(most), .height = measure->height};
    struct label title = {""};
    TEXT_COPY(title.text, measure->title);
    if (measure->unit[0])
        TEXT_APPEND(title.text, " (%s)", measure->unit);
    plot_begin(page, &plot, title.text);
    put_times(page, &plot);
    size_t place = 0;
    FOR_EACH(card, cards)
        put_card_line(page, &plot, samples_of(card, measure), measure->field, place++);
    put_failures(page, &plot, cards);
    plot_end(page);
}

static void put_ramp(struct page *page, const cJSON *soak, double duration)
{
    const cJSON *steps = field_list(soak, "steps");
    struct point *points =
        html_allocate(page, 2 * (size_t)cJSON_GetArraySize(steps), sizeof *points);
    if (!points)
        return;
    size_t count = 0;
    FOR_EACH(step, steps) {
        struct point start;
        if (!point_of(step, "load", &start) || start.x > duration)
            continue;
        if (count)
            points[count - 1].x = start.x;
        points[count++] = start;
        points[count++] = (struct point){duration, start.y};
    }
    if (count) {
        struct plot plot = {.right = duration, .top = 100, .height = 50};
        plot_begin(page, &plot, "Load (%)");
        put_times(page, &plot);
        plot_line(page, &plot, &(struct stroke){.classes = "load"}, points, count);
        put_failures(page, &plot, field_list(soak, "cards"));
        plot_end(page);
    }
    free(points);
}

static void put_card_name(struct page *page, const cJSON *card, size_t place)
{
    struct stroke stroke = stroke_of(place);
    plot_key(page, &stroke);
    html_put(page, "Device %s", label_number(field_number(card, "index"), "").text);
}

static void put_failure(struct page *page, const cJSON *card)
{
    html_put(page, "failed at %s", label_number(field_number(card, "failed_at"), " s").text);
    if (!isnan(field_number(card, "failed_load")))
        html_put(page, ", at %s load", label_number(field_number(card, "failed_load"), "%").text);
}

static void put_legend(struct page *page, const cJSON *cards)
{
    html_put(page, "<ul class=\"legend\">");
    size_t place = 0;
    FOR_EACH(card, cards) {
        html_put(page, "<li>");
        put_card_name(page, card, place++);
        html_put(page, "</li>");
    }
    FOR_EACH(card, cards) {
        if (!(field_number(card, "failed_at") >= 0))
            continue;
        html_put(page, "<li>");
        plot_failure_key(page);
        html_put(page, "Device %s ", label_number(field_number(card, "index"), "").text);
        put_failure(page, card);
        html_put(page, "</li>");
    }
    html_put(page, "</ul>\n");
}

static bool is_first_with(const cJSON *cards, const cJSON *card,
                          const char *(*text_of)(const cJSON *))
{
    const cJSON *first = cards->child;
    while (first != card && strcmp(text_of(first), text_of(card)) != 0)
        first = first->next;
    return first == card;
}

static const char *device_of(const cJSON *card)
{
    return field_text(card, "device");
}

static void put_models(struct page *page, const cJSON *cards)
{
    FOR_EACH(card, cards)
        if (!field_is(card, "device", "") && is_first_with(cards, card, device_of))
            html_put(page, "%s · ", field_text(card, "device"));
    html_put(page, "all cards at once, as the load rises");
}

static void put_chart(struct page *page, const cJSON *soak)
{
    static const struct measure sensors[] = {{"temperature_c", "Temperature", "°C", false, 100},
                                             {"power_w", "Power", "W", false, 100},
                                             {"clock_mhz", "Clock", "MHz", false, 100}};
    const cJSON *cards = field_list(soak, "cards");
    double duration = duration_of(soak);
    html_begin_chart(page, "soak-chart", "Soak over time");
    put_models(page, cards);
    html_end_caption(page);
    put_legend(page, cards);
    FOR_EACH(card, cards) {
        struct measure rate = {"rate", "Rate", unit_of(card), true, 170};
        if (is_first_with(cards, card, unit_of))
            put_panel(page, cards, duration, &rate);
    }
    put_ramp(page, soak, duration);
    for (size_t i = 0; i < COUNT_OF(sensors); i++)
        put_panel(page, cards, duration, &sensors[i]);
    html_put(page, "</figure>\n");
}

static void put_outcome(struct page *page, const cJSON *card, size_t place)
{
    html_put(page, "<tr><th scope=\"row\">");
    put_card_name(page, card, place);
    html_put(page, "</th><td>%s<small>%s, %s</small></td><td>", field_text(card, "device"),
             backend_title(card), field_text(card, "case"));
    html_badge(page, field_text(card, "status"));
    html_put(page, "%s", field_text(card, "reason"));
    if (field_number(card, "failed_at") >= 0) {
        html_put(page, "<small>");
        put_failure(page, card);
        html_put(page, "</small>");
    }
    html_put(page, "</td><td class=\"n\">");
    if (!isnan(seat_rate(card)))
        html_put(page, "%s %s", label_rate(seat_rate(card)).text, unit_of(card));
    html_put(page, "</td><td class=\"n\">%s</td><td class=\"n\">%s</td></tr>\n",
             label_percent(field_number(card, "spread")).text,
             label_number(field_number(card, "calls"), "").text);
}

void html_soak(struct page *page, const cJSON *report)
{
    const cJSON *soak = field(report, "soak");
    if (!cJSON_IsObject(soak))
        return;
    html_put(page, "<section id=\"soak\"><h2>Soak</h2><dl class=\"facts\">");
    if (field_number(soak, "rate") >= 0)
        html_put(page, "<div><dt>Steady rate of all cards</dt><dd>%s %s</dd></div>",
                 label_rate(field_number(soak, "rate")).text, unit_of(soak));
    html_fact(page, "Planned", label_seconds(field_number(soak, "seconds")).text);
    html_fact(page, "Lasted", label_seconds(field_number(soak, "elapsed")).text);
    html_put(page, "</dl>\n");
    if (cJSON_GetArraySize(field_list(soak, "cards"))) {
        html_put(page,
                 "<div class=\"scroll\" tabindex=\"0\"><table><thead><tr><th>Card</th>"
                 "<th>Route and load</th><th>Outcome</th><th class=\"n\">Steady rate</th>"
                 "<th class=\"n\">Spread</th><th class=\"n\">Verified calls</th></tr></thead>\n");
        size_t place = 0;
        FOR_EACH(card, field_list(soak, "cards"))
            put_outcome(page, card, place++);
        html_put(page, "</table></div>\n");
        put_chart(page, soak);
    }
    html_put(page, "</section>\n");
}
