/* load_crowd threads|children COUNT LOADS: starts that many, all alive at once. Number N, from 1, is named
 * "loader N" and makes N times LOADS loads. Child N exits with N % 100. */
#include "arguments.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static long loads;
static pthread_barrier_t *all_started;

static void *load(void *number)
{
    static volatile long zero;
    char name[32];
    snprintf(name, sizeof name, "loader %ld", (long)number);
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(all_started);
    long sum = 0;
    for (long left = (long)number * loads; left > 0; left--)
        sum += zero;
    return (void *)sum;
}

static void run_threads(long count)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, load, (void *)(i + 1)) != 0)
            errx(1, "cannot start thread %ld", i + 1);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void run_children(long count)
{
    for (long number = 1; number <= count; number++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0)
            _exit(load((void *)number) ? 255 : (int)(number % 100));
    }
    while (wait(NULL) > 0)
        continue;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: load_crowd threads|children COUNT LOADS");
    long count = count_argument(argv[2]);
    loads = count_argument(argv[3]);
    all_started = mmap(NULL, sizeof *all_started, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(all_started, &shared, count);
    (strcmp(argv[1], "threads") ? run_children : run_threads)(count);
}
