/* Allocations that the device had no room for, and who held its memory then. */
#include "collect/gpu/state.h"

#include "base/array.h"
#include "base/clock.h"
#include "recording/query.h"

enum { HOLDING_SITES = 5, FAILURES_MAX = 200 };
/* An allocator that fails empties its cache, or asks for a little less, and tries again. */
static const int64_t RETRY_NS = 2 * NS_PER_S;

static int by_live_bytes(const void *first, const void *second)
{
    int64_t a = (*(struct ledger_site *const *)first)->live_bytes,
            b = (*(struct ledger_site *const *)second)->live_bytes;
    return (a < b) - (a > b);
}

static void add_holding_sites(struct gpu_memory *memory, row_id failure)
{
    struct ledger_account *account = &memory->account;
    AUTO_ARRAY struct ledger_site **sites = NULL;
    for (ptrdiff_t i = 0; i < hmlen(memory->costs); i++)
        if (memory->costs[i].key->live_bytes)
            arrput(sites, memory->costs[i].key);
    if (sites)
        qsort(sites, arrlenu(sites), sizeof(struct ledger_site *), by_live_bytes);
    for (ptrdiff_t i = 0; i < arrlen(sites) && i < HOLDING_SITES; i++)
        EXECUTE(account->recording, "INSERT INTO gpu_holders VALUES (?, ?, ?, ?, ?)", AS_INTEGER(failure),
                AS_INTEGER(account_site_row(account, sites[i])), AS_INTEGER(memory->program->pid),
                AS_TEXT(memory->program->name), AS_INTEGER(sites[i]->live_bytes));
}

void failures_add(struct gpu_memory *memory, const struct gpu_call *call, struct site_key key, int64_t bytes)
{
    struct recording *recording = memory->account.recording;
    struct last_failure *last = &memory->failure;
    bool is_same = last->row && last->stack == key.stack && call->ended_ns - last->time_ns < RETRY_NS;
    *last = (struct last_failure){last->row, key.stack, call->ended_ns, bytes, call->tid};
    if (is_same || memory->failure_count >= FAILURES_MAX) {
        EXECUTE(recording, "UPDATE gpu_failures SET count = count + 1, was_overcome = 0 WHERE id = ?",
                AS_INTEGER(last->row));
        return;
    }
    memory->failure_count++;
    last->row = EXECUTE(
        recording,
        "INSERT INTO gpu_failures VALUES (NULL, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, 1, 0) RETURNING id",
        AS_INTEGER(recording_interval(recording)), AS_INTEGER(memory->account.row),
        AS_INTEGER(gpu_run_time(memory->program, call->ended_ns)), AS_INTEGER(key.stack),
        AS_TEXT(GPU_KIND_NAMES[key.kind]), AS_INTEGER(bytes), AS_INTEGER(memory->account.ledger.live_bytes),
        call->flags & GPU_HAS_FREE_BYTES && memory->device != GPU_HOST ? AS_INTEGER(call->free_bytes)
                                                                       : AS_NULL);
    add_holding_sites(memory, last->row);
    const struct gpu_device *device = devices_find(memory, true);
    if (device)
        device_write_others(device, memory->program->pid, recording,
                            "INSERT INTO gpu_holders VALUES (?, NULL, ?, ?, ?)", last->row);
}

void failures_note_success(struct gpu_memory *memory, const struct gpu_call *call, int64_t bytes)
{
    struct last_failure *last = &memory->failure;
    if (!last->bytes || last->tid != call->tid)
        return;
    if (call->began_ns - last->time_ns < RETRY_NS && bytes >= last->bytes / 4 * 3)
        EXECUTE(memory->account.recording, "UPDATE gpu_failures SET was_overcome = 1 WHERE id = ?",
                AS_INTEGER(last->row));
    last->bytes = 0;
}
