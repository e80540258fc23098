#include "run/engines.h"

#include "base/alloc.h"
#include "base/error.h"
#include "collect/gpu/protocol.h"
#include "collect/heap/preload.h"

#include <stdlib.h>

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

static char *heap_obstacle(const char *program)
{
    const char *obstacle = preload_obstacle(program);
    return obstacle ? xasprintf("'%s' %s, so its heap needs uprobes", program, obstacle) : NULL;
}

static char *gpu_obstacle(const char *program)
{
    const char *other = getenv(GPU_INJECTION_VARIABLE);
    return other && *other ? xasprintf(GPU_INJECTION_VARIABLE " already names %s, and the driver takes one "
                                                              "library, so the GPU needs uprobes",
                                       other)
                           : NULL;
}

static const struct {
    const struct collector *inside, *by_uprobes;
    char *(*obstacle)(const char *program); /* to the first, or NULL */
} FRONT_ENDS[] = {
    {&HEAP_SHIM_COLLECTOR, &HEAP_UPROBES_COLLECTOR, heap_obstacle},
    {&GPU_INJECTED_COLLECTOR, &GPU_UPROBES_COLLECTOR, gpu_obstacle},
};

bool engines_settle(struct run_plan *plan, const char *program, char **reason)
{
    enum engine engine = plan->engine;
    if (!check_engine(plan))
        return false;
    bool is_launched = plan->target.kind == TARGET_COMMAND && !plan->target.some_cpus;
    if (engine == ENGINE_PRELOAD || engine == ENGINE_CUPTI)
        return is_launched ||
               fail_usage("--engine %s needs a command to launch, and no other target. Leave it out, and "
                          "memgazer takes uprobes",
                          ENGINE_NAMES[engine]);
    bool must_probe = engine == ENGINE_UPROBES || !is_launched,
         may_use_bpf = engine != ENGINE_PERF && engine != ENGINE_PROCFS;
    for (size_t i = 0; i < COUNT_OF(FRONT_ENDS); i++) {
        const struct collector **place = find_place(plan, FRONT_ENDS[i].inside);
        AUTO_FREE char *obstacle =
            *place && !must_probe && may_use_bpf ? FRONT_ENDS[i].obstacle(program) : NULL;
        if (*place && (obstacle || must_probe))
            use_uprobes(plan, place, FRONT_ENDS[i].by_uprobes);
        *reason = *reason ? *reason : TAKE(obstacle);
    }
    return true;
}
