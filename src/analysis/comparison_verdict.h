/* Whether one metric differs between two sides, and how that is known. */
#pragma once

#include "analysis/repeats.h"

enum verdict { VERDICT_NO_DIFFERENCE, VERDICT_BETTER, VERDICT_WORSE };

enum basis {
    BASIS_PAIRED,   /* an interval from runs that were made in turns */
    BASIS_UNPAIRED, /* an interval from runs that were not */
    BASIS_STEADY,   /* one run each, of a count that hardly varies */
    BASIS_NONE,     /* one run each, of something that does */
};

extern const char *const VERDICT_NAMES[], *const BASIS_NAMES[];

struct judgement {
    double before, after;
    double change;    /* 0.1 is 10% more; INFINITY from nothing to something */
    double low, high; /* of the change; NAN without an interval */
    enum verdict verdict;
    enum basis basis;
    bool is_beyond_noise; /* the change is not zero, however small it is */
};

/* Both sides must have a value of that name. `tests` is how many are judged together: their intervals all
 * hold at once with 95% confidence. */
struct judgement judge(const struct repeats *first, const struct repeats *other, const char *name, int tests);
