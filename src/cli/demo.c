/* memgazer demo. Times come from walks in this process. Counts come from `memgazer workload` in another, so
 * that neither counting nor simulating slows what is timed. */
#include "analysis/demo.h"

#include "analysis/analysis.h"
#include "base/array.h"
#include "base/error.h"
#include "base/metric.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "run/run.h"
#include "system/files.h"
#include "workload/workload.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const enum pattern PATTERNS[DEMO_ORDER_COUNT] = {PATTERN_SEQUENTIAL, PATTERN_STRIDE, PATTERN_RANDOM};
/* A small array is walked often enough to make this many accesses. */
static const int64_t LEAST_ACCESSES = 8 * MIB;
/* One sequential pass is over in a few milliseconds, which is too short to time well. */
enum { TIMED_REPEATS = 3 };

struct request {
    struct workload workload;
    struct output output;
    int signal; /* the one that cut the demo short, or 0 */
};

enum { OPTION_SIZE = 0x100 };

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &request->output;
    request->output.lacks_stacks = true;
    if (key != OPTION_SIZE)
        return ARGP_ERR_UNKNOWN;
    return command_check(state, parse_size(argument, &request->workload.size_bytes) &&
                                    (request->workload.size_bytes >= 4 * KIB ||
                                     fail_usage("the demo needs a size of at least 4K")));
}

static const struct argp ARGP = {
    .options =
        (const struct argp_option[]){{"size", OPTION_SIZE, "SIZE", 0, "The array's (default 64M)"}, {0}},
    .parser = parse_option,
    .doc = "Reads one array in sequential, strided and random order, and explains the difference.",
    .children = (const struct argp_child[]){{&OUTPUT_ARGP, 0, "The report:", 1}, {0}},
};

static bool time_walks(struct workload workload, struct demo *demo)
{
    workload.passes *= TIMED_REPEATS;
    for (enum demo_order order = 0; order < DEMO_ORDER_COUNT; order++) {
        struct workload_result result;
        workload.pattern = PATTERNS[order];
        if (!workload_run(&workload, &result))
            return false;
        demo->size_bytes = result.size_bytes;
        demo->accesses = result.accesses / TIMED_REPEATS;
        demo->walks[order] =
            (struct demo_walk){pattern_name(workload.pattern), cell_number(workload_access_ns(&result))};
    }
    return true;
}

/* NULL if the PMU counts cache misses for this user. */
static char *why_no_pmu(void)
{
    struct event *events;
    if (!events_choose(&(struct event_request){0}, &events))
        return xstrdup(error_message());
    char *reason = NULL;
    ARRAY_EACH(event, events)
        if (!strcmp(event->name, METRICS[METRIC_L1D_LOAD_MISSES].name))
            reason = xstrdup(event->source.reason);
    events_free(events);
    return reason;
}

static struct report *count_walk(struct request *request, const char *pattern, int64_t pass_count,
                                 bool simulate)
{
    AUTO_FREE char *self = system_read_link("/proc/self/exe");
    AUTO_FREE char *size = xasprintf("--size=%" PRId64, request->workload.size_bytes);
    AUTO_FREE char *passes = xasprintf("--passes=%" PRId64, pass_count);
    char *command[] = {self, "workload", (char *)pattern, size, passes, "--output=/dev/null", NULL};
    struct run_plan plan = {
        .target = {TARGET_COMMAND, command},
        .settings.simulate.enabled = simulate,
        .engine = simulate ? ENGINE_AUTO : ENGINE_PERF,
    };
    plan_add_counters(&plan);
    AUTO(recording) recording = self ? recording_create(NULL) : NULL;
    struct run_outcome outcome = {0};
    bool ran = recording && run_execute(&plan, recording, &outcome);
    request->signal = outcome.signal;
    if (!ran || outcome.signal)
        return NULL;
    if (outcome.exit_status)
        return fail_null("the %s walk ended with status %d", pattern, outcome.exit_status);
    return analyse(recording, &(struct view_options){0});
}

static void release_counts(struct demo *demo)
{
    for (enum demo_order order = 0; order < DEMO_ORDER_COUNT; order++)
        report_free(TAKE(demo->walks[order].counts));
    report_free(TAKE(demo->preparation));
}

/* All of them or none. */
static bool count_walks(struct request *request, struct demo *demo, bool simulate)
{
    bool fine = (demo->preparation = count_walk(request, demo->walks[0].name, 0, simulate));
    for (struct demo_walk *walk = demo->walks; fine && walk < demo->walks + DEMO_ORDER_COUNT; walk++)
        fine = (walk->counts = count_walk(request, walk->name, request->workload.passes, simulate));
    if (!fine)
        release_counts(demo);
    return fine;
}

static struct report *run_demo(struct request *request)
{
    struct workload *workload = &request->workload;
    workload->passes = MAX(1, LEAST_ACCESSES / (workload->size_bytes / WORKLOAD_WORD_BYTES));
    AUTO_FREE char *invocation = text_shell_words((char *[]){program_invocation_name, NULL});
    struct demo demo = {.stride_bytes = workload->stride_bytes, .invocation = invocation};
    if (!time_walks(*workload, &demo))
        return NULL;
    AUTO_FREE char *no_pmu = why_no_pmu();
    AUTO_FREE char *no_simulator = NULL;
    if (!no_pmu && !count_walks(request, &demo, false))
        no_pmu = xstrdup(error_message());
    if (no_pmu && !request->signal && !count_walks(request, &demo, true))
        no_simulator = xstrdup(error_message());
    demo.no_pmu = no_pmu;
    demo.no_simulator = no_simulator;
    struct report *report = request->signal ? NULL : demo_explain(&demo);
    release_counts(&demo);
    return report;
}

static int demo_main(int argc, char **argv)
{
    struct request request = {DEFAULT_WORKLOAD};
    command_parse(&ARGP, argc, argv, &request);
    AUTO_OUTPUT struct output output = request.output;
    if (!output_open(&output, false))
        return command_failed(false);
    if (isatty(STDERR_FILENO))
        command_say("measuring three walks through memory; this takes a few seconds");
    AUTO(report) report = run_demo(&request);
    if (request.signal)
        return 128 + request.signal;
    return report && output_write(&output, report) ? EXIT_SUCCESS : command_failed(false);
}

const struct command DEMO_COMMAND = {"demo", "a first report: what the order of memory accesses costs", &ARGP,
                                     demo_main};
