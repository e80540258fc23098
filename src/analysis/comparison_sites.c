#include "analysis/comparison_sites.h"

#include "analysis/repeats.h"
#include "base/array.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

static const double NOTABLE_SHARE = 0.01;

struct site {
    char *key;
    const struct frame *stack;
    double sum;
};

/* One weight of one table's stacks, added up over the runs. */
struct weighed {
    const char *table;
    char *weight, *label;
    enum unit unit;
    int runs;
    double sum;
    struct site *sites; /* a hash map */
};

struct sites {
    struct weighed *weighings; /* array */
    struct build {
        char *key;
    } * builds;            /* a hash set: the build ids of the frames that have no name */
    struct report *keeper; /* of the frames */
};

/* A site's means on two sides. */
struct pair {
    const struct frame *stack;
    double before, after;
};

/* One weight of one side, against the first side's. */
struct ranking {
    int side;
    const struct weighed *weighed;
    double whole;
    struct pair *pairs; /* array, with the largest difference first */
    int notable;        /* how many of them text shows */
};

void sites_free(struct sites *sites)
{
    if (!sites)
        return;
    ARRAY_EACH(weighed, sites->weighings) {
        free(weighed->weight);
        free(weighed->label);
        shfree(weighed->sites);
    }
    arrfree(sites->weighings);
    shfree(sites->builds);
    report_free(sites->keeper);
    free(sites);
}

static void take_frames(struct report *to, struct report *from)
{
    ARRAY_EACH(block, from->kept)
        report_keep(to, *block);
    arrfree(from->kept);
}

/* Addresses and lines move with every build, so a frame is its function. One without a name is its address if
 * `peer` has the same build, and otherwise just its module. */
static char *key_of(const struct frame *stack, struct sites *peer)
{
    char *key = NULL;
    size_t size;
    FILE *out = open_memstream(&key, &size);
    if (!out)
        abort();
    for (const struct frame *frame = stack; frame; frame = frame->caller) {
        if (frame->function)
            fprintf(out, "%s\n", frame->function);
        else if (frame->build_id && shgeti(peer->builds, frame->build_id) >= 0)
            fprintf(out, "%s+%" PRIx64 "\n", frame->build_id, frame->address);
        else
            fprintf(out, "%s\n", frame->module ? basename(frame->module) : "");
    }
    fclose(out);
    return key;
}

static void note_builds(struct sites *sites, const struct frame *stack)
{
    for (const struct frame *frame = stack; frame; frame = frame->caller)
        if (!frame->function && frame->build_id && shgeti(sites->builds, frame->build_id) < 0)
            shputs(sites->builds, (struct build){(char *)frame->build_id});
}

static bool is_compared(const struct table *table, int column, const char *wanted)
{
    int chosen = wanted ? table_find_column(table, wanted) : -1, first = 0;
    if (!table->columns[column].is_weight)
        return false;
    if (chosen >= 0 && table->columns[chosen].is_weight)
        return column == chosen;
    while (!table->columns[first].is_weight)
        first++;
    return column == first || table->columns[column].unit == UNIT_BYTES;
}

static struct weighed *find_weighed(const struct sites *sites, const char *table, const char *weight)
{
    ARRAY_EACH(weighed, sites ? sites->weighings : NULL)
        if ((!table || !strcmp(weighed->table, table)) && !strcmp(weighed->weight, weight))
            return weighed;
    return NULL;
}

/* Returns whether it met a new stack. */
static bool add_weight(struct sites *sites, const struct table *table, int weight)
{
    const struct column *column = &table->columns[weight];
    struct weighed *weighed = find_weighed(sites, table->name, column->name);
    if (!weighed) {
        arrput(sites->weighings,
               ((struct weighed){table->name, xstrdup(column->name), xstrdup(column->label), column->unit}));
        weighed = &arrlast(sites->weighings);
        sh_new_arena(weighed->sites);
    }
    ptrdiff_t known = shlen(weighed->sites);
    weighed->runs++;
    for (int row = 0; row < table_row_count(table); row++) {
        struct cell stack = table_get(table, row, "stack"), value = table_cell(table, row, weight);
        if (value.type == CELL_NULL)
            continue;
        const struct frame *frames = stack.type == CELL_STACK ? stack.stack : NULL;
        note_builds(sites, frames);
        AUTO_FREE char *key = key_of(frames, sites);
        if (shgeti(weighed->sites, key) < 0)
            shputs(weighed->sites, ((struct site){key, frames}));
        shgetp(weighed->sites, key)->sum += cell_number(value);
        weighed->sum += cell_number(value);
    }
    return shlen(weighed->sites) > known;
}

static struct sites *sites_create(void)
{
    struct sites *sites = NEW(sites);
    sites->keeper = report_create(NULL);
    sh_new_arena(sites->builds);
    return sites;
}

void sites_add_run(struct sites **sites, struct report *report, const char *weight)
{
    bool met_new = false;
    ARRAY_EACH(table, report->tables) {
        /* A stack that text never shows is not where the weight arose: it tells who made a mapping, say. */
        int stack = table_find_column(*table, "stack");
        if (stack < 0 || (*table)->columns[stack].rank == RANK_NEVER)
            continue;
        for (int column = 0; column < table_column_count(*table); column++) {
            if (!is_compared(*table, column, weight))
                continue;
            *sites = *sites ? *sites : sites_create();
            met_new |= add_weight(*sites, *table, column);
        }
    }
    if (met_new)
        take_frames((*sites)->keeper, report);
}

bool sites_weigh_by(const struct sites *sites, const char *weight)
{
    return find_weighed(sites, NULL, weight);
}

static double difference(const struct pair *pair)
{
    return fabs(pair->after - pair->before);
}

static int by_difference(const void *a, const void *b)
{
    return (difference(a) < difference(b)) - (difference(a) > difference(b));
}

struct named_pair {
    char *key;
    struct pair value;
};

static void add_to_pairs(struct named_pair **pairs, const struct weighed *weighed, struct sites *peer,
                         bool is_after)
{
    for (ptrdiff_t i = 0; i < shlen(weighed->sites); i++) {
        const struct site *site = &weighed->sites[i];
        if (!site->sum)
            continue;
        AUTO_FREE char *key = key_of(site->stack, peer);
        struct pair pair = shgeti(*pairs, key) < 0 ? (struct pair){site->stack} : shget(*pairs, key);
        *(is_after ? &pair.after : &pair.before) += site->sum / weighed->runs;
        shput(*pairs, key, pair);
    }
}

static struct pair *pair_up(struct sites *first, const struct weighed *before, struct sites *other,
                            const struct weighed *after)
{
    struct named_pair *named = NULL;
    sh_new_arena(named);
    /* The later side comes first, so that a site is shown at its present line. */
    add_to_pairs(&named, after, first, true);
    add_to_pairs(&named, before, other, false);
    struct pair *pairs = NULL;
    for (ptrdiff_t i = 0; i < shlen(named); i++)
        arrput(pairs, named[i].value);
    shfree(named);
    if (pairs)
        qsort(pairs, arrlenu(pairs), sizeof *pairs, by_difference);
    return pairs;
}

static struct ranking *rank(struct repeats *const *sides, int count)
{
    struct ranking *rankings = NULL;
    struct sites *first = sides[0]->sites;
    for (int side = 1; side < count; side++) {
        ARRAY_EACH(before, first ? first->weighings : NULL) {
            const struct weighed *after = find_weighed(sides[side]->sites, before->table, before->weight);
            struct pair *pairs = after ? pair_up(first, before, sides[side]->sites, after) : NULL;
            if (pairs)
                arrput(rankings,
                       ((struct ranking){side, after,
                                         fmax(before->sum / before->runs, after->sum / after->runs), pairs}));
        }
    }
    /* The more rankings there are, the less text shows of each. */
    ptrdiff_t most = arrlen(rankings) == 1 ? 5 : arrlen(rankings) <= 4 ? 2 : 1;
    ARRAY_EACH(ranking, rankings)
        while (ranking->notable < MIN(most, arrlen(ranking->pairs)) &&
               difference(&ranking->pairs[ranking->notable]) >= NOTABLE_SHARE * ranking->whole)
            ranking->notable++;
    return rankings;
}

static void add_row(struct table *table, struct repeats *const *sides, const struct ranking *ranking,
                    const struct pair *pair)
{
    const struct cell cells[] = {
        cell_integer(ranking->side + 1),
        cell_text(ranking->weighed->table),
        cell_text(ranking->weighed->weight),
        cell_text(ranking->weighed->label),
        cell_text(unit_name(ranking->weighed->unit)),
        cell_real(pair->before),
        cell_real(pair->after),
        cell_real(pair->after / pair->before - 1),
        cell_real(difference(pair) / ranking->whole),
        cell_stack(pair->stack),
        cell_text(sides[ranking->side]->name),
        cell_text(sides[0]->name),
    };
    table_add_cells(table, cells, COUNT_OF(cells));
}

static struct table *add_sites_table(struct report *report, bool has_many_sides, bool has_many_tables)
{
    static const struct chart charts[] = {
        {CHART_FLAME_CHANGE, "What changed, by stack", "before after", "table weight", .group = "side name",
         .against = "against"},
        {0},
    };
    const struct column columns[] = {
        {"side", NULL, UNIT_NONE, has_many_sides ? RANK_ALWAYS : RANK_NEVER},
        {"table", "from", UNIT_NONE, has_many_tables ? RANK_ALWAYS : RANK_NEVER},
        {"weight"},
        {"label", "by", UNIT_NONE, RANK_ALWAYS},
        {"unit"},
        {"before", NULL, UNIT_OF_ROW, RANK_ALWAYS},
        {"after", NULL, UNIT_OF_ROW, RANK_ALWAYS},
        {"change", NULL, UNIT_CHANGE, RANK_ALWAYS},
        {"share", "of total", UNIT_SHARE, RANK_ALWAYS},
        {"stack", NULL, UNIT_NONE, RANK_ALWAYS},
        {"name"},
        {"against"},
    };
    struct table *table = report_add_table(report, "comparison_sites", "Sites that changed most");
    table_add_columns(table, columns, COUNT_OF(columns));
    table->charts = charts;
    return table;
}

void sites_compare(struct report *report, struct repeats *const *sides, int count)
{
    AUTO_ARRAY struct ranking *rankings = rank(sides, count);
    if (!rankings)
        return;
    bool has_many_tables = false;
    ARRAY_EACH(ranking, rankings)
        has_many_tables |= strcmp(ranking->weighed->table, rankings->weighed->table) != 0;
    struct table *table = add_sites_table(report, count > 2, has_many_tables);
    /* Text shows a table's first rows, so the notable ones of every ranking go there. */
    ARRAY_EACH(ranking, rankings)
        for (int i = 0; i < ranking->notable; i++)
            add_row(table, sides, ranking, &ranking->pairs[i]);
    table->rows_in_text = table_row_count(table);
    table->hidden_in_text = !table->rows_in_text;
    ARRAY_EACH(ranking, rankings) {
        for (ptrdiff_t i = ranking->notable; i < arrlen(ranking->pairs); i++)
            add_row(table, sides, ranking, &ranking->pairs[i]);
        arrfree(ranking->pairs);
    }
    for (int side = 0; side < count; side++)
        if (sides[side]->sites)
            take_frames(report, sides[side]->sites->keeper);
}
