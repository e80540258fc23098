/* What to do about the objects that are waited for. docs/data.md has the limits. */
#include "analysis/data_view.h"

#include "analysis/calibration.h"
#include "analysis/stacks.h"
#include "base/array.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

enum { FINDINGS_MAX = 3, FEW_BLOCKS = 64, LEAST_SAMPLES = 25, PAGE_BYTES = 4096, LINE_BYTES = 64 };
static const double LEAST_SHARE = 0.08, WARNING_SHARE = 0.25;
static const int64_t TLB_REACH_BYTES = 8 * MIB; /* of 2,048 entries */

#define BYTES(value) format_quantity((double)(value), UNIT_BYTES).text

struct suspect {
    const struct data_view *view;
    const struct data_subject *subject;
    enum locality locality;     /* of most of its waiting */
    const struct data_row *row; /* of that, the heaviest */
    double of_type, of_field;   /* the waiting that has the row's */
    /* A rule fills these in. */
    char *evidence, *advice, *code;
    double least_gain, most_gain; /* the share of the wait that should go */
};

static bool find_false_sharing(struct suspect *suspect)
{
    const struct data_row *own = suspect->row, *other = NULL;
    ARRAY_EACH(row, suspect->view->rows)
        if (row->subject == own->subject && row->line_address == own->line_address &&
            row->thread != own->thread && (!other || row->waiting > other->waiting))
            other = row;
    if (suspect->locality != LOCALITY_CONTENDED || !other || other->line_offset == own->line_offset)
        return false;
    const char *first = own->field_name, *second = other->field_name;
    if (first && second && strcmp(first, second) != 0)
        suspect->evidence = xasprintf(
            "One thread uses `%s` and another `%s`, but the two lie in one cache line.", first, second);
    else
        suspect->evidence =
            xasprintf("Each thread has bytes of its own, but they lie in one cache line, %lld bytes apart.",
                      llabs(own->line_offset - other->line_offset));
    AUTO_ADVICE struct struct_advice apart = {0};
    if (own->type && own->type == other->type)
        apart = struct_advice_apart(suspect->view->analysis->recording, own->type, own->type_offset,
                                    other->type_offset, LINE_BYTES);
    suspect->code = TAKE(apart.plan.code);
    suspect->advice = TAKE(apart.advice) ?: data_false_sharing_advice(LINE_BYTES);
    return true;
}

static bool find_contention(struct suspect *suspect)
{
    if (suspect->locality != LOCALITY_CONTENDED)
        return false;
    suspect->evidence = xstrdup("They use the very same bytes, so padding would not help.");
    suspect->advice = xstrdup(data_contention_advice(suspect->row->type_name));
    return true;
}

static bool find_conflict(struct suspect *suspect)
{
    if (suspect->locality != LOCALITY_CONFLICT)
        return false;
    long long stride = llabs(suspect->row->stride_bytes);
    suspect->evidence =
        xstrdup("Such a stride uses only a few of each cache's sets, so its lines evict each other.");
    suspect->advice = xasprintf("pad this array: make each row %d bytes longer, so that the stride is no "
                                "multiple of %s. If the loop walks down the columns, swap the loops instead.",
                                LINE_BYTES, BYTES(MIN(stride & -stride, PAGE_BYTES)));
    return true;
}

static bool find_loop_order(struct suspect *suspect)
{
    int64_t stride = llabs(suspect->row->stride_bytes);
    if (stride < 4 * LINE_BYTES || suspect->row->field_name ||
        (stride <= PAGE_BYTES / 2 && !suspect->row->type))
        return false;
    suspect->evidence =
        xasprintf("Each step needs another cache line%s.", stride >= PAGE_BYTES ? " and another page" : "");
    suspect->advice = xstrdup("swap these loops, so that the inner one walks along the rows; or work in "
                              "tiles, or store the array transposed.");
    return true;
}

/* An array: what is waited for in the type, and what the same loops use besides. */
static struct offset_weight *weigh_fields(const struct suspect *suspect)
{
    struct offset_weight *weights = NULL;
    ARRAY_EACH(row, suspect->view->rows) {
        if (row->subject != suspect->subject || row->type != suspect->row->type)
            continue;
        arrput(weights, ((struct offset_weight){row->type_offset, row->count}));
        if (row->count < suspect->subject->count / 50)
            continue;
        AUTO(query)
        query = QUERY(suspect->view->analysis->recording,
                      "SELECT type_offset FROM data_loop_fields WHERE stack_id = ? AND type_id = ?",
                      AS_INTEGER(row->stack), AS_INTEGER(row->type));
        while (query_next(query))
            arrput(weights, (struct offset_weight){query_integer(query, 0)});
    }
    return weights;
}

/* A stream pays for bytes, and other walks for each line that they touch. What then fits in the last cache
 * gains more, by as much as that cache is faster than memory, which differs widely. */
static void estimate_gain(struct suspect *suspect, const struct struct_plan *plan)
{
    double count = (double)suspect->subject->name.bytes / (double)suspect->row->type_bytes;
    double room = calibration_of(suspect->view->analysis->recording).llc_bytes / 2;
    bool comes_to_fit = count * plan->before.bytes > room && count * plan->after.bytes <= room;
    double of_bytes = MAX(1 - plan->after.bytes / plan->before.bytes, 0);
    double of_lines = MAX(1 - plan->after.lines / plan->before.lines, 0);
    suspect->least_gain = suspect->locality == LOCALITY_STREAMING ? of_bytes : of_lines;
    suspect->most_gain = comes_to_fit ? MAX(of_bytes, suspect->least_gain) : suspect->least_gain ?: 1;
}

/* A random visit that still needs as many lines gains only from a much smaller array. */
static bool is_worth_it(const struct suspect *suspect, const struct struct_plan *plan)
{
    return suspect->locality == LOCALITY_STREAMING || plan->after.lines < plan->before.lines ||
           plan->after.bytes <= plan->before.bytes / 4;
}

static bool find_layout(struct suspect *suspect)
{
    const struct object_name *name = &suspect->subject->name;
    if (!suspect->row->field_name || suspect->of_type < suspect->subject->waiting / 2)
        return false;
    AUTO_ARRAY struct offset_weight *weights = weigh_fields(suspect);
    struct struct_use use = {weights, (int)arrlen(weights), LINE_BYTES,
                             name->bytes / MAX(name->blocks, 1) / 2 >= suspect->row->type_bytes &&
                                 strcmp(name->kind, "mapping") != 0};
    use.is_in_array |= suspect->row->stride_bytes != 0;
    AUTO_ADVICE struct struct_advice layout =
        struct_advice_make(suspect->view->analysis->recording, suspect->row->type, &use);
    if (!layout.advice || !is_worth_it(suspect, &layout.plan))
        return false;
    estimate_gain(suspect, &layout.plan);
    suspect->evidence = TAKE(layout.usage);
    suspect->advice = TAKE(layout.advice);
    suspect->code = TAKE(layout.plan.code);
    return true;
}

static bool find_tlb_misses(struct suspect *suspect)
{
    const struct object_name *name = &suspect->subject->name;
    double llc_bytes = calibration_of(suspect->view->analysis->recording).llc_bytes;
    if (suspect->locality != LOCALITY_SCATTERED || name->blocks > FEW_BLOCKS ||
        name->span_bytes < 2 * TLB_REACH_BYTES || !name->footprint_bytes ||
        name->footprint_bytes > name->span_bytes / 16 || !((double)name->footprint_bytes < llc_bytes / 4))
        return false;
    suspect->evidence =
        xasprintf("The samples keep to about %s of lines, but those are spread over %s, which is "
                  "more small pages than the TLB holds.",
                  BYTES(name->footprint_bytes), BYTES(name->span_bytes));
    suspect->advice =
        xstrdup("use huge pages here, unless it has them: align it to 2 MiB and call madvise(MADV_HUGEPAGE) "
                "before it is touched, or run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1. Better still, pack "
                "what is used together.");
    return true;
}

static bool find_stream(struct suspect *suspect)
{
    if (suspect->locality != LOCALITY_STREAMING)
        return false;
    double bandwidth = calibration_of(suspect->view->analysis->recording).memory_bytes_per_second;
    if (bandwidth > 0)
        suspect->evidence =
            xasprintf("The prefetcher follows it, but memory gives one thread at most %s in all.",
                      format_quantity(bandwidth, UNIT_BANDWIDTH).text);
    suspect->advice = xstrdup("move fewer bytes: smaller types, one pass in place of several, or all the "
                              "work on one cache-sized part before the next.");
    return true;
}

static bool find_scatter(struct suspect *suspect)
{
    bool is_large = suspect->subject->name.span_bytes >= 2 * TLB_REACH_BYTES;
    suspect->advice = xasprintf(
        "make it smaller, visit it in the order of its addresses, or batch the lookups and prefetch ahead.%s",
        is_large ? " Huge pages would spare the page walks: madvise(MADV_HUGEPAGE), or "
                   "GLIBC_TUNABLES=glibc.malloc.hugetlb=1 for malloc."
                 : "");
    return true;
}

/* The first that fits has the object. */
static const struct {
    const char *id;
    bool (*find)(struct suspect *suspect);
} RULES[] = {
    {"data-false-sharing", find_false_sharing},
    {"data-contended", find_contention},
    {"data-conflict", find_conflict},
    {"data-loop-order", find_loop_order},
    {"data-layout", find_layout},
    {"data-huge-pages", find_tlb_misses},
    {"data-streaming", find_stream},
    {"data-scattered", find_scatter},
};

static char *describe_walk(const struct suspect *suspect)
{
    const struct data_row *row = suspect->row;
    if (suspect->locality == LOCALITY_CONTENDED)
        return xstrdup("fought over by threads");
    if (suspect->locality == LOCALITY_STREAMING && row->bytes_per_second > 0)
        return xasprintf("walked in order at %s",
                         format_quantity(row->bytes_per_second, UNIT_BANDWIDTH).text);
    if (suspect->locality == LOCALITY_STREAMING)
        return xstrdup("walked in order");
    return llabs(row->stride_bytes) >= 4 * LINE_BYTES
               ? xasprintf("walked with a stride of %s", BYTES(llabs(row->stride_bytes)))
               : xstrdup("walked at random");
}

/* The field is named only if most of the wait is its. */
static char *describe_data(const struct suspect *suspect)
{
    const struct data_row *row = suspect->row;
    double waiting = suspect->subject->waiting;
    AUTO_FREE char *walk = describe_walk(suspect);
    return data_object_describe(&suspect->subject->name,
                                row->field_name && suspect->of_type >= waiting / 2 ? row->type_name : NULL,
                                suspect->of_field >= 0.6 * waiting ? row->field_name : NULL, walk);
}

static char *describe_gain(double least_percent, double most_percent)
{
    if (least_percent < 1)
        return xasprintf("at most %.0f%%", most_percent);
    return most_percent - least_percent < 5 ? xasprintf("about %.0f%%", least_percent)
                                            : xasprintf("%.0f to %.0f%%", least_percent, most_percent);
}

static void tell(struct suspect *suspect, const char *id)
{
    const struct data_view *view = suspect->view;
    double share = suspect->subject->waiting / view->samples;
    AUTO_FREE char *data = describe_data(suspect);
    AUTO_FREE char *text = xasprintf("%.0f%% of CPU time waits on %s.%s%s", 100 * share, data,
                                     suspect->evidence ? " " : "", suspect->evidence ?: "");
    AUTO_FREE char *gain = describe_gain(100 * share * suspect->least_gain, 100 * share * suspect->most_gain);
    text_append(&suspect->advice, " That should save %s of the CPU time.", gain);
    struct finding *finding =
        report_add_finding(view->analysis->report, id,
                           share >= WARNING_SHARE ? SEVERITY_WARNING : SEVERITY_INFO, text, suspect->advice);
    finding->stack = analysis_stack(view->analysis, suspect->row->stack);
    finding->code = TAKE(suspect->code);
    finding->saving_ns = (int64_t)MIN(suspect->subject->waiting * view->sample_ns, 0x1p62);
}

static void judge(const struct data_view *view, const struct data_subject *subject)
{
    struct suspect suspect = {view, subject, .most_gain = 1};
    for (int each = 0; each < LOCALITY_COUNT; each++)
        suspect.locality = subject->by_locality[each] > subject->by_locality[suspect.locality]
                               ? (enum locality)each
                               : suspect.locality;
    ARRAY_EACH(row, view->rows)
        if (row->subject == subject && row->locality == suspect.locality &&
            (!suspect.row || row->waiting > suspect.row->waiting))
            suspect.row = row;
    if (!suspect.row)
        return;
    ARRAY_EACH(row, view->rows) {
        bool is_of_type = row->subject == subject && row->type == suspect.row->type;
        suspect.of_type += is_of_type ? row->waiting : 0;
        suspect.of_field += is_of_type && row->field_name == suspect.row->field_name ? row->waiting : 0;
    }
    size_t rule = 0;
    while (!RULES[rule].find(&suspect))
        rule++;
    tell(&suspect, RULES[rule].id);
    free(suspect.evidence);
    free(suspect.advice);
}

void add_data_findings(const struct data_view *view)
{
    for (ptrdiff_t i = 0; i < MIN(arrlen(view->subjects), FINDINGS_MAX); i++) {
        const struct data_subject *subject = view->subjects[i];
        if (subject->name.kind && subject->waiting >= LEAST_SAMPLES &&
            subject->waiting >= LEAST_SHARE * view->samples)
            judge(view, subject);
    }
}
