/* What counts as slower, and as a failure, whatever the baseline. */
#include "compare.h"

#include <math.h>
#include <string.h>

/* Short calls depend on the core that they land on and on its state of sleep. That changes from
 * run to run, and hardly within one, so their spread does not show it. */
#define SHORT_CASE_MARGIN 0.5
/* These share the host's memory, or its links, with whatever else runs there. */
#define PAGEABLE_MARGIN 0.5
#define PINNED_MARGIN 0.15
#define SHORT_SECONDS 10e-6
#define SHORT_TRANSFER_SECONDS 100e-6

struct remark *add_remark(struct comparison *c, enum remark_kind kind, const struct run_record *run,
                          struct place at)
{
    struct remark *remark = LIST_ADD(c->remarks);
    *remark = (struct remark){.kind = kind, .run = run, .at = at, .reason = ""};
    if (at.route)
        remark->backend = at.route->backend;
    if (at.result) {
        remark->state = at.result->state;
        remark->reason = at.result->reason;
    }
    return remark;
}

bool is_short_case(const struct case_record *result)
{
    if (result->is_soak)
        return false;
    if (result->seconds < SHORT_TRANSFER_SECONDS &&
        strncmp(result->name, "memory.", strlen("memory.")) == 0)
        return true;
    return result->seconds < SHORT_SECONDS ||
           strncmp(result->name, "latency.", strlen("latency.")) == 0;
}

double least_margin(const struct comparison *c, const struct case_record *baseline)
{
    const char *name = baseline->name;
    double margin = is_short_case(baseline) ? SHORT_CASE_MARGIN : 0;
    if (strstr(name, ".pageable.") || strstr(name, ".host-"))
        margin = fmax(margin, PAGEABLE_MARGIN);
    if (strstr(name, ".pinned"))
        margin = fmax(margin, PINNED_MARGIN);
    return fmax(c->tolerance, margin);
}

void judge_time(struct comparison *c, struct place at, struct place baseline, double margin,
                size_t like_cards)
{
    c->compared++;
    /* A time that is at the margin must not pass it by rounding. */
    double ratio = at.result->seconds / baseline.result->seconds, limit = 1 + margin + 1e-7;
    if (ratio <= limit && ratio * limit >= 1)
        return;
    struct remark *remark =
        add_remark(c, ratio > 1 ? REMARK_SLOWER : REMARK_FASTER, at.card->run, at);
    remark->baseline = baseline;
    remark->slowdown = ratio - 1;
    remark->margin = margin;
    remark->like_cards = like_cards;
}

static enum remark_kind kind_of_failure(enum state state)
{
    return state == STATE_WRONG ? REMARK_WRONG : REMARK_FAILED;
}

struct remark *judge_result_failure(struct comparison *c, struct place at)
{
    if (!is_failure(at.result->state))
        return NULL;
    return add_remark(c, kind_of_failure(at.result->state), at.card->run, at);
}

struct remark *judge_route_failure(struct comparison *c, struct place at)
{
    if (!is_failure(at.route->state) || !wants_backend(&c->filter, at.route->backend))
        return NULL;
    /* A result that failed says the same, and more. */
    EACH(const struct case_record, result, at.route->cases)
        if (is_failure(result->state))
            return NULL;
    if (c->filter.pattern_count && at.route->cases.count)
        return NULL;
    struct remark *remark = add_remark(c, kind_of_failure(at.route->state), at.card->run, at);
    remark->state = at.route->state;
    remark->reason = at.route->reason;
    return remark;
}

void judge_host(struct comparison *c, const struct run_record *run)
{
    if (run->gpus >= 0 && run->gpus < run->required_gpus)
        add_remark(c, REMARK_TOO_FEW_GPUS, run, (struct place){0})->reason =
            name_printf("%d of the %d GPUs that are required work", run->gpus, run->required_gpus);
    if (run->interrupted)
        add_remark(c, REMARK_NOTE, run, (struct place){0})->reason = "the run was interrupted";
}
