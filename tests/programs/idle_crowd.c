/* idle_crowd COUNT PERIOD_MS: starts processes that each wake once a period, spread evenly over it. Prints
 * "ready" when all exist. They end when standard input does. */
#include "arguments.h"

#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void doze(int first_ms, int period_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    close(STDOUT_FILENO);
    for (int timeout_ms = first_ms; poll(&input, 1, timeout_ms) == 0;)
        timeout_ms = period_ms;
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: idle_crowd COUNT PERIOD_MS");
    long count = count_argument(argv[1]), period_ms = count_argument(argv[2]);
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0)
            doze(period_ms * i / count, period_ms);
    }
    puts("ready");
    fflush(stdout);
    while (wait(NULL) > 0)
        ;
}
