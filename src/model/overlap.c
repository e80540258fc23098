#include "model/overlap.h"

#include "base/array.h"
#include "base/search.h"

#include <sys/param.h>

static int by_time(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

struct cover cover_of(const struct span *spans_array, int depth)
{
    AUTO_ARRAY int64_t *starts = NULL, *ends = NULL;
    ARRAY_EACH(span, spans_array) {
        arrput(starts, span->start_ns);
        arrput(ends, span->end_ns);
    }
    struct cover cover = {0};
    if (!starts || !ends)
        return cover;
    qsort(starts, arrlenu(starts), sizeof *starts, by_time);
    qsort(ends, arrlenu(ends), sizeof *ends, by_time);
    /* From the i-th start, `depth` are open until the end that has `depth` - 1 fewer before it. */
    int64_t sum = 0, reached = INT64_MIN;
    for (ptrdiff_t i = depth - 1; i < arrlen(starts); i++) {
        struct span piece = {MAX(starts[i], reached), ends[i - depth + 1]};
        if (piece.start_ns >= piece.end_ns)
            continue;
        arrput(cover.spans, piece);
        arrput(cover.sums, sum);
        sum += piece.end_ns - piece.start_ns;
        reached = piece.end_ns;
    }
    return cover;
}

void cover_release(struct cover *cover)
{
    arrfree(cover->spans);
    arrfree(cover->sums);
}

static int64_t covered_before(const struct cover *cover, int64_t time_ns)
{
    ptrdiff_t low = FIRST_NOT(each, cover->spans, arrlen(cover->spans), each->start_ns < time_ns);
    return low ? cover->sums[low - 1] + MIN(time_ns, cover->spans[low - 1].end_ns) -
                     cover->spans[low - 1].start_ns
               : 0;
}

int64_t cover_within(const struct cover *cover, struct span span)
{
    return covered_before(cover, span.end_ns) - covered_before(cover, span.start_ns);
}
