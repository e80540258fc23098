/* Covers, against counting the open spans at each instant. */
#include "model/overlap.h"

#include "base/array.h"
#include "unit.h"

enum { INSTANTS = 60, MOST_SPANS = 12 };

static struct span random_span(unsigned *seed)
{
    int64_t start_ns = rand_r(seed) % INSTANTS - INSTANTS / 2;
    return (struct span){start_ns, start_ns + rand_r(seed) % (INSTANTS / 2)};
}

static int64_t count_plainly(const struct span *spans, int depth, struct span within)
{
    int64_t covered = 0;
    for (int64_t now_ns = within.start_ns; now_ns < within.end_ns; now_ns++) {
        int open = 0;
        ARRAY_EACH(span, spans)
            open += span->start_ns <= now_ns && now_ns < span->end_ns;
        covered += open >= depth;
    }
    return covered;
}

static void random_spans_cover_what_the_plain_count_says(void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < 3000; round++) {
        AUTO_ARRAY struct span *spans = NULL;
        for (int left = round % MOST_SPANS; left > 0; left--)
            arrput(spans, random_span(&seed));
        int depth = 1 + rand_r(&seed) % 3;
        struct cover cover = cover_of(spans, depth);
        for (int i = 0; i < 10; i++) {
            struct span within = random_span(&seed);
            assert_int_equal(cover_within(&cover, within), count_plainly(spans, depth, within));
        }
        cover_release(&cover);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_spans_cover_what_the_plain_count_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
