#include "collect/heap/levels.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/search.h"
#include "recording/query.h"
#include "system/smaps.h"

#include <string.h>
#include <sys/param.h>

static const int64_t LEAST_PERIOD_NS = 10 * NS_PER_MS, MOST_PERIOD_NS = NS_PER_S;
static const int64_t SAVINGS_NS = 5 * NS_PER_MS;
static const int64_t LARGE_BYTES = 16 * KIB; /* a smaller block shares most of its pages */
static const int64_t VAST_BYTES = 4 * GIB;   /* its page map would take too long */
enum { PERIODS_PER_AGE = 100, REST_RATIO = 25, LEAST_PAGE_BYTES = 4096 };

struct gap {
    int64_t resident_bytes, untouched_bytes, held_bytes, other_bytes;
};

static ptrdiff_t find_entry(const struct smaps_entry *entries, uint64_t address)
{
    return FIRST_NOT(each, entries, arrlen(entries), each->end <= address);
}

/* Marks the mappings that the block is in, and returns its untouched bytes. */
static int64_t survey_block(const struct ledger_block *block, const struct smaps_entry *entries,
                            bool *has_blocks, int pages_fd)
{
    uint64_t end = block->address + MAX(block->bytes, 1);
    int64_t untouched = 0;
    for (ptrdiff_t i = find_entry(entries, block->address); i < arrlen(entries) && entries[i].start < end;
         i++) {
        uint64_t from = MAX(block->address, entries[i].start), to = MIN(end, entries[i].end);
        has_blocks[i] = true;
        if ((int64_t)(to - from) >= VAST_BYTES)
            untouched += MAX((int64_t)(to - from) - entries[i].resident_bytes, 0);
        else if (block->bytes >= LARGE_BYTES)
            untouched += smaps_absent_bytes(pages_fd, from, to);
    }
    return block->weight_bytes > block->bytes && untouched ? untouched * block->weight_bytes / block->bytes
                                                           : untouched;
}

static bool is_memgazers(const struct heap *heap, const struct smaps_entry *entry)
{
    return heap->has_own_memory && (entry->is_wiped_on_fork || strstr(entry->name, CHANNEL_RING_NAME));
}

static bool read_gap(const struct heap *heap, struct gap *gap)
{
    const struct ledger *ledger = &heap->account.ledger;
    AUTO_SMAPS struct smaps_entry *entries = smaps_read(heap->pid);
    AUTO_CLOSE int pages_fd = smaps_open_pages(heap->pid);
    if (!entries || pages_fd < 0)
        return false;
    AUTO_FREE bool *has_blocks = xcalloc(arrlenu(entries), sizeof *has_blocks);
    *gap = (struct gap){0};
    uint64_t last_page = 0;
    ARRAY_EACH(block, ledger->blocks.entries) {
        uint64_t page = block->address / LEAST_PAGE_BYTES;
        if (block->site && (block->bytes >= LARGE_BYTES || page != last_page))
            gap->untouched_bytes += survey_block(block, entries, has_blocks, pages_fd);
        last_page = block->site ? page : last_page;
    }
    ARRAY_EACH(range, ledger->ranges)
        gap->untouched_bytes += survey_block(range, entries, has_blocks, pages_fd);
    for (ptrdiff_t i = 0; i < arrlen(entries); i++) {
        if (is_memgazers(heap, &entries[i]))
            continue;
        gap->resident_bytes += entries[i].resident_bytes;
        if (!has_blocks[i] && strcmp(entries[i].name, "[heap]") != 0)
            gap->other_bytes += entries[i].resident_bytes;
    }
    /* What is live beyond the heap's resident bytes is in small blocks that are untouched too. */
    int64_t live_bytes = MAX(ledger->live_bytes, 0), heap_bytes = gap->resident_bytes - gap->other_bytes;
    gap->untouched_bytes = MIN(MAX(gap->untouched_bytes, live_bytes - heap_bytes), live_bytes);
    gap->held_bytes = heap_bytes - (live_bytes - gap->untouched_bytes);
    if (heap->has_older_blocks)
        gap->held_bytes = gap->other_bytes = UNKNOWN;
    return true;
}

static bool is_near(int64_t bytes, int64_t earlier)
{
    return llabs(bytes - earlier) <= MAX(earlier / 64, 64 * KIB);
}

void levels_poll(struct heap *heap, struct level_budget *budget)
{
    const struct ledger_account *account = &heap->account;
    int64_t now_ns = clock_now_ns(), age_ns = now_ns - account->ledger.start_ns;
    int64_t credit_ns = (now_ns - account->zero_ns) / REST_RATIO + SAVINGS_NS - budget->spent_ns;
    if (now_ns < heap->next_level_ns || age_ns < LEAST_PERIOD_NS)
        return;
    heap->next_level_ns = now_ns + MIN(MAX(age_ns / PERIODS_PER_AGE, LEAST_PERIOD_NS), MOST_PERIOD_NS);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
            live_bytes = MAX(account->ledger.live_bytes, 0);
    int64_t resident_bytes =
        credit_ns > 0 ? smaps_estimate_resident_bytes(heap->pid) : heap->level_resident_bytes;
    if (heap->level_bytes != UNKNOWN && is_near(live_bytes, heap->level_bytes) &&
        is_near(resident_bytes, heap->level_resident_bytes))
        return;
    struct gap gap = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    if (credit_ns > 0 && !read_gap(heap, &gap) && resident_bytes < 0)
        return; /* it has ended */
    /* Credit that went unused does not pile up. */
    budget->spent_ns +=
        clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns + MAX(credit_ns - 10 * SAVINGS_NS, 0);
    heap->level_bytes = live_bytes;
    heap->level_resident_bytes = credit_ns > 0 ? resident_bytes : 0;
    EXECUTE(account->recording,
            "INSERT INTO heap_levels VALUES (?, ?, ?, ?, nullif(?, -1), nullif(?, -1), nullif(?, -1), "
            "nullif(?, -1))",
            AS_INTEGER(recording_interval(account->recording)), AS_INTEGER(account->row),
            AS_INTEGER(now_ns - account->zero_ns), AS_INTEGER(live_bytes), AS_INTEGER(gap.resident_bytes),
            AS_INTEGER(gap.untouched_bytes), AS_INTEGER(gap.held_bytes), AS_INTEGER(gap.other_bytes));
}
