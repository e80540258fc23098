#include "collect/heap/mirror.h"

static struct ledger_site no_site; /* a table's entry needs one */

/* Gives the size, or -1 if there is no such block. One that is younger than `began_ns` is another's. */
static int64_t remove_unsampled(struct heap_mirror *mirror, uint64_t address, int64_t time_ns,
                                int64_t began_ns)
{
    struct ledger *ledger = &mirror->heap.account.ledger;
    struct ledger_block *block = block_table_find(&mirror->unsampled, address);
    if (!block || block->born_ns > began_ns)
        return -1;
    int64_t bytes = block->bytes;
    block_table_remove(&mirror->unsampled, block);
    ledger->totals.frees++;
    ledger_drift(ledger, 0, -bytes, time_ns);
    return bytes;
}

static void add_unsampled(struct heap_mirror *mirror, const struct heap_call *call)
{
    struct ledger *ledger = &mirror->heap.account.ledger;
    int64_t bytes = (int64_t)call->bytes, time_ns = (int64_t)call->time_ns;
    if (block_table_find(&ledger->blocks, call->address))
        ledger_remove(ledger, call->address, time_ns, 0);
    block_table_add(&mirror->unsampled, (struct ledger_block){call->address, bytes, 0, time_ns, &no_site});
    ledger->is_sampled = true;
    ledger->totals.allocations++;
    ledger->totals.allocated_bytes += bytes;
    ledger_drift(ledger, bytes, bytes, time_ns);
}

static void apply_free(struct heap_mirror *mirror, const struct heap_call *call,
                       const struct heap_record *record)
{
    if (remove_unsampled(mirror, call->address, record->time_ns, INT64_MAX) >= 0)
        return;
    if (!(call->flags & CALL_MAY_BE_IDLE) ||
        block_table_find(&mirror->heap.account.ledger.blocks, call->address))
        heap_apply(&mirror->heap, HEAP_FREE, record, 0);
}

/* Another thread may have been given a resize's old address, which has then ended the old block. */
static void apply_allocation(struct heap_mirror *mirror, const struct heap_call *call,
                             struct heap_record *record, row_id stack)
{
    record->old_bytes = 0;
    record->has_moved = call->address != call->old_address;
    if (call->old_address) {
        int64_t old_bytes = remove_unsampled(mirror, call->old_address, record->time_ns, record->began_ns);
        if (old_bytes >= 0 || block_table_find(&mirror->unsampled, call->old_address))
            record->old_address = 0;
        record->old_bytes = old_bytes >= 0 ? (uint64_t)old_bytes : call->bytes;
    }
    remove_unsampled(mirror, call->address, record->time_ns, INT64_MAX);
    bool is_sampled = call->flags & CALL_IS_SAMPLED;
    record->address = is_sampled ? call->address : 0;
    if (call->old_address || is_sampled)
        heap_apply(&mirror->heap, call->old_address ? HEAP_RESIZE : HEAP_ALLOCATE, record, stack);
    if (call->address && !is_sampled)
        add_unsampled(mirror, call);
}

void mirror_apply(struct heap_mirror *mirror, const struct heap_call *call, row_id stack)
{
    struct heap_record record = {.time_ns = (int64_t)call->time_ns,
                                 .address = call->address,
                                 .bytes = call->bytes,
                                 .weight_bytes = call->weight_bytes,
                                 .old_address = call->old_address,
                                 .old_bytes = call->old_bytes,
                                 .began_ns = (int64_t)call->began_ns};
    if (call->shape == SHAPE_FREE)
        apply_free(mirror, call, &record);
    else if (call->shape == SHAPE_MUNMAP)
        heap_apply(&mirror->heap, HEAP_UNMAP, &record, 0);
    else if (call->shape == SHAPE_MMAP || call->shape == SHAPE_MREMAP)
        heap_apply(&mirror->heap, call->shape == SHAPE_MMAP ? HEAP_MAP : HEAP_REMAP, &record, stack);
    else if (call->bytes < UINT64_C(1) << 48)
        apply_allocation(mirror, call, &record, stack);
}

void mirror_release(struct heap_mirror *mirror)
{
    account_release(&mirror->heap.account);
    block_table_release(&mirror->unsampled);
}
