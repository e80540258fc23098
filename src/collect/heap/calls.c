/* The heap of any target, through uprobes on its allocator. */
#include "base/array.h"
#include "base/clock.h"
#include "collect/heap/allocators.h"
#include "collect/heap/levels.h"
#include "collect/heap/mirror.h"
#include "collect/maps/maps.h"
#include "collect/probes/object.h"
#include "collect/probes/probes.h"
#include "system/process.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A process, since its last exec. */
struct watched {
    uint64_t key;
    int pid;
    char name[COMM_BYTES];
    int64_t start_ns;
    struct module *allocator;
    bool saw_all, was_there;    /* the second: at the run's start */
    struct heap_mirror *mirror; /* from its first call on */
};

struct heap_calls {
    struct collect_context *context;
    struct watched *processes; /* map */
    struct {
        struct module *key;
        enum allocator_rank value;
    } * allocators;
    struct level_budget budget;
    uint64_t calls, lost_stacks;
    bool has_procfs, has_lost_stacks, has_older_blocks;
};

static void *create(struct collect_context *context)
{
    struct heap_calls *heaps = NEW(heaps);
    *heaps = (struct heap_calls){context, .has_procfs = procfs_is_ours()};
    return heaps;
}

static void release_mirror(struct watched *process)
{
    if (process->mirror)
        mirror_release(process->mirror);
    free(TAKE(process->mirror));
}

static void destroy(void *self)
{
    struct heap_calls *heaps = self;
    for (ptrdiff_t i = 0; i < hmlen(heaps->processes); i++)
        release_mirror(&heaps->processes[i]);
    hmfree(heaps->processes);
    hmfree(heaps->allocators);
    free(heaps);
}

static void choose(void *self, struct module *file, struct uprobe_function *found, int count)
{
    struct heap_calls *heaps = self;
    enum allocator_rank rank = allocator_choose(found, count);
    const char *obstacle = allocator_obstacle(file);
    if (rank)
        hmput(heaps->allocators, file, rank);
    if (obstacle)
        recording_add_note(heaps->context->recording, "%s %s.", module_path(file), obstacle);
}

static void note_file(struct heap_calls *heaps, struct watched *process, struct module *file)
{
    enum allocator_rank rank = hmget(heaps->allocators, file);
    if (rank > hmget(heaps->allocators, process->allocator))
        process->allocator = file;
    process->saw_all = uprobes_saw_all(heaps->context->uprobes, process->key);
    if (process->mirror)
        process->mirror->heap.has_older_blocks = !process->saw_all;
}

static struct heap_mirror *mirror_of(struct heap_calls *heaps, struct watched *process)
{
    if (!process->mirror) {
        struct heap *heap = &(process->mirror = NEW(process->mirror))->heap;
        heap_open(heap, heaps->context, process->pid, process->name,
                  process->allocator ? basename(module_path(process->allocator)) : NULL, process->start_ns);
        heap->has_older_blocks = !process->saw_all;
        heaps->has_older_blocks |= process->was_there;
    }
    return process->mirror;
}

/* No calls are worth a row of zeros only where they would have been seen. */
static bool deserves_row(const struct heap_calls *heaps, const struct watched *process)
{
    return process->mirror || (process->allocator && (process->saw_all || process->was_there) &&
                               heaps->context->target->kind != TARGET_SYSTEM);
}

static void end_heap(struct heap_calls *heaps, struct watched *process, int64_t end_ns)
{
    if (deserves_row(heaps, process))
        account_end(&mirror_of(heaps, process)->heap.account, end_ns);
    release_mirror(process);
}

static void add_process(struct heap_calls *heaps, const struct task_record *record)
{
    struct watched process = {record->process, record->pid,
                              .start_ns = MAX((int64_t)record->time_ns, heaps->context->zero_ns),
                              .was_there = record->event == TASK_SEEN};
    memcpy(process.name, record->process_name, COMM_BYTES - 1);
    AUTO_ARRAY struct module **files = maps_modules(heaps->context->maps, process.key);
    ARRAY_EACH(file, files)
        note_file(heaps, &process, *file);
    hmputs(heaps->processes, process);
}

static void take_task(void *self, const void *data, size_t size)
{
    struct heap_calls *heaps = self;
    const struct task_record *record = data;
    struct watched *process = hmgetp_null(heaps->processes, record->process);
    if (!process && record->event <= TASK_JOIN && record->pid != getpid()) {
        add_process(heaps, record);
    } else if (process && record->event == TASK_PROCESS_RENAME) {
        memcpy(process->name, record->name, COMM_BYTES - 1);
    } else if (process && record->event == TASK_EXEC) {
        process->allocator = NULL;
        end_heap(heaps, process, (int64_t)record->time_ns);
        process->start_ns = (int64_t)record->time_ns;
        process->was_there = false;
    } else if (process && record->event == TASK_EXIT && !record->live_threads) {
        end_heap(heaps, process, (int64_t)record->time_ns);
        hmdel(heaps->processes, record->process);
    }
}

static void take_change(void *self, const void *data, size_t size)
{
    struct heap_calls *heaps = self;
    const struct map_record *record = data;
    struct watched *process =
        record->traits & TRAIT_CODE ? hmgetp_null(heaps->processes, record->process) : NULL;
    if (process)
        note_file(heaps, process, maps_module_at(heaps->context->maps, record->process, record->start));
}

/* What an allocator's library maps is counted as its blocks. */
static bool is_allocators_mapping(struct heap_calls *heaps, const struct heap_call *call)
{
    if (call->shape != SHAPE_MMAP)
        return false;
    struct module *caller = maps_module_at(heaps->context->maps, call->process, call->return_address);
    return hmget(heaps->allocators, caller) && strstr(basename(module_path(caller)), ".so");
}

static void take_call(void *self, const void *data, size_t size)
{
    struct heap_calls *heaps = self;
    struct heap_call call = {0};
    memcpy(&call, data, MIN(size, sizeof call));
    uint64_t key = call.process;
    struct watched *process = hmgetp_null(heaps->processes, key);
    heaps->calls++;
    if (!process || is_allocators_mapping(heaps, &call))
        return;
    row_id stack = call.site ? maps_stack_at(heaps->context->maps, call.site) : 0;
    heaps->lost_stacks += call.flags & CALL_IS_SAMPLED && !stack;
    mirror_apply(mirror_of(heaps, process), &call, stack);
}

static bool configure(void *self)
{
    struct heap_calls *heaps = self;
    struct collect_context *context = heaps->context;
    struct probes_bpf *object = probes_object(context->probes);
    probes_enable(context->probes, "heap_");
    probes_size_hash(context->probes, object->maps.heap_threads, context->settings->max_threads);
    probes_on_record(context->probes, RECORD_TASK, take_task, heaps);
    probes_on_record(context->probes, RECORD_MAP, take_change, heaps);
    probes_on_record(context->probes, RECORD_HEAP_CALL, take_call, heaps);
    object->rodata->heap_is_exact = context->settings->exact_heap;
    uprobes_add_client(context->uprobes,
                       &(struct uprobe_client){ALLOCATOR_FUNCTIONS, ALLOCATOR_FUNCTION_COUNT,
                                               &object->progs.heap_enter, &object->progs.heap_leave,
                                               .choose = choose, .data = heaps});
    return true;
}

static bool start(void *self)
{
    const struct collect_context *context = ((struct heap_calls *)self)->context;
    heap_describe(context->recording, "uprobes", context->settings->exact_heap);
    return true;
}

static bool poll_levels(void *self)
{
    struct heap_calls *heaps = self;
    for (ptrdiff_t i = 0; heaps->has_procfs && i < hmlen(heaps->processes); i++)
        if (heaps->processes[i].mirror)
            levels_poll(&heaps->processes[i].mirror->heap, &heaps->budget);
    return true;
}

static void add_notes(const struct heap_calls *heaps)
{
    struct recording *recording = heaps->context->recording;
    recording_add_note(
        recording,
        "Uprobes add microseconds to each call of the allocator, typically 1 to 5, and there were "
        "%s calls. Times and lifetimes include that.",
        format_quantity((double)heaps->calls, UNIT_COUNT).text);
    if (heaps->has_older_blocks)
        recording_add_note(recording,
                           "Blocks from before memgazer attached are not seen: live and peak bytes "
                           "are on top of them, and their frees count apart, as unknown.");
    if (heaps->has_lost_stacks)
        recording_add_note(recording,
                           "Stacks came faster than memgazer could unwind them. Those blocks are in "
                           "the totals, and under a site with no stack.");
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    struct heap_calls *heaps = self;
    if (last)
        uprobes_stop(heaps->context->uprobes);
    probes_dispatch(heaps->context->probes);
    return true;
}

/* Only now is it sure that no heap will end in this interval, and be written a second time. */
static bool write_heaps(void *self, bool last)
{
    struct heap_calls *heaps = self;
    for (ptrdiff_t i = 0; i < hmlen(heaps->processes); i++)
        if (deserves_row(heaps, &heaps->processes[i]))
            account_write(&mirror_of(heaps, &heaps->processes[i])->heap.account, clock_now_ns());
    recording_add_lost(heaps->context->recording, "stacks", heaps->lost_stacks);
    heaps->has_lost_stacks |= heaps->lost_stacks > 0;
    heaps->lost_stacks = 0;
    if (last)
        add_notes(heaps);
    return true;
}

const struct collector HEAP_UPROBES_COLLECTOR = {
    .name = "heap",
    .uses_bpf = true,
    .has_alerts = true,
    .create = create,
    .configure = configure,
    .start = start,
    .poll = poll_levels,
    .end_interval = end_interval,
    .complete_interval = write_heaps,
    .destroy = destroy,
};
