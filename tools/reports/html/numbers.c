/* Numbers as short texts, and as places on an axis. */
#include "html.h"

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

struct label label_rate(double rate)
{
    struct label label = {""};
    if (isfinite(rate))
        format_rate(label.text, sizeof label.text, rate);
    return label;
}

struct label label_number(double number, const char *unit)
{
    struct label label = {""};
    if (!isfinite(number))
        return label;
    if (fabs(number) >= 100)
        label = label_rate(number);
    else
        TEXT_APPEND(label.text, "%.3g", number);
    TEXT_APPEND(label.text, "%s", unit);
    return label;
}

struct label label_percent(double share)
{
    return label_number(share < 0.095 ? round(share * 1000) / 10 : round(share * 100), "%");
}

struct label label_seconds(double seconds)
{
    if (seconds > 0 && seconds < 1e-3)
        return label_number(seconds * 1e6, " µs");
    if (seconds > 0 && seconds < 1)
        return label_number(seconds * 1e3, " ms");
    return label_number(seconds, " s");
}

struct label label_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return label_number(bytes, units[unit]);
}

struct label label_tick(double number)
{
    if (number >= 1e9 || number < 1e-3)
        return label_rate(number);
    if (number >= 1e6)
        return label_number(number / 1e6, "M");
    return number >= 1e4 ? label_number(number / 1e3, "k") : label_number(number, "");
}

double scale_top(double most)
{
    static const double round_steps[] = {1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10};
    if (!(most > 0))
        return 1;
    double decade = pow(10, floor(log10(most / SCALE_STEPS)));
    for (size_t i = 0; i < COUNT_OF(round_steps); i++) {
        double top = round_steps[i] * decade * SCALE_STEPS;
        if (top >= most && isfinite(top))
            return top;
    }
    return most;
}

double scale_percent(double value, double top)
{
    double share = value / top;
    return share > 0 ? 100 * fmin(share, 1) : 0;
}
