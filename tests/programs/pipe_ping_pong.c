/* pipe_ping_pong ROUND_TRIPS START RESULT: once the FIFO START has been opened for writing, two processes on
 * one CPU pass a byte to and fro. The nanoseconds that it took are written to RESULT. */
#include "arguments.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void stay_on_this_cpu(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    if (sched_setaffinity(0, sizeof set, &set))
        err(1, "sched_setaffinity");
}

static void echo(int from, int to)
{
    char ball;
    while (read(from, &ball, 1) == 1 && write(to, &ball, 1) == 1)
        ;
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: pipe_ping_pong ROUND_TRIPS START RESULT");
    long round_trips = count_argument(argv[1]);
    int ping[2], pong[2];
    if (pipe(ping) || pipe(pong) || open(argv[2], O_RDONLY) < 0)
        err(1, "cannot start");
    stay_on_this_cpu();
    pid_t partner = fork();
    if (partner < 0)
        err(1, "fork");
    if (partner == 0) {
        close(ping[1]);
        echo(ping[0], pong[1]);
    }

    struct timespec start, end;
    char ball = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long trip = 0; trip < round_trips; trip++)
        if (write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1)
            err(1, "the partner is gone");
    clock_gettime(CLOCK_MONOTONIC, &end);
    close(ping[1]);
    wait(NULL);

    int result = open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (dprintf(result, "%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) < 0)
        err(1, "%s", argv[3]);
}
