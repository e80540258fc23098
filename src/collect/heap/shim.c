/* The heap of a launched command, through the preloaded shim. It needs no privileges. */
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "collect/heap/levels.h"
#include "collect/heap/preload.h"
#include "collect/heap/session.h"
#include "recording/query.h"
#include "system/process.h"

#include <sys/param.h>

/* The program rings no bell, which would take a descriptor. So a busy ring is looked at often. */
static const int64_t BUSY_POLL_NS = NS_PER_MS, IDLE_POLL_NS = 10 * NS_PER_MS;
enum { POLLS_PER_END_CHECK = 8, GREETINGS_PER_POLL = 256 };

struct shim {
    struct collect_context *context;
    struct listener *listener;
    struct session **sessions; /* array */
    struct level_budget budget;
    bool has_procfs;
    uint64_t polls;
};

static void destroy(void *self)
{
    struct shim *shim = self;
    ARRAY_EACH(session, shim->sessions)
        session_free(*session);
    arrfree(shim->sessions);
    listener_free(shim->listener);
    free(shim);
}

static void *create(struct collect_context *context)
{
    if (!context->launch)
        return fail_null("the heap shim can only be put into a command that memgazer launches");
    AUTO(listener) listener = listener_create();
    if (!listener || !preload_shim(context->launch))
        return NULL;
    arrput(context->launch->environment,
           xasprintf(HEAP_VARIABLE "=%s%c", listener_address(listener),
                     context->settings->exact_heap ? HEAP_EXACT : HEAP_SAMPLED));
    struct shim *shim = NEW(shim);
    *shim = (struct shim){context, TAKE(listener), .has_procfs = procfs_is_ours()};
    return shim;
}

static bool start(void *self)
{
    const struct collect_context *context = ((struct shim *)self)->context;
    heap_describe(context->recording, "preload", context->settings->exact_heap);
    return true;
}

static void end_session(struct shim *shim, ptrdiff_t place, int64_t end_ns)
{
    struct session *session = shim->sessions[place];
    session_drain(session, true);
    session_read_counts(session, true);
    session_note_losses(session);
    if (end_ns)
        account_end(&session->heap.account, end_ns);
    else
        account_write(&session->heap.account, clock_now_ns());
    session_free(session);
    arrdel(shim->sessions, place);
}

static void greet(struct shim *shim, const struct greeting *greeting)
{
    struct recording *recording = shim->context->recording;
    struct session *session = session_open(shim->context, greeting);
    if (!session) {
        recording_add_lost(recording, "threads", 1);
        recording_add_note(recording,
                           "Some heaps are missing: memgazer ran out of descriptors. Raise ulimit -n.");
        return;
    }
    for (ptrdiff_t i = arrlen(shim->sessions) - 1; i >= 0; i--)
        if (shim->sessions[i]->heap.pid == greeting->sender.pid)
            end_session(shim, i, session->heap.account.ledger.start_ns);
    arrput(shim->sessions, session);
    if (greeting->hello.flags & HEAP_IS_BYPASSED)
        recording_add_note(recording,
                           "%s has a malloc of its own, which the shim cannot stand in front of, so only its "
                           "mappings are shown. As root, --engine uprobes sees it.",
                           greeting->hello.name);
}

static void take_greetings(struct shim *shim, int limit)
{
    struct greeting greeting;
    for (int i = 0; i < limit && listener_take(shim->listener, &greeting); i++) {
        greet(shim, &greeting);
        shim->context->poll_ns = MIN(shim->context->poll_ns, BUSY_POLL_NS);
    }
}

static bool poll_sessions(void *self)
{
    struct shim *shim = self;
    struct collect_context *context = shim->context;
    context->poll_ns = MIN(context->poll_ns, IDLE_POLL_NS);
    take_greetings(shim, GREETINGS_PER_POLL);
    shim->polls++;
    for (ptrdiff_t i = arrlen(shim->sessions) - 1; i >= 0; i--) {
        struct session *session = shim->sessions[i];
        uint64_t words = session_drain(session, false);
        if (words > CHANNEL_RING_WORDS / 256)
            context->poll_ns = words > CHANNEL_RING_WORDS / 4 ? 0 : MIN(context->poll_ns, BUSY_POLL_NS);
        bool may_have_ended = words || (shim->polls + session->heap.pid) % POLLS_PER_END_CHECK == 0;
        if (session->reader.is_damaged || (may_have_ended && reader_has_ended(&session->reader)))
            end_session(shim, i, clock_now_ns());
        else if (shim->has_procfs)
            levels_poll(&session->heap, &shim->budget);
    }
    return true;
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    struct shim *shim = self;
    take_greetings(shim, last ? 16 * GREETINGS_PER_POLL : GREETINGS_PER_POLL);
    for (ptrdiff_t i = arrlen(shim->sessions) - 1; i >= 0; i--) {
        struct session *session = shim->sessions[i];
        bool has_ended = reader_has_ended(&session->reader);
        if (has_ended || last) {
            end_session(shim, i, has_ended ? clock_now_ns() : 0);
            continue;
        }
        session_drain(session, false);
        session_read_counts(session, false);
        account_write(&session->heap.account, clock_now_ns());
    }
    return true;
}

/* Each program that loads the shim says hello after its exec. */
static const char UNHEARD[] = "SELECT name, count(*) FROM processes p WHERE exec_ns >= 0 AND pid NOT IN ("
                              "  SELECT l.pid FROM ledgers l JOIN processes q ON q.pid = l.pid AND "
                              "l.start_ns >= q.exec_ns WHERE space = 'heap') "
                              "AND end_ns IS NOT NULL GROUP BY name ORDER BY 2 DESC LIMIT 5";

static bool note_unheard(void *self, bool last)
{
    struct recording *recording = ((struct shim *)self)->context->recording;
    if (!last)
        return true;
    AUTO_FREE char *names = NULL;
    AUTO(query) query = QUERY(recording, UNHEARD);
    while (query_next(query))
        text_append(&names, "%s%s", names ? ", " : "", query_text(query, 0));
    if (names)
        recording_add_note(
            recording,
            "These ran without the shim, so their heaps are missing: %s. It cannot enter a static or "
            "set-user-ID program, a cleared environment or another network namespace. As root, "
            "--engine uprobes can.",
            names);
    return true;
}

const struct collector HEAP_SHIM_COLLECTOR = {
    .name = "heap",
    .has_alerts = true,
    .create = create,
    .start = start,
    .poll = poll_sessions,
    .end_interval = end_interval,
    .complete_interval = note_unheard,
    .destroy = destroy,
};
