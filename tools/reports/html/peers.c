/* What a result is measured against: other libraries, and the card's ceilings. */
#include "html.h"

#include <math.h>

static const struct {
    const char *name; /* NULL if the result's `peer` gives it */
    const char *seconds, *reason;
} kinds[PEER_KINDS] = {{NULL, "peer_seconds", "peer_reason"},
                       {"CLBlast", "clblast_seconds", "clblast_reason"},
                       {"OpenBLAS", "openblas_seconds", "openblas_reason"}};

static const char *vendor_library(const cJSON *result)
{
    if (field_is(result, "peer", "cublas"))
        return "cuBLAS";
    if (field_is(result, "peer", "cudnn"))
        return "cuDNN";
    return field_is(result, "peer", "") ? "Peer" : field_text(result, "peer");
}

bool peer_of(const cJSON *result, int kind, struct peer *peer)
{
    double ours = field_number(result, "seconds");
    double theirs = field_number(result, kinds[kind].seconds);
    double rate = seat_rate(result) * ours / theirs;
    bool timed = ours > 0 && theirs > 0 && isfinite(rate) && isfinite(theirs / ours);
    *peer = (struct peer){.name = kinds[kind].name ? kinds[kind].name : vendor_library(result),
                          .reason = field_text(result, kinds[kind].reason),
                          .rate = timed ? rate : NAN,
                          .ratio = timed ? theirs / ours : NAN,
                          .per_route = kinds[kind].name != NULL};
    return timed || peer->reason[0];
}

void html_ratios(struct page *page, const cJSON *result)
{
    struct peer peer;
    for (int kind = 0; kind < PEER_KINDS; kind++)
        if (peer_of(result, kind, &peer) && !isnan(peer.ratio))
            html_put(page, "<span>%s× %s</span> ", label_rate(peer.ratio).text, peer.name);
}

void html_share(struct page *page, const cJSON *result)
{
    const char *limit = field_text(result, "limit");
    double share = field_number(result, "share");
    if (isnan(share)) {
        limit = "memory";
        share = seat_rate(result) / field_number(result, "ceiling");
    }
    struct label percent = label_percent(share);
    if (share >= 0 && percent.text[0])
        html_put(page, "<span>%s of %s ceiling</span> ", percent.text, limit[0] ? limit : "its");
}
