#include "heap/sizes.h"

#include "channel/channel.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A forked child keeps the tables, and finds the leaves empty. */
uint8_t **sizes_tables[1 << SIZES_TABLE_BITS];

static void *make_table(size_t bytes)
{
    long table = syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    return (void *)table == MAP_FAILED ? NULL : (void *)table;
}

static void *find_or_make(void **place, void *(*make)(size_t bytes), size_t bytes)
{
    void *found = __atomic_load_n(place, __ATOMIC_ACQUIRE), *made = found ? NULL : make(bytes);
    if (!made)
        return found;
    if (__atomic_compare_exchange_n(place, &found, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return made;
    syscall(SYS_munmap, made, bytes);
    return found;
}

uint8_t *sizes_make_place(uint64_t address)
{
    uint64_t leaf = address >> SIZES_LEAF_BITS, count = 1 << SIZES_TABLE_BITS;
    void **table =
        find_or_make((void **)&sizes_tables[leaf / count % count], make_table, count * sizeof *table);
    if (table)
        find_or_make(&table[leaf % count], channel_private_memory, 2 * (size_t)SIZES_PLANE_BYTES);
    return sizes_place(address);
}
