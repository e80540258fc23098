/* fault_rounds PAGES ROUNDS: maps, touches and unmaps that many base pages, again and again. Each touch is
 * one minor fault. */
#include "arguments.h"
#include "touch_pages.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: fault_rounds PAGES ROUNDS");
    long pages = count_argument(argv[1]);
    for (long round = count_argument(argv[2]); round > 0; round--)
        touch_new_pages(pages);
}
