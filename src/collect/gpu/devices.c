/* Each whole GPU's memory over time, how near it is to full, and what it charges a process beyond its ledger.
 */
#include "collect/gpu/state.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/search.h"
#include "recording/query.h"
#include "system/files.h"

#include <string.h>
#include <sys/param.h>

static const double DEFAULT_WARN_AT = 0.8;

void devices_open(struct gpu *gpu)
{
    AUTO_ARRAY struct nvml_device *found = NULL;
    if (!nvml_open(&found))
        gpu->nvml_failure = xstrdup(error_message());
    ARRAY_EACH(device, found)
        arrput(gpu->devices, (struct gpu_device){*device});
}

void devices_close(struct gpu *gpu)
{
    ARRAY_EACH(device, gpu->devices) {
        arrfree(device->charges);
        arrfree(device->history);
    }
    arrfree(gpu->devices);
    free(gpu->nvml_failure);
}

void devices_describe(struct gpu *gpu)
{
    ARRAY_EACH(device, gpu->devices) {
        struct nvml_memory memory = {0};
        nvml_read_memory(&device->nvml, &memory);
        EXECUTE(gpu->context->recording, "INSERT INTO gpu_devices VALUES (?, ?, ?, nullif(?, -1), 0)",
                AS_INTEGER(device - gpu->devices), AS_TEXT(device->nvml.name), AS_INTEGER(memory.total_bytes),
                AS_INTEGER(device->nvml.link_bytes_per_second));
    }
}

static void read_charges(struct gpu_device *device)
{
    arrfree(device->charges);
    device->charges = nvml_read_charges(&device->nvml);
}

static int64_t charge_of(const struct gpu_device *device, int pid)
{
    ARRAY_EACH(charge, device->charges)
        if (charge->pid == pid)
            return MAX(charge->bytes, 0);
    return UNKNOWN;
}

bool device_lists(const struct gpu_device *device, int pid)
{
    return charge_of(device, pid) != UNKNOWN;
}

/* Of another namespace's pids, any may be this process. */
void device_write_others(const struct gpu_device *device, int pid, struct recording *recording,
                         const char *insert, row_id owner)
{
    bool is_listed = device_lists(device, pid);
    ARRAY_EACH(charge, device->charges) {
        AUTO_FREE char *name = system_read("/proc/%d/comm", charge->pid);
        if (charge->pid != pid && charge->bytes > 0 && (is_listed || name))
            EXECUTE(recording, insert, AS_INTEGER(owner), AS_INTEGER(charge->pid), AS_TEXT(name),
                    AS_INTEGER(charge->bytes));
    }
}

static void mark_used(struct gpu *gpu, struct gpu_device *device)
{
    if (!device->is_used)
        EXECUTE(gpu->context->recording, "UPDATE gpu_devices SET is_used = 1 WHERE id = ?",
                AS_INTEGER(device - gpu->devices));
    device->is_used = true;
}

/* By its UUID, or else because the process is on no other. */
static int identify(const struct gpu_memory *memory)
{
    const struct gpu_program *program = memory->program;
    const struct gpu_device *devices = program->gpu->devices;
    int only = -1, count = 0;
    ARRAY_EACH(device, devices) {
        ARRAY_EACH(identity, program->identities)
            if (identity->device == memory->device &&
                !memcmp(identity->uuid, device->nvml.uuid, sizeof identity->uuid))
                return (int)(device - devices);
        if (arrlen(devices) == 1 || charge_of(device, program->pid) != UNKNOWN) {
            only = (int)(device - devices);
            count++;
        }
    }
    return count == 1 ? only : -1;
}

struct gpu_device *devices_find(struct gpu_memory *memory, bool reads)
{
    struct gpu *gpu = memory->program->gpu;
    if (memory->device == GPU_HOST ||
        (memory->nvml_device < 0 && (memory->nvml_device = identify(memory)) < 0))
        return NULL;
    struct gpu_device *device = &gpu->devices[memory->nvml_device];
    mark_used(gpu, device);
    if (reads)
        read_charges(device);
    return device;
}

/* Growth that went on through each of the last five stretches, of at least a quarter second each. A single
 * step up, or a load that has ended, is none. In bytes a second, or 0. */
static double growth_rate(const struct gpu_device *device, int64_t now_ns)
{
    enum { STRETCHES = 5 };
    const struct gpu_reading *history = device->history;
    for (int64_t stretch_ns = NS_PER_S / 4; STRETCHES * stretch_ns <= now_ns - history->time_ns;
         stretch_ns *= 2) {
        int64_t floors[STRETCHES];
        for (int i = 0; i < STRETCHES; i++) {
            int64_t to_ns = now_ns - (STRETCHES - 1 - i) * stretch_ns;
            ptrdiff_t at = FIRST_NOT(each, history, arrlen(history), each->time_ns <= to_ns - stretch_ns) - 1;
            for (floors[i] = INT64_MAX; at < arrlen(history) && history[at].time_ns <= to_ns; at++)
                floors[i] = MIN(floors[i], history[at].used_bytes);
        }
        /* The last stretch must have risen too, or a load that has just ended would pass. */
        int64_t first_rise = floors[1] - floors[0],
                last_rise = arrlast(history).used_bytes - floors[STRETCHES - 1];
        bool has_risen = last_rise > first_rise / 4;
        for (int i = 1; i < STRETCHES; i++)
            has_risen &= floors[i] > floors[i - 1];
        if (has_risen)
            return (double)(floors[STRETCHES - 1] - floors[1]) / (double)((STRETCHES - 2) * stretch_ns) * 1e9;
    }
    return 0;
}

/* Neighbours become one, with the lower use, so the history stays short. */
static void remember_reading(struct gpu_device *device, int64_t now_ns)
{
    enum { HISTORY_MAX = 4096 };
    if (arrlen(device->history) == HISTORY_MAX) {
        for (int i = 0; i < HISTORY_MAX; i += 2)
            device->history[i / 2] =
                (struct gpu_reading){device->history[i].time_ns,
                                     MIN(device->history[i].used_bytes, device->history[i + 1].used_bytes)};
        arrsetlen(device->history, HISTORY_MAX / 2);
    }
    arrput(device->history, ((struct gpu_reading){now_ns, device->memory.used_bytes}));
}

static void judge_pressure(struct gpu *gpu, struct gpu_device *device, int64_t now_ns)
{
    struct recording *recording = gpu->context->recording;
    double warn_at =
        gpu->context->settings->gpu.warn_at > 0 ? gpu->context->settings->gpu.warn_at : DEFAULT_WARN_AT;
    if (!device->is_used || (double)device->memory.used_bytes <= warn_at * (double)device->memory.total_bytes)
        return;
    double rate = growth_rate(device, now_ns);
    bool is_new = !device->was_high || (rate > 0 && !device->was_rising);
    device->was_high = true;
    device->was_rising |= rate > 0;
    /* A rise is news only once, so a pause must not wipe it out before the alert is printed. */
    EXECUTE(recording,
            "INSERT INTO gpu_pressure VALUES (?, ?, ?, ?, nullif(?, 0)) ON CONFLICT DO UPDATE SET "
            "is_new = is_new OR ?3, used_bytes = ?4, "
            "bytes_per_second = coalesce(nullif(?5, 0), iif(is_new, bytes_per_second, NULL))",
            AS_INTEGER(recording_interval(recording)), AS_INTEGER(device - gpu->devices), AS_INTEGER(is_new),
            AS_INTEGER(device->memory.used_bytes), AS_REAL(rate));
}

static void read_device(struct gpu *gpu, struct gpu_device *device)
{
    struct recording *recording = gpu->context->recording;
    int64_t before = device->memory.used_bytes, now_ns = clock_now_ns();
    if (!nvml_read_memory(&device->nvml, &device->memory))
        return;
    ARRAY_EACH(program, gpu->programs)
        if (arrlen(gpu->devices) == 1 || charge_of(device, (*program)->pid) != UNKNOWN)
            mark_used(gpu, device);
    if (!device->history || device->memory.used_bytes != before) {
        remember_reading(device, now_ns);
        EXECUTE(recording, "INSERT INTO gpu_device_levels VALUES (?, ?, ?, ?, ?)",
                AS_INTEGER(recording_interval(recording)), AS_INTEGER(device - gpu->devices),
                AS_INTEGER(now_ns - gpu->context->zero_ns), AS_INTEGER(device->memory.used_bytes),
                AS_INTEGER(device->memory.free_bytes));
    }
    /* A fall is usually the program's end, which says nothing of how things stood. */
    if (device->memory.used_bytes >= before)
        judge_pressure(gpu, device, now_ns);
}

/* The ledger lags a little behind NVML, so only a difference that two readings agree on counts. */
static void compare_with_charge(struct gpu_memory *memory)
{
    const struct gpu_device *device = devices_find(memory, false);
    int64_t charge =
        device && memory->program->hears_calls ? charge_of(device, memory->program->pid) : UNKNOWN;
    int64_t beyond = charge > 0 ? charge - memory_backed_bytes(memory) : UNKNOWN;
    if (beyond >= 0 && memory->last_beyond_bytes >= 0 && llabs(beyond - memory->last_beyond_bytes) <= 2 * MIB)
        memory->beyond_bytes = beyond;
    memory->last_beyond_bytes = beyond;
}

void devices_read(struct gpu *gpu)
{
    ARRAY_EACH(device, gpu->devices)
        read_device(gpu, device);
    int64_t began_ns = clock_now_ns();
    if (!gpu->programs || began_ns < gpu->next_charges_ns)
        return;
    ARRAY_EACH(device, gpu->devices)
        read_charges(device);
    /* This takes the driver's locks, so it gets a hundredth of the time. */
    gpu->next_charges_ns = began_ns + MIN(100 * (clock_now_ns() - began_ns), 2 * NS_PER_S);
    ARRAY_EACH(program, gpu->programs)
        ARRAY_EACH(memory, (*program)->memories) {
            compare_with_charge(*memory);
            tensors_compare_with_device((*memory)->tensors);
        }
}
