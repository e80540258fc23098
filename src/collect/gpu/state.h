/* What the files of this folder share. */
#pragma once

#include "collect/gpu/counter_protocol.h"
#include "collect/gpu/gpu.h"
#include "collect/ledger/account.h"
#include "model/overlap.h"
#include "system/nvml.h"

enum gpu_kind {
    GPU_KIND_DEVICE,
    GPU_KIND_PITCHED,
    GPU_KIND_ARRAY,
    GPU_KIND_MANAGED,
    GPU_KIND_POOL,
    GPU_KIND_VIRTUAL,
    GPU_KIND_PINNED,
    GPU_KIND_REGISTERED,
};
extern const char *const GPU_KIND_NAMES[];

enum { GPU_HOST = -2 }; /* in place of a device */

/* The driver packs blocks of up to 1 MiB, and gives larger ones whole granules. */
enum { GPU_PACKED_BYTES = MIB, GPU_PACKING_STEP_BYTES = 512, GPU_GRANULE_BYTES = 2 * MIB };

/* What happens this close to the exit is only part of it. */
#define GPU_TEARDOWN_NS (2 * NS_PER_S)

/* One GPU, as NVML has it. Its row's id is its place in the array. */
struct gpu_device {
    struct nvml_device nvml;
    struct nvml_memory memory;   /* as last read */
    struct nvml_charge *charges; /* array, likewise */
    struct gpu_reading {
        int64_t time_ns, used_bytes;
    } * history; /* array: each holds until the next */
    bool is_used, was_high, was_rising;
};

struct gpu {
    struct collect_context *context;
    enum gpu_front_end front_end;
    int64_t period_ns, next_reading_ns, next_charges_ns;
    struct gpu_device *devices;    /* array */
    char *nvml_failure;            /* or NULL */
    struct gpu_program **programs; /* array */
    struct {
        char *key;
        row_id value;
    } * kernels;
    int64_t program_count, span_count;
    bool may_have_worked; /* any program that has ended */
};

struct site_cost {
    struct ledger_site *key;
    int64_t call_ns, wasted_bytes;         /* in this interval; now */
    int64_t most_wasted_bytes, used_bytes; /* the second at the time of the first */
    int64_t shown_bytes;                   /* on the timeline */
};

struct ended_context {
    uint32_t tag;
    int64_t time_ns;
};

/* One program's memory on one device, or its pinned memory. Blocks with addresses are the ledger's ranges;
 * arrays and handles are its blocks. A block's tag is its context's, or 0 if it outlives contexts. */
struct gpu_memory {
    struct ledger_account account;
    struct gpu_program *program;
    int device;                           /* the program's number for it, GPU_NO_DEVICE or GPU_HOST */
    int nvml_device;                      /* a place in the gpu's devices, or -1 */
    struct site_cost *costs;              /* hash map */
    struct ended_context *ended_contexts; /* array: those whose blocks are still in the ledger */
    int64_t period_end_ns, high_bytes;
    bool has_changed; /* in this period */
    int64_t unfreed_blocks, unfreed_bytes, listed_blocks;
    struct {
        uint64_t key;
        int64_t value;
    } * pools;
    int64_t pool_peak_bytes, beyond_bytes, last_beyond_bytes;
    struct last_failure {
        row_id row, stack;
        int64_t time_ns, bytes;
        uint32_t tid;
    } failure;
    int failure_count;
    struct gpu_layout *layout; /* or NULL */
    struct tensors *tensors;   /* likewise */
};

/* As the columns of gpu_copies. */
struct copy_tally {
    int64_t count, bytes, call_ns, small_count, small_ns, blocking_count, blocking_ns, reused_count;
    int64_t same_count, same_bytes, checked_count, changed_count;
    int64_t timed_bytes, timed_ns, peak_bytes_per_second, judged_ns, beside_kernels_ns, beside_copies_ns,
        lone_count, lone_ns;
};

enum copy_memory { COPY_ON_DEVICE, COPY_PAGEABLE, COPY_PINNED, COPY_MIGRATION, COPY_UNKNOWN };

struct copy_key {
    row_id stack;
    int16_t device, direction;
    int32_t memory;
};

struct gpu_program {
    struct gpu *gpu;
    row_id row;
    int pid;
    char *name;
    int64_t start_ns, first_ns, last_ns;
    bool is_attached, hears_calls, keeps_pools, uses_managed;
    struct gpu_device_identity *identities; /* array */
    struct gpu_memory **memories;           /* array */
    struct contexts *contexts;
    struct virtual_memory *virtual;
    struct copies *copies;
    struct work *work;
    int reading_count;
};

static inline struct recording *gpu_recording(const struct gpu_program *program)
{
    return program->gpu->context->recording;
}

static inline int64_t gpu_run_time(const struct gpu_program *program, int64_t time_ns)
{
    return time_ns - program->gpu->context->zero_ns;
}

/* contexts.c */
void contexts_free(struct contexts *contexts);
/* Fills in the call's context and device. False if that was all there is to do, or the call only went into a
 * graph. */
bool contexts_take_call(struct gpu_program *program, struct gpu_call *call);
/* A context that takes the handle of one that has ended has another. 0 for an unknown one. */
uint32_t contexts_tag(struct gpu_program *program, const struct gpu_call *call);

/* memory.c */
struct gpu_memory *memory_of(struct gpu_program *program, int device);
void memory_free(struct gpu_memory *memory);
void memory_add(struct gpu_memory *memory, const struct gpu_call *call, struct site_key key, int64_t bytes,
                uint32_t tag);
/* False if no such block starts there. */
bool memory_remove(struct gpu_memory *memory, const struct gpu_call *call, uint64_t address, bool is_handle);
void memory_end_context(struct gpu_memory *memory, struct ended_context context);
/* What the device holds for the ledger's blocks, with rounding and pools, and without managed memory. */
int64_t memory_backed_bytes(struct gpu_memory *memory);
void memory_write(struct gpu_memory *memory);
void memory_end(struct gpu_memory *memory, int64_t end_ns);

/* memory_calls.c */
void virtual_memory_free(struct virtual_memory *virtual);
void memory_take_call(struct gpu_program *program, const struct gpu_call *call, row_id stack);
/* The memory that has the address: a device's, pinned, or NULL. */
const struct gpu_memory *memory_at(const struct gpu_program *program, uint64_t address);
/* The block or the mapping that has the address; zeros if there is none. */
struct gpu_backing {
    uint64_t start, end;
} memory_backing(const struct gpu_memory *memory, uint64_t address);

/* tensors.c and tensor_moments.c. Each takes NULL. */
void tensors_free(struct tensors *tensors);
/* The driver has these addresses back. */
void tensors_give_back(struct gpu_program *program, uint64_t start, uint64_t end, int64_t time_ns);
/* After each reading of the device's processes. */
void tensors_compare_with_device(struct tensors *tensors);
void tensors_write(struct tensors *tensors);
void tensors_end(struct tensors *tensors, int64_t end_ns);

/* layout.c */
enum gpu_layout_change { LAYOUT_ALLOCATION, LAYOUT_REFUSAL, LAYOUT_FREE };
void gpu_layout_free(struct gpu_layout *layout);
/* Call it while the ledger is still as it was. */
void gpu_layout_before(struct gpu_memory *memory, enum gpu_layout_change change, int64_t kind, int64_t bytes,
                       int64_t time_ns);
void gpu_layout_write(struct gpu_memory *memory, bool has_exited);

/* failures.c */
void failures_add(struct gpu_memory *memory, const struct gpu_call *call, struct site_key key, int64_t bytes);
void failures_note_success(struct gpu_memory *memory, const struct gpu_call *call, int64_t bytes);

/* copies.c */
void copies_free(struct copies *copies);
void copies_take_call(struct gpu_program *program, const struct gpu_call *call, row_id stack);
/* Counts it unless its call has. */
void copies_take_work(struct gpu_program *program, const struct gpu_work *work);
/* It holds until the next call of any of these. */
struct copy_tally *copies_tally(struct gpu_program *program, struct copy_key key);
void copies_write(struct gpu_program *program);
extern const char *const GPU_DIRECTION_NAMES[GPU_DIRECTIONS];

/* work.c */
void work_free(struct work *work);
/* `may_judge` if the kernels that ran beside it are known. */
void work_add_copy(struct gpu_program *program, const struct gpu_work *copy, struct copy_key key,
                   bool may_judge);
/* For a launch whose place in time is not known. */
void work_time_launch(struct gpu_program *program, row_id kernel, int64_t ns);
void work_write(struct gpu_program *program, bool is_last);

/* readings.c. The record may hold anything. */
void readings_take(struct gpu_program *program, row_id kernel, const void *record, size_t bytes);

/* devices.c */
void devices_open(struct gpu *gpu);
void devices_close(struct gpu *gpu);
void devices_describe(struct gpu *gpu);
void devices_read(struct gpu *gpu);
/* The GPU that the memory is on, read afresh if asked; NULL if that is not known. */
struct gpu_device *devices_find(struct gpu_memory *memory, bool reads);
/* Where NVML does not list a process that uses the device, its pids are another namespace's. */
bool device_lists(const struct gpu_device *device, int pid);
/* Runs `insert` for each process but `pid` that holds memory, with `owner`, and its pid, name and bytes. */
void device_write_others(const struct gpu_device *device, int pid, struct recording *recording,
                         const char *insert, row_id owner);
