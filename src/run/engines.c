#include "run/engines.h"

#include "base/alloc.h"
#include "base/error.h"
#include "collect/heap/preload.h"

static const struct collector **find_place(struct run_plan *plan, const struct collector *collector)
{
    const struct collector **place = plan->collectors;
    while (*place && *place != collector)
        place++;
    return place;
}

static void use_uprobes(struct run_plan *plan, const struct collector **place, const struct collector *client)
{
    for (; *place; place++)
        place[0] = place[1];
    const struct collector *const needed[] = {&MAPS_COLLECTOR, &UPROBES_COLLECTOR, client};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        *find_place(plan, needed[i]) = needed[i];
}

static bool check_engine(struct run_plan *plan)
{
    bool has_heap = *find_place(plan, &HEAP_SHIM_COLLECTOR),
         has_gpu = *find_place(plan, &GPU_INJECTED_COLLECTOR);
    enum engine engine = plan->engine;
    if (!plan->collectors[0] || engine < ENGINE_PRELOAD || (has_heap && engine != ENGINE_CUPTI) ||
        (has_gpu && engine != ENGINE_PRELOAD))
        return true;
    return fail_usage("--engine %s is for %s. Here it takes %s", ENGINE_NAMES[engine],
                      engine == ENGINE_PRELOAD ? "the heap"
                      : engine == ENGINE_CUPTI ? "the GPU"
                                               : "the heap and the GPU",
                      has_heap  ? "preload or uprobes"
                      : has_gpu ? "cupti or uprobes"
                                : "bpf, perf or procfs");
}

bool engines_settle(struct run_plan *plan, const char *program, char **reason)
{
    const struct collector **shim = find_place(plan, &HEAP_SHIM_COLLECTOR);
    enum engine engine = plan->engine;
    if (!check_engine(plan))
        return false;
    bool is_launched = plan->target.kind == TARGET_COMMAND && !plan->target.some_cpus;
    if (engine == ENGINE_PRELOAD || engine == ENGINE_CUPTI)
        return is_launched ||
               fail_usage("--engine %s needs a command to launch, and no other target. Leave it out, and "
                          "memgazer takes uprobes",
                          ENGINE_NAMES[engine]);
    if (!*shim)
        return true;
    bool may_use_bpf = engine != ENGINE_PERF && engine != ENGINE_PROCFS;
    const char *obstacle =
        is_launched && engine != ENGINE_UPROBES && may_use_bpf ? preload_obstacle(program) : NULL;
    if (obstacle)
        *reason = xasprintf("'%s' %s, so its heap needs uprobes", program, obstacle);
    if (obstacle || engine == ENGINE_UPROBES || !is_launched)
        use_uprobes(plan, shim, &HEAP_UPROBES_COLLECTOR);
    return true;
}
