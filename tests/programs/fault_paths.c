/* fault_paths PATHS PAGES: touches that many new pages at the end of each of that many call paths. A path
 * goes through one of ten functions for each of its number's four digits. */
#include "arguments.h"
#include "touch_pages.h"

static long pages;

static void descend(long path, int digits);

#define STEP(digit)                                                                                          \
    __attribute__((noinline)) static void step_##digit(long path, int digits)                                \
    {                                                                                                        \
        descend(path / 10, digits - 1);                                                                      \
        __asm__ volatile("" : : "i"(digit));                                                                 \
    }
#define EACH_DIGIT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define STEP_NAME(digit) step_##digit,

EACH_DIGIT(STEP)

static void descend(long path, int digits)
{
    static void (*const volatile steps[])(long, int) = {EACH_DIGIT(STEP_NAME)};
    if (digits)
        steps[path % 10](path, digits);
    else
        touch_new_pages(pages);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: fault_paths PATHS PAGES");
    pages = count_argument(argv[2]);
    for (long path = count_argument(argv[1]); path > 0; path--)
        descend(path, 4);
}
