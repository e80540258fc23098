/* The statistics of repeated runs: their spread, their outliers, and the confidence interval of a ratio. */
#pragma once

#include <stdbool.h>

/* NAN stands for what too few values cannot tell. */
struct summary {
    int count;
    double mean, variance; /* the sample's, over count - 1 */
    double least, most;
};

/* Here and below, a value that is NAN is left out. */
struct summary statistics_summarise(const double *values, int count);
/* Of two series of one length, neither with a NAN. */
double statistics_covariance(const double *first, const double *second, int count);
/* `rank` is from 0 to 1. Between two values it interpolates. */
double statistics_quantile(const double *values, int count, double rank);
double statistics_median(const double *values, int count);
/* How many values have a modified z-score (Iglewicz and Hoaglin) above `score`, and also differ from the
 * median by more than that share of it. */
int statistics_count_outliers(const double *values, int count, double score, double share);

/* The t that Student's distribution exceeds, in either direction, with that chance. */
double statistics_t_critical(double chance, double degrees);

/* An estimate of a quantity that cannot be negative. */
struct estimate {
    double value;
    double variance; /* of the estimate, not of one run */
    double degrees;  /* of freedom, of that variance */
};

struct interval {
    double low, high; /* `high` is INFINITY where the denominator may be zero */
};

/* Welch and Satterthwaite's degrees of freedom for the difference of two independent estimates. */
double statistics_welch_degrees(struct estimate first, struct estimate second);
/* Fieller's interval for after / before: the ratios r for which after - r * before is within t standard
 * errors of zero. */
struct interval statistics_ratio_interval(struct estimate before, struct estimate after, double covariance,
                                          double t);
