/* Walks through memory in known patterns, so that what a tool measures can be checked against what must
 * have happened. */
#pragma once

#include "base/table.h"

enum pattern { PATTERN_SEQUENTIAL, PATTERN_STRIDE, PATTERN_RANDOM, PATTERN_CHASE, PATTERN_COUNT };

enum {
    WORKLOAD_WORD_BYTES = 8,  /* what one access loads */
    WORKLOAD_LINK_BYTES = 64, /* one link of the chase: a cache line on most CPUs */
};

struct workload {
    enum pattern pattern;
    int64_t size_bytes;   /* rounded down to whole words, or links */
    int64_t stride_bytes; /* for PATTERN_STRIDE: a multiple of the word */
    int64_t passes;       /* with 0, the memory is only prepared */
    int64_t seed;
    bool write; /* each access also stores to the line that it loaded from */
    bool huge_pages;
};

struct workload_result {
    int64_t size_bytes, accesses;
    int64_t walk_ns;         /* the passes alone, without preparing the memory */
    uint64_t checksum;       /* the sum of what was loaded: at first, the number of the word or link */
    int64_t huge_page_bytes; /* how much of the process's memory is in huge pages; -1 if unknown */
};

extern const struct workload DEFAULT_WORKLOAD;

const char *pattern_name(enum pattern pattern);
/* Fails with ERROR_USAGE. */
bool pattern_from_name(const char *name, enum pattern *pattern);

/* Maps and prepares the memory, walks it, and unmaps it. */
bool workload_run(const struct workload *workload, struct workload_result *result);
/* Null if there were no accesses. */
struct cell workload_access_ns(const struct workload_result *result);
