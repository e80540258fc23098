/* instruction_loop INSTRUCTIONS [threads|children COUNT]: runs a loop of exactly that many instructions,
 * alone, or in each of COUNT threads or child processes at once. */
#include "arguments.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS_MAX = 64 };

static long instructions;

static void *loop(void *unused)
{
    long turns = instructions / 2;
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    errx(1, "no loop of %ld turns is written for this architecture", turns);
#endif
    return NULL;
}

static void loop_in_threads(long count)
{
    pthread_t threads[WORKERS_MAX];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, loop, NULL))
            errx(1, "cannot start a thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void loop_in_children(long count)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            loop(NULL);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        ;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4)
        errx(2, "usage: instruction_loop INSTRUCTIONS [threads|children COUNT]");
    instructions = count_argument(argv[1]);
    long count = argc == 4 ? count_argument(argv[3]) : 0;
    if (instructions < 2 || count > WORKERS_MAX)
        errx(2, "it takes at least 2 instructions and at most %d workers", WORKERS_MAX);
    if (argc == 2)
        loop(NULL);
    else if (!strcmp(argv[2], "threads"))
        loop_in_threads(count);
    else
        loop_in_children(count);
}
