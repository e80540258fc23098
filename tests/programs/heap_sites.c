/* heap_sites [ROUNDS]: each function makes known allocations. It uses no stdio, so there are no others. */
#include "arguments.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, KEPT = 1000 };

static void *kept[KEPT];

static void *wrapper(size_t bytes)
{
    char *block = malloc(bytes);
    *block = 1;
    return block;
}

/* In each round, these three have 60%, 30% and 10% of 4,000 bytes. */
static void most(void)
{
    for (int i = 0; i < 100; i++)
        free(wrapper(24));
}

static void some(void)
{
    for (int i = 0; i < 3; i++)
        free(wrapper(400));
}

static void few(void)
{
    for (int i = 0; i < 50; i++)
        free(wrapper(8));
}

static void every_function(void)
{
    void *blocks[] = {malloc(0),
                      malloc(1),
                      calloc(2, 5),
                      realloc(NULL, 100),
                      memalign(64, 1000),
                      valloc(10000),
                      aligned_alloc(32, 100000),
                      strdup("1234"),
                      strndup("12345678", 6),
                      reallocarray(NULL, 10, 2),
                      NULL};
    if (posix_memalign(&blocks[10], 128, 1000000) != 0)
        abort();
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
}

static void failures(void)
{
    volatile size_t vast = (size_t)1 << 62;
    void *block = malloc(77), *other = NULL;
    if (malloc(vast) || calloc(vast, 8) || realloc(block, vast) || !posix_memalign(&other, 3, 8))
        abort();
    free(block);
}

static void resized(void)
{
    free(realloc(realloc(malloc(100), 200000), 50));
}

/* Three of its ten pages stay. */
static void mapped(void)
{
    char *pages = mmap(NULL, 10L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + PAGE, 7L * PAGE);
    munmap(mmap(NULL, 1L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1L << 30);
}

static void left_at_exit(void)
{
    for (int i = 0; i < KEPT; i++)
        kept[i] = malloc(300); /* at left */
}

static void summit(void)
{
    static void *blocks[30000];
    for (int i = 0; i < 30000; i++)
        blocks[i] = malloc(200);
    for (int i = 0; i < 30000; i++)
        free(blocks[i]);
}

int main(int argc, char **argv)
{
    every_function();
    failures();
    resized();
    mapped();
    for (long round = argc > 1 ? count_argument(argv[1]) : 0; round > 0; round--) {
        most();
        some();
        few();
    }
    left_at_exit();
    summit();
    return kept[0] == NULL;
}
