// Takes 100 faults under C++ names, one of them inlined. It needs no C++ library.
#include <sys/mman.h>
#include <unistd.h>

namespace shelf {
template <typename Item> struct Store {
    volatile Item *items;

    __attribute__((always_inline)) void put(long index)
    {
        items[index] = 1;
    }

    __attribute__((noinline)) void fill(long pages, int page_bytes)
    {
#pragma nounroll
        for (long page = 0; page < pages; page++)
            put(page * page_bytes);
    }
};
} // namespace shelf

int main()
{
    void *region = mmap(nullptr, 100L * getpagesize(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    shelf::Store<char>{static_cast<char *>(region)}.fill(100, getpagesize());
}
