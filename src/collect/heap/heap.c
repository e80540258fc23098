#include "collect/heap/heap.h"

#include "base/clock.h"

#include <sys/param.h>
#include <unistd.h>

static const char *const KIND_NAMES[] = {"malloc", "mmap"};
/* No address space is larger, so a damaged record cannot overflow a sum at once. */
static const uint64_t BYTES_MAX = UINT64_C(1) << 48;
/* Programs build tables and trees for seconds, and then free them or go on to use them. */
static const int64_t BUILDING_NS = 30 * NS_PER_S;

void heap_open(struct heap *heap, const struct collect_context *context, int pid, const char *name,
               const char *allocator, int64_t start_ns)
{
    *heap = (struct heap){.pid = pid, .last_call_ns = start_ns, .level_bytes = UNKNOWN};
    account_open(
        &heap->account, context->recording, context->zero_ns,
        &(struct account_title){"heap", KIND_NAMES, UNKNOWN, pid, name, allocator, start_ns, BUILDING_NS});
}

void heap_describe(struct recording *recording, const char *engine, bool is_exact)
{
    recording_set_text(recording, "heap.engine", engine);
    recording_set_integer(recording, "heap.exact", is_exact);
}

static struct allocation allocation_of(struct ledger *ledger, const struct heap_record *record, row_id stack,
                                       enum heap_kind kind)
{
    return (struct allocation){record->address, (int64_t)record->bytes, record->time_ns,
                               ledger_site(ledger, (struct site_key){stack, kind}),
                               (int64_t)record->weight_bytes};
}

static void resize(struct ledger *ledger, const struct heap_record *record, row_id stack)
{
    int64_t old_bytes = record->old_address
                            ? ledger_remove(ledger, record->old_address, record->time_ns, record->began_ns)
                            : (int64_t)record->old_bytes;
    if (!record->address)
        return;
    struct allocation allocation = allocation_of(ledger, record, stack, HEAP_KIND_MALLOC);
    ledger_add(ledger, &allocation);
    ledger_note_resize(&allocation, old_bytes, record->has_moved);
}

static int64_t whole_pages(uint64_t bytes)
{
    return (int64_t)roundup(bytes, (uint64_t)getpagesize());
}

static void change_mappings(struct ledger *ledger, enum heap_record_type type,
                            const struct heap_record *record, row_id stack)
{
    if (record->address >= BYTES_MAX || record->old_address >= BYTES_MAX || !record->bytes)
        return;
    if (type == HEAP_UNMAP) {
        ledger_remove_range(ledger, record->address, whole_pages(record->bytes), record->time_ns,
                            record->began_ns);
        return;
    }
    int64_t old_bytes = type == HEAP_MAP
                            ? UNKNOWN
                            : ledger_remove_range(ledger, record->old_address, whole_pages(record->old_bytes),
                                                  record->time_ns, record->began_ns);
    if (!old_bytes)
        return; /* it is a file's */
    struct allocation allocation = allocation_of(ledger, record, stack, HEAP_KIND_MMAP);
    allocation.bytes = whole_pages(record->bytes);
    allocation.weight_bytes = 0;
    ledger_add_range(ledger, &allocation);
    ledger_note_resize(&allocation, old_bytes, false);
}

void heap_apply(struct heap *heap, enum heap_record_type type, const struct heap_record *record, row_id stack)
{
    struct ledger *ledger = &heap->account.ledger;
    heap->last_call_ns = MAX(heap->last_call_ns, record->time_ns);
    if ((record->bytes | record->old_bytes | record->weight_bytes) >= BYTES_MAX)
        return;
    if (type == HEAP_ALLOCATE) {
        struct allocation allocation = allocation_of(ledger, record, stack, HEAP_KIND_MALLOC);
        ledger_add(ledger, &allocation);
    } else if (type == HEAP_FREE) {
        ledger_remove(ledger, record->address, record->time_ns, 0);
    } else if (type == HEAP_RESIZE) {
        resize(ledger, record, stack);
    } else {
        change_mappings(ledger, type, record, stack);
    }
}
