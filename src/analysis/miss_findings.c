/* What to do about simulated misses, and what it should gain. docs/data-simulate.md has the rules. */
#include "analysis/miss_view.h"

#include "analysis/struct_advice.h"
#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { SUBJECTS_MAX = 3, WORD_BYTES = 8, WIDEST_ACCESS_BYTES = 32, POWER_OF_TWO_STRIDE = 256 };
static const double LEAST_SHARE = 0.1, WARNING_SHARE = 0.25, LEAST_WAIT_NS = 2e5, LEAST_GAIN = 0.1;
static const double POOR_LINE_USE = 0.5, MOST = 0.6;

#define BYTES(value) format_quantity((double)(value), UNIT_BYTES).text
#define COUNT(value) format_quantity(round(value), UNIT_COUNT).text

struct suspect {
    const struct miss_view *view;
    const struct miss_subject *subject;
    const struct miss_row *row; /* the heaviest of the pattern that waits most */
    struct miss_sum walk;       /* all of that pattern */
    /* A rule fills these in. */
    char *evidence, *advice, *code;
    double saving_ns;
    bool is_bound; /* the saving is only "at most" */
};

static double wait_of(const struct miss_sum *sum)
{
    return sum->of[FIGURE_WAIT_NS];
}

/* The heaviest row of the same line that is of other bytes, or NULL. */
static const struct miss_row *find_neighbour(const struct suspect *suspect)
{
    const struct miss_row *own = suspect->row;
    ARRAY_EACH(row, suspect->view->rows)
        if (row->shared_address == own->shared_address &&
            (row->subject != own->subject || (row->type_row == own->type_row && row->field != own->field)))
            return row;
    return NULL;
}

static bool find_false_sharing(struct suspect *suspect)
{
    const struct miss_row *own = suspect->row, *other = find_neighbour(suspect);
    const double *of = suspect->walk.of;
    int line_bytes = (int)suspect->view->line_bytes;
    if (own->pattern != WALK_SHARED || of[TALLY_FALSE_SHARED] < of[TALLY_TRUE_SHARED])
        return false;
    bool is_same_object = !other || other->subject == own->subject;
    if (other && (!is_same_object || (own->field && other->field)))
        suspect->evidence =
            xasprintf("One thread uses `%s` and another `%s`, but the two lie in one cache line.",
                      is_same_object ? own->field : own->subject->name.label,
                      is_same_object ? other->field : other->subject->name.label);
    else
        suspect->evidence = xstrdup("Each thread has bytes of its own, but they lie in one cache line.");
    /* In a short run only one side may have been seen. Padding a lone struct would not part the two. */
    bool is_alone = !other && own->subject->name.bytes < 2 * own->type_bytes;
    AUTO_ADVICE struct struct_advice apart =
        is_same_object && own->field && !is_alone
            ? struct_advice_apart(suspect->view->analysis->recording, own->type_row, own->type_offset,
                                  (other ?: own)->type_offset, line_bytes)
            : (struct struct_advice){0};
    suspect->code = TAKE(apart.plan.code);
    suspect->advice = TAKE(apart.advice) ?: data_false_sharing_advice(line_bytes);
    suspect->saving_ns = of[FIGURE_SHARED_NS];
    return true;
}

static bool find_contention(struct suspect *suspect)
{
    if (suspect->row->pattern != WALK_SHARED)
        return false;
    suspect->evidence = xstrdup("They use the very same bytes, so padding would not help.");
    suspect->advice = xstrdup(data_contention_advice(suspect->row->type));
    suspect->saving_ns = suspect->walk.of[FIGURE_SHARED_NS];
    return true;
}

/* Walked along its rows, it would fetch each line once, and the prefetcher would bring that. */
static bool find_loop_order(struct suspect *suspect)
{
    const struct miss_row *row = suspect->row;
    const struct miss_view *view = suspect->view;
    double use = miss_line_use(&suspect->walk);
    if (row->pattern != WALK_STRIDE || !row->sweeps ||
        (double)llabs(row->stride_bytes) < 2 * view->line_bytes ||
        llabs(row->stride_bytes) == row->type_bytes || !(use < POOR_LINE_USE))
        return false;
    double lines = suspect->walk.of[TALLY_L1D] * use;
    suspect->evidence = xasprintf(
        "Each step fetches another cache line, of which %.0f%% is used before it is gone.", 100 * use);
    suspect->advice =
        xasprintf("swap these loops, so that the inner one walks along the rows; or work in tiles, or "
                  "store the array transposed. L1D misses would fall from %s to %s.",
                  COUNT(suspect->walk.of[TALLY_L1D]), COUNT(lines));
    /* Lines that a cache holds now would not come from memory then. */
    suspect->saving_ns = wait_of(&suspect->walk) -
                         fmin(lines * view->calibration.prefetched_line_ns, use * wait_of(&suspect->walk));
    return suspect->saving_ns > LEAST_GAIN * wait_of(&suspect->walk);
}

/* Conflicts among random accesses are chance, and no padding would spare them. */
static bool find_conflict(struct suspect *suspect)
{
    static const char *const NAMES[] = {"L1D", "L2", "LLC"};
    const struct miss_sum *walk = &suspect->walk;
    const struct miss_row *row = suspect->row;
    int64_t stride = row->pattern == WALK_STRIDE ? llabs(row->stride_bytes) : 0;
    bool is_aligned = stride && stride % POWER_OF_TWO_STRIDE == 0;
    int level = LEVEL_L1D, last = is_aligned ? LEVEL_LLC : LEVEL_L1D;
    while (level <= last && !(miss_kinds_of(walk, level).conflict >
                              MOST * MAX(walk->of[TALLY_L1D + level], walk->of[TALLY_L1D] / 10)))
        level++;
    if (level > last)
        return false;
    double share = miss_kinds_of(walk, level).conflict / walk->of[TALLY_L1D + level],
           line_bytes = suspect->view->line_bytes;
    suspect->evidence = xasprintf(
        "%.0f%% of its %s misses are conflicts: the lines would fit, but they fall in too few sets.",
        100 * share, NAMES[level]);
    suspect->advice =
        is_aligned
            ? xasprintf(
                  "pad this array: make each row %.0f bytes longer, so that the stride is no multiple of %s.",
                  line_bytes, BYTES(stride & -stride))
            : xasprintf("pad or shift what is used together by %.0f bytes each, so that it does not lie a "
                        "multiple of %s apart.",
                        line_bytes,
                        BYTES(suspect->view->level_bytes[LEVEL_L1D] / MAX(suspect->view->l1d_ways, 1)));
    suspect->saving_ns = share * walk->of[FIGURE_STALL_NS];
    return suspect->saving_ns > LEAST_GAIN * wait_of(walk);
}

static bool offer_huge_pages(struct suspect *suspect)
{
    const double *of = suspect->subject->sum.of;
    const char *kind = suspect->subject->name.kind;
    suspect->saving_ns = of[FIGURE_WAIT_NS] - of[FIGURE_HUGE_WAIT_NS];
    suspect->evidence = xasprintf(
        "It misses the first TLB %s times and needs %s page walks; with 2 MiB pages, %s and %s.",
        COUNT(of[TALLY_DTLB]), COUNT(of[TALLY_STLB]), COUNT(of[TALLY_HUGE_DTLB]), COUNT(of[TALLY_HUGE_STLB]));
    suspect->advice =
        xasprintf("use huge pages here, unless it has them: align it to 2 MiB and call "
                  "madvise(MADV_HUGEPAGE) before it is touched%s.",
                  strcmp(kind, "heap") ? "" : ", or run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
    return suspect->saving_ns >= LEAST_SHARE * suspect->view->estimated_ns;
}

static bool find_tlb_misses(struct suspect *suspect)
{
    return offer_huge_pages(suspect) && suspect->saving_ns > MOST * wait_of(&suspect->subject->sum);
}

/* What a load at random from so many bytes takes beyond a hit. */
static double random_load_ns(const struct miss_view *view, double bytes)
{
    const struct calibration *machine = &view->calibration;
    const double latencies[] = {machine->l1d_ns, isnan(machine->l2_ns) ? machine->llc_ns : machine->l2_ns,
                                machine->llc_ns, machine->memory_ns};
    double ns = machine->walk_ns * fmax(0, 1 - view->level_bytes[LEVEL_STLB] / bytes), held = 0;
    for (int level = LEVEL_L1D; level <= LEVEL_LLC; level++) {
        held = fmax(held, view->level_bytes[level]);
        ns += (latencies[level + 1] - latencies[level]) * fmax(0, 1 - held / bytes);
    }
    return ns;
}

/* The share of the wait that a plan spares. The lines of one node of a chase are fetched side by side. */
static double layout_gain(const struct suspect *suspect, const struct struct_plan *plan)
{
    const struct miss_row *row = suspect->row;
    double count = (double)suspect->subject->name.bytes / (double)row->type_bytes;
    if (row->pattern == WALK_SEQUENTIAL || row->pattern == WALK_STRIDE || !(count >= 1))
        return 1 - plan->after.bytes / plan->before.bytes;
    double lines = row->pattern == WALK_CHASE ? 1 : plan->after.lines / plan->before.lines;
    return 1 - lines * random_load_ns(suspect->view, count * plan->after.bytes) /
                   random_load_ns(suspect->view, count * plan->before.bytes);
}

/* An array. What only fills the object for the first time makes no field hot. */
static struct offset_weight *weigh_fields(const struct suspect *suspect)
{
    struct offset_weight *weights = NULL;
    ARRAY_EACH(row, suspect->view->rows) {
        const double *of = row->sum.of;
        double weight = of[TALLY_TOUCHES] * (of[TALLY_L1D] > 0 ? 1 - of[TALLY_L1D_COLD] / of[TALLY_L1D] : 1);
        if (row->subject != suspect->subject || row->type_row != suspect->row->type_row || !(weight > 0))
            continue;
        for (int64_t skip = 0; skip < MIN(row->access_bytes, WIDEST_ACCESS_BYTES); skip += WORD_BYTES)
            arrput(weights, ((struct offset_weight){(row->type_offset + skip) % row->type_bytes, weight}));
    }
    return weights;
}

static bool find_layout(struct suspect *suspect)
{
    const struct miss_row *row = suspect->row;
    const struct object_name *name = &suspect->subject->name;
    if (!row->field || row->type_bytes <= 0)
        return false;
    AUTO_ARRAY struct offset_weight *weights = weigh_fields(suspect);
    struct struct_use use = {weights, (int)arrlen(weights), (int)suspect->view->line_bytes,
                             name->bytes / MAX(name->blocks, 1) >= 2 * row->type_bytes};
    AUTO_ADVICE struct struct_advice advice =
        struct_advice_make(suspect->view->analysis->recording, row->type_row, &use);
    if (!advice.advice)
        return false;
    double gain = layout_gain(suspect, &advice.plan);
    suspect->evidence = TAKE(advice.usage);
    suspect->advice = TAKE(advice.advice);
    suspect->code = TAKE(advice.plan.code);
    suspect->saving_ns = gain * wait_of(&suspect->subject->sum);
    return gain >= LEAST_GAIN;
}

/* A stream that uses its lines may well be bound by its arithmetic, which is not modelled: it gets nothing.
 */
static bool find_stream(struct suspect *suspect)
{
    double use = miss_line_use(&suspect->walk);
    if ((suspect->row->pattern != WALK_SEQUENTIAL && suspect->row->pattern != WALK_STRIDE) ||
        !(use < POOR_LINE_USE))
        return false;
    suspect->evidence = xasprintf("Only %.0f%% of each fetched line is used.", 100 * use);
    suspect->advice = xstrdup(
        "keep what this loop needs in an array of its own, or do all the work on an element in one pass.");
    suspect->saving_ns = (1 - use) * wait_of(&suspect->walk);
    return true;
}

static bool find_scatter(struct suspect *suspect)
{
    const double *of = suspect->walk.of;
    bool is_chase = suspect->row->pattern == WALK_CHASE;
    if (!is_chase && suspect->row->pattern != WALK_RANDOM)
        return false;
    suspect->evidence = xasprintf("That walk misses the L1D %s times, the L2 %s and the LLC %s.",
                                  COUNT(of[TALLY_L1D]), COUNT(of[TALLY_L2]), COUNT(of[TALLY_LLC]));
    suspect->advice = xstrdup(is_chase ? "each load waits for the one before, so make it smaller, lay it out "
                                         "in the order of its use, or walk several chains at once."
                                       : "make it smaller, visit it in the order of its addresses, or batch "
                                         "the lookups and prefetch ahead.");
    suspect->saving_ns = wait_of(&suspect->walk);
    suspect->is_bound = true;
    return true;
}

/* The first that fits has the object. */
static const struct rule {
    const char *id;
    bool (*find)(struct suspect *suspect);
} RULES[] =
    {
        {"data-false-sharing", find_false_sharing},
        {"data-contended", find_contention},
        {"data-loop-order", find_loop_order},
        {"data-conflict", find_conflict},
        {"data-huge-pages", find_tlb_misses},
        {"data-layout", find_layout},
        {"data-streaming", find_stream},
        {"data-scattered", find_scatter},
},
  HUGE_PAGES_TOO = {"data-huge-pages", offer_huge_pages};

static char *describe_data(const struct suspect *suspect)
{
    static const char *const WALKS[WALK_KINDS] = {"used here and there",       "walked in order",
                                                  "walked with a stride of ",  "walked at random",
                                                  "walked by a pointer chase", "fought over by threads"};
    const struct miss_row *own = suspect->row;
    double of_type = 0, of_field = 0, whole = wait_of(&suspect->subject->sum);
    ARRAY_EACH(row, suspect->view->rows) {
        bool is_of_type = row->subject == own->subject && row->type == own->type;
        of_type += is_of_type ? wait_of(&row->sum) : 0;
        of_field += is_of_type && row->field == own->field ? wait_of(&row->sum) : 0;
    }
    AUTO_FREE char *walk = xasprintf("%s%s", WALKS[own->pattern],
                                     own->pattern == WALK_STRIDE ? BYTES(llabs(own->stride_bytes)) : "");
    return data_object_describe(&own->subject->name, own->field && of_type >= whole / 2 ? own->type : NULL,
                                of_field >= MOST * whole ? own->field : NULL, walk);
}

static void tell(struct suspect *suspect, const struct rule *rule)
{
    const struct miss_view *view = suspect->view;
    double share = wait_of(&suspect->subject->sum) / view->estimated_ns,
           gain = suspect->saving_ns / view->estimated_ns;
    AUTO_FREE char *data = describe_data(suspect);
    AUTO_FREE char *text =
        rule == &HUGE_PAGES_TOO
            ? xasprintf("%.0f%% of the estimated time goes to TLB misses on %s.",
                        100 * suspect->subject->sum.of[FIGURE_TLB_NS] / view->estimated_ns, data)
            : xasprintf("%.0f%% of the estimated time waits on %s.", 100 * share, data);
    if (suspect->evidence)
        text_append(&text, " %s", suspect->evidence);
    text_append(&suspect->advice, " That should save %s %.0f%% of the time.",
                suspect->is_bound ? "at most" : "about", 100 * gain);
    struct finding *finding = report_add_finding(
        view->analysis->report, rule->id,
        share >= WARNING_SHARE && rule != &HUGE_PAGES_TOO ? SEVERITY_WARNING : SEVERITY_INFO, text,
        suspect->advice);
    finding->stack = suspect->row->code;
    finding->code = TAKE(suspect->code);
    finding->saving_ns = (int64_t)fmin(fmax(suspect->saving_ns, 0), 0x1p62);
}

/* The suspect comes by value, so that a rule that does not fit leaves nothing in it. */
static bool try_rule(struct suspect suspect, const struct rule *rule)
{
    bool fits = rule->find(&suspect);
    if (fits)
        tell(&suspect, rule);
    free(suspect.evidence);
    free(suspect.advice);
    free(suspect.code);
    return fits;
}

static void judge(const struct miss_view *view, const struct miss_subject *subject)
{
    struct miss_walks walks = {0};
    ARRAY_EACH(row, view->rows)
        if (row->subject == subject)
            miss_walks_add(&walks, row);
    struct suspect suspect = {view, subject, miss_walks_chief(&walks)};
    ARRAY_EACH(row, view->rows)
        if (suspect.row && row->subject == subject && row->pattern == suspect.row->pattern)
            miss_sum_add(&suspect.walk, &row->sum);
    if (!suspect.row || wait_of(&suspect.walk) < LEAST_SHARE / 2 * view->estimated_ns)
        return;
    const struct rule *rule = RULES;
    while (rule < RULES + COUNT_OF(RULES) && !try_rule(suspect, rule))
        rule++;
    if (rule < RULES + COUNT_OF(RULES) && (rule->find == find_layout || rule->find == find_scatter))
        try_rule(suspect, &HUGE_PAGES_TOO);
}

void add_miss_findings(const struct miss_view *view)
{
    for (ptrdiff_t i = 0; i < MIN(arrlen(view->subjects), SUBJECTS_MAX); i++) {
        const struct miss_subject *subject = view->subjects[i];
        double wait_ns = wait_of(&subject->sum);
        if (subject->name.kind && wait_ns >= LEAST_WAIT_NS && wait_ns >= LEAST_SHARE * view->estimated_ns)
            judge(view, subject);
    }
}
