/* Callgrind's format, for KCachegrind and callgrind_annotate: each weight is an event. A profile has no
 * counts of calls, so each call says 1. */
#include "render/profile.h"

#include "base/array.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

enum name_kind { NAME_MODULE, NAME_FILE, NAME_FUNCTION, NAME_KINDS };

/* Numbers of names, from 1. */
struct function {
    int names[NAME_KINDS];
};

/* A line's own cost, or that of a call from it. */
struct cost_key {
    struct function function, callee; /* the second is all zeros for a line's own */
    int line;
};

struct graph {
    const struct profile *profile;
    struct name {
        char *key;
        bool is_written;
    } * names[NAME_KINDS]; /* maps */
    struct {
        const struct frame *key;
        struct function value;
    } * functions;
    struct {
        struct cost_key key;
    } * costs;
    uint64_t *weights; /* array: for each cost, each weight */
};

static int name_number(struct graph *graph, enum name_kind kind, const char *name)
{
    AUTO_FREE char *printable = text_printable(name && name[strspn(name, " ")] ? name : "???");
    if (shgeti(graph->names[kind], printable) < 0)
        shputs(graph->names[kind], (struct name){printable});
    return (int)shgeti(graph->names[kind], printable) + 1;
}

static struct function function_of(struct graph *graph, const struct frame *frame)
{
    if (hmgeti(graph->functions, frame) < 0) {
        AUTO_FREE char *name = frame_name(frame);
        struct function function = {{name_number(graph, NAME_MODULE, frame->module),
                                     name_number(graph, NAME_FILE, frame->file),
                                     name_number(graph, NAME_FUNCTION, name)}};
        hmput(graph->functions, frame, function);
    }
    return hmget(graph->functions, frame);
}

static void add_cost(struct graph *graph, struct cost_key key, int row)
{
    const int *columns = graph->profile->weights;
    ptrdiff_t count = arrlen(columns), index = hmgeti(graph->costs, key);
    if (index < 0) {
        index = hmlen(graph->costs);
        hmputs(graph->costs, (typeof(*graph->costs)){key});
        memset(arraddnptr(graph->weights, count), 0, count * sizeof *graph->weights);
    }
    for (ptrdiff_t i = 0; graph->weights && i < count; i++) {
        int64_t weight = profile_weight(graph->profile, row, columns[i]);
        graph->weights[index * count + i] += weight > 0 ? weight : 0;
    }
}

static void add_row(struct graph *graph, int row)
{
    static const struct frame no_stack = {.function = NO_STACK_MARKER}, cut = {.function = CUT_MARKER};
    struct function callee = {0};
    const struct frame *frame = profile_stack(graph->profile, row);
    for (frame = frame ? frame : &no_stack; frame; frame = frame->cut ? &cut : frame->caller) {
        struct function function = function_of(graph, frame);
        add_cost(graph, (struct cost_key){function, callee, frame->line > 0 ? frame->line : 0}, row);
        callee = function;
    }
}

/* A name is spelled out once. Its number always goes first, because a name may itself start with a bracket.
 */
static void put_function(struct graph *graph, struct function function, bool is_callee, FILE *out)
{
    static const char *const words[2][NAME_KINDS] = {{"ob", "fl", "fn"}, {"cob", "cfi", "cfn"}};
    for (int kind = 0; kind < NAME_KINDS; kind++) {
        struct name *name = &graph->names[kind][function.names[kind] - 1];
        fprintf(out, "%s=(%d)%s%s\n", words[is_callee][kind], function.names[kind],
                name->is_written ? "" : " ", name->is_written ? "" : name->key);
        name->is_written = true;
    }
}

static void put_weights(const uint64_t *weights, ptrdiff_t count, FILE *out)
{
    for (ptrdiff_t i = 0; i < count; i++)
        fprintf(out, " %" PRIu64, weights[i]);
    fputc('\n', out);
}

static void put_costs(struct graph *graph, FILE *out)
{
    ptrdiff_t count = arrlen(graph->profile->weights);
    AUTO_FREE uint64_t *totals = xcalloc(count, sizeof *totals);
    for (ptrdiff_t index = 0; index < hmlen(graph->costs); index++) {
        const struct cost_key *key = &graph->costs[index].key;
        const uint64_t *weights = &graph->weights[index * count];
        bool is_call = key->callee.names[NAME_FUNCTION];
        fputc('\n', out);
        put_function(graph, key->function, false, out);
        if (is_call) {
            put_function(graph, key->callee, true, out);
            fputs("calls=1 0\n", out);
        }
        fprintf(out, "%d", key->line);
        put_weights(weights, count, out);
        for (ptrdiff_t i = 0; i < count && !is_call; i++)
            totals[i] += weights[i];
    }
    fputs("\ntotals:", out);
    put_weights(totals, count, out);
}

static void put_header(const struct report *report, const struct profile *profile, FILE *out)
{
    struct cell target = table_get(report->run, 0, "target");
    AUTO_FREE char *command = text_printable(target.type == CELL_TEXT ? target.text : report->title);
    fprintf(out, "# callgrind format\nversion: 1\ncreator: memgazer " MEMGAZER_VERSION "\ncmd: %s\n",
            command);
    fputs("positions: line\nevents:", out);
    ARRAY_EACH(column, profile->weights)
        fprintf(out, " %s", profile->table->columns[*column].name);
    fputc('\n', out);
}

bool render_callgrind(const struct report *report, const struct render_options *options, FILE *out)
{
    AUTO(profile) profile = profile_choose(report, options);
    if (!profile || !profile_check(profile, report, true))
        return false;
    /* Readers sort by the first event. */
    ARRAY_EACH(column, profile->weights)
        *column = *column == profile->chosen ? profile->weights[0] : *column;
    profile->weights[0] = profile->chosen;
    struct graph graph = {profile};
    for (int kind = 0; kind < NAME_KINDS; kind++)
        sh_new_arena(graph.names[kind]);
    for (int row = 0; row < table_row_count(profile->table); row++)
        add_row(&graph, row);
    put_header(report, profile, out);
    put_costs(&graph, out);
    for (int kind = 0; kind < NAME_KINDS; kind++)
        shfree(graph.names[kind]);
    hmfree(graph.functions);
    hmfree(graph.costs);
    arrfree(graph.weights);
    return true;
}
