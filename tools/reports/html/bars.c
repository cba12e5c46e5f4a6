/* Backends side by side. Every axis is linear and starts at 0. Cases whose bars would be too short
 * to compare go to a further panel, which shows its own axis. */
#include "html.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SCALE_RANGE 10 /* the most by which the cases on one scale differ */
#define PANEL_ROWS 44  /* what a printed page holds with room to spare */

struct bar {
    const struct entry *result;
    struct peer peer; /* its name is NULL in a bar of our own */
    double value;     /* NAN if there are only words */
    bool repeats;     /* its route has other bars in this case, as with --variant */
};

/* The bars of one case. */
struct group {
    const struct bar *bars;
    size_t count;
    double most;
    bool drawn;
};

static double value_of(const struct chart *chart, const cJSON *result)
{
    double rate = seat_rate(result);
    if (!chart->as_time)
        return rate;
    return isfinite(1e6 / rate) ? 1e6 / rate : NAN;
}

/* Adds the peers of a case's bars behind them: each once, at its best. Gives the new count. */
static size_t add_peers(struct bar *bars, size_t own)
{
    size_t count = own;
    for (size_t i = 0; i < own; i++) {
        for (int kind = 0; kind < PEER_KINDS; kind++) {
            struct peer peer;
            if (!peer_of(bars[i].result->json, kind, &peer))
                continue;
            size_t at = own;
            while (at < count &&
                   ((peer.per_route && bars[at].result->series != bars[i].result->series) ||
                    strcmp(bars[at].peer.name, peer.name) != 0))
                at++;
            if (at == count || isnan(bars[at].value) || peer.rate > bars[at].value)
                bars[at] = (struct bar){bars[i].result, peer, peer.rate, false};
            count += at == count;
        }
    }
    return count;
}

/* The members of one case serve a second time, to sort its bars by route. */
static void mark_repeats(struct bar *bars, struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        members[i].key = (uintptr_t)bars[i].result->series;
    group_members(members, count);
    for (size_t i = 1; i < count; i++)
        if (members[i].key == members[i - 1].key)
            bars[members[i].place].repeats = bars[members[i - 1].place].repeats = true;
}

static size_t make_groups(const struct chart *chart, struct member *members, struct bar *bars,
                          struct group *groups)
{
    for (size_t i = 0; i < chart->count; i++) {
        const struct entry *result = &chart->results[i];
        members[i] = (struct member){
            .key = key_of_number(key_of_text(0, result->name), result->node), .item = result};
    }
    group_members(members, chart->count);
    size_t count = 0;
    for (size_t first = 0, end = 0; first < chart->count; first = end) {
        end = end_of_group(members, chart->count, first);
        struct group group = {.bars = bars, .count = end - first};
        for (size_t i = 0; i < group.count; i++) {
            const struct entry *result = members[first + i].item;
            bars[i] = (struct bar){.result = result, .value = value_of(chart, result->json)};
        }
        mark_repeats(bars, members + first, group.count);
        if (!chart->as_time)
            group.count = add_peers(bars, group.count);
        for (size_t i = 0; i < group.count; i++)
            group.most = fmax(group.most, bars[i].value);
        bars += group.count;
        groups[count++] = group;
    }
    return count;
}

static void put_note(struct page *page, const struct bar *bar)
{
    const cJSON *result = bar->result->json;
    if (!bar->peer.name) {
        if (bar->repeats)
            html_put(page, "<code>%s</code> ", field_text(result, "variant"));
        html_ratios(page, result);
        html_share(page, result);
    } else if (bar->peer.per_route && bar->result->series->has_twin) {
        html_put(page, "<span>(on %s)</span>", bar->result->series->name.text);
    }
}

static void put_bar(struct page *page, const struct bar *bar, double top)
{
    const cJSON *result = bar->result->json;
    html_put(page, "<div class=\"row %s\"><b>%s</b>",
             bar->peer.name ? "peer" : backend_class(result),
             bar->peer.name ? bar->peer.name : bar->result->series->name.text);
    if (isnan(bar->value)) {
        html_put(page, "<p>");
        if (bar->peer.name)
            html_put(page, "not timed: %s", bar->peer.reason);
        else
            html_no_rate(page, result);
        html_put(page, " ");
    } else {
        double percent = scale_percent(bar->value, top);
        html_put(page,
                 "<svg><rect y=\"2\" height=\"12\" width=\"%.2f%%\"/>"
                 "<text x=\"%.2f%%\" dx=\"5\" y=\"12\">%s</text></svg><p class=\"note\">",
                 percent, percent, label_rate(bar->value).text);
    }
    put_note(page, bar);
    html_put(page, "</p></div>\n");
}

static void put_group(struct page *page, const struct chart *chart, const struct group *group,
                      double top)
{
    const struct entry *first = group->bars[0].result;
    size_t dropped = text_starts(first->name, chart->prefix) ? strlen(chart->prefix) : 0;
    html_put(page, "<div class=\"case\"><h4>%s", first->name + dropped);
    if (first->node >= 0)
        html_put(page, " <small>node %s</small>", label_number(first->node, "").text);
    html_put(page, "</h4><div>\n");
    for (size_t i = 0; i < group->count; i++)
        put_bar(page, &group->bars[i], top);
    html_put(page, "</div></div>\n");
}

static void put_axis(struct page *page, const char *heading, const char *unit, double top)
{
    html_put(page, "<div class=\"case axis\"><p>%s</p><div class=\"row\"><p>%s</p><svg>", heading,
             unit);
    html_put(page, "<line x2=\"100%%\" y1=\"19.5\" y2=\"19.5\"/>");
    for (int step = 0; step <= SCALE_STEPS; step++) {
        int x = 100 * step / SCALE_STEPS;
        html_put(page,
                 "<line x1=\"%d%%\" x2=\"%d%%\" y1=\"15\" y2=\"20\"/>"
                 "<text class=\"%s\" x=\"%d%%\" y=\"12\">%s</text>",
                 x, x, step % 2 ? "minor" : "major", x, label_tick(top / SCALE_STEPS * step).text);
    }
    html_put(page, "</svg></div></div>\n");
}

/* Draws the largest case that is left, and all that fit its scale. Gives their number. */
static size_t put_scale(struct page *page, const struct chart *chart, struct group *groups,
                        size_t count, bool is_first)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        if (!groups[i].drawn)
            most = fmax(most, groups[i].most);
    double top = scale_top(most);
    size_t drawn = 0, rows = 0;
    for (struct group *group = groups; group < groups + count; group++) {
        if (group->drawn || (group->most > 0 && group->most < most / SCALE_RANGE))
            continue;
        if (rows && rows + group->count > PANEL_ROWS) {
            html_put(page, "</div>\n");
            rows = 0;
        }
        if (!rows) {
            html_put(page, "<div class=\"bars\">");
            if (most > 0)
                put_axis(page,
                         drawn      ? "Same scale"
                         : is_first ? ""
                                    : "Finer scale",
                         chart->unit, top);
        }
        put_group(page, chart, group, top);
        group->drawn = true;
        rows += group->count + 1;
        drawn++;
    }
    html_put(page, "</div>\n");
    return drawn;
}

void html_bars(struct page *page, const struct chart *chart)
{
    struct bar *bars = html_allocate(page, chart->count * (1 + PEER_KINDS), sizeof *bars);
    struct group *groups = html_allocate(page, chart->count, sizeof *groups);
    struct member *members = html_allocate(page, chart->count, sizeof *members);
    if (bars && groups && members) {
        html_begin_chart(page, chart->id, chart->title);
        html_device_detail(page, chart->device);
        html_put(page, " · %s is faster", chart->as_time ? "shorter" : "longer");
        html_end_caption(page);
        size_t count = make_groups(chart, members, bars, groups);
        for (size_t drawn = 0; drawn < count;)
            drawn += put_scale(page, chart, groups, count, !drawn);
        html_put(page, "</figure>\n");
    }
    free(members);
    free(groups);
    free(bars);
}
