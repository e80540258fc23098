/* The sched collector: starts and ends the rounds and the periods in which threads are watched. */
#include "collect/sched/lives.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "collect/probes/object.h"
#include "collect/probes/probes.h"

#include <sys/param.h>

/* When thousands of threads wake or end at once, each sends its book, and memgazer waits for a CPU behind
 * them. */
enum { RING_BYTES = 16 << 20 };

struct sched {
    struct collect_context *context;
    const struct sched_request *request;
    struct probes_bpf *object;
    struct bpf_link *seeder;
    struct waits *waits; /* or NULL */
    struct lives *lives;
    int64_t watch_start_ns; /* in this interval */
};

static void *create(struct collect_context *context)
{
    struct sched *sched = NEW(sched);
    *sched = (struct sched){context, &context->settings->sched, probes_object(context->probes)};
    return sched;
}

static void destroy(void *self)
{
    struct sched *sched = self;
    bpf_link__destroy(sched->seeder);
    lives_free(sched->lives);
    waits_free(sched->waits);
    free(sched);
}

static bool configure(void *self)
{
    struct sched *sched = self;
    struct collect_context *context = sched->context;
    const struct sched_request *request = sched->request;
    struct probes_bpf *object = sched->object;
    probes_enable(context->probes, "sched_");
    if (request->waits) {
        probes_enable(context->probes, "offcpu_");
        bpf_program__set_autoload(object->progs.sched_plain_switch, false);
        bpf_program__set_autoload(object->progs.sched_plain_wakeup, false);
        bpf_program__set_autoload(object->progs.sched_plain_seed, false);
        sched->waits = waits_create(context);
    }
    sched->lives = lives_create(context, sched->waits, !context->has_counters && !request->period_ns);
    probes_size_hash(context->probes, object->maps.sched_books, context->settings->max_threads);
    bpf_map__set_max_entries(object->maps.probes_ring,
                             MAX(bpf_map__max_entries(object->maps.probes_ring), RING_BYTES));
    object->rodata->sched_settings = (struct sched_settings){
        request->delays, !request->kernel_only, request->least_wait_ns,
        request->most_wait_ns ? request->most_wait_ns : INT64_MAX, getenv("MEMGAZER_HIDE_SWITCHES") != NULL};
    return true;
}

static bool attach(void *self)
{
    struct sched *sched = self;
    typeof(sched->object->progs) *programs = &sched->object->progs;
    sched->seeder =
        bpf_program__attach_iter(sched->waits ? programs->offcpu_seed : programs->sched_plain_seed, NULL);
    return sched->seeder || probes_refuse(sched->context->probes, "attach BPF programs");
}

static void keep_seed(void *seeds, const void *seed)
{
    arrput(*(struct sched_seed **)seeds, *(const struct sched_seed *)seed);
}

static bool seed(struct sched *sched)
{
    AUTO_ARRAY struct sched_seed *seeds = NULL;
    if (!probes_iterate(sched->seeder, sizeof *seeds, keep_seed, (void *)&seeds))
        return probes_refuse(sched->context->probes, "list threads with BPF programs");
    lives_seed(sched->lives, seeds);
    return true;
}

static bool begin_watching(struct sched *sched, int64_t time_ns)
{
    sched->object->bss->sched_active = true;
    sched->watch_start_ns = time_ns;
    lives_begin(sched->lives, time_ns);
    return seed(sched);
}

static void record_request(struct recording *recording, const struct sched_request *request)
{
    enum { MEAN_LIMIT_MS = 5, MAX_LIMIT_MS = 50, SWITCH_LIMIT = 5000 };
    if (request->delays) {
        recording_set_integer(recording, "sched.mean_limit_ns",
                              request->mean_limit_ns ?: MEAN_LIMIT_MS * NS_PER_MS);
        recording_set_integer(recording, "sched.max_limit_ns",
                              request->max_limit_ns ?: MAX_LIMIT_MS * NS_PER_MS);
        recording_set_integer(recording, "sched.switch_limit", request->switch_limit ?: SWITCH_LIMIT);
    }
    if (request->waits) {
        recording_set_text(recording, "offcpu.stacks",
                           request->user_only     ? "user"
                           : request->kernel_only ? "kernel"
                                                  : "both");
        recording_set_integer(recording, "offcpu.least_ns", request->least_wait_ns);
        recording_set_integer(recording, "offcpu.most_ns", request->most_wait_ns ?: UNKNOWN);
    }
    if (request->period_ns)
        recording_set_integer(recording, "sched.period_ns", request->period_ns);
}

static bool start(void *self)
{
    struct sched *sched = self;
    struct collect_context *context = sched->context;
    record_request(context->recording, sched->request);
    sched->object->bss->sched_round = 1;
    if (sched->request->period_ns)
        context->poll_ns = MIN(context->poll_ns, sched->request->period_ns);
    return begin_watching(sched, context->start_ns);
}

static bool end_round(struct sched *sched, bool goes_on)
{
    struct recording *recording = sched->context->recording;
    struct probes_bpf *object = sched->object;
    int64_t now = clock_now_ns(), zero_ns = sched->context->zero_ns;
    object->bss->sched_active = goes_on;
    uint64_t round = __atomic_fetch_add(&object->bss->sched_round, 1, __ATOMIC_SEQ_CST);
    if (!probes_run_everywhere(object->progs.sched_barrier))
        return false;
    lives_end_round(sched->lives, bpf_map__fd(object->maps.sched_books), round, now);
    if (sched->request->period_ns) {
        lives_pause(sched->lives, bpf_map__fd(object->maps.sched_books), now);
        EXECUTE(recording, "INSERT INTO sched_periods VALUES (?, ?, ?)",
                AS_INTEGER(recording_interval(recording)), AS_INTEGER(sched->watch_start_ns - zero_ns),
                AS_INTEGER(now - zero_ns));
    }
    return true;
}

static bool poll_threads(void *self)
{
    struct sched *sched = self;
    if (!sched->object->bss->sched_active)
        return true;
    if (lives_need_seeds(sched->lives) && !seed(sched))
        return false;
    int64_t left_ns = sched->watch_start_ns + sched->request->period_ns - clock_now_ns();
    if (sched->request->period_ns && left_ns > 0)
        sched->context->poll_ns = MIN(sched->context->poll_ns, left_ns);
    return !sched->request->period_ns || left_ns > 0 || end_round(sched, false);
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    struct sched *sched = self;
    if (sched->object->bss->sched_active && !end_round(sched, !last && !sched->request->period_ns))
        return false;
    if (sched->waits)
        waits_write(sched->waits);
    return true;
}

static bool complete_interval(void *self, bool last)
{
    struct sched *sched = self;
    return last || !sched->request->period_ns || begin_watching(sched, clock_now_ns());
}

const struct collector SCHED_COLLECTOR = {
    .name = "sched",
    .uses_bpf = true,
    .create = create,
    .configure = configure,
    .attach = attach,
    .start = start,
    .poll = poll_threads,
    .end_interval = end_interval,
    .complete_interval = complete_interval,
    .destroy = destroy,
};
