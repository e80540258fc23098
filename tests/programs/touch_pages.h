/* A known number of minor faults. */
#pragma once

#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

/* Maps, touches and unmaps that many base pages. Each touch is one fault. */
static inline void touch_new_pages(long pages)
{
    long page_bytes = sysconf(_SC_PAGESIZE), bytes = pages * page_bytes;
    char *region = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        err(1, "mmap");
    madvise(region, bytes, MADV_NOHUGEPAGE);
    for (long offset = 0; offset < bytes; offset += page_bytes)
        ((volatile char *)region)[offset] = 1;
    munmap(region, bytes);
}
