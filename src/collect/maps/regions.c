#include "collect/maps/regions.h"

#include "base/array.h"
#include "recording/query.h"

#include <sys/param.h>

static const char *const KIND_NAMES[REGION_KINDS] = {"anonymous",    "shared", "heap", "stack",
                                                     "thread_stack", "file",   "bss",  "kernel"};

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    for (ptrdiff_t i = 0; i < hmlen(space->regions); i++)
        free(space->regions[i].value);
    hmfree(space->regions);
    space_release(&space->space);
    free(space);
}

static struct region *region_for(struct address_space *space, struct region_key key, uint64_t address)
{
    struct region *region = hmget(space->regions, key);
    if (!region) {
        region = NEW(region);
        *region = (struct region){key, address};
        hmput(space->regions, key, region);
    }
    return region;
}

static void note_unmapped(const struct mapping *piece)
{
    ((struct region *)piece->owner)->live_bytes -= (int64_t)(piece->end - piece->start);
}

static void place(struct address_space *space, struct mapping mapping)
{
    struct region *region = mapping.owner;
    int64_t size = (int64_t)(mapping.end - mapping.start);
    space_map(&space->space, mapping, note_unmapped);
    region->live_bytes += size;
    region->peak_bytes = MAX(region->peak_bytes, region->live_bytes);
    region->largest_bytes = MAX(region->largest_bytes, size);
    region->changed = true;
}

void address_space_inherit(struct address_space *child, struct address_space *parent)
{
    child->heap_end = parent->heap_end;
    ARRAY_EACH(mapping, parent->space.live) {
        const struct region *theirs = mapping->owner;
        struct region *ours = region_for(child, theirs->key, theirs->address);
        ours->maps = 1;
        mapping->was_forked = true;
        struct mapping copy = *mapping;
        copy.owner = ours;
        place(child, copy);
    }
}

static const struct region *region_at(const struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = space_find(&space->space, address, UINT64_MAX);
    return mapping ? mapping->owner : NULL;
}

/* A module's zeroed data follows its file's pages when the kernel loads it, and replaces the last of them
 * when the dynamic loader does. */
static struct file *file_of_zeroed_data(const struct address_space *space, const struct map_record *record)
{
    const struct region *near = region_at(space, record->start - (record->change == MAP_CHANGE_GIVEN));
    return near && near->key.kind == REGION_FILE && near->key.file->module ? near->key.file : NULL;
}

static struct region_key classify(const struct address_space *space, const struct map_record *record,
                                  struct file *file, row_id stack)
{
    uint32_t traits = record->traits, kept = traits & (TRAIT_SHARED | TRAIT_HUGE | TRAIT_VDSO);
    if (file)
        return (struct region_key){file, 0, REGION_FILE, kept};
    if (traits & (TRAIT_VDSO | TRAIT_SPECIAL))
        return (struct region_key){NULL, 0, REGION_KERNEL, kept};
    if (traits & TRAIT_GROWS_DOWN && !stack)
        return (struct region_key){NULL, 0, REGION_STACK, kept};
    if ((file = file_of_zeroed_data(space, record)))
        return (struct region_key){file, 0, REGION_BSS, kept};
    enum region_kind kind = traits & TRAIT_SHARED  ? REGION_SHARED
                            : traits & TRAIT_STACK ? REGION_THREAD_STACK
                                                   : REGION_ANONYMOUS;
    return (struct region_key){NULL, stack, kind, kept};
}

static void map(struct address_space *space, const struct map_record *record, struct file *file, row_id stack)
{
    /* The walks after an exec overlap. */
    if (record->change == MAP_CHANGE_GIVEN && region_at(space, record->end - 1) &&
        space_find(&space->space, record->end - 1, UINT64_MAX)->end == record->end)
        return;
    struct region *region = region_for(space, classify(space, record, file, stack), record->start);
    region->maps++;
    /* What was there before memgazer has no time, and may have been through a fork. */
    place(space,
          (struct mapping){record->start, record->end, record->offset, record->time_ns, .owner = region,
                           .grows_down = record->traits & TRAIT_GROWS_DOWN, .was_forked = !record->time_ns});
}

static void remap(struct address_space *space, const struct map_record *record)
{
    const struct mapping *old = space_find(&space->space, record->old_start, UINT64_MAX);
    if (!old)
        return;
    struct mapping moved = *old;
    moved.offset += record->old_start - old->start;
    moved.start = record->start;
    moved.end = record->end;
    moved.since_ns = record->time_ns;
    if (!(record->traits & TRAIT_KEEPS_OLD))
        space_unmap(&space->space, record->old_start, record->old_end, record->time_ns, note_unmapped);
    place(space, moved);
}

static void move_break(struct address_space *space, const struct map_record *record)
{
    if (record->end <= record->start && !space->heap_end)
        return;
    struct region *heap = region_for(space, (struct region_key){.kind = REGION_HEAP}, record->start);
    const struct mapping *old = space_find(&space->space, record->start, UINT64_MAX);
    bool was_forked = (old && old->was_forked) || !record->time_ns;
    heap->maps = 1;
    space_unmap(&space->space, record->end, space->heap_end, record->time_ns, note_unmapped);
    place(space, (struct mapping){record->start, record->end, 0, record->time_ns, .owner = heap,
                                  .was_forked = was_forked});
    space->heap_end = record->end;
}

void address_space_change(struct address_space *space, const struct map_record *record, struct file *file,
                          row_id stack)
{
    switch (record->change) {
    case MAP_CHANGE_EXEC:
        space_unmap(&space->space, 0, UINT64_MAX, record->time_ns, note_unmapped);
        space->heap_end = 0;
        break;
    case MAP_CHANGE_UNMAP:
        space_unmap(&space->space, record->start, record->end, record->time_ns, note_unmapped);
        break;
    case MAP_CHANGE_REMAP:
        remap(space, record);
        break;
    case MAP_CHANGE_BREAK:
        move_break(space, record);
        break;
    default:
        map(space, record, file, stack);
    }
}

row_id region_row(struct region *region, struct recording *recording, const struct address_space *space)
{
    if (!region->row) {
        region->row = EXECUTE(
            recording, "INSERT INTO regions VALUES (NULL, ?, ?, ?, nullif(?, 0), ?, 0, 0, 0) RETURNING id",
            AS_INTEGER(space->process), AS_TEXT(KIND_NAMES[region->key.kind]),
            AS_TEXT(region->key.file ? region->key.file->path : NULL), AS_INTEGER(region->key.stack),
            AS_INTEGER(region->address));
        region->changed = true;
    }
    return region->row;
}

void address_space_write(struct address_space *space, struct recording *recording)
{
    for (ptrdiff_t i = 0; i < hmlen(space->regions); i++) {
        struct region *region = space->regions[i].value;
        if (region->row && region->changed)
            EXECUTE(recording, "UPDATE regions SET maps = ?, largest_bytes = ?, peak_bytes = ? WHERE id = ?",
                    AS_INTEGER(region->maps), AS_INTEGER(region->largest_bytes),
                    AS_INTEGER(region->peak_bytes), AS_INTEGER(region->row));
        region->changed = false;
    }
}
