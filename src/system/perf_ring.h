/* The ring buffer in which a perf event leaves its records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

struct perf_ring {
    struct perf_event_mmap_page *control; /* NULL while it is not mapped */
    size_t data_bytes;
};

/* `data_bytes` is a power of two, and a page at least. It counts against the user's locked memory. Returns
 * false and leaves errno. */
bool perf_ring_map(struct perf_ring *ring, int event_fd, size_t data_bytes);
void perf_ring_unmap(struct perf_ring *ring);

size_t perf_ring_free_bytes(const struct perf_ring *ring);
/* Takes the oldest record, and copies as much of it as fits. False if there is none. */
bool perf_ring_take(struct perf_ring *ring, void *record, size_t capacity);
