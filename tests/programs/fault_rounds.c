/* fault_rounds PAGES ROUNDS [timed]: maps, touches and unmaps that many base pages, again and again. Each
 * touch is one minor fault. With `timed` it prints the loop's nanoseconds. */
#include "arguments.h"
#include "touch_pages.h"

#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        errx(2, "usage: fault_rounds PAGES ROUNDS [timed]");
    long pages = count_argument(argv[1]);
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long round = count_argument(argv[2]); round > 0; round--)
        touch_new_pages(pages);
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (argc == 4)
        printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}
