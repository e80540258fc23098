#include "system/perf_ring.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

bool perf_ring_map(struct perf_ring *ring, int event_fd, size_t data_bytes)
{
    void *pages =
        mmap(NULL, (size_t)getpagesize() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
    if (pages == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){pages, data_bytes};
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, (size_t)getpagesize() + ring->data_bytes);
    ring->control = NULL;
}

static size_t used_bytes(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->control->data_tail;
}

size_t perf_ring_free_bytes(const struct perf_ring *ring)
{
    return ring->data_bytes - used_bytes(ring);
}

/* A record may wrap around the ring's end. */
static void copy_from_tail(const struct perf_ring *ring, void *copy, size_t size)
{
    const char *data = (const char *)ring->control + ring->control->data_offset;
    size_t offset = ring->control->data_tail & (ring->data_bytes - 1);
    size_t before_end = MIN(size, ring->data_bytes - offset);
    memcpy(copy, data + offset, before_end);
    memcpy((char *)copy + before_end, data, size - before_end);
}

bool perf_ring_take(struct perf_ring *ring, void *record, size_t capacity)
{
    struct perf_event_header header;
    size_t used = used_bytes(ring);
    if (used < sizeof header)
        return false;
    copy_from_tail(ring, &header, sizeof header);
    /* Past a damaged header no record can be found, so all that is there goes. */
    bool sound = header.size >= sizeof header && header.size <= MIN(used, ring->data_bytes);
    if (sound)
        copy_from_tail(ring, record, MIN(capacity, header.size));
    __atomic_store_n(&ring->control->data_tail, ring->control->data_tail + (sound ? header.size : used),
                     __ATOMIC_RELEASE);
    return sound;
}
