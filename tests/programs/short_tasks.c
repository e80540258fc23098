/* short_tasks processes|threads COUNT PAGES: starts that many tasks, a few at a time. Each touches that many
 * new base pages, one minor fault apiece, and ends. */
#include "arguments.h"
#include "touch_pages.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { AT_ONCE = 4 };

static long pages;

static void *work(void *unused)
{
    touch_new_pages(pages);
    return NULL;
}

static void run_processes(long count)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            work(NULL);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        ;
}

static void run_threads(long count)
{
    pthread_t threads[AT_ONCE];
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, work, NULL))
            errx(1, "cannot start a thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: short_tasks processes|threads COUNT PAGES");
    pages = count_argument(argv[3]);
    for (long left = count_argument(argv[2]); left > 0; left -= AT_ONCE)
        (strcmp(argv[1], "threads") == 0 ? run_threads : run_processes)(left < AT_ONCE ? left : AT_ONCE);
}
