#include "model/statistics.h"

#include "base/array.h"

#include <math.h>

struct summary statistics_summarise(const double *values, int count)
{
    struct summary summary = {.least = NAN, .most = NAN};
    double squares = 0;
    /* Welford's update: a sum of squares would lose a small spread around a large count. */
    for (int i = 0; i < count; i++) {
        if (isnan(values[i]))
            continue;
        double step = values[i] - summary.mean;
        summary.mean += step / ++summary.count;
        squares += step * (values[i] - summary.mean);
        summary.least = fmin(summary.least, values[i]);
        summary.most = fmax(summary.most, values[i]);
    }
    summary.mean = summary.count ? summary.mean : NAN;
    summary.variance = summary.count > 1 ? squares / (summary.count - 1) : NAN;
    return summary;
}

double statistics_covariance(const double *first, const double *second, int count)
{
    double first_mean = statistics_summarise(first, count).mean;
    double second_mean = statistics_summarise(second, count).mean;
    double products = 0;
    for (int i = 0; i < count; i++)
        products += (first[i] - first_mean) * (second[i] - second_mean);
    return products / (count - 1);
}

static int ascending(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double statistics_quantile(const double *values, int count, double rank)
{
    AUTO_ARRAY double *sorted = NULL;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i]))
            arrput(sorted, values[i]);
    if (!sorted)
        return NAN;
    size_t known = arrlenu(sorted);
    qsort(sorted, known, sizeof *sorted, ascending);
    double place = rank * (double)(known - 1), beyond = place - floor(place);
    return beyond ? (1 - beyond) * sorted[(size_t)place] + beyond * sorted[(size_t)place + 1]
                  : sorted[(size_t)place];
}

double statistics_median(const double *values, int count)
{
    return statistics_quantile(values, count, 0.5);
}

int statistics_count_outliers(const double *values, int count, double score, double share)
{
    static const double NORMAL_QUARTILE = 0.6745;
    double median = statistics_median(values, count);
    AUTO_ARRAY double *distances = NULL;
    for (int i = 0; i < count; i++)
        arrput(distances, fabs(values[i] - median));
    double limit = fmax(score * statistics_median(distances, count) / NORMAL_QUARTILE, share * median);
    int outliers = 0;
    ARRAY_EACH(distance, distances)
        outliers += *distance > limit;
    return outliers;
}

/* The regularised incomplete beta function, by the series of DLMF 8.17.8. Its terms are all positive, and
 * after the reflection they fall at least geometrically. */
static double incomplete_beta(double x, double a, double b)
{
    bool reflected = x > (a + 1) / (a + b + 2);
    double y = reflected ? 1 - x : x, p = reflected ? b : a, q = reflected ? a : b;
    double sum = 1, term = 1;
    for (int n = 0; term > sum * 1e-16; n++) {
        term *= y * (p + q + n) / (p + 1 + n);
        sum += term;
    }
    double part = exp(p * log(y) + q * log1p(-y) + lgamma(p + q) - lgamma(p) - lgamma(q)) * sum / p;
    return reflected ? 1 - part : part;
}

double statistics_t_critical(double chance, double degrees)
{
    /* The chance of a t beyond ±T is I(degrees / (degrees + T²); degrees / 2, 1 / 2). Bisect log T. */
    double low = 1e-6, high = 1e12;
    for (int i = 0; i < 48; i++) {
        double t = sqrt(low * high);
        *(incomplete_beta(degrees / (degrees + t * t), degrees / 2, 0.5) > chance ? &low : &high) = t;
    }
    return high;
}

double statistics_welch_degrees(struct estimate first, struct estimate second)
{
    double parts = pow(first.variance, 2) / first.degrees + pow(second.variance, 2) / second.degrees;
    return parts > 0 ? pow(first.variance + second.variance, 2) / parts : first.degrees + second.degrees;
}

struct interval statistics_ratio_interval(struct estimate before, struct estimate after, double covariance,
                                          double t)
{
    /* The interval is where a r² - 2 b r + c <= 0. The discriminant b² - a c is expanded by hand, so that its
     * largest terms cancel exactly. */
    double x = before.value, y = after.value, t2 = t * t;
    double a = x * x - t2 * before.variance, b = x * y - t2 * covariance, c = y * y - t2 * after.variance;
    double discriminant = t2 * (x * x * after.variance - 2 * x * y * covariance + y * y * before.variance -
                                t2 * (before.variance * after.variance - covariance * covariance));
    double sum = b + sqrt(fmax(discriminant, 0));
    return (struct interval){c > 0 ? c / sum : 0, a > 0 ? sum / a : INFINITY};
}
