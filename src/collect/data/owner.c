#include "collect/data/owner.h"

#include "base/array.h"
#include "collect/channel/protocol.h"
#include "collect/heap/protocol.h"
#include "collect/maps/perf_maps.h"
#include "collect/tags/tags.h"

#include <string.h>

/* Where an object was found, for the question about its type. */
struct found {
    struct object_key key;
    int64_t bytes, blocks;
    uint64_t start;
    struct type_question question;
};

/* A module's first mapping tells where it was loaded: its zeroed data has no offset in the file. */
static bool find_global(const struct address_space *space, const struct mapping *mapping, uint64_t address,
                        struct found *found)
{
    const struct region_key *region = &((const struct region *)mapping->owner)->key;
    struct module *module = region->file ? region->file->module : NULL;
    const struct mapping *first = NULL;
    ARRAY_EACH(each, module ? space->space.live : NULL) /* from the top down */
        if (!first && each->start <= address && !each->offset &&
            ((const struct region *)each->owner)->key.file == region->file &&
            ((const struct region *)each->owner)->key.kind == REGION_FILE)
            first = each;
    uint64_t own = first ? address - first->start + module_address(module, 0) : 0;
    const struct global_variable *global = first ? module_global(module, own) : NULL;
    if (global)
        *found = (struct found){{space->process, OBJECT_GLOBAL, global->name},
                                (int64_t)global->size,
                                .start = address - (own - global->address),
                                {.global = global}};
    return global;
}

static bool find_block(struct owners *owners, const struct stall_sample *sample, uint64_t address,
                       struct found *found)
{
    struct tagged_block block;
    if (!tags_find(owners->context->tags, sample->space->pid, address, sample->time_ns, &block))
        return false;
    const struct tag_site *site = block.site;
    *found = (struct found){{sample->space->process, OBJECT_HEAP, .stack = site->stack},
                            site->peak_bytes,
                            site->peak_blocks,
                            block.start,
                            {.calls = site->places, site->depth, block.bytes}};
    return true;
}

static void find_region(struct owners *owners, const struct address_space *space,
                        const struct mapping *mapping, struct found *found)
{
    struct region *region = mapping->owner;
    bool is_stack = region->key.kind == REGION_STACK || region->key.kind == REGION_THREAD_STACK;
    *found = (struct found){{space->process, is_stack ? OBJECT_STACK : OBJECT_MAPPING,
                             .region = region_row(region, owners->context->recording, space)},
                            mapping->grows_down || space->is_loose ? 0 : region->peak_bytes};
}

/* The loader and libc touch it on the shim's behalf. */
static bool is_shims(const struct mapping *mapping)
{
    const struct file *file = ((const struct region *)mapping->owner)->key.file;
    return file &&
           (!strcmp(basename(file->path), HEAP_SHIM_FILE) || strstr(file->path, "memfd:" CHANNEL_RING_NAME));
}

struct owner owner_find(struct owners *owners, const struct stall_sample *sample, struct code_place access,
                        uint64_t address, bool is_exact)
{
    struct address_space *space = sample->space;
    perf_maps_mend(owners->context->maps, space, address, sample->time_ns);
    const struct mapping *mapping = address ? space_find(&space->space, address, sample->time_ns) : NULL;
    if (mapping && is_shims(mapping))
        return (struct owner){.is_shims = true};
    struct found found = {0};
    bool is_named =
        (mapping && find_global(space, mapping, address, &found)) ||
        ((mapping || (address && space->is_loose)) && find_block(owners, sample, address, &found));
    if (mapping && !is_named)
        find_region(owners, space, mapping, &found);
    struct type_question question = is_exact ? found.question : (struct type_question){0};
    question.instruction = access;
    question.offset = address - found.start;
    return (struct owner){mapping || is_named
                              ? data_objects_note(owners->objects, found.key, found.bytes, found.blocks)->row
                              : 0,
                          type_store_find(owners->types, &question)};
}
