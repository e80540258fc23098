/* memgazer workload */
#include "workload/workload.h"

#include "base/error.h"
#include "cli/command.h"
#include "cli/output.h"

#include <inttypes.h>
#include <stdlib.h>

struct request {
    struct workload workload;
    struct output output;
    bool has_stride;
};

enum { OPTION_SIZE = 0x100, OPTION_STRIDE, OPTION_PASSES, OPTION_WRITE, OPTION_SEED, OPTION_HUGE_PAGES };

static const struct argp_option OPTIONS[] = {
    {"size", OPTION_SIZE, "SIZE", 0, "How much memory to walk (default 64M)"},
    {"stride", OPTION_STRIDE, "SIZE", 0, "The stride pattern's step (default 64)"},
    {"passes", OPTION_PASSES, "N", 0, "How often to walk it (default 4; 0 only prepares it)"},
    {"write", OPTION_WRITE, NULL, 0, "Each access stores as well as loads"},
    {"seed", OPTION_SEED, "N", 0, "Chooses the order of random and chase (default 1)"},
    {"huge-pages", OPTION_HUGE_PAGES, "on|off", 0, "Ask for transparent huge pages (default off)"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    struct workload *workload = &request->workload;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->output;
        request->output.lacks_stacks = true;
        return 0;
    case OPTION_SIZE:
        return command_check(state, parse_size(argument, &workload->size_bytes));
    case OPTION_STRIDE:
        request->has_stride = true;
        return command_check(state, parse_size(argument, &workload->stride_bytes));
    case OPTION_PASSES:
        return command_check(state, parse_integer(argument, 0, INT64_MAX, &workload->passes));
    case OPTION_WRITE:
        workload->write = true;
        return 0;
    case OPTION_SEED:
        return command_check(state, parse_integer(argument, 0, INT64_MAX, &workload->seed));
    case OPTION_HUGE_PAGES:
        return command_check(state, parse_switch(argument, &workload->huge_pages));
    case ARGP_KEY_ARG:
        return command_check(state, state->arg_num ? fail_usage("workload takes one pattern")
                                                   : pattern_from_name(argument, &workload->pattern));
    case ARGP_KEY_NO_ARGS:
        return command_check(state, fail_usage("name a pattern: sequential, stride, random or chase"));
    case ARGP_KEY_END:
        return command_check(state, !request->has_stride || workload->pattern == PATTERN_STRIDE ||
                                        fail_usage("--stride applies only to the stride pattern"));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp ARGP = {
    .options = OPTIONS,
    .parser = parse_option,
    .args_doc = "PATTERN",
    .doc = "Walks memory in a known pattern, and prints the time per access.\v"
           "Patterns:\n"
           "  sequential  every 8-byte word, in order\n"
           "  stride      every word, a stride apart, as down the columns of a matrix\n"
           "  random      as many words, drawn at random; the loads can overlap\n"
           "  chase       a linked list through every 64-byte line; each load waits\n\n"
           "Examples:\n"
           "  memgazer workload chase --size 1G --huge-pages on\n"
           "  memgazer stat --simulate -- memgazer workload stride --stride 4K",
    .children = (const struct argp_child[]){{&OUTPUT_ARGP, 0, "The report:", 1}, {0}},
};

static void add_settings(struct table *run, const struct workload *workload,
                         const struct workload_result *result)
{
    AUTO_FREE char *checksum = xasprintf("0x%" PRIx64, result->checksum);
    const struct {
        const char *name;
        struct cell cell;
    } fields[] = {
        {"pattern", cell_text(pattern_name(workload->pattern))},
        {"size_bytes", cell_integer(result->size_bytes)},
        {"stride_bytes",
         workload->pattern == PATTERN_STRIDE ? cell_integer(workload->stride_bytes) : cell_null()},
        {"passes", cell_integer(workload->passes)},
        {"write", cell_flag(workload->write)},
        {"seed", cell_integer(workload->seed)},
        {"huge_pages", cell_flag(workload->huge_pages)},
        {"checksum", cell_text(checksum)},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        table_add_field(run, (struct column){fields[i].name, .rank = RANK_ALWAYS}, fields[i].cell);
}

/* `if_null` is the reason why the cell may be null. */
static void add_total(struct report *report, struct column column, struct cell cell, const char *if_null)
{
    table_add_field(report->totals, column, cell);
    report_set_source(report, column.name,
                      cell.type == CELL_NULL ? (struct source){SOURCE_UNAVAILABLE, .reason = if_null}
                                             : (struct source){SOURCE_MEASURED});
}

static struct report *describe(const struct workload *workload, const struct workload_result *result)
{
    AUTO_FREE char *title = xasprintf("memgazer: %s %s over %s, %" PRId64 " pass%s",
                                      pattern_name(workload->pattern), workload->write ? "writes" : "reads",
                                      format_quantity((double)result->size_bytes, UNIT_BYTES).text,
                                      workload->passes, workload->passes == 1 ? "" : "es");
    struct report *report = report_create(title);
    add_settings(report->run, workload, result);
    add_total(report, (struct column){"access_ns", "time per access", UNIT_NS, RANK_ALWAYS},
              workload_access_ns(result), "there were no accesses");
    add_total(report, (struct column){"accesses", "accesses", UNIT_COUNT, RANK_ALWAYS},
              cell_integer(result->accesses), NULL);
    add_total(report, (struct column){"walk_ns", "time in all", UNIT_NS, RANK_ALWAYS},
              cell_integer(result->walk_ns), NULL);
    add_total(report,
              (struct column){"huge_page_bytes", "in huge pages", UNIT_BYTES,
                              workload->huge_pages ? RANK_ALWAYS : RANK_NEVER},
              result->huge_page_bytes < 0 ? cell_null() : cell_integer(result->huge_page_bytes),
              "cannot read /proc/self/smaps_rollup");
    if (workload->huge_pages && result->huge_page_bytes >= 0 && result->huge_page_bytes < result->size_bytes)
        report_add_finding(report, "huge-pages-refused", SEVERITY_WARNING,
                           "The kernel did not put all of the memory in huge pages: they are turned off, or "
                           "too few are free.",
                           "echo madvise | sudo tee /sys/kernel/mm/transparent_hugepage/enabled");
    return report;
}

static int workload_main(int argc, char **argv)
{
    struct request request = {DEFAULT_WORKLOAD};
    command_parse(&ARGP, argc, argv, &request);
    AUTO_OUTPUT struct output output = request.output;
    struct workload_result result;
    if (!output_open(&output, false) || !workload_run(&request.workload, &result))
        return command_failed(false);
    AUTO(report) report = describe(&request.workload, &result);
    return output_write(&output, report) ? EXIT_SUCCESS : command_failed(false);
}

const struct command WORKLOAD_COMMAND = {"workload", "walk memory in a known pattern, and time it", &ARGP,
                                         workload_main};
