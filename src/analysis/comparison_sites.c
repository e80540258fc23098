#include "analysis/comparison_sites.h"

#include "analysis/repeats.h"
#include "base/array.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { ROWS_IN_TEXT = 5 };
static const double NOTABLE_SHARE = 0.01;

struct site {
    char *key; /* the names of its frames */
    const struct frame *stack;
    double sum;
};

/* One table's stacks, added up over the runs. */
struct weighed {
    const char *table;
    char *weight;
    enum unit unit;
    int runs;
    double sum;
    struct site *sites; /* a hash map */
};

struct sites {
    struct weighed *tables; /* array */
    struct report *keeper;  /* of the frames */
};

void sites_free(struct sites *sites)
{
    if (!sites)
        return;
    ARRAY_EACH(weighed, sites->tables) {
        free(weighed->weight);
        shfree(weighed->sites);
    }
    arrfree(sites->tables);
    report_free(sites->keeper);
    free(sites);
}

static void take_frames(struct report *to, struct report *from)
{
    ARRAY_EACH(block, from->kept)
        report_keep(to, *block);
    arrfree(from->kept);
}

/* Addresses and lines move with every build, so a frame is its function, or else just its module. */
static char *key_of(const struct frame *stack)
{
    char *key = NULL;
    size_t size;
    FILE *out = open_memstream(&key, &size);
    if (!out)
        abort();
    for (const struct frame *frame = stack; frame; frame = frame->caller)
        fprintf(out, "%s\n",
                frame->function ? frame->function
                : frame->module ? basename(frame->module)
                                : "");
    fclose(out);
    return key;
}

static int choose_weight(const struct table *table, const char *wanted)
{
    int chosen = -1;
    for (int i = 0; i < table_column_count(table); i++)
        if (table->columns[i].is_weight &&
            (chosen < 0 || (wanted && !strcmp(wanted, table->columns[i].name))))
            chosen = i;
    return chosen;
}

static struct weighed *find_table(const struct sites *sites, const char *name)
{
    ARRAY_EACH(weighed, sites ? sites->tables : NULL)
        if (!strcmp(weighed->table, name))
            return weighed;
    return NULL;
}

/* Returns whether it met a new stack. */
static bool add_table(struct sites *sites, const struct table *table, int weight)
{
    struct weighed *weighed = find_table(sites, table->name);
    if (!weighed) {
        const struct column *column = &table->columns[weight];
        arrput(sites->tables, ((struct weighed){table->name, xstrdup(column->name), column->unit}));
        weighed = &arrlast(sites->tables);
        sh_new_arena(weighed->sites);
    }
    ptrdiff_t known = shlen(weighed->sites);
    weighed->runs++;
    for (int row = 0; row < table_row_count(table); row++) {
        struct cell stack = table_get(table, row, "stack"), value = table_cell(table, row, weight);
        if (value.type == CELL_NULL)
            continue;
        const struct frame *frames = stack.type == CELL_STACK ? stack.stack : NULL;
        AUTO_FREE char *key = key_of(frames);
        if (shgeti(weighed->sites, key) < 0)
            shputs(weighed->sites, ((struct site){key, frames}));
        shgetp(weighed->sites, key)->sum += cell_number(value);
        weighed->sum += cell_number(value);
    }
    return shlen(weighed->sites) > known;
}

void sites_add_run(struct sites **sites, struct report *report, const char *weight)
{
    bool met_new = false;
    ARRAY_EACH(table, report->tables) {
        int column = choose_weight(*table, weight);
        /* A stack that text never shows is not where the weight arose: it tells who made a mapping, say. */
        int stack = table_find_column(*table, "stack");
        if (column < 0 || stack < 0 || (*table)->columns[stack].rank == RANK_NEVER)
            continue;
        if (!*sites) {
            *sites = NEW(*sites);
            (*sites)->keeper = report_create(NULL);
        }
        met_new |= add_table(*sites, *table, column);
    }
    if (met_new)
        take_frames((*sites)->keeper, report);
}

bool sites_weigh_by(const struct sites *sites, const char *weight)
{
    ARRAY_EACH(weighed, sites ? sites->tables : NULL)
        if (!strcmp(weighed->weight, weight))
            return true;
    return false;
}

static double mean_at(struct weighed *weighed, const char *key)
{
    const struct site *site = shgetp_null(weighed->sites, key);
    return site ? site->sum / weighed->runs : 0;
}

static void add_row(struct table *table, struct repeats *const *sides, int index, struct weighed *first,
                    struct weighed *other, const struct site *site)
{
    double before = mean_at(first, site->key), after = mean_at(other, site->key);
    double whole = fmax(first->sum / first->runs, other->sum / other->runs);
    const struct cell cells[] = {
        cell_integer(index + 1),
        cell_text(first->table),
        cell_text(first->weight),
        cell_text(unit_name(first->unit)),
        cell_real(before),
        cell_real(after),
        cell_real(after == before ? 0 : after / before - 1),
        cell_real(fabs(after - before) / whole),
        cell_stack(site->stack),
        cell_text(sides[index]->name),
        cell_text(sides[0]->name),
    };
    table_add_cells(table, cells, COUNT_OF(cells));
}

static void add_rows(struct table *table, struct repeats *const *sides, int index, struct weighed *first,
                     struct weighed *other)
{
    for (ptrdiff_t i = 0; i < shlen(other->sites); i++)
        add_row(table, sides, index, first, other, &other->sites[i]);
    for (ptrdiff_t i = 0; i < shlen(first->sites); i++)
        if (shgeti(other->sites, first->sites[i].key) < 0)
            add_row(table, sides, index, first, other, &first->sites[i]);
}

void sites_compare(struct report *report, struct repeats *const *sides, int count)
{
    static const struct chart charts[] = {
        {CHART_FLAME_CHANGE, "What changed, by stack", "before after", "table weight", .group = "side name",
         .against = "against"},
        {0},
    };
    const struct column columns[] = {
        {"side", NULL, UNIT_NONE, count > 2 ? RANK_ALWAYS : RANK_NEVER},
        {"table", "from", UNIT_NONE, 2},
        {"weight", NULL, UNIT_NONE, 2},
        {"unit"},
        {"before", NULL, UNIT_OF_ROW, RANK_ALWAYS},
        {"after", NULL, UNIT_OF_ROW, RANK_ALWAYS},
        {"change", NULL, UNIT_CHANGE, RANK_ALWAYS},
        {"share", NULL, UNIT_SHARE, RANK_ALWAYS},
        {"stack", NULL, UNIT_NONE, RANK_ALWAYS},
        {"name"},
        {"against"},
    };
    AUTO(table) table = table_create("comparison_sites", "Sites that changed most");
    table_add_columns(table, columns, COUNT_OF(columns));
    table->charts = charts;
    for (int side = 1; side < count; side++) {
        ARRAY_EACH(first, sides[0]->sites ? sides[0]->sites->tables : NULL) {
            struct weighed *other = find_table(sides[side]->sites, first->table);
            if (other)
                add_rows(table, sides, side, first, other);
        }
    }
    if (!table_row_count(table))
        return;
    table_sort_descending(table, "share");
    while (table->rows_in_text < MIN(ROWS_IN_TEXT, table_row_count(table)) &&
           cell_number(table_get(table, table->rows_in_text, "share")) >= NOTABLE_SHARE)
        table->rows_in_text++;
    table->hidden_in_text = !table->rows_in_text;
    for (int side = 0; side < count; side++)
        if (sides[side]->sites)
            take_frames(report, sides[side]->sites->keeper);
    arrput(report->tables, TAKE(table));
}
