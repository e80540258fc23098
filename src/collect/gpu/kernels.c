#include "collect/gpu/kernels.h"

#include "base/array.h"
#include "collect/gpu/state.h"

#include <bpf/bpf.h>
#include <sys/param.h>

enum { NAMED_MAX = 1 << 18 };

struct kernels {
    int map_fd;
    uint64_t process;
    struct {
        uint64_t key;
        char *value;
    } * names; /* hash map */
    struct {
        uint64_t key, value;
    } * counted; /* hash map, of those that have been launched */
    bool has_told_of_graphs, has_told_of_names;
};

struct kernels *kernels_create(int map_fd, uint64_t process)
{
    struct kernels *kernels = NEW(kernels);
    *kernels = (struct kernels){map_fd, process};
    return kernels;
}

void kernels_forget_names(struct kernels *kernels)
{
    for (ptrdiff_t i = 0; i < hmlen(kernels->names); i++)
        free(kernels->names[i].value);
    hmfree(kernels->names);
}

void kernels_free(struct kernels *kernels)
{
    if (!kernels)
        return;
    for (ptrdiff_t i = 0; i < hmlen(kernels->counted); i++)
        bpf_map_delete_elem(kernels->map_fd,
                            &(struct cuda_kernel_key){kernels->process, kernels->counted[i].key});
    kernels_forget_names(kernels);
    hmfree(kernels->counted);
    free(kernels);
}

static const char *name_of(struct kernels *kernels, struct gpu_program *program, uint64_t handle)
{
    const char *name = handle == CUDA_GRAPH_HANDLE ? "[graph]" : hmget(kernels->names, handle);
    if (handle == CUDA_GRAPH_HANDLE && !kernels->has_told_of_graphs)
        recording_add_note(gpu_recording(program),
                           "Uprobes do not see into a graph: each launch of one counts once, as [graph], and "
                           "its kernels, copies and allocations are left out.");
    if (!name && !kernels->has_told_of_names)
        recording_add_note(gpu_recording(program), "Some kernels have no name: %s.",
                           program->is_attached ? "the program had their handles before the attach"
                                                : "the program did not ask the driver for them by name");
    kernels->has_told_of_graphs |= handle == CUDA_GRAPH_HANDLE;
    kernels->has_told_of_names |= !name;
    return name;
}

static void count_up_to(struct kernels *kernels, struct gpu_program *program, uint64_t handle,
                        uint64_t launches)
{
    uint64_t counted = hmget(kernels->counted, handle);
    if (launches <= counted)
        return;
    gpu_count_launches(program, gpu_kernel_row(program->gpu, name_of(kernels, program, handle)),
                       (int64_t)(launches - counted));
    hmput(kernels->counted, handle, launches);
}

void kernels_take(struct kernels *kernels, struct gpu_program *program, const struct cuda_kernel *record)
{
    uint64_t handle = record->key.handle;
    if (record->event == KERNEL_FIRST_LAUNCH) {
        if (hmgeti(kernels->counted, handle) < 0)
            hmput(kernels->counted, handle, 0);
        return;
    }
    const char *name = record->event == KERNEL_NAME ? record->name : hmget(kernels->names, record->original);
    char *old = hmget(kernels->names, handle);
    /* A library that looks its kernel up at each launch names it for the launches before the attach too. */
    if (old)
        count_up_to(kernels, program, handle, record->launches);
    if (name && *name && (old || hmlen(kernels->names) < NAMED_MAX))
        hmput(kernels->names, handle, xstrdup(name));
    else
        hmdel(kernels->names, handle);
    free(old);
}

void kernels_count(struct kernels *kernels, struct gpu_program *program)
{
    for (ptrdiff_t i = 0; i < hmlen(kernels->counted); i++) {
        struct cuda_kernel_key key = {kernels->process, kernels->counted[i].key};
        struct cuda_launches launches;
        if (bpf_map_lookup_elem(kernels->map_fd, &key, &launches) ||
            launches.count <= kernels->counted[i].value)
            continue;
        count_up_to(kernels, program, key.handle, launches.count);
        program->first_ns = program->first_ns ? program->first_ns : (int64_t)launches.last_ns;
        program->last_ns = MAX(program->last_ns, (int64_t)launches.last_ns);
    }
}
