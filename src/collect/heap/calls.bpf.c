/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tells of each call to the allocator. A free is told at its entry and an allocation at its return, so that
 * the records of one address are in order whichever threads use it. */
#include "collect/heap/calls.h"
#include "collect/probes/mman.bpf.h"
#include "collect/uprobes/uprobes.bpf.h"

enum {
    SAMPLES_PER_CPU = 32768, /* the interval is the bytes so far over this */
    INTERVAL_MOST = 64 << 10,
};

struct open_call {
    struct uprobe_frame frame; /* its sp is 0 if there is none */
    __u64 function, first_argument;
    bool has_jumped;
    struct heap_call call;
};

/* What a function of the malloc family calls is a part of it. With new it is the other way round: the
 * standard one calls malloc, and any may run a handler or make an exception, whose blocks are the program's.
 */
struct heap_thread {
    struct open_call plain, new;
    struct uprobe_frame last_free;
    __u64 last_free_function, last_freed;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16);
    __type(key, __u64);
    __type(value, struct heap_thread);
} heap_threads SEC(".maps");

struct heap_sampler {
    __u64 bytes, paid_until_ns;
};

/* Preemption may lose an update, which only moves the interval. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct heap_sampler);
} heap_samplers SEC(".maps");

const volatile bool heap_is_exact = false;
static const struct heap_thread IDLE_THREAD;

static __always_inline struct heap_thread *heap_thread(bool creates)
{
    __u64 id = bpf_get_current_pid_tgid();
    struct heap_thread *thread = bpf_map_lookup_elem(&heap_threads, &id);
    if (thread || !creates)
        return thread;
    if (bpf_map_update_elem(&heap_threads, &id, &IDLE_THREAD, BPF_ANY))
        count_lost_event();
    return bpf_map_lookup_elem(&heap_threads, &id);
}

SEC("raw_tp/sched_process_exit")
int heap_forget(void *context)
{
    __u64 id = bpf_get_current_pid_tgid();
    bpf_map_delete_elem(&heap_threads, &id);
    return 0;
}

static __always_inline void send_call(struct heap_call *call, __u64 size)
{
    if (!ring_send(call, size))
        count_lost_event();
}

/* A second call to one function from one place is not a tail call. */
static __always_inline bool is_within(const struct uprobe_frame *frame, __u64 function,
                                      const struct uprobe_frame *outer, __u64 outer_function)
{
    return outer->sp && (frame->sp != outer->sp || function != outer_function) &&
           uprobes_is_within(frame, outer);
}

/* 0 takes every block, as long as the budget for copies lasts. The chance of a sample depends only on the
 * past and on the block's size, and its weight is the inverse, so sites get their bytes without bias. */
static __always_inline __u64 sampling_interval(const struct heap_sampler *sampler, __u64 now)
{
    enum { BEHIND_FACTOR = 8, BEHIND_LEAST = 1024 };
    bool is_behind = uprobe_backlog_bytes() > UPROBE_BACKLOG_BYTES / 2 || ring_is_fuller_than(1);
    if (heap_is_exact || (!is_behind && sampler->paid_until_ns < now + BUDGET_SAVED_NS))
        return 0;
    __u64 interval = sampler->bytes / SAMPLES_PER_CPU;
    interval = is_behind ? interval * BEHIND_FACTOR + BEHIND_LEAST : interval;
    return interval < INTERVAL_MOST ? interval : INTERVAL_MOST;
}

/* A thread's two sites are used again and again: its stack comes before its call, and after its last. */
__noinline int heap_sample(struct heap_call *call)
{
    __u32 zero = 0;
    struct heap_sampler *sampler = bpf_map_lookup_elem(&heap_samplers, &zero);
    if (!call || !sampler)
        return 0;
    __u64 now = call->began_ns, bytes = call->bytes ?: 1, interval = sampling_interval(sampler, now);
    sampler->bytes += bytes < 1ULL << 32 ? bytes : 0;
    if (call->shape < SHAPE_MMAP && bytes < interval) {
        if (bpf_get_prandom_u32() % interval >= bytes)
            return 0;
        call->weight_bytes = interval;
    }
    __u64 site = (bpf_get_current_pid_tgid() << 2 | (call->shape == SHAPE_NEW) << 1),
          paid = sampler->paid_until_ns;
    __u32 size = uprobes_send_stack(call->process, site, now);
    call->flags = CALL_IS_SAMPLED;
    call->site = size ? site : 0;
    if (!interval)
        sampler->paid_until_ns = (paid > now ? paid : now) + size * BUDGET_NS_PER_BYTE;
    return 0;
}

static __always_inline void send_unmap(__u64 process, __u64 start, __u64 bytes)
{
    struct heap_call call = {RECORD_HEAP_CALL, SHAPE_MUNMAP, 0, process, bpf_ktime_get_ns(), start, bytes};
    if (start % maps_page_bytes == 0)
        send_call(&call, __builtin_offsetof(struct heap_call, weight_bytes));
}

static __always_inline void send_free(__u64 process, __u64 address, bool may_be_idle)
{
    struct heap_call call = {RECORD_HEAP_CALL, SHAPE_FREE,         may_be_idle ? CALL_MAY_BE_IDLE : 0,
                             process,          bpf_ktime_get_ns(), address};
    send_call(&call, __builtin_offsetof(struct heap_call, bytes));
}

static __always_inline void enter_free(const __u64 *registers, struct heap_thread *thread, __u64 process)
{
    struct uprobe_frame frame = uprobe_frame(registers);
    const struct open_call *open = &thread->plain;
    __u64 address = uprobe_argument(registers, 0), function = registers[REGISTER_IP];
    bool is_nested = is_within(&frame, function, &open->frame, open->function);
    if (is_nested && address == open->call.old_address)
        return;
    bool is_repeat = address == thread->last_freed || (function != thread->last_free_function &&
                                                       uprobes_is_within(&frame, &thread->last_free));
    send_free(process, address, is_nested || is_repeat);
    thread->last_freed = address;
    if (!is_repeat) {
        thread->last_free = frame;
        thread->last_free_function = function;
    }
}

/* A product that overflows makes the call fail, and so is never told. */
static __always_inline void read_arguments(struct heap_call *call, const __u64 *registers)
{
    __u64 first = uprobe_argument(registers, 0), second = uprobe_argument(registers, 1),
          third = uprobe_argument(registers, 2);
    barrier_var(first);
    barrier_var(second);
    barrier_var(third);
    switch (call->shape) {
    case SHAPE_MALLOC:
    case SHAPE_NEW:
        call->bytes = first;
        break;
    case SHAPE_CALLOC:
        call->bytes = first * second;
        break;
    case SHAPE_REALLOCARRAY:
        call->bytes = second * third ?: second && third;
        break;
    case SHAPE_POSIX_MEMALIGN:
    case SHAPE_MREMAP:
        call->bytes = third;
        break;
    default:
        call->bytes = second;
    }
    if (call->shape == SHAPE_REALLOC || call->shape == SHAPE_REALLOCARRAY || call->shape == SHAPE_MREMAP)
        call->old_address = first;
    call->old_bytes = second;
}

static __always_inline void enter_allocation(const __u64 *registers, struct heap_thread *thread,
                                             __u64 process, __u32 shape)
{
    struct uprobe_frame frame = uprobe_frame(registers);
    __u64 function = registers[REGISTER_IP];
    if (is_within(&frame, function, &thread->plain.frame, thread->plain.function) ||
        (shape >= SHAPE_MMAP && is_within(&frame, function, &thread->new.frame, thread->new.function)))
        return;
    if (thread->plain.frame.sp && thread->plain.has_jumped)
        count_lost_event();
    thread->plain.frame.sp = 0;
    struct open_call *open = shape == SHAPE_NEW ? &thread->new : &thread->plain;
    *open = (struct open_call){
        frame, function, uprobe_argument(registers, 0),
        .call = {RECORD_HEAP_CALL, shape, 0, process, .return_address = frame.return_address}};
    open->call.began_ns = bpf_ktime_get_ns();
    read_arguments(&open->call, registers);
    heap_sample(&open->call);
}

SEC("uprobe")
int heap_enter(const __u64 *registers)
{
    bool is_selected = false;
    __u64 process = uprobe_process(&is_selected), first = uprobe_argument(registers, 0);
    __u32 shape = uprobe_cookie(registers);
    if (!process || (shape <= SHAPE_DELETE && !first))
        return 0;
    __u64 protection = uprobe_argument(registers, 2), flags = uprobe_argument(registers, 3);
    bool maps_no_memory = shape == SHAPE_MMAP && !(flags & MAP_ANONYMOUS && protection & PROT_WRITE);
    if (shape == SHAPE_MUNMAP || (maps_no_memory && flags & MAP_FIXED))
        send_unmap(process, first, uprobe_argument(registers, 1));
    if (shape == SHAPE_MUNMAP || maps_no_memory)
        return 0;
    if (!is_selected) {
        if (first && (shape <= SHAPE_DELETE || shape == SHAPE_REALLOC))
            send_free(process, first, true);
        return 0;
    }
    struct heap_thread *thread = heap_thread(true);
    if (thread && shape <= SHAPE_DELETE)
        enter_free(registers, thread, process);
    else if (thread)
        enter_allocation(registers, thread, process, shape);
    return 0;
}

/* A calloc may end by jumping to memset, which returns its first argument. */
static __always_inline bool jumps_to_memset(const __u64 *registers, const struct open_call *open)
{
    return open->call.shape == SHAPE_CALLOC && uprobe_argument(registers, 0) != open->first_argument &&
           !(__u32)uprobe_argument(registers, 1) && uprobe_argument(registers, 2) >= open->call.bytes;
}

static __always_inline __u64 block_of(const struct open_call *open, __u64 result)
{
    __u64 block = 0;
    if (open->call.shape != SHAPE_POSIX_MEMALIGN)
        return result == ~0ULL ? 0 : result;
    if (!(int)result)
        bpf_probe_read_user(&block, sizeof block, (void *)open->first_argument);
    return block;
}

SEC("uprobe")
int heap_leave(const __u64 *registers)
{
    struct heap_thread *thread = uprobes_active ? heap_thread(false) : NULL;
    if (!thread)
        return 0;
    __u64 sp = uprobe_entry_sp(registers), result = uprobe_result(registers),
          first = uprobe_argument(registers, 0);
    barrier_var(result);
    barrier_var(first);
    bool is_plain = thread->plain.frame.sp == sp;
    struct open_call *open = is_plain ? &thread->plain : &thread->new;
    if (open->frame.sp != sp)
        return 0;
    if (uprobe_leaves_by_jump(registers)) {
        if ((open->has_jumped = !jumps_to_memset(registers, open)))
            return 0;
        result = first;
    }
    struct heap_call *call = &open->call;
    open->frame.sp = 0;
    call->address = block_of(open, result);
    call->time_ns = bpf_ktime_get_ns();
    /* The block of a malloc within new is new's own, and has been told by then. */
    bool is_told = !is_plain && thread->plain.call.address == call->address &&
                   thread->plain.call.began_ns >= call->began_ns;
    if (is_told || (!call->address && (call->bytes || !call->old_address)))
        return 0;
    if (call->old_address || call->shape == SHAPE_MMAP)
        send_call(call, sizeof *call);
    else
        send_call(call, __builtin_offsetof(struct heap_call, old_address));
    return 0;
}
