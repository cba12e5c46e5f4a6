/* Samples of one time, and their line in a table. */
#include "latency.h"

void figure_add(struct figure *figure, double seconds)
{
    unsigned at = figure->count++;
    for (; at && figure->seconds[at - 1] > seconds; at--)
        figure->seconds[at] = figure->seconds[at - 1];
    figure->seconds[at] = seconds;
}

double figure_median(const struct figure *figure)
{
    return (figure->seconds[(figure->count - 1) / 2] + figure->seconds[figure->count / 2]) / 2;
}

void figure_print_head(const char *title)
{
    printf("  %-36s %9s %9s %9s %10s\n", title, "median", "least", "most", "over first");
}

void figure_print(const char *label, const struct figure *figure, const struct figure *bare,
                  double unit)
{
    printf("    %-34s %9.2f %9.2f %9.2f", label, figure_median(figure) / unit,
           figure->seconds[0] / unit, figure->seconds[figure->count - 1] / unit);
    if (bare)
        printf(" %+10.2f", (figure_median(figure) - figure_median(bare)) / unit);
    putchar('\n');
}
