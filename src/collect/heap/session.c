#include "collect/heap/session.h"

#include "base/array.h"
#include "base/clock.h"

#include <sys/param.h>

_Static_assert(sizeof(struct heap_record) <= CHANNEL_PADDING_WORDS * sizeof(uint64_t),
               "a short record reads as zeros");
/* A thread's counts can be no larger, so damaged ones cannot overflow a sum at once. */
static const int64_t COUNT_MAX = INT64_C(1) << 56;

struct session {
    struct sessions *all;
    struct peer *peer;
    struct heap heap;
    struct slot_seen {
        int64_t live_bytes;
        uint64_t allocations, allocated_bytes, frees;
    } * slots; /* array: what the ledger has of each */
};

static void *open_session(void *data, struct peer *peer, const struct channel_hello *hello)
{
    struct session *session = NEW(session);
    *session = (struct session){data, peer};
    struct collect_context *context = session->all->context;
    heap_open(&session->heap, context, peer->pid, hello->name, *hello->detail ? hello->detail : NULL,
              peer->start_ns);
    session->heap.has_own_memory = true;
    if (hello->flags & HEAP_IS_BYPASSED)
        recording_add_note(context->recording,
                           "%s has a malloc of its own, which the shim cannot stand in front of, so only its "
                           "mappings are shown. As root, --engine uprobes sees it.",
                           hello->name);
    return session;
}

static void release_session(void *self)
{
    struct session *session = self;
    account_release(&session->heap.account);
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

static void take_call(void *self, unsigned type, void *data, size_t bytes)
{
    struct session *session = self;
    struct heap_record *record = data;
    if (type >= HEAP_RECORD_END)
        return;
    if (!peer_time_is_plausible(session->peer, record->time_ns)) {
        record->time_ns = session->peer->drain_ns;
        record->began_ns = 0;
    }
    if (record->slot)
        drift(session, record->slot, record->counted_bytes, record->high_bytes, record->time_ns);
    heap_apply(&session->heap, type, record, peer_stack(session->peer, record->stack));
}

static void add_count(int64_t *total, uint64_t *seen, const uint64_t *count)
{
    uint64_t now = __atomic_load_n(count, __ATOMIC_RELAXED);
    if (now > *seen && now < (uint64_t)COUNT_MAX) {
        *total += (int64_t)(now - *seen);
        *seen = now;
    }
}

/* Adds what only the threads' own counts tell. */
static void read_counts(struct session *session, bool is_last)
{
    const struct heap_slot *slots = (const struct heap_slot *)session->peer->reader.ring->extra;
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

static void poll_session(void *self)
{
    struct session *session = self;
    if (session->all->has_procfs)
        levels_poll(&session->heap, &session->all->budget);
}

static void end_interval(void *self)
{
    struct session *session = self;
    read_counts(session, false);
    account_write(&session->heap.account, clock_now_ns());
}

static void end_session(void *self, int64_t end_ns)
{
    struct session *session = self;
    read_counts(session, true);
    account_end(&session->heap.account, end_ns);
}

const struct hub_client HEAP_SESSIONS = {"heap",       open_session, release_session, take_call,
                                         poll_session, end_interval, end_session};
