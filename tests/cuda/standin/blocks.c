/* The stand-in driver's live blocks, in order of address. */
#include "state.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_BLOCKS = 1 << 16 };

static struct block blocks[MAX_BLOCKS], *end = blocks;

CUdeviceptr reserve_addresses(size_t bytes, int protection)
{
    char *area =
        mmap(NULL, bytes + GRANULE_BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        err(2, "the stand-in driver cannot reserve %zu bytes of addresses", bytes);
    char *start = (char *)round_up((uintptr_t)area, GRANULE_BYTES);
    munmap(area, start - area);
    munmap(start + bytes, area + GRANULE_BYTES - start);
    return (uintptr_t)start;
}

static struct block *first_ending_after(CUdeviceptr address)
{
    struct block *low = blocks, *high = end;
    while (low < high) {
        struct block *middle = low + (high - low) / 2;
        if (middle->address + middle->bytes > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void block_add(struct block block)
{
    if (end == blocks + MAX_BLOCKS)
        errx(2, "the stand-in driver holds at most %d blocks", MAX_BLOCKS);
    struct block *place = first_ending_after(block.address);
    memmove(place + 1, place, (end++ - place) * sizeof block);
    *place = block;
}

void block_remove(struct block *block)
{
    memmove(block, block + 1, (--end - block) * sizeof *block);
}

struct block *block_within(CUdeviceptr start, size_t bytes)
{
    struct block *block = first_ending_after(start);
    return block < end && block->address < start + bytes ? block : NULL;
}

struct block *block_at(CUdeviceptr address)
{
    struct block *block = block_within(address, 1);
    return block && block->address == address ? block : NULL;
}

CUdeviceptr first_fit(CUdeviceptr start, size_t range_bytes, size_t bytes)
{
    CUdeviceptr place = start;
    for (struct block *next = first_ending_after(start); next < end && next->address < place + bytes; next++)
        place = round_up(next->address + next->bytes, PACKING_BYTES);
    return place + bytes <= start + range_bytes ? place : 0;
}
