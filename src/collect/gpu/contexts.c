/* Which context and device each thread's calls are for, and whether they run or are captured into a graph. */
#include "collect/gpu/state.h"

#include "base/array.h"

enum { PUSHED_MAX = 8, DEVICES_MAX = 64, THREADS_MAX = 1 << 16 };

struct context {
    uint64_t key;
    uint32_t tag;
    int device;
};

struct context_thread {
    uint32_t key;
    int depth, captures;
    uint64_t pushed[PUSHED_MAX]; /* the current one is at `depth` */
};

struct contexts {
    struct context *known;          /* hash map */
    struct context_thread *threads; /* hash map */
    struct {
        uint64_t handle;
        int64_t holders;
    } primaries[DEVICES_MAX];
    uint32_t last_tag;
};

void contexts_free(struct contexts *contexts)
{
    if (!contexts)
        return;
    hmfree(contexts->known);
    hmfree(contexts->threads);
    free(contexts);
}

static struct context *context_of(struct contexts *contexts, uint64_t handle)
{
    if (hmgeti(contexts->known, handle) < 0)
        hmputs(contexts->known, ((struct context){handle, ++contexts->last_tag, GPU_NO_DEVICE}));
    return hmgetp(contexts->known, handle);
}

uint32_t contexts_tag(struct gpu_program *program, const struct gpu_call *call)
{
    return call->context ? context_of(program->contexts, call->context)->tag : 0;
}

static struct context_thread *thread_of(struct contexts *contexts, uint32_t tid)
{
    if (hmgeti(contexts->threads, tid) < 0) {
        if (hmlen(contexts->threads) >= THREADS_MAX)
            hmfree(contexts->threads); /* most have ended, of which nothing tells */
        hmputs(contexts->threads, (struct context_thread){tid});
    }
    return hmgetp(contexts->threads, tid);
}

/* A primary context comes back under the same handle. */
static void end_context(struct gpu_program *program, uint64_t handle, int64_t time_ns, bool is_primary)
{
    struct contexts *contexts = program->contexts;
    struct context *context = hmgetp_null(contexts->known, handle);
    if (!context)
        return;
    ARRAY_EACH(memory, program->memories)
        memory_end_context(*memory, (struct ended_context){context->tag, time_ns});
    context->tag = ++contexts->last_tag;
    if (!is_primary)
        hmdel(contexts->known, handle);
}

static void take_primary_call(struct gpu_program *program, const struct gpu_call *call)
{
    if (call->number < 0 || call->number >= DEVICES_MAX)
        return;
    typeof(&program->contexts->primaries[0]) primary = &program->contexts->primaries[call->number];
    if (call->operation == GPU_RETAIN_PRIMARY) {
        context_of(program->contexts, primary->handle = call->address)->device = call->number;
        primary->holders++;
    } else if (call->operation == GPU_RESET_PRIMARY || (--primary->holders == 0 && !program->is_attached)) {
        end_context(program, primary->handle, call->ended_ns, true);
    }
}

static void take_context_call(struct gpu_program *program, struct context_thread *thread,
                              const struct gpu_call *call)
{
    switch (call->operation) {
    case GPU_BEGIN_CAPTURE:
    case GPU_END_CAPTURE:
        thread->captures += call->operation == GPU_BEGIN_CAPTURE ? 1 : -(thread->captures > 0);
        break;
    case GPU_DESTROY_CONTEXT:
        end_context(program, call->address, call->ended_ns, false);
        thread->depth -= thread->depth && thread->pushed[thread->depth] == call->address;
        break;
    case GPU_CREATE_CONTEXT:
        context_of(program->contexts, call->address)->device = call->number;
        /* fall through */
    case GPU_PUSH_CONTEXT:
        thread->depth += thread->depth + 1 < PUSHED_MAX;
        /* fall through */
    case GPU_SET_CONTEXT:
        thread->pushed[thread->depth] = call->address;
        break;
    case GPU_POP_CONTEXT:
        thread->depth -= thread->depth > 0;
        break;
    default:
        take_primary_call(program, call);
    }
}

bool contexts_take_call(struct gpu_program *program, struct gpu_call *call)
{
    struct contexts *contexts = program->contexts = program->contexts ? program->contexts : NEW(contexts);
    struct context_thread *thread = thread_of(contexts, call->tid);
    if (call->operation >= GPU_BEGIN_CAPTURE) {
        /* A capture that has gone wrong ends all the same. */
        if ((!call->result || call->operation == GPU_END_CAPTURE) && call->operation <= GPU_POP_CONTEXT)
            take_context_call(program, thread, call);
        return false;
    }
    call->context = call->context ? call->context : thread->pushed[thread->depth];
    if (call->device == GPU_NO_DEVICE && call->context)
        call->device = context_of(contexts, call->context)->device;
    if (call->device < 0 || call->device > INT16_MAX)
        call->device = arrlen(program->gpu->devices) == 1 ? 0 : GPU_NO_DEVICE;
    return !thread->captures || !(call->flags & GPU_HAS_STREAM || call->operation == GPU_COPY_BATCH);
}
