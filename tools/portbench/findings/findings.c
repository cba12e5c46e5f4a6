#include "portbench.h"
void findings_set(cJSON *report)
{
    (void)report;
}
void print_findings(const cJSON *report)
{
    (void)report;
}
