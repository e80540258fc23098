#include "cli/flags.h"

#include "run/run.h"

enum { OPTION_NO_SOURCE = 0x100, OPTION_DEBUGINFOD };

static const struct argp_option OPTIONS[] = {
    {"no-source", OPTION_NO_SOURCE, NULL, 0, "Keep no source lines in the recording or the HTML report"},
    {"debuginfod", OPTION_DEBUGINFOD, NULL, 0, "Fetch missing symbols from the servers in DEBUGINFOD_URLS"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct collect_settings *settings = &((struct run_plan *)state->input)->settings;
    settings->no_source |= key == OPTION_NO_SOURCE;
    settings->debuginfod |= key == OPTION_DEBUGINFOD;
    return key == OPTION_NO_SOURCE || key == OPTION_DEBUGINFOD ? 0 : ARGP_ERR_UNKNOWN;
}

const struct argp STACK_ARGP = {OPTIONS, parse_option};
