#include "cli/flags.h"

#include "analysis/analysis.h"
#include "cli/command.h"

enum { OPTION_BY = 0x100 };

static const struct argp_option OPTIONS[] = {
    {"by", OPTION_BY, "WHAT", 0, "Split by thread, process (the default), name, cgroup or cpu"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct view_options *view = state->input;
    int by;
    if (key != OPTION_BY)
        return ARGP_ERR_UNKNOWN;
    command_check(state, command_choose("--by", argument, GROUPING_NAMES, GROUPING_COUNT, &by));
    view->by = by;
    return 0;
}

const struct argp VIEW_ARGP = {OPTIONS, parse_option};
