#include "model/forecast.h"

#include "base/alloc.h"
#include "model/statistics.h"

#include <math.h>

/* The least-squares line through the window that ends at `last`. */
static double extrapolate(const double *last, int window, int horizon)
{
    double middle = (window - 1) / 2.0, sum = 0, products = 0, squares = 0;
    for (int back = 0; back < window; back++) {
        double change = last[-back] - *last;
        sum += change;
        products += (middle - back) * change;
        squares += (middle - back) * (middle - back);
    }
    return *last + sum / window + products / squares * (middle + horizon);
}

bool forecast_make(const double *values, int count, int window, int horizon, struct forecast *forecast)
{
    int trials = count - window - horizon + 1;
    if (trials < FORECAST_TRIALS)
        return false;
    AUTO_FREE double *trend_errors = xcalloc(trials, sizeof *trend_errors);
    AUTO_FREE double *same_errors = xcalloc(trials, sizeof *same_errors);
    for (int trial = 0; trial < trials; trial++) {
        const double *then = values + window - 1 + trial;
        trend_errors[trial] = fabs(then[horizon] - extrapolate(then, window, horizon));
        same_errors[trial] = fabs(then[horizon] - *then);
    }
    const double *now = values + count - 1;
    forecast->trend_error = statistics_summarise(trend_errors, trials).mean;
    forecast->same_error = statistics_summarise(same_errors, trials).mean;
    forecast->is_trend = forecast->trend_error < forecast->same_error;
    forecast->value = forecast->is_trend ? extrapolate(now, window, horizon) : *now;
    double margin = statistics_quantile(forecast->is_trend ? trend_errors : same_errors, trials, 0.9);
    forecast->low = forecast->value - margin;
    forecast->high = forecast->value + margin;
    return true;
}
