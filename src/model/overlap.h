/* How much of a span of time other spans cover. */
#pragma once

#include <stdint.h>

struct span {
    int64_t start_ns, end_ns;
};

/* The times at which at least `depth` of the spans go on. */
struct cover {
    struct span *spans; /* array: sorted and apart */
    int64_t *sums;      /* array: the length of all before each */
};

struct cover cover_of(const struct span *spans_array, int depth);
void cover_release(struct cover *cover);
int64_t cover_within(const struct cover *cover, struct span span);
