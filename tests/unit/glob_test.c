#include "unit.h"

#include "base/alloc.h"
#include "collect/tasks/glob.h"

#include <fnmatch.h>

/* As the BPF program runs it. */
static bool matches(const struct glob *glob, const char *name)
{
    uint64_t state = 1;
    for (; *name; name++)
        state = (state << 1 & glob->takes[(unsigned char)*name]) | (state & glob->stars);
    return state & glob->accepts;
}

static void append_pieces(char *text, const char *const *pieces, size_t count, unsigned *seed)
{
    for (int left = rand_r(seed) % 6; left > 0; left--)
        text = stpcpy(text, pieces[rand_r(seed) % count]);
}

static void agrees_with_fnmatch_on_random_patterns(void **state)
{
    static const char *const parts[] = {"a",    "b",    "/",    "*",   "*",          "?",
                                        "[ab]", "[!a]", "[]a]", "\\*", "[[:digit:]]"};
    static const char *const letters[] = {"a", "a", "b", "/", "*", "]", "3"};
    unsigned seed = 1;
    int hits = 0;
    for (int round = 0; round < 2000; round++) {
        char pattern[64] = "";
        struct glob glob;
        append_pieces(pattern, parts, COUNT_OF(parts), &seed);
        assert_true(glob_compile(pattern, &glob));
        for (int i = 0; i < 50; i++) {
            char name[8] = "";
            append_pieces(name, letters, COUNT_OF(letters), &seed);
            assert_int_equal(matches(&glob, name), fnmatch(pattern, name, 0) == 0);
            hits += matches(&glob, name);
        }
    }
    assert_true(hits > 1000);
}

static void takes_63_characters_and_no_more(void **state)
{
    char name[65] = "";
    struct glob glob;
    memset(name, 'x', 63);
    assert_true(glob_compile(name, &glob) && matches(&glob, name) && !matches(&glob, name + 1));
    name[63] = 'x';
    assert_false(glob_compile(name, &glob));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_fnmatch_on_random_patterns),
        cmocka_unit_test(takes_63_characters_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
