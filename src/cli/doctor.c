/* memgazer doctor */
#include "base/array.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "collect/checks.h"
#include "system/machine.h"

#include <string.h>
#include <unistd.h>

/* Without a parser of its own, argp hands its input to the first child. */
static const struct argp ARGP = {
    .doc = "Tries each feature as this user, and gives the remedy for those that do not work.",
    .children = (const struct argp_child[]){{&OUTPUT_ARGP}, {0}},
};

static void add_checks_table(struct report *report, const struct check *checks)
{
    static const struct column columns[] = {
        {"check", NULL, UNIT_NONE, RANK_ALWAYS},
        {"status", NULL, UNIT_NONE, RANK_ALWAYS},
        {"detail", NULL, UNIT_NONE, RANK_ALWAYS},
        {"remedy", NULL, UNIT_NONE, RANK_NEVER},
    };
    struct table *table = report_add_table(report, "checks", "Checks");
    table->whole_in_text = true;
    table_add_columns(table, columns, COUNT_OF(columns));
    ARRAY_EACH(check, checks) {
        table_add_cell(table, cell_text(check->name));
        table_add_cell(table, cell_text(check_status_name(check->status)));
        table_add_cell(table, cell_text(check->detail));
        table_add_cell(table, cell_text(check->remedy));
    }
}

static bool have_same_cure(const struct check *a, const struct check *b)
{
    return !strcmp(a->detail, b->detail) && !strcmp(a->remedy ? a->remedy : "", b->remedy ? b->remedy : "");
}

/* One finding for all the checks that fail for one reason and have one remedy. */
static void add_finding(struct report *report, const struct check *checks, const struct check *first)
{
    AUTO_FREE char *text = NULL;
    ARRAY_EACH(check, checks) {
        if (!have_same_cure(check, first))
            continue;
        if (check < first)
            return;
        text_append(&text, "%s%s", text ? ", " : "", check->name);
    }
    text_append(&text, ": %s", first->detail);
    const char *id = first->status == CHECK_LIMITED ? "feature-limited" : "feature-missing";
    report_add_finding(report, id, SEVERITY_INFO, text, first->remedy);
}

static struct report *examine(void)
{
    AUTO_MACHINE struct machine machine;
    machine_describe(&machine);
    AUTO_FREE char *title =
        xasprintf("memgazer doctor: Linux %s on %s, %s, as %s", machine.kernel, machine.architecture,
                  machine.cpu_model, geteuid() ? "a user without root" : "root");
    struct report *report = report_create(title);
    AUTO_CHECKS struct check *checks = checks_run();
    add_checks_table(report, checks);
    ARRAY_EACH(check, checks)
        if (check->status != CHECK_WORKS)
            add_finding(report, checks, check);
    return report;
}

static int doctor_main(int argc, char **argv)
{
    AUTO_OUTPUT struct output output = {.lacks_stacks = true};
    command_parse(&ARGP, argc, argv, &output);
    if (!output_open(&output, false))
        return command_failed(false);
    AUTO(report) report = examine();
    return output_write(&output, report) ? EXIT_SUCCESS : command_failed(false);
}

const struct command DOCTOR_COMMAND = {"doctor", "show what works here, and how to get the rest", &ARGP,
                                       doctor_main};
