/* ring_scribbler SEED: under --simulate, tries to shrink its trace ring, then writes random bytes all over
 * it. Prints what it did. */
#include "arguments.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: ring_scribbler SEED");
    srandom(count_argument(argv[1]));
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512] = "", path[96];
    while (!strstr(line, "memgazer-ring"))
        if (!maps || !fgets(line, sizeof line, maps))
            errx(1, "there is no ring");
    char *rest;
    unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
    snprintf(path, sizeof path, "/proc/self/map_files/%lx-%lx", start, end);
    puts(truncate(path, 0) == 0 ? "shrunk" : "not shrunk");
    for (int round = 0; round < 50; round++)
        memset((void *)start, (int)random(), end - start);
    for (volatile int *word = (int *)start; word < (int *)end; word++)
        *word = (int)random();
    puts("scribbled");
}
