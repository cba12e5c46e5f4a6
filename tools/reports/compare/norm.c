/* What is normal among like cards. A fault makes a card slower and never faster, so the healthy
 * ones are sought from the fast end. They are then found even where most are bad; where none is,
 * they come to be all, and their median is the plain one. */
#include "compare.h"

#include <math.h>

/* In standard deviations. Noise passes 6 once in 10^9 times, and a fleet has 10^6 results. */
#define ALARM_DEVIATIONS 6
#define HEALTHY_DEVIATIONS 3
/* A few cards tell little of the scatter, and one bad card among them would hide in it. */
#define FEW_CARDS 16
#define WIDEST_MARGIN_OF_FEW 0.12
/* Of a normal distribution. */
#define DEVIATION_PER_MAD 1.4826

/* The distances rise to both sides of the median, so theirs is found by merging the two. Two
 * times tell nothing: either may be the bad one. */
static double median_distance(const double *logs, size_t count, size_t median)
{
    size_t below = median, above = median + 1;
    double distance = 0;
    for (size_t i = 0; count > 2 && i < count / 2; i++) {
        double down = below ? logs[median] - logs[below - 1] : INFINITY;
        double up = above < count ? logs[above] - logs[median] : INFINITY;
        distance = fmin(down, up);
        if (down <= up)
            below--;
        else
            above++;
    }
    return distance;
}

static double margin_for(double scatter, int deviations, size_t cards)
{
    double margin = expm1(deviations * scatter);
    return cards < FEW_CARDS ? fmin(margin, WIDEST_MARGIN_OF_FEW) : margin;
}

struct norm find_norm(const double *logs, size_t count, double least_margin, double least_scatter)
{
    /* Enough to begin with that the odd fast card, perhaps overclocked, sets no norm. */
    struct norm norm = {.count = count / 4 > 5 ? count / 4 : count < 5 ? count : 5};
    for (size_t known = 0; known < norm.count;) {
        known = norm.count;
        norm.median = (known - 1) / 2; /* of two, the faster */
        /* The distances among a few fall short of their true scatter. */
        double correction = known > 2 ? (double)known / ((double)known - 1.5) : 1;
        norm.scatter = fmax(least_scatter, DEVIATION_PER_MAD * correction *
                                               median_distance(logs, known, norm.median));
        double margin = fmax(least_margin, margin_for(norm.scatter, HEALTHY_DEVIATIONS, count));
        double limit = logs[norm.median] + log1p(margin);
        while (norm.count < count && logs[norm.count] <= limit)
            norm.count++;
    }
    norm.margin = margin_for(norm.scatter, ALARM_DEVIATIONS, count);
    return norm;
}
