/* fault_rounds PAGES ROUNDS: maps, touches and unmaps that many base pages, again and again. Each touch is
 * one minor fault. */
#include "arguments.h"

#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: fault_rounds PAGES ROUNDS");
    long page_bytes = sysconf(_SC_PAGESIZE), bytes = count_argument(argv[1]) * page_bytes;
    for (long round = count_argument(argv[2]); round > 0; round--) {
        char *region = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (region == MAP_FAILED)
            err(1, "mmap");
        madvise(region, bytes, MADV_NOHUGEPAGE);
        for (long offset = 0; offset < bytes; offset += page_bytes)
            ((volatile char *)region)[offset] = 1;
        munmap(region, bytes);
    }
}
