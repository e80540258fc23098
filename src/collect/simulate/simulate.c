/* The collector behind --simulate. docs/simulator.md shows how its parts fit. */
#include "collect/collector.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "collect/simulate/family.h"
#include "collect/simulate/receiver.h"
#include "collect/simulate/wrapper.h"

#include <string.h>

struct simulation {
    struct collect_context *context;
    struct geometry geometry;
    char *tool;
    struct receiver *receiver;
    struct family *family;
    int64_t exit_ns;
};

static void destroy(void *self)
{
    struct simulation *simulation = self;
    if (!simulation)
        return;
    receiver_free(simulation->receiver);
    family_free(simulation->family);
    free(simulation->tool);
    free(simulation);
}
DEFINE_AUTO(simulation, destroy)

static void *create(struct collect_context *context)
{
    if (!context->launch || context->target->kind != TARGET_COMMAND || context->target->some_cpus) {
        error_set(
            ERROR_USAGE,
            "--simulate takes only a command that it starts itself: memgazer stat --simulate -- COMMAND");
        return NULL;
    }
    AUTO(simulation) simulation = NEW(simulation);
    simulation->context = context;
    struct caches machine = caches_read();
    if (!geometry_choose(&context->settings->simulate, &machine, &simulation->geometry))
        return NULL;
    simulation->tool = wrapper_find_tool();
    simulation->receiver = simulation->tool ? receiver_new(&simulation->geometry.shape) : NULL;
    if (!simulation->receiver ||
        !wrapper_apply(context->launch, simulation->tool, receiver_program_fd(simulation->receiver)))
        return NULL;
    return TAKE(simulation);
}

static bool start(void *self)
{
    struct simulation *simulation = self;
    const struct collect_context *context = simulation->context;
    simulation->family = family_new(context->recording, &simulation->geometry, context->child,
                                    basename(context->target->command[0]));
    return receiver_start(simulation->receiver);
}

static bool catch_up(void *self)
{
    struct simulation *simulation = self;
    AUTO_JOURNAL struct entry *journal = receiver_collect(simulation->receiver);
    ARRAY_EACH(entry, journal)
        family_apply(simulation->family, entry);
    return true;
}

static void command_exited(void *self)
{
    struct simulation *simulation = self;
    simulation->exit_ns = clock_now_ns();
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    struct simulation *simulation = self;
    catch_up(simulation);
    if (end)
        family_end_command(simulation->family, simulation->exit_ns, end->exit_status);
    family_write_counts(simulation->family);
    return true;
}

const struct collector SIMULATE_COLLECTOR = {
    .name = "simulate",
    .create = create,
    .start = start,
    .poll = catch_up,
    .command_exited = command_exited,
    .end_interval = end_interval,
    .destroy = destroy,
};
