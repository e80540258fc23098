/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Follows each thread from running to blocked to runnable. The programs named offcpu_ do the same as those
 * named sched_, and take stacks too. */
#include "collect/sched/book.bpf.h"
#include "collect/stacks/kernel_stack.bpf.h"
#include "collect/stacks/stacks.bpf.h"

struct wait_desk {
    struct kernel_stack_record kernel;
    struct open_fault fault; /* kept here, as BPF's stack is short of room */
    struct sched_seed seed;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct wait_desk);
} sched_desks SEC(".maps");

static __always_inline struct wait_desk *wait_desk(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&sched_desks, &zero);
}

/* A kernel for one CPU has no such field. */
static __always_inline bool is_on_cpu(kernel_pointer task)
{
    return kernel_layout.task_struct_on_cpu ? READ_AT(__u8, FIELD_ADDRESS(task, task_struct_on_cpu))
                                            : task == bpf_get_current_task();
}

/* Some kernels do not show every switch, but the scheduler still sums each thread's run time. This is what
 * the sum has gained in the book's present stretch. */
static __always_inline __u64 unbooked_run_ns(const struct sched_book *book, kernel_pointer task, __u64 now)
{
    __u64 ns = TASK_LONG(task, runtime) - book->runtime_ns;
    return ns < now - book->since_ns ? ns : now - book->since_ns;
}

/* Puts in the stretch that was missed, in `state`. Global, so that the verifier walks it once. */
__noinline int sched_mend(kernel_pointer task, __u32 state, __u64 now, __u32 with_stacks)
{
    struct sched_book *book = bpf_map_lookup_elem(&sched_books, &task);
    if (!book)
        return 0;
    if (book->state == STATE_UNKNOWN) { /* nothing was missed: this is the first that is heard of it */
        book->state = state;
        return 0;
    }
    bool was_running = book->state == STATE_RUNNING;
    __u64 run_ns = unbooked_run_ns(book, task, now);
    __u64 at_ns = state == STATE_RUNNING ? now - run_ns : was_running ? book->since_ns + run_ns : now;
    book_turn(book, task, state, at_ns, 0, with_stacks);
    if (was_running) {
        book->sums.switches += book->counts;
        book->site = 0;
        book_note_kernels_sums(book, task);
    }
    return 0;
}

/* The thread has left the CPU unseen, and may have come on unseen before. When it ran is not known: that is
 * put after a sleep, and before any other wait. A stretch with a sleep in it never counts as a delay. */
static __always_inline void mend_absence(const struct sched_book *book, kernel_pointer task, bool has_slept,
                                         __u64 now, bool with_stacks)
{
    if (book->state == STATE_UNKNOWN)
        return;
    if (book->state != STATE_RUNNING)
        sched_mend(task, STATE_RUNNING,
                   book->state == STATE_BLOCKED ? now : book->since_ns + unbooked_run_ns(book, task, now),
                   with_stacks);
    sched_mend(task, has_slept ? STATE_BLOCKED : STATE_RUNNABLE, now, with_stacks);
}

/* For a thread that is off the CPU. A brief stretch is not worth the look. */
static __always_inline void check_for_absence(const struct sched_book *book, kernel_pointer task, __u64 now,
                                              bool with_stacks)
{
    if (now - book->since_ns >= LONG_SLICE_NS && task_count_switches(task) != book->switches)
        mend_absence(book, task, TASK_LONG(task, nvcsw) != book->sleeps, now, with_stacks);
}

static __always_inline bool is_hidden_for_test(void)
{
    return sched_settings.hides_switches && bpf_get_prandom_u32() % 3 == 0;
}

__noinline int offcpu_copy_user_stack(__u64 process, __u64 site, __u64 now)
{
    struct stack_desk *desk = stack_desk(DESK_OF_WAITS);
    struct followed *followed = tasks_find(bpf_get_current_task());
    struct wait_desk *kept = wait_desk();
    if (!desk || !followed || !kept)
        return 0;
    kept->fault = followed->fault; /* a read of a missing page passes the faults collector's hook */
    stack_send(desk, process, site, now, ALWAYS_COPIED);
    followed->fault = kept->fault;
    return 0;
}

/* Reading a Python thread's frames may pass that hook too. */
__noinline __u64 offcpu_site(__u64 process)
{
    struct followed *followed = python_is_seen ? tasks_find(bpf_get_current_task()) : NULL;
    struct open_fault fault = followed ? followed->fault : (struct open_fault){0};
    __u64 site = stack_site(process);
    if (followed)
        followed->fault = fault;
    return site;
}

static __noinline void copy_stacks(void *context, struct sched_book *book, struct stack_desk *stacks,
                                   __u64 now)
{
    struct wait_desk *desk = wait_desk();
    if (!desk || ring_is_fuller_than(3))
        return;
    for (int i = 0; i < WAIT_SUMS; i++) /* the waits so far belong to the stack that was copied before */
        if (book->sums.waits[i].site == book->site)
            wait_sum_send(book, &book->sums.waits[i]);
    struct wait_site_record record = {RECORD_WAIT_SITE, .site = book->site};
    record.kernel_stack = kernel_stack_take(context, &desk->kernel);
    record.has_user = sched_settings.copies_user_stacks && has_user_stack(bpf_get_current_task());
    if (record.has_user)
        offcpu_copy_user_stack(book->process, book->site, now);
    else
        site_slot(stacks, book->site)->site = book->site;
    book->is_copied = ring_send(&record, sizeof record);
}

/* A thread pays for its copies with time: it gets a burst, and then one in every half millisecond or so. A
 * site takes in a little of a call's first argument, which tells one descriptor or lock from the next. */
static __always_inline void note_site(void *context, struct sched_book *book, __u32 task_state, __u64 now)
{
    enum { COPY_NS = 500000, BURST_NS = 100 * COPY_NS };
    struct stack_desk *desk = stack_desk(DESK_OF_WAITS);
    __u64 argument = task_state ? user_registers()[FUNCTION_ARGUMENT(0)] : 0;
    argument = (argument ^ argument >> 4 ^ argument >> 8) & 15;
    book->site = offcpu_site(book->process) ^ (task_state & 7) << 1 ^ argument << 4;
    book->is_copied = false;
    if (!desk || !book->counts)
        return;
    bool is_new = site_slot(desk, book->site)->site != book->site;
    if (is_new ? desk->paid_until_ns >= now + 4 * BUDGET_SAVED_NS
               : book->copies_paid_ns > now + BURST_NS || desk->paid_until_ns >= now + BUDGET_SAVED_NS)
        return;
    if (!is_new)
        book->copies_paid_ns = (book->copies_paid_ns > now ? book->copies_paid_ns : now) + COPY_NS / 2 +
                               bpf_get_prandom_u32() % COPY_NS;
    copy_stacks(context, book, desk, now);
}

static __always_inline void leave_cpu(const __u64 *arguments, struct sched_book *book, __u64 now,
                                      bool with_stacks)
{
    kernel_pointer task = arguments[1];
    /* A thread that is preempted on its way to sleep is still runnable. */
    __u32 task_state = (__u8)arguments[0] ? 0 : TASK_INT(task, state);
    /* These include the present switch. */
    __u64 sleeps = TASK_LONG(task, nvcsw), switches = sleeps + TASK_LONG(task, nivcsw);
    if (switches > book->switches + 1)
        mend_absence(book, task, sleeps > book->sleeps + (task_state != 0), now, with_stacks);
    if (book->state != STATE_RUNNING)
        sched_mend(task, STATE_RUNNING, now, with_stacks);
    book_turn(book, task, task_state ? STATE_BLOCKED : STATE_RUNNABLE, now, 0, false);
    if (task_state == TASK_DEAD)
        return book_close(book, task);
    book->runtime_ns = TASK_LONG(task, runtime);
    book->switches = switches;
    book->sleeps = sleeps;
    book->sums.switches += book->counts;
    book->sums.preemptions += book->counts && !task_state;
    if (book->cpu < 0) {
        book->cpu = (__s32)bpf_get_smp_processor_id();
        book->node = (__s32)bpf_get_numa_node_id();
    }
    if (with_stacks)
        note_site((void *)arguments, book, task_state, now);
}

static __always_inline void take_cpu(const __u64 *arguments, struct sched_book *book, __u64 now,
                                     bool with_stacks)
{
    kernel_pointer task = arguments[2];
    check_for_absence(book, task, now, with_stacks);
    if (book->state != STATE_RUNNABLE)
        sched_mend(task, STATE_RUNNABLE, now, with_stacks);
    book->counts = tasks_counts_now(task);
    book_turn(book, task, STATE_RUNNING, now, arguments[1], with_stacks);
    __s32 cpu = (__s32)bpf_get_smp_processor_id();
    if (cpu == book->cpu)
        return;
    __s32 node = (__s32)bpf_get_numa_node_id();
    if (book->cpu >= 0 && book->counts) {
        book->sums.migrations++;
        book->sums.node_migrations += node != book->node;
    }
    book->cpu = cpu;
    book->node = node;
}

/* The arguments: whether it is a preemption, the task that leaves, and the one that comes. */
static __always_inline int follow_switch(const __u64 *arguments, bool with_stacks)
{
    struct sched_cpu *cpu = sched_active ? sched_cpu() : NULL;
    if (!cpu || is_hidden_for_test())
        return 0;
    struct sched_book *leaving = book_find(arguments[1]), *coming = book_find(arguments[2]);
    bool is_ours = leaving;
    barrier_var(is_ours); /* or the compiler would OR the pointers, which older verifiers refuse */
    if (!is_ours && !coming && !sched_settings.times_delays)
        return 0;
    __u64 now = bpf_ktime_get_ns();
    if (sched_settings.times_delays && now - cpu->slice_start_ns >= LONG_SLICE_NS)
        sched_end_long_slice(arguments[1], now);
    if (leaving)
        leave_cpu(arguments, leaving, now, with_stacks);
    if (coming)
        take_cpu(arguments, coming, now, with_stacks);
    cpu->slice_start_ns = now;
    cpu->task = arguments[2];
    return 0;
}

/* A thread can be woken before it has left its CPU, and then never sleeps. */
static __always_inline int follow_wakeup(kernel_pointer task, bool with_stacks)
{
    struct sched_book *book = sched_active ? book_find(task) : NULL;
    if (!book || (book->state != STATE_BLOCKED && is_on_cpu(task)) || is_hidden_for_test())
        return 0;
    __u64 now = bpf_ktime_get_ns(), cause = book->cause;
    check_for_absence(book, task, now, with_stacks);
    if (book->state == STATE_RUNNABLE)
        return 0;
    if (book->state != STATE_BLOCKED)
        sched_mend(task, STATE_BLOCKED, now, with_stacks);
    book->cause = 0;
    book_turn(book, task, STATE_RUNNABLE, now, cause, with_stacks);
    return 0;
}

SEC("raw_tp/sched_switch")
int sched_plain_switch(const __u64 *arguments)
{
    return follow_switch(arguments, false);
}

SEC("raw_tp/sched_switch")
int offcpu_switch(const __u64 *arguments)
{
    return follow_switch(arguments, true);
}

SEC("raw_tp/sched_wakeup")
int sched_plain_wakeup(const __u64 *arguments)
{
    return follow_wakeup(arguments[0], false);
}

SEC("raw_tp/sched_wakeup")
int offcpu_wakeup(const __u64 *arguments)
{
    return follow_wakeup(arguments[0], true);
}

/* The wake-up itself may be finished on another CPU. This hook is still in the waker. */
SEC("raw_tp/sched_waking")
int offcpu_waking(const __u64 *arguments)
{
    struct sched_book *book = sched_active ? book_find(arguments[0]) : NULL;
    const struct sched_cpu *cpu = book ? sched_cpu() : NULL;
    if (cpu)
        book->cause = present_cause(cpu);
    return 0;
}

/* A thread is runnable from its birth, but its first delay counts only from here. */
SEC("raw_tp/sched_wakeup_new")
int sched_birth(const __u64 *arguments)
{
    kernel_pointer task = arguments[0];
    struct sched_book *book = sched_active ? bpf_map_lookup_elem(&sched_books, &task) : NULL;
    if (book) /* an earlier task's, whose last switch was not shown */
        book_close(book, task);
    if (!sched_active || !(book = book_find(task)))
        return 0;
    __u64 now = bpf_ktime_get_ns();
    book_renew(book, task, now, 0);
    book->sums.spent_ns[STATE_RUNNABLE] = book->counts ? now - TASK_LONG(task, start_time) : 0;
    book->state = STATE_RUNNABLE;
    book->since_ns = now;
    return 0;
}

/* When it has run on each CPU, no other program here is still in the old round: they run with interrupts off.
 */
SEC("raw_tp")
int sched_barrier(void *context)
{
    struct sched_cpu *cpu = sched_cpu();
    if (cpu && !sched_active) /* the pause is nobody's slice */
        cpu->task = 0;
    return 0;
}

#define NOTE_HANDLER(name, tracepoint, field, cause)                                                         \
    SEC("raw_tp/" tracepoint) int offcpu_##name(const __u64 *arguments)                                      \
    {                                                                                                        \
        struct sched_cpu *cpu = sched_cpu();                                                                 \
        if (cpu)                                                                                             \
            cpu->field = (cause);                                                                            \
        return 0;                                                                                            \
    }

/* The exits are attached first, so that no entry goes without one. */
NOTE_HANDLER(irq_exit, "irq_handler_exit", irq, 0)
NOTE_HANDLER(timer_exit, "hrtimer_expire_exit", timer, 0)
NOTE_HANDLER(softirq_exit, "softirq_exit", softirq, 0)
NOTE_HANDLER(irq_entry, "irq_handler_entry", irq, arguments[1] + CAUSE_IRQ)
NOTE_HANDLER(timer_entry, "hrtimer_expire_entry", timer, CAUSE_TIMER)
NOTE_HANDLER(softirq_entry, "softirq_entry", softirq, (__u32)arguments[0] << CAUSE_BITS | CAUSE_SOFTIRQ)

static __always_inline int tell_seed(struct task_iteration *context, bool with_stacks)
{
    struct task_struct *typed = context->task;
    kernel_pointer task = address_of(typed);
    const struct followed *followed = tasks_find(task);
    struct wait_desk *desk = wait_desk();
    if (!typed || !followed || !desk || TASK_INT(task, state) == TASK_DEAD)
        return 0;
    struct sched_seed *seed = &desk->seed;
    __u32 cpu = kernel_layout.task_struct_cpu ? TASK_INT(task, cpu) : 0;
    *seed =
        (struct sched_seed){followed->thread, followed->process, .tid = task_visible_id(task), .cpu = cpu};
    seed->state = is_on_cpu(task) ? STATE_RUNNING : TASK_INT(task, state) ? STATE_BLOCKED : STATE_RUNNABLE;
    seed->counts = tasks_counts_on(task, cpu);
    if (with_stacks && seed->state != STATE_RUNNING && seed->counts) {
        bpf_get_task_stack(typed, seed->kernel_stack, sizeof seed->kernel_stack, 0);
        bpf_probe_read_kernel(seed->registers, REGISTER_WORDS * sizeof(__u64),
                              (void *)bpf_task_pt_regs(typed));
        __u64 sp = seed->registers[REGISTER_SP];
        seed->thread_pointer = TASK_LONG(task, tls);
        seed->stack_bytes =
            sched_settings.copies_user_stacks && has_user_stack(task) ? stack_depth(task, sp) : 0;
    }
    bpf_seq_write(context->meta->output, seed, sizeof *seed);
    return 0;
}

SEC("iter/task")
int sched_plain_seed(struct task_iteration *context)
{
    return tell_seed(context, false);
}

SEC("iter/task")
int offcpu_seed(struct task_iteration *context)
{
    return tell_seed(context, true);
}
