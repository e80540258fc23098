#include "collect/inherit/shares.h"

#include "base/array.h"

void share_usage(struct family *family, struct family_thread *thread, enum usage_kind kind, int64_t used)
{
    uint64_t gain = books_raise(family->books, &thread->account, kind, (struct tally){(uint64_t)used});
    thread->process->claimed.of[kind] += (int64_t)gain;
}

/* What the thread now claims may have been lent to its process. */
void share_last_count(struct family *family, struct family_thread *thread, int slot, struct tally count)
{
    if (slot < USAGE_KINDS) {
        share_usage(family, thread, (enum usage_kind)slot, (int64_t)count.value);
        return;
    }
    struct account *others = &thread->process->others;
    struct tally gain = tally_beyond(count, thread->account.booked[slot]);
    books_set(family->books, &thread->account, slot, count);
    if (others->booked[slot].value || others->booked[slot].enabled_ns)
        books_set(family->books, others, slot, tally_beyond(others->booked[slot], gain));
}

static struct account *others_of(struct family *family, struct family_process *process)
{
    if (!process->others.thread)
        process->others.thread =
            recording_add_thread(family->books->recording, process->row, 0, "(other threads)", 0);
    return &process->others;
}

/* A new thread always faults, so a process whose one known thread has all its faults has had no other. */
static struct family_thread *only_thread_ever(const struct family_process *process)
{
    bool explained = process->claimed.of[USAGE_MINOR_FAULTS] >= process->own.of[USAGE_MINOR_FAULTS];
    bool alone = process->threads_seen == 1 && arrlen(process->threads) && !process->others.thread;
    return explained && alone ? process->threads[0] : NULL;
}

static void share_process_usage(struct family *family, struct family_process *process)
{
    struct family_thread *only = only_thread_ever(process);
    for (int kind = 0; kind < USAGE_KINDS; kind++) {
        int64_t beyond = process->own.of[kind] - process->claimed.of[kind];
        struct tally rest = {beyond > 0 ? (uint64_t)beyond : 0};
        if (rest.value == process->others.booked[kind].value)
            continue;
        if (only)
            share_usage(family, only, kind, process->own.of[kind]);
        else
            books_set(family->books, others_of(family, process), kind, rest);
    }
}

static void raise_usage_totals(struct family *family)
{
    struct task_usage total = family->departed;
    ARRAY_EACH(process, family->processes)
        for (int kind = 0; kind < USAGE_KINDS && !(*process)->is_gone; kind++)
            total.of[kind] += (*process)->subtree.of[kind];
    for (int kind = 0; kind < USAGE_KINDS; kind++)
        if (total.of[kind] > 0)
            books_raise_total(family->books, kind, (struct tally){(uint64_t)total.of[kind]});
}

/* NULL unless just one process whose counts are still untold has run since the last call. */
static struct family_process *take_sole_runner(struct family *family)
{
    struct family_process *runner = NULL;
    int count = 0;
    ARRAY_EACH(each, family->processes) {
        struct family_process *process = *each;
        bool ran = process->has_stirred || process->own.of[USAGE_CPU_NS] > process->earlier_cpu_ns;
        process->has_stirred = false;
        if (ran && (process->live_threads || !family->has_last_counts)) {
            runner = process;
            count++;
        }
        process->earlier_cpu_ns = process->own.of[USAGE_CPU_NS];
    }
    return count == 1 ? runner : NULL;
}

/* A meter tells a thread's count at its exit, if at all. Until then, what is new can belong only to those who
 * ran.
 */
static void lend_new_counts(struct family *family, struct family_process *runner)
{
    struct books *books = family->books;
    struct family_thread *only = only_thread_ever(runner);
    for (int slot = USAGE_KINDS; slot < arrlen(books->events); slot++) {
        if (!books->events[slot].codes)
            continue;
        struct account *account = only ? &only->account : others_of(family, runner);
        struct tally booked = tally_plus(books->claimed[slot], books->unclaimed.booked[slot]);
        books_set(books, account, slot,
                  tally_plus(account->booked[slot], tally_beyond(books->totals[slot], booked)));
    }
}

void share_the_rest(struct family *family)
{
    ARRAY_EACH(process, family->processes)
        share_process_usage(family, *process);
    raise_usage_totals(family);
    struct family_process *runner = take_sole_runner(family);
    if (runner && family->has_all_records)
        lend_new_counts(family, runner);
    books_balance(family->books);
}
