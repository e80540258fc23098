/* The heap of a launched command, through the preloaded shim. It needs no privileges. */
#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "collect/heap/preload.h"
#include "collect/heap/session.h"
#include "recording/query.h"
#include "system/process.h"

struct shim {
    struct sessions sessions;
    struct hub *hub;
};

static void destroy(void *self)
{
    hub_free(((struct shim *)self)->hub);
    free(self);
}

static void *create(struct collect_context *context)
{
    if (!context->launch)
        return fail_null("the heap shim can only be put into a command that memgazer launches");
    AUTO_FREE struct shim *shim = NEW(shim);
    shim->sessions = (struct sessions){context, procfs_is_ours()};
    if (!preload_shim(context->launch) || !(shim->hub = hub_create(context, &HEAP_SESSIONS, &shim->sessions)))
        return NULL;
    arrput(context->launch->environment,
           xasprintf(HEAP_VARIABLE "=%s%c", hub_address(shim->hub),
                     context->settings->exact_heap ? HEAP_EXACT : HEAP_SAMPLED));
    return TAKE(shim);
}

static bool start(void *self)
{
    const struct collect_context *context = ((struct shim *)self)->sessions.context;
    heap_describe(context->recording, "preload", context->settings->exact_heap);
    return true;
}

static bool poll_sessions(void *self)
{
    hub_poll(((struct shim *)self)->hub);
    return true;
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    hub_end_interval(((struct shim *)self)->hub, last);
    return true;
}

/* Each program that loads the shim says hello after its exec. */
static const char UNHEARD[] = "SELECT name, count(*) FROM processes p WHERE exec_ns >= 0 AND pid NOT IN ("
                              "  SELECT l.pid FROM ledgers l JOIN processes q ON q.pid = l.pid AND "
                              "l.start_ns >= q.exec_ns WHERE space = 'heap') "
                              "AND end_ns IS NOT NULL GROUP BY name ORDER BY 2 DESC LIMIT 5";

static bool note_unheard(void *self, bool last)
{
    struct recording *recording = ((struct shim *)self)->sessions.context->recording;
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
