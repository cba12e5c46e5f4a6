/* The comparison for people. It stays short however much is wrong; the JSON has the rest. */
#include "compare.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

#define CASES_OF_A_KIND 4 /* more on one card are summed up */
#define CASES_AFTER_SUM 2
#define CARDS_IN_FULL 10
#define CARDS_IN_BRIEF 40
#define NOTES_OF_A_KIND 5

struct line {
    char text[2 * ERROR_TEXT_SIZE];
};
#define SAY(line, ...) TEXT_APPEND((line)->text, __VA_ARGS__)

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void say_subject(struct line *line, const struct comparison *c, const struct remark *r)
{
    const struct card_record *card = r->at.card;
    SAY(line, "%s", r->run->host);
    /* Across hosts, the address of a card that is gone is that of the baseline's. */
    if (card && card->pci[0] && card->run->host == r->run->host)
        SAY(line, " %s", card->pci);
    else if (card && card->index >= 0 && is_gpu(card))
        SAY(line, " device %d", card->index);
    if (card)
        SAY(line, " %s", card->device);
    if (c->mode == MODE_FLEET && c->runs.count > 1)
        SAY(line, " (%s)", r->run->file);
}

/* `ratio` is the figure over its baseline's. */
static void say_change(struct line *line, double ratio)
{
    double factor = fmax(ratio, 1 / ratio), percent = 100 * fabs(ratio - 1);
    if (factor < 1.995)
        SAY(line, "%.*f%%", percent < 9.95, percent);
    else
        SAY(line, "%.*f times", factor < 10, fmin(factor, 1e9));
}

static double speed_ratio(const struct remark *r)
{
    return r->baseline.result->seconds / r->at.result->seconds;
}

static void say_speed(struct line *line, const struct case_record *result, bool as_rate)
{
    char rate[32];
    format_rate(rate, sizeof rate, result->rate);
    if (as_rate)
        SAY(line, "%s", rate);
    else
        SAY(line, "%.3g", result->seconds * 1e3);
}

static void say_time(struct line *line, const struct comparison *c, const struct remark *r)
{
    const struct case_record *now = r->at.result, *was = r->baseline.result;
    bool as_rate = now->rate > 0 && was->rate > 0 && now->rate != was->rate;
    /* The percentage is of the figures that follow it. */
    say_change(line, as_rate ? speed_ratio(r) : 1 / speed_ratio(r));
    if (r->kind == REMARK_SLOWER)
        SAY(line, " %s, ", as_rate ? "slower" : "longer");
    else
        SAY(line, " %s, ", as_rate ? "faster" : "shorter");
    say_speed(line, now, as_rate);
    SAY(line, " %s against ", as_rate ? now->unit : "ms");
    say_speed(line, was, as_rate);
    if (c->mode == MODE_FLEET)
        SAY(line, " among %zu", r->like_cards);
    if (now->variant != was->variant && now->variant[0] && was->variant[0])
        SAY(line, "; variant %s against %s", now->variant, was->variant);
}

static void say_state(struct line *line, const struct comparison *c, const struct remark *r)
{
    enum state was = state_of(r->baseline);
    const char *when = c->mode == MODE_BASELINE ? "in the baseline" : "before";
    if (r->state == STATE_GONE)
        SAY(line, "%s", c->mode == MODE_BEFORE_AFTER ? "gone" : "absent");
    else
        SAY(line, "%s", state_names[r->state]);
    if (r->like_cards)
        SAY(line, " (ok on %zu like card%s)", r->like_cards, plural(r->like_cards));
    else if (was != STATE_UNTRIED)
        SAY(line, " (%s %s%s)", state_names[was], when, was == r->state ? " too" : "");
    if (r->reason[0])
        SAY(line, ": %.300s", r->reason);
}

static void say_remark(struct line *line, const struct comparison *c, const struct remark *r)
{
    const struct case_record *result = r->at.result;
    if (r->kind == REMARK_TOO_FEW_GPUS || r->kind == REMARK_NOTE || !r->run) {
        SAY(line, "%s", r->reason);
        return;
    }
    SAY(line, "%s", r->backend ? r->backend : "the card");
    if (result)
        SAY(line, " %s", result->name);
    if (result && result->variant[0] && (result->among_variants || is_failure(result->state)))
        SAY(line, " [%s]", result->variant);
    if (result && result->node >= 0)
        SAY(line, " on node %d", result->node);
    SAY(line, ": ");
    if (result && (r->kind == REMARK_SLOWER || r->kind == REMARK_FASTER))
        say_time(line, c, r);
    else
        say_state(line, c, r);
}

/* Remarks of one kind on the cases of one card. */
static void say_sum(struct line *line, const struct remark *first, size_t count)
{
    static const char *const words[] = {
        [REMARK_WRONG] = "wrong",   [REMARK_FAILED] = "failed", [REMARK_LOST] = "not run",
        [REMARK_SLOWER] = "slower", [REMARK_FIXED] = "fixed",   [REMARK_FASTER] = "faster"};
    SAY(line, "%zu cases %s", count, words[first->kind]);
    if (first->kind == REMARK_SLOWER || first->kind == REMARK_FASTER) {
        SAY(line, ", typically by ");
        say_change(line, speed_ratio(&first[count / 2]));
    }
    const char *joint = " (";
    EACH(const struct route_record, route, first->at.card->routes) {
        size_t here = 0;
        for (size_t i = 0; i < count; i++)
            here += first[i].at.route == route;
        if (!here)
            continue;
        SAY(line, "%s%s %zu of %zu", joint, route->backend, here, route->cases.count);
        joint = ", ";
    }
    SAY(line, ")");
}

static size_t count_of_kind(const struct remark *first, const struct remark *end)
{
    size_t count = 1;
    while (first->at.result && first + count < end && first[count].kind == first->kind)
        count++;
    return count;
}

/* In a fleet, a slow card's driver may be what sets it apart. */
static void print_odd_drivers(const struct remark *first, const struct remark *end)
{
    EACH(const struct route_record, route, first->at.card->routes) {
        size_t slow = 0, odd = 0;
        const char *usual = NULL;
        for (const struct remark *r = first; r < end; r++) {
            if (r->kind != REMARK_SLOWER || r->at.route != route)
                continue;
            slow++;
            if (r->baseline.route->driver != route->driver) {
                usual = r->baseline.route->driver;
                odd++;
            }
        }
        if (2 * odd > slow && usual[0] && route->driver[0])
            print_wrapped(2, "%s: driver %s against %s", route->backend, route->driver, usual);
    }
}

static void print_in_full(const struct comparison *c, const struct remark *first,
                          const struct remark *end)
{
    struct line line = {""};
    say_subject(&line, c, first);
    puts(line.text);
    size_t count = 0;
    for (const struct remark *r = first; r < end; r += count) {
        count = count_of_kind(r, end);
        bool summed = count > CASES_OF_A_KIND;
        if (summed) {
            line.text[0] = '\0';
            say_sum(&line, r, count);
            print_wrapped(2, "%s:", line.text);
        }
        for (size_t i = 0; i < (summed ? CASES_AFTER_SUM : count); i++) {
            line.text[0] = '\0';
            say_remark(&line, c, &r[i]);
            print_wrapped(summed ? 4 : 2, "%s", line.text);
        }
    }
    if (c->mode == MODE_FLEET && first->at.card)
        print_odd_drivers(first, end);
    putchar('\n');
}

static void say_drivers(struct line *line, const struct remark *first, const struct remark *end)
{
    for (const struct remark *r = first; r < end; r++)
        SAY(line, "%s%s driver %s, was %s", r > first ? "; " : "", r->backend, r->at.route->driver,
            r->baseline.route->driver);
}

/* One line, on the worst kind of remark that there is. */
static void print_in_brief(const struct comparison *c, const struct remark *first,
                           const struct remark *end)
{
    struct line line = {""};
    if (first->run) {
        say_subject(&line, c, first);
        SAY(&line, ": ");
    }
    size_t count = count_of_kind(first, end);
    if (first->kind == REMARK_DRIVER && first->run)
        say_drivers(&line, first, end);
    else if (count > 1)
        say_sum(&line, first, count);
    else
        say_remark(&line, c, first);
    if (is_named(first) && first + count < end)
        SAY(&line, "; and %zu more", (size_t)(end - first) - count);
    print_wrapped(0, "%s%s", is_named(first) ? "" : "note: ", line.text);
}

static void print_remarks(const struct comparison *c)
{
    size_t shown = 0;
    for (size_t at = 0, end = 0; at < c->remarks.count; at = end) {
        end = end_of_subject(c, at);
        const struct remark *first = &c->remarks.items[at], *next = &c->remarks.items[end];
        bool named = is_named(first);
        size_t most = named ? CARDS_IN_FULL + CARDS_IN_BRIEF : NOTES_OF_A_KIND;
        shown++;
        if (named && shown <= CARDS_IN_FULL)
            print_in_full(c, first, next);
        else if (shown <= most)
            print_in_brief(c, first, next);
        if (end < c->remarks.count && (named ? is_named(next) : next->kind == first->kind))
            continue;
        if (shown > most)
            printf("%sand %zu more like these; --json has them all\n",
                   named ? "" : "note: ", shown - most);
        shown = 0;
    }
}

static void print_summary(const struct comparison *c)
{
    static const char *const words[] = {"wrong", "failed", "short of GPUs", "lost", "slower"};
    size_t counts[REMARK_NOTE + 1] = {0}, reports = c->runs.count - c->unreadable;
    size_t hosts = 0;
    EACH(const struct remark, remark, c->remarks) {
        counts[remark->kind]++;
        hosts += is_named(remark) && (!hosts || remark->run->host != remark[-1].run->host);
    }
    const char *joint = "";
    for (enum remark_kind kind = REMARK_WRONG; kind < REMARK_FIXED; kind++)
        if (counts[kind]) {
            printf("%s%zu %s", joint, counts[kind], words[kind]);
            joint = ", ";
        }
    if (hosts)
        printf(" on %zu host%s", hosts, plural(hosts));
    else
        printf("%s", c->compared ? "No failure or slowdown" : "Nothing to compare");
    if (counts[REMARK_FASTER])
        printf("; %zu faster", counts[REMARK_FASTER]);
    printf("; %zu result%s compared in %zu report%s", c->compared, plural(c->compared), reports,
           plural(reports));
    if (c->not_compared)
        printf(", %zu not compared", c->not_compared);
    if (c->unreadable)
        printf("; %zu file%s unreadable", c->unreadable, plural(c->unreadable));
    puts(".");
}

static void print_side(const char *label, const struct run_record *run)
{
    printf("%-9s %s (%s%s%s)\n", label, run->file, run->host, run->time[0] ? ", " : "", run->time);
}

void print_comparison(const struct comparison *c)
{
    if (c->mode != MODE_FLEET) {
        print_side(c->mode == MODE_BASELINE ? "Baseline:" : "Before:", c->before);
        print_side(c->mode == MODE_BASELINE ? "Judged:" : "After:", c->after);
        putchar('\n');
    }
    print_remarks(c);
    print_summary(c);
}
