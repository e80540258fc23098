// A program with a malloc of its own, which leaves by longjmp or by an exception when it is asked for too much.
// It prints whether its calls found their return address replaced. With -DPOSES_AS_LIBC it has the C
// library's mark and does neither; with -DPOSES_AS_GO it has Go's mark.
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <sys/mman.h>
#include <unistd.h>

namespace {
constexpr std::size_t JUMPS = 1UL << 40, THROWS = 1UL << 41, ARENA_BYTES = 1 << 24;
std::jmp_buf rescue;
char *next;
int replaced;
void *volatile sink;
} // namespace

#ifdef POSES_AS_GO
__attribute__((section(".go.buildinfo"), used)) static const char GO_MARK[] = "\xff Go buildinf:";
#endif

extern "C" {
extern char __executable_start, etext;
void *memset(void *, int, std::size_t);
void *memcpy(void *, const void *, std::size_t);

// By its own name the compiler would take it for a function that never throws.
void *allocate(std::size_t bytes) __asm__("malloc");
void *allocate(std::size_t bytes)
{
    if (bytes == JUMPS)
        std::longjmp(rescue, 1);
    if (bytes == THROWS)
        throw 1;
    replaced += bytes == 10 && (__builtin_return_address(0) < &__executable_start || __builtin_return_address(0) > &etext);
    if (!next)
        next = static_cast<char *>(mmap(nullptr, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    char *block = next;
    next += bytes / 16 * 16 + 16;
    return block;
}

void free(void *block)
{
    sink = block;
}

void *calloc(std::size_t count, std::size_t bytes)
{
    return memset(allocate(count * bytes), 0, count * bytes);
}

void *realloc(void *old, std::size_t bytes)
{
    void *block = allocate(bytes);
    if (old)
        memcpy(block, old, bytes);
    free(old);
    return block;
}

#ifdef POSES_AS_LIBC
void *__libc_malloc(std::size_t bytes) __attribute__((alias("malloc")));
#endif

void known()
{
    for (int i = 0; i < 100; i++)
        free(realloc(allocate(10), 20));
    sink = calloc(3, 1000);
}

void deeper(int depth)
{
    if (depth)
        deeper(depth - 1);
    else
        known();
    sink = nullptr;
}
}

int main()
{
#ifndef POSES_AS_LIBC
    if (!setjmp(rescue))
        sink = allocate(JUMPS);
    deeper(3);
    try {
        sink = allocate(THROWS);
        return 1;
    } catch (int) {
    }
#endif
    deeper(3);
    return write(STDOUT_FILENO, replaced ? "replaced\n" : "intact\n", replaced ? 9 : 7) < 0;
}
