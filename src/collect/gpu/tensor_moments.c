/* The whole device's account when the tensors are at their peak, and when PyTorch runs out of memory. For the
 * second it also keeps who held the memory, and in which order that was allocated. */
#include "collect/gpu/tensors.h"

#include "base/array.h"
#include "base/clock.h"
#include "recording/query.h"

#include <sys/param.h>

/* Each further failure takes the last one's place, so the one that ended the program is always there. */
enum { FAILURES_MAX = 8 };
static const int64_t REPEAT_NS = 2 * NS_PER_S;

/* Among another namespace's pids, only a lone one is known to be this process. */
static int64_t others_on(const struct gpu_device *device, int pid)
{
    int64_t bytes = 0;
    ARRAY_EACH(charge, device->charges) {
        if (charge->pid != pid && charge->bytes < 0)
            return UNKNOWN;
        bytes += charge->pid == pid ? 0 : charge->bytes;
    }
    return device_lists(device, pid) ? bytes : arrlen(device->charges) == 1 ? 0 : UNKNOWN;
}

/* The ledger lags a little behind NVML, so only what two readings agree on counts. */
void tensors_compare_with_device(struct tensors *tensors)
{
    const struct gpu_device *device = tensors ? devices_find(tensors->memory, false) : NULL;
    int64_t others = device ? others_on(device, tensors->memory->program->pid) : UNKNOWN;
    if (others == UNKNOWN)
        return;
    int64_t overhead = device->memory.used_bytes - others - tensors->level.reserved_bytes;
    if (overhead >= 0 && tensors->last_overhead_bytes >= 0 &&
        llabs(overhead - tensors->last_overhead_bytes) <= 2 * MIB)
        tensors->overhead_bytes = overhead;
    tensors->last_overhead_bytes = overhead;
    tensors->others_bytes = others;
}

void moments_note_peak(struct tensors *tensors, int64_t time_ns)
{
    if (!tensors->peak.time_ns || tensors->level.allocated_bytes > tensors->peak.level.allocated_bytes)
        tensors->peak = (struct tensor_moment){
            tensors->peak.row, 0, time_ns, 0, tensors->level, .others_bytes = tensors->others_bytes};
}

static void write_moment(struct tensors *tensors, struct tensor_moment *moment)
{
    struct recording *recording = tensors->account.recording;
    moment->row = EXECUTE(
        recording,
        "INSERT OR REPLACE INTO tensor_moments VALUES (nullif(?, 0), ?, ?, ?, nullif(?, 0), nullif(?, 0), 1, "
        "0, "
        "?, ?, nullif(?, -1), nullif(?, -1), nullif(?, -1), nullif(?, -1), nullif(?, -1)) RETURNING id",
        AS_INTEGER(moment->row), AS_INTEGER(recording_interval(recording)), AS_INTEGER(tensors->account.row),
        AS_INTEGER(gpu_run_time(tensors->memory->program, moment->time_ns)),
        AS_INTEGER(moment->request_bytes), AS_INTEGER(moment->stack),
        AS_INTEGER(moment->level.allocated_bytes), AS_INTEGER(moment->level.reserved_bytes),
        AS_INTEGER(moment->level.stranded_bytes), AS_INTEGER(moment->overhead_bytes),
        AS_INTEGER(moment->others_bytes), AS_INTEGER(moment->free_bytes), AS_INTEGER(moment->total_bytes));
}

/* What is left of the device beside the reserved bytes, the other processes and `part`. */
static int64_t remainder_of(const struct tensor_moment *moment, int64_t part)
{
    if (moment->total_bytes == UNKNOWN || moment->others_bytes == UNKNOWN || part == UNKNOWN)
        return UNKNOWN;
    return MAX(moment->total_bytes - moment->level.reserved_bytes - moment->others_bytes - part, 0);
}

static void add_holding_sites(struct tensors *tensors, row_id moment)
{
    struct ledger_account *account = &tensors->account;
    struct {
        struct ledger_site *key;
        int64_t value;
    } *pinned = NULL;
    ARRAY_EACH(block, account->ledger.blocks.entries) {
        if (!block->site)
            continue;
        int64_t bytes =
            hmget(pinned, block->site) +
            occupancy_pinned_bytes(&tensors->segments, block->address, block->address + block->bytes);
        hmput(pinned, block->site, bytes);
    }
    for (ptrdiff_t i = 0; i < hmlen(pinned); i++) {
        struct ledger_site *site = pinned[i].key;
        EXECUTE(account->recording, "INSERT INTO tensor_holders VALUES (?, ?, NULL, NULL, ?, ?, ?, ?)",
                AS_INTEGER(moment), AS_INTEGER(account_site_row(account, site)), AS_INTEGER(site->live_bytes),
                AS_INTEGER((int64_t)site->live_blocks),
                tensors->level.stranded_bytes == UNKNOWN ? AS_NULL : AS_INTEGER(pinned[i].value),
                AS_INTEGER(ledger_find_leak(&account->ledger, site, &(struct leak){0})));
    }
    hmfree(pinned);
}

static void add_history(struct tensors *tensors, row_id moment)
{
    struct ledger_account *account = &tensors->account;
    int64_t end = account->ledger.totals.allocations;
    for (int64_t number = MAX(end - TENSOR_HISTORY, 0); number < end; number++) {
        const struct past_tensor *past = &tensors->history[number % TENSOR_HISTORY];
        const struct ledger_block *block = block_table_find(&account->ledger.blocks, past->address);
        EXECUTE(account->recording, "INSERT INTO tensor_history VALUES (?, ?, ?, ?)", AS_INTEGER(moment),
                AS_INTEGER(number), AS_INTEGER(account_site_row(account, past->site)),
                AS_INTEGER(block && block->tag == (uint32_t)number ? block->bytes : 0));
    }
}

static void write_aftermath(struct tensors *tensors, int repeats)
{
    EXECUTE(tensors->account.recording,
            "UPDATE tensor_moments SET later_allocations = ?, count = count + ? WHERE id = ?",
            AS_INTEGER(tensors->account.ledger.totals.allocations - tensors->allocations_at_failure),
            AS_INTEGER(repeats), AS_INTEGER(tensors->failure.row));
}

/* An earlier failure's row gets its last word here. Gives a row to use again, or 0. */
static row_id close_failure(struct tensors *tensors)
{
    struct recording *recording = tensors->account.recording;
    write_aftermath(tensors, 0);
    if (tensors->failure_count++ < FAILURES_MAX)
        return 0;
    EXECUTE(recording, "DELETE FROM tensor_holders WHERE moment_id = ?", AS_INTEGER(tensors->failure.row));
    EXECUTE(recording, "DELETE FROM tensor_history WHERE moment_id = ?", AS_INTEGER(tensors->failure.row));
    recording_add_note(recording,
                       "PyTorch ran out of memory more than %d times; the first and the last are kept.",
                       FAILURES_MAX);
    return tensors->failure.row;
}

void moments_add_failure(struct tensors *tensors, const struct gpu_tensor *request, row_id stack)
{
    struct tensor_moment *failure = &tensors->failure;
    bool is_same = failure->row && failure->stack == stack && failure->request_bytes == request->bytes &&
                   request->time_ns - failure->time_ns < REPEAT_NS;
    row_id row = is_same ? failure->row : close_failure(tensors);
    tensors->allocations_at_failure = tensors->account.ledger.totals.allocations;
    if (is_same) {
        failure->time_ns = request->time_ns;
        write_aftermath(tensors, 1);
        return;
    }
    const struct gpu_device *device = devices_find(tensors->memory, true);
    struct nvml_memory memory = {UNKNOWN, UNKNOWN};
    if (device)
        nvml_read_memory(&device->nvml, &memory);
    /* Through uprobes the reading is late, and the program may have let go of what made the driver refuse. */
    if (request->time_ns - tensors->memory->failure.time_ns < REPEAT_NS &&
        memory.free_bytes > tensors->memory->failure.bytes + request->bytes)
        memory.free_bytes = UNKNOWN;
    *failure = (struct tensor_moment){
        row,
        stack,
        request->time_ns,
        request->bytes,
        tensors->level,
        .others_bytes = device ? others_on(device, tensors->memory->program->pid) : UNKNOWN,
        .free_bytes = request->free_bytes >= 0 ? request->free_bytes : memory.free_bytes,
        .total_bytes = memory.total_bytes};
    failure->overhead_bytes = remainder_of(failure, failure->free_bytes);
    write_moment(tensors, failure);
    add_holding_sites(tensors, failure->row);
    add_history(tensors, failure->row);
    if (device && failure->others_bytes > 0)
        device_write_others(device, tensors->memory->program->pid, tensors->account.recording,
                            "INSERT INTO tensor_holders VALUES (?, NULL, ?, ?, ?, NULL, NULL, 0)",
                            failure->row);
}

void moments_write(struct tensors *tensors)
{
    struct tensor_moment *peak = &tensors->peak;
    const struct gpu_device *device = devices_find(tensors->memory, false);
    write_aftermath(tensors, 0);
    if (!peak->time_ns)
        return;
    peak->total_bytes = device && device->memory.total_bytes ? device->memory.total_bytes : UNKNOWN;
    peak->others_bytes = peak->others_bytes == UNKNOWN ? tensors->others_bytes : peak->others_bytes;
    peak->overhead_bytes = tensors->overhead_bytes;
    peak->free_bytes = remainder_of(peak, peak->overhead_bytes);
    write_moment(tensors, peak);
}
