/* The top of the page: which run this is, what is wrong, and the route that programs get. */
#include "html.h"

static void put_header(struct page *page, const cJSON *report)
{
    const char *host = field_text(report, "host");
    html_put(page, "<header><p>portbench report</p><h1>%s</h1><dl class=\"facts\">",
             host[0] ? host : "Unnamed host");
    html_fact(page, "Started", field_text(report, "time"));
    html_fact(page, "portkern", field_text(report, "version"));
    html_fact(page, "Rank", label_number(field_number(report, "rank"), "").text);
    html_fact(page, "Local rank", label_number(field_number(report, "local_rank"), "").text);
    html_fact(page, "Working GPUs", label_number(field_number(report, "gpus"), "").text);
    html_fact(page, "Required GPUs", label_number(field_number(report, "required_gpus"), "").text);
    html_put(page, "</dl>");
    if (field_flag(report, "interrupted")) {
        html_put(page, "<p id=\"interrupted\">");
        html_badge(page, "interrupted");
        html_put(page, "The run was stopped early, so results are missing.</p>");
    }
    html_put(page, "</header>\n");
}

/* The card that a finding or the choice names. */
static void put_card(struct page *page, const cJSON *object)
{
    html_put(page, "%s", field_text(object, "device"));
    if (!field_is(object, "pci", ""))
        html_put(page, " <code>%s</code>", field_text(object, "pci"));
}

static void put_findings(struct page *page, const cJSON *findings)
{
    html_put(page, "<section id=\"findings\"><h2>Findings</h2>\n");
    if (!cJSON_GetArraySize(findings))
        html_put(page, "<p class=\"box\">None.</p>\n");
    FOR_EACH(finding, findings) {
        html_put(page, "<div class=\"box finding\"><p>");
        html_badge(page, field_text(finding, "severity"));
        html_put(page, "</p><div><p><strong>%s</strong></p><p>%s</p><p class=\"quiet\">",
                 field_text(finding, "text"), field_text(finding, "advice"));
        put_card(page, finding);
        html_put(page, "</p></div></div>\n");
    }
    html_put(page, "</section>\n");
}

static void put_choice(struct page *page, const cJSON *choice)
{
    if (!cJSON_IsObject(choice) && !cJSON_IsNull(choice))
        return;
    html_put(page, "<section id=\"choice\"><h2>Chosen route</h2><div class=\"box\">");
    if (cJSON_IsNull(choice)) {
        html_put(page, "<p>None: no route opens.</p>");
    } else {
        html_put(page, "<p><strong class=\"swatch %s\">%s</strong> on ", backend_class(choice),
                 backend_title(choice));
        put_card(page, choice);
        html_put(page, "</p><p class=\"quiet\">%s</p>", field_text(choice, "reason"));
    }
    html_put(page, "</div></section>\n");
}

void html_summary(struct page *page, const cJSON *report)
{
    put_header(page, report);
    put_findings(page, field_list(report, "findings"));
    put_choice(page, field(report, "choice"));
}
