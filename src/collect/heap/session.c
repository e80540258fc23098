#include "collect/heap/session.h"

#include "base/array.h"
#include "base/clock.h"

#include <sys/param.h>

_Static_assert(sizeof(struct heap_record) <= CHANNEL_PADDING_WORDS * sizeof(uint64_t),
               "a short record reads as zeros");
/* A thread's counts can be no larger, so damaged ones cannot overflow a sum at once. */
static const int64_t COUNT_MAX = INT64_C(1) << 56;

struct session *session_open(struct collect_context *context, const struct greeting *greeting)
{
    const struct ucred *sender = &greeting->sender;
    struct session *session = NEW(session);
    if (!reader_open(&session->reader, greeting->ring_fd)) {
        free(session);
        return NULL;
    }
    session->code = (struct code){context->modules, context->stacks, sender->pid, {sender->uid, sender->gid}};
    heap_open(&session->heap, context, sender->pid, greeting->hello.name,
              *greeting->hello.detail ? greeting->hello.detail : NULL,
              MIN(MAX(greeting->hello.time_ns, context->zero_ns), clock_now_ns()));
    session->heap.has_own_memory = true;
    return session;
}

void session_free(struct session *session)
{
    account_release(&session->heap.account);
    reader_close(&session->reader);
    code_release(&session->code);
    hmfree(session->stacks);
    arrfree(session->slots);
    free(session);
}

static struct slot_seen *seen_of(struct session *session, size_t slot)
{
    while (arrlenu(session->slots) <= slot)
        arrput(session->slots, (struct slot_seen){0});
    return &session->slots[slot];
}

static void drift(struct session *session, size_t slot, int64_t live_bytes, int64_t high_bytes,
                  int64_t time_ns)
{
    if (slot >= HEAP_SLOTS || live_bytes < -COUNT_MAX || live_bytes > COUNT_MAX || high_bytes < -COUNT_MAX ||
        high_bytes > COUNT_MAX)
        return;
    struct slot_seen *seen = seen_of(session, slot);
    ledger_drift(&session->heap.account.ledger, high_bytes - seen->live_bytes, live_bytes - seen->live_bytes,
                 time_ns);
    seen->live_bytes = live_bytes;
}

static row_id find_stack(struct session *session, uint64_t hash)
{
    if (hash != session->last_hash) {
        session->last_hash = hash;
        session->last_stack = hmget(session->stacks, hash);
    }
    session->lost_stacks += !session->last_stack;
    return session->last_stack;
}

static void take_call(struct session *session, enum heap_record_type type, struct heap_record *record)
{
    /* A program may have a clock of its own, from a time namespace or a preloaded library. */
    if (record->time_ns > session->drain_ns + NS_PER_S ||
        record->time_ns < session->heap.account.ledger.start_ns) {
        record->time_ns = session->drain_ns;
        record->began_ns = 0;
    }
    if (record->slot)
        drift(session, record->slot, record->counted_bytes, record->high_bytes, record->time_ns);
    heap_apply(&session->heap, type, record, record->stack ? find_stack(session, record->stack) : 0);
}

static void take_record(void *self, unsigned type, void *record, size_t bytes)
{
    struct session *session = self;
    if (type >= HEAP_ALLOCATE && type < HEAP_RECORD_END) {
        take_call(session, type, record);
    } else if (type == CHANNEL_STACK) {
        const struct channel_stack *stack = record;
        session->last_hash = stack->hash;
        session->last_stack = code_add_stack(&session->code, stack, bytes);
        hmput(session->stacks, session->last_hash, session->last_stack);
    } else if (type == CHANNEL_SEGMENT) {
        code_add_segment(&session->code, record);
    }
}

uint64_t session_drain(struct session *session, bool is_last)
{
    session->drain_ns = clock_now_ns();
    return reader_drain(&session->reader, is_last, take_record, session);
}

static void add_count(int64_t *total, uint64_t *seen, const uint64_t *count)
{
    uint64_t now = __atomic_load_n(count, __ATOMIC_RELAXED);
    if (now > *seen && now < (uint64_t)COUNT_MAX) {
        *total += (int64_t)(now - *seen);
        *seen = now;
    }
}

void session_read_counts(struct session *session, bool is_last)
{
    const struct heap_slot *slots = (const struct heap_slot *)session->reader.ring->extra;
    struct ledger *ledger = &session->heap.account.ledger;
    /* Slots are taken in order, each a moment after its turn. */
    for (size_t i = 0, unused = 0; i < HEAP_SLOTS && unused < 32; i++) {
        const struct heap_slot *slot = &slots[i];
        unused = slot->tid ? 0 : unused + 1;
        if (!slot->tid && i != HEAP_SHARED_SLOT)
            continue;
        struct slot_seen *seen = seen_of(session, i);
        add_count(&ledger->totals.allocations, &seen->allocations, &slot->allocations);
        add_count(&ledger->totals.allocated_bytes, &seen->allocated_bytes, &slot->allocated_bytes);
        add_count(&ledger->totals.frees, &seen->frees, &slot->frees);
        ledger->is_sampled |= seen->allocations > 0;
        /* Before the end, the counts may be ahead of the ring, and so must not make a peak. */
        drift(session, i, __atomic_load_n(&slot->live_bytes, __ATOMIC_RELAXED),
              is_last ? __atomic_load_n(&slot->high_bytes, __ATOMIC_RELAXED) : -COUNT_MAX,
              session->heap.last_call_ns);
    }
}

void session_note_losses(const struct session *session)
{
    struct recording *recording = session->heap.account.recording;
    const struct reader *reader = &session->reader;
    recording_add_lost(recording, "events", reader->skipped);
    recording_add_lost(recording, "stacks", session->lost_stacks);
    if (reader->is_damaged || reader->ring->is_abandoned) {
        recording_add_lost(recording, "threads", 1);
        recording_add_note(
            recording, "The heap of process %d is known only up to the moment when it %s.", session->heap.pid,
            reader->is_damaged ? "overwrote memgazer's buffer" : "gave up waiting for memgazer");
    }
}
