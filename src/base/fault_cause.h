/* Why a page fault happened. */
#pragma once

enum fault_cause {
    CAUSE_FIRST_TOUCH,
    CAUSE_HUGE_PAGE,
    CAUSE_COPY_ON_WRITE,
    CAUSE_FILE_CACHED,
    CAUSE_FILE_READ,
    CAUSE_SWAP_IN,
    CAUSE_NUMA_HINT,
    CAUSE_OTHER,
    CAUSE_COUNT,
};

/* As recordings and JSON have it. */
static inline const char *cause_name(enum fault_cause cause)
{
    static const char *const names[CAUSE_COUNT] = {"first_touch", "huge_page", "copy_on_write", "file_cached",
                                                   "file_read",   "swap_in",   "numa_hint",     "other"};
    return names[cause];
}
