/* memgazer record */
#include "analysis/analysis.h"
#include "base/alloc.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "run/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPTION_COLLECT = 0x100 };
enum { COLLECT_COUNTERS, COLLECT_SIMULATE, COLLECT_FAULTS, COLLECT_COUNT };

static const char *const COLLECT_NAMES[COLLECT_COUNT] = {"counters", "simulate", "faults"};

struct request {
    struct run_plan plan;
    const char *path;
    bool wants[COLLECT_COUNT];
};

static const struct argp_option OPTIONS[] = {
    {"output", 'o', "FILE", 0, "The recording (default " RECORDING_DEFAULT_PATH ")"},
    {"collect", OPTION_COLLECT, "LIST", 0, "What to record: counters (the default), simulate, faults"},
    {0},
};

static bool choose_collectors(struct request *request, const char *list)
{
    AUTO_FREE char *copy = xstrdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
        int choice;
        if (!command_choose("--collect", name, COLLECT_NAMES, COLLECT_COUNT, &choice))
            return false;
        request->plan.settings.simulate.enabled |= choice == COLLECT_SIMULATE;
        request->wants[choice] = true;
    }
    return true;
}

static bool settle_collectors(struct request *request)
{
    struct collect_settings *settings = &request->plan.settings;
    const bool *wants = request->wants;
    if (settings->simulate.enabled && (wants[COLLECT_COUNTERS] || wants[COLLECT_FAULTS]))
        return fail_usage(
            "under simulation, real counters would be Valgrind's. Record the two in separate runs");
    if (!wants[COLLECT_FAULTS] && plan_has_fault_flags(&request->plan))
        return fail_usage("the flags for faults need --collect faults");
    plan_add_counters(&request->plan);
    if (wants[COLLECT_FAULTS]) {
        settings->no_events = !wants[COLLECT_COUNTERS] && !settings->events.names && !settings->events.kernel;
        plan_add_faults(&request->plan);
    }
    return true;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = state->child_inputs[1] = state->child_inputs[2] = &request->plan;
        return 0;
    case 'o':
        request->path = argument;
        return 0;
    case OPTION_COLLECT:
        return command_check(state, choose_collectors(request, argument));
    case ARGP_KEY_END:
        return command_check(state, settle_collectors(request));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp ARGP = {
    .options = OPTIONS,
    .parser = parse_option,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc = "Saves a recording for `memgazer report`, which opens it on any machine.",
    .children = (const struct argp_child[]){{&TARGET_ARGP, 0, "What to measure:", 1},
                                            {&COUNTER_ARGP, 0, "What to count:", 2},
                                            {&FAULT_ARGP, 0, "With --collect faults:", 3},
                                            {0}},
};

static void say_recorded(struct recording *recording, const char *path)
{
    AUTO_OUTPUT struct output output = {0};
    AUTO(report) report = analyse(recording, &(struct view_options){.remarks_only = true});
    if (report)
        output_say_remarks(&output, report);
    AUTO_FREE char *plain = xasprintf("%s%s", *path == '-' ? "./" : "", path);
    AUTO_FREE char *next = text_shell_words((char *[]){"memgazer", "report", plain, NULL});
    /* The file is root's alone. */
    command_say("recorded. See it with: %s%s", !geteuid() && getenv("SUDO_USER") ? "sudo " : "", next);
}

static int record_main(int argc, char **argv)
{
    struct request request = {.path = RECORDING_DEFAULT_PATH};
    command_parse(&ARGP, argc, argv, &request);
    AUTO(recording) recording = recording_create(request.path);
    struct run_outcome outcome;
    if (recording && run_execute(&request.plan, recording, &outcome)) {
        say_recorded(recording, request.path);
    } else {
        outcome.exit_status = command_failed(request.plan.target.command);
    }
    plan_release(&request.plan);
    return outcome.exit_status;
}

const struct command RECORD_COMMAND = {"record", "save a recording", &ARGP, record_main};
