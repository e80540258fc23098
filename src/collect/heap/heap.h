/* One process's heap, whichever front end hears of its calls. */
#pragma once

#include "collect/collector.h"
#include "collect/heap/protocol.h"
#include "collect/ledger/account.h"

enum heap_kind { HEAP_KIND_MALLOC, HEAP_KIND_MMAP };

struct heap {
    struct ledger_account account;
    int pid;
    int64_t last_call_ns;
    int64_t next_level_ns, level_bytes, level_resident_bytes;
    bool has_own_memory;   /* the shim's is in the process */
    bool has_older_blocks; /* that were never seen */
};

/* `allocator` may be NULL. */
void heap_open(struct heap *heap, const struct collect_context *context, int pid, const char *name,
               const char *allocator, int64_t start_ns);
/* The record may hold anything, but its time must be within the run. `stack` is a row, or 0. The record's own
 * stack and the thread's counts are not read. */
void heap_apply(struct heap *heap, enum heap_record_type type, const struct heap_record *record,
                row_id stack);
/* Says in the recording which front end runs, and how. */
void heap_describe(struct recording *recording, const char *engine, bool is_exact);
