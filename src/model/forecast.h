/* Where a series is going. A line is fitted to its last values, but is believed only if such lines would have
 * foretold the series so far better than "the same as now" did. */
#pragma once

#include <stdbool.h>

/* The fewest past forecasts by which a method is judged. */
enum { FORECAST_TRIALS = 8 };

struct forecast {
    double value;
    double low, high;               /* nine in ten of the method's past forecasts came as close */
    bool is_trend;                  /* otherwise it is the last value */
    double trend_error, same_error; /* each method's mean absolute error on the past */
};

/* For `horizon` steps after the last of values at equal steps, from lines through `window` of them, at least
 * 2. False if there are fewer than window + horizon + FORECAST_TRIALS - 1. */
bool forecast_make(const double *values, int count, int window, int horizon, struct forecast *forecast);
