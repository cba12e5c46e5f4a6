#include "select/findings.h"

#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>
#include <string.h>

#define STRIKES_THAT_BAR 2

const char *const outcome_names[] = {"passed",  "failed",    "inconclusive",
                                     "refused", "went-down", NULL};

struct finding finding_about(const struct route_info *route, const char *step, uint32_t disabled)
{
    struct finding finding = {
        .backend = route->backend, .route = route->key, .outcome = OUTCOME_NONE};
    TEXT_COPY(finding.step, step);
    /* These change the extensions that Vulkan opens a device with. */
    bool extends = route->backend == PK_BACKEND_VULKAN && strcmp(step, STEP_OPEN) == 0;
    disabled &= FEATURE_PINNED | FEATURE_ASYNC | FEATURE_FATBIN |
                (extends ? FEATURE_MATRIX | FEATURE_MATRIX2 : 0);
    for (unsigned i = 0; i < FEATURE_COUNT; i++)
        if (disabled >> i & 1)
            TEXT_APPEND(finding.step, " without %s", feature_names[i]);
    return finding;
}

struct finding *findings_find(const struct findings *findings, const struct finding *subject)
{
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (finding->backend == subject->backend && finding->route == subject->route &&
            strcmp(finding->step, subject->step) == 0)
            return finding;
    }
    return NULL;
}

pk_status findings_put(struct findings *findings, const struct finding *finding)
{
    struct finding *place = findings_find(findings, finding);
    if (!place) {
        struct finding *items = realloc(findings->items, (findings->count + 1) * sizeof *items);
        if (!items)
            return FAIL_HOST_MEMORY();
        findings->items = items;
        place = &items[findings->count++];
    }
    *place = *finding;
    return PK_OK;
}

bool finding_is_current(const struct finding *finding, uint64_t longest)
{
    /* A date too far ahead comes from a clock that was wrong. */
    uint64_t now = os_date();
    return !finding->until || (finding->until > now && finding->until <= now + longest + HOUR);
}

bool finding_bars(const struct finding *finding)
{
    if (finding->outcome == OUTCOME_INCONCLUSIVE)
        return finding->strikes >= STRIKES_THAT_BAR;
    return finding->outcome != OUTCOME_PASSED && finding->outcome != OUTCOME_NONE;
}

pk_status finding_explain(const struct finding *finding)
{
    return FAIL(finding->status == PK_OK ? PK_ERROR_DRIVER : finding->status,
                "%s [recorded%s; 'portbench forget' clears it]", finding->why,
                finding->until ? " for a while" : "");
}
