#include "render/profile.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static bool has_stacks(const struct table *table)
{
    bool weighted = false;
    ARRAY_EACH(column, table->columns)
        weighted |= column->is_weight;
    return weighted && table_find_column(table, "stack") >= 0;
}

static const struct table *choose_table(const struct report *report, const char *name)
{
    AUTO_FREE char *others = NULL;
    ARRAY_EACH(table, report->tables) {
        if (!has_stacks(*table))
            continue;
        if (!name || !strcmp(name, (*table)->name))
            return *table;
        text_append(&others, "%s%s", others ? ", " : ". Use --table ", (*table)->name);
    }
    if (name)
        error_set(ERROR_USAGE, "this format draws stacks, and the table '%s' has none%s", name,
                  others ? others : "");
    else
        error_set(ERROR_USAGE, "this format draws stacks, and this report has none. Use `memgazer faults`, "
                               "or `record --collect faults`");
    return NULL;
}

static bool was_measured(const struct table *table, int column)
{
    for (int row = 0; row < table_row_count(table); row++)
        if (table_cell(table, row, column).type != CELL_NULL)
            return true;
    return !table_row_count(table);
}

static bool weighs_anything(const struct profile *profile, int column)
{
    for (int row = 0; row < table_row_count(profile->table); row++)
        if (profile_weight(profile, row, column) > 0)
            return true;
    return false;
}

bool profile_check(const struct profile *profile, const struct report *report, bool shows_every_weight)
{
    bool is_fine = report->is_interval;
    ARRAY_EACH(column, profile->weights)
        is_fine |= (shows_every_weight || *column == profile->chosen) && weighs_anything(profile, *column);
    return is_fine || fail("the profile would be empty: in the table '%s', the weight '%s' is 0 throughout",
                           profile->table->name, profile->table->columns[profile->chosen].name);
}

struct profile *profile_choose(const struct report *report, const struct render_options *options)
{
    const struct table *table = choose_table(report, options->table);
    if (!table)
        return NULL;
    AUTO(profile) profile = NEW(profile);
    *profile = (struct profile){table, table_find_column(table, "stack"), .chosen = -1};
    AUTO_FREE char *names = NULL;
    for (int i = 0; i < table_column_count(table); i++) {
        const struct column *column = &table->columns[i];
        if (!column->is_weight || !was_measured(table, i))
            continue;
        arrput(profile->weights, i);
        text_append(&names, "%s%s", names ? ", " : "", column->name);
        if (profile->chosen < 0 && (!options->weight || !strcmp(options->weight, column->name)))
            profile->chosen = i;
    }
    if (profile->chosen >= 0)
        return TAKE(profile);
    if (names)
        error_set(ERROR_USAGE, "the table '%s' has no weight '%s'. Its weights are %s", table->name,
                  options->weight, names);
    else
        error_set(ERROR_USAGE, "no weight of the table '%s' was measured", table->name);
    return NULL;
}

void profile_free(struct profile *profile)
{
    if (profile)
        arrfree(profile->weights);
    free(profile);
}

const struct frame *profile_stack(const struct profile *profile, int row)
{
    struct cell cell = table_cell(profile->table, row, profile->stack);
    return cell.type == CELL_STACK ? cell.stack : NULL;
}

int64_t profile_weight(const struct profile *profile, int row, int column)
{
    struct cell cell = table_cell(profile->table, row, column);
    if (profile->table->columns[column].unit == UNIT_SHARE)
        return llround(cell_number(cell) * 1e6);
    return cell.type == CELL_INTEGER ? cell.integer : llround(cell_number(cell));
}
