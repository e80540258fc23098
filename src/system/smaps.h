/* Where a process's pages are, mapping by mapping: smaps, numa_maps and clear_refs. Each of these walks the
 * process's page tables, and its calls of mmap wait meanwhile. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct node_bytes {
    int64_t node, bytes;
};

struct smaps_entry {
    uint64_t start, end;
    char permissions[5]; /* such as "rw-p" */
    char *name;          /* a path, "[heap]" and the like, or "" */
    /* Resident and huge take in hugetlb pages, which the kernel lists apart. */
    int64_t resident_bytes, swap_bytes, huge_bytes;
    int64_t referenced_bytes; /* -1 where the kernel does not keep track */
    bool is_wiped_on_fork;
    struct node_bytes *nodes; /* array, filled by smaps_add_nodes */
};

/* An array, by address. Fails with errno ESRCH for a zombie or a kernel thread, which have no mappings. */
struct smaps_entry *smaps_read(pid_t pid);
/* A mapping that has changed since smaps_read may get no nodes. */
bool smaps_add_nodes(pid_t pid, struct smaps_entry *entries);
void smaps_release(struct smaps_entry **entries);

#define AUTO_SMAPS __attribute__((cleanup(smaps_release)))

/* Opens the process's page map for smaps_absent_bytes, or gives -1. */
int smaps_open_pages(pid_t pid);
/* How much of the whole pages in the range is not resident: never touched, or swapped out. */
int64_t smaps_absent_bytes(int pages_fd, uint64_t start, uint64_t end);

/* Marks all pages as not referenced. The kernel's reclaim goes by the same marks. */
bool smaps_clear_referenced(pid_t pid);
/* From a counter, so it is cheap and stalls nothing. It leaves hugetlb pages out. -1 if there is no memory.
 */
int64_t smaps_estimate_resident_bytes(pid_t pid);
