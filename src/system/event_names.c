#include "system/event_names.h"

#include "base/array.h"
#include "base/error.h"
#include "system/files.h"

#include <string.h>
#include <strings.h>

/* In these tables, spaces separate the spellings of one name, and the index is the kernel's number. */
static const char *const HARDWARE[] = {
    [PERF_COUNT_HW_CPU_CYCLES] = "cycles cpu-cycles",
    [PERF_COUNT_HW_INSTRUCTIONS] = "instructions",
    [PERF_COUNT_HW_CACHE_REFERENCES] = "cache-references",
    [PERF_COUNT_HW_CACHE_MISSES] = "cache-misses",
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = "branches branch-instructions",
    [PERF_COUNT_HW_BRANCH_MISSES] = "branch-misses",
    [PERF_COUNT_HW_BUS_CYCLES] = "bus-cycles",
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = "stalled-cycles-frontend idle-cycles-frontend",
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = "stalled-cycles-backend idle-cycles-backend",
    [PERF_COUNT_HW_REF_CPU_CYCLES] = "ref-cycles",
};

static const char *const SOFTWARE[] = {
    [PERF_COUNT_SW_CPU_CLOCK] = "cpu-clock",
    [PERF_COUNT_SW_TASK_CLOCK] = "task-clock",
    [PERF_COUNT_SW_PAGE_FAULTS] = "page-faults faults",
    [PERF_COUNT_SW_CONTEXT_SWITCHES] = "context-switches cs",
    [PERF_COUNT_SW_CPU_MIGRATIONS] = "cpu-migrations migrations",
    [PERF_COUNT_SW_PAGE_FAULTS_MIN] = "minor-faults",
    [PERF_COUNT_SW_PAGE_FAULTS_MAJ] = "major-faults",
    [PERF_COUNT_SW_ALIGNMENT_FAULTS] = "alignment-faults",
    [PERF_COUNT_SW_EMULATION_FAULTS] = "emulation-faults",
    [PERF_COUNT_SW_DUMMY] = "",
    [PERF_COUNT_SW_BPF_OUTPUT] = "",
    [PERF_COUNT_SW_CGROUP_SWITCHES] = "cgroup-switches",
};

static const char *const CACHES[] = {
    [PERF_COUNT_HW_CACHE_L1D] = "L1-dcache l1-d l1d L1-data",
    [PERF_COUNT_HW_CACHE_L1I] = "L1-icache l1-i l1i L1-instruction",
    [PERF_COUNT_HW_CACHE_LL] = "LLC",
    [PERF_COUNT_HW_CACHE_DTLB] = "dTLB d-tlb Data-TLB",
    [PERF_COUNT_HW_CACHE_ITLB] = "iTLB i-tlb Instruction-TLB",
    [PERF_COUNT_HW_CACHE_BPU] = "branch bpu btb bpc",
    [PERF_COUNT_HW_CACHE_NODE] = "node",
};

static const char *const CACHE_OPERATIONS[] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = "load loads read",
    [PERF_COUNT_HW_CACHE_OP_WRITE] = "store stores write",
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = "prefetch prefetches",
};

static const char *const CACHE_RESULTS[] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = "refs reference ops access",
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = "misses miss",
};

/* If the text starts with a name of the table and then a dash or its end, steps past both and returns the
 * index. Otherwise -1. */
static int take_name(const char **text, const char *const *table, size_t count)
{
    for (size_t index = 0; index < count; index++)
        for (const char *name = table[index]; *name; name += strspn(name, " ")) {
            size_t length = strcspn(name, " ");
            const char *after = strncasecmp(*text, name, length) == 0 ? *text + length : NULL;
            if (after && (!*after || (*after == '-' && after[1]))) {
                *text = after + (*after == '-');
                return (int)index;
            }
            name += length;
        }
    return -1;
}

static bool find_plain(const char *name, const char *const *table, size_t count, uint32_t type,
                       struct perf_event_attr *attr)
{
    int index = take_name(&name, table, count);
    if (index < 0 || *name)
        return false;
    attr->type = type;
    attr->config = (uint64_t)index;
    return true;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
    int cache = take_name(&name, CACHES, COUNT_OF(CACHES));
    int operation = take_name(&name, CACHE_OPERATIONS, COUNT_OF(CACHE_OPERATIONS));
    int result = take_name(&name, CACHE_RESULTS, COUNT_OF(CACHE_RESULTS));
    if (cache < 0 || *name)
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (uint64_t)(cache | (operation < 0 ? PERF_COUNT_HW_CACHE_OP_READ : operation) << 8 |
                              (result < 0 ? PERF_COUNT_HW_CACHE_RESULT_ACCESS : result) << 16);
    return true;
}

bool generic_event_find(const char *name, struct perf_event_attr *attr)
{
    return find_plain(name, HARDWARE, COUNT_OF(HARDWARE), PERF_TYPE_HARDWARE, attr) ||
           find_plain(name, SOFTWARE, COUNT_OF(SOFTWARE), PERF_TYPE_SOFTWARE, attr) ||
           find_cache_event(name, attr);
}

char **event_list_split(const char *list)
{
    char **items = NULL;
    bool in_terms = false;
    for (const char *at = list, *start = list;; at++) {
        in_terms ^= *at == '/';
        if (*at && (*at != ',' || in_terms))
            continue;
        start += strspn(start, " ");
        arrput(items, xstrndup(start, (size_t)(at - start)));
        if (!*at)
            return items;
        start = at + 1;
    }
}

static void add_on_all_cpus(struct event *event, struct perf_event_attr attr)
{
    struct event_code code = {.attr = attr};
    cpus_possible(&code.cpus);
    arrput(event->codes, code);
    event->scope = SCOPE_ALL;
}

static void add_generic(struct event *event, const struct pmu *pmus, struct perf_event_attr attr)
{
    if (attr.type == PERF_TYPE_SOFTWARE) {
        if (attr.config == PERF_COUNT_SW_CPU_CLOCK || attr.config == PERF_COUNT_SW_TASK_CLOCK)
            event->unit = UNIT_NS;
        add_on_all_cpus(event, attr);
        return;
    }
    ARRAY_EACH(pmu, pmus) {
        if (pmu->kind != PMU_CORE)
            continue;
        arrput(event->codes, ((struct event_code){attr, pmu->cpus}));
        if (pmus_count_core(pmus) > 1)
            pmu_aim(pmu, &arrlast(event->codes).attr);
    }
}

static bool add_terms(struct event *event, const struct pmu *pmu, const char *terms)
{
    if (pmu->kind == PMU_UNCORE)
        return fail_usage(
            "the PMU %s counts for a whole socket or device, so its events cannot be charged to a "
            "task. Use `perf stat -a` for them",
            pmu->name);
    struct event_code code = {.cpus = pmu->cpus};
    if (!pmu_encode(pmu, terms, &code.attr))
        return false;
    arrput(event->codes, code);
    event->scope = pmu->kind == PMU_CORE ? SCOPE_REQUESTED : SCOPE_ALL;
    return true;
}

/* Removes name=… from the terms, and gives its value to the event. */
static void take_name_term(char *terms, struct event *event)
{
    for (char *term = terms; *term; term = strchrnul(term, ','), term += *term == ',') {
        if (strncmp(term, "name=", 5) != 0)
            continue;
        char *end = strchrnul(term, ',');
        free(event->name);
        event->name = xstrndup(term + 5, (size_t)(end - term - 5));
        if (*end)
            memmove(term, end + 1, strlen(end));
        else
            term[term > terms ? -1 : 0] = '\0';
        return;
    }
}

static bool add_pmu_event(struct event *event, const struct pmu *pmus, const char *pmu_name, char *terms)
{
    take_name_term(terms, event);
    ARRAY_EACH(pmu, pmus)
        if (!strcmp(pmu->name, pmu_name))
            return add_terms(event, pmu, terms);
    /* Right elsewhere, so it is only unavailable here. */
    if (!pmus_count_core(pmus) && !strncmp(pmu_name, "cpu", 3))
        return true;
    return fail_usage("there is no PMU '%s'. See /sys/bus/event_source/devices", pmu_name);
}

/* A bare alias takes in every kind of core that has it, or else the first other PMU that does. */
static bool add_alias(struct event *event, const struct pmu *pmus, const char *alias)
{
    ARRAY_EACH(pmu, pmus)
        if (pmu->kind == PMU_CORE && pmu_has_alias(pmu, alias) && !add_terms(event, pmu, alias))
            return false;
    ARRAY_EACH(pmu, pmus)
        if (!event->codes && pmu_has_alias(pmu, alias))
            return add_terms(event, pmu, alias);
    return event->codes ||
           fail_usage(
               "no such event. `perf list hw sw cache pmu` shows the names; give one of a vendor's own by "
               "its code, as in r08d1 or cpu/event=0xd1,umask=0x08/");
}

static bool add_tracepoint(struct event *event, const char *subsystem, const char *name)
{
    static const char *const MOUNTS[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < COUNT_OF(MOUNTS); i++) {
        int64_t id;
        if (system_read_integer(&id, "%s/events/%s/%s/id", MOUNTS[i], subsystem, name)) {
            add_on_all_cpus(event,
                            (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id});
            return true;
        }
        AUTO_STRINGS char **subsystems = system_list("%s/events", MOUNTS[i]);
        if (subsystems)
            return fail_usage("no such event or tracepoint. See %s/available_events", MOUNTS[i]);
    }
    return fail_usage(
        "no such event, and tracepoints cannot be looked up: tracefs is not readable. As root, run "
        "`mount -t tracefs nodev /sys/kernel/tracing`");
}

static bool are_modifiers(const char *text)
{
    return *text && !text[strspn(text, "ukh")];
}

static bool apply_modifiers(struct event *event, const char *modifiers)
{
    if (!modifiers || !*modifiers)
        return true;
    if (!are_modifiers(modifiers))
        return fail_usage("'%s' is not a modifier. Use u (user space), k (kernel) or h (hypervisor)",
                          modifiers);
    event->scope = SCOPE_AS_NAMED;
    ARRAY_EACH(code, event->codes) {
        code->attr.exclude_user = !strchr(modifiers, 'u');
        code->attr.exclude_kernel = !strchr(modifiers, 'k');
        code->attr.exclude_hv = !strchr(modifiers, 'h');
    }
    return true;
}

/* PMU/TERMS/MODIFIERS */
static bool parse_with_pmu(char *rest, const struct pmu *pmus, struct event *event)
{
    const char *pmu_name = strsep(&rest, "/");
    char *terms = strsep(&rest, "/");
    if (!rest)
        return fail_usage("the closing slash is missing, as in cpu/event=0xd1,umask=0x08/");
    return add_pmu_event(event, pmus, pmu_name, terms) && apply_modifiers(event, rest + (*rest == ':'));
}

/* NAME[:MODIFIERS] or SUBSYSTEM:TRACEPOINT[:MODIFIERS] */
static bool parse_without_pmu(char *rest, const struct pmu *pmus, struct event *event)
{
    const char *name = strsep(&rest, ":");
    struct perf_event_attr attr = {0};
    uint64_t raw;
    if (generic_event_find(name, &attr))
        add_generic(event, pmus, attr);
    else if (parse_raw_code(name, &raw))
        add_generic(event, pmus, (struct perf_event_attr){.type = PERF_TYPE_RAW, .config = raw});
    else if (rest && !are_modifiers(rest) ? !add_tracepoint(event, name, strsep(&rest, ":"))
                                          : !add_alias(event, pmus, name))
        return false;
    return apply_modifiers(event, rest);
}

bool event_parse(const char *text, const struct pmu *pmus, struct event *event)
{
    if (!*text)
        return fail_usage("-e has an empty name. Give a list such as branches,branch-misses");
    if (strpbrk(text, "{}"))
        return fail_usage("-e %s: groups are not supported. List the events without braces", text);
    event->name = xstrdup(text);
    event->unit = UNIT_COUNT;
    AUTO_FREE char *copy = xstrdup(text);
    return (strchr(text, '/') ? parse_with_pmu : parse_without_pmu)(copy, pmus, event) ||
           fail_usage("-e %s: %s", text, error_message());
}
