/* heap_threads THREADS BLOCKS [WAVES]: each thread of each wave allocates that many blocks, of 16 to 520
 * bytes in turn. It frees each 64 blocks later, and leaves the last 64 to the main thread. */
#include "arguments.h"

#include <pthread.h>

enum { HELD = 64, THREADS_MAX = 8192 };

static long blocks;

static void *work(void *held_blocks)
{
    char **held = held_blocks;
    for (long i = 0; i < blocks; i++) {
        free(held[i % HELD]);
        *(held[i % HELD] = malloc(16 + i % HELD * 8)) = 1;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[THREADS_MAX];
    static char *held[THREADS_MAX][HELD];
    if (argc < 3 || count_argument(argv[1]) > THREADS_MAX)
        errx(2, "usage: heap_threads THREADS BLOCKS [WAVES]");
    long count = count_argument(argv[1]);
    blocks = count_argument(argv[2]);
    for (long wave = argc > 3 ? count_argument(argv[3]) : 1; wave > 0; wave--) {
        for (long i = 0; i < count; i++)
            if (pthread_create(&threads[i], NULL, work, held[i]) != 0)
                errx(1, "cannot start a thread");
        for (long i = 0; i < count; i++) {
            pthread_join(threads[i], NULL);
            for (int j = 0; j < HELD; j++) {
                free(held[i][j]);
                held[i][j] = NULL;
            }
        }
    }
    return 0;
}
