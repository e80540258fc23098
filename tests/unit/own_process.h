/* The test's own process as a subject: its mappings as modules, and copies of its stack. */
#pragma once

#include "base/array.h"
#include "symbols/unwind.h"

#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct own_mapping {
    uint64_t start, end, offset;
    struct module *module; /* NULL for data */
};

struct own_process {
    struct modules *modules;
    struct own_mapping *mappings;
};

static inline struct own_mapping own_mapping_parse(struct modules *modules, char *line)
{
    struct own_mapping mapping = {0};
    mapping.start = strtoull(line, &line, 16);
    mapping.end = strtoull(line + 1, &line, 16);
    bool is_code = line[3] == 'x';
    mapping.offset = strtoull(line + 5, &line, 16);
    unsigned major = strtoul(line, &line, 16), minor = strtoul(line + 1, &line, 16);
    struct mapped_file file = {
        .device = makedev(major, minor), .inode = strtoull(line, &line, 10), .size = -1};
    line[strcspn(line, "\n")] = '\0';
    file.path = line + strspn(line, " ");
    if (!is_code)
        return mapping;
    if (file.inode) {
        mapping.module = modules_add(modules, getpid(), &file, -1);
    } else if (!strcmp(file.path, "[vdso]")) {
        mapping.module = modules_vdso(modules);
    } else {
        mapping.module = modules_jit(modules, getpid());
        mapping.offset = mapping.start;
    }
    return mapping;
}

static inline struct own_process *own_process_read(void)
{
    struct own_process *process = NEW(process);
    process->modules = modules_create(false);
    AUTO_FCLOSE FILE *maps = fopen("/proc/self/maps", "re");
    char line[4096];
    while (fgets(line, sizeof line, maps))
        arrput(process->mappings, own_mapping_parse(process->modules, line));
    return process;
}

static inline void own_process_free(struct own_process *process)
{
    modules_free(process->modules);
    arrfree(process->mappings);
    free(process);
}
DEFINE_AUTO(own_process, own_process_free)

static inline struct code_place own_place(void *process, uint64_t address)
{
    ARRAY_EACH(mapping, ((struct own_process *)process)->mappings)
        if (mapping->module && address >= mapping->start && address < mapping->end)
            return (struct code_place){mapping->module, address - mapping->start + mapping->offset};
    return (struct code_place){NULL, address};
}

/* The function that holds the code, or "?". */
static inline const char *function_at(struct code_place place)
{
    struct source_frame frame = {0};
    if (place.module)
        module_describe(place.module, place.offset, &frame, 1);
    return frame.function ? frame.function : "?";
}
