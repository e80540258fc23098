#include "channel/objects.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* This is on the program's stack, which may be small. A longer path is cut, and memgazer then asks procfs. */
enum { PATH_BYTES = 512 };

/* glibc's struct dl_find_object, from 2.35 on. Unlike dl_iterate_phdr, its look-up takes no lock. */
struct found_object {
    uint64_t flags;
    const Elf64_Ehdr *start;
    void *end;
    const struct link_map *map;
    void *more[12];
};

static int (*find_without_lock)(void *address, struct found_object *found);

void objects_set_up(void)
{
    find_without_lock = dlsym(RTLD_DEFAULT, "_dl_find_object");
}

const Elf64_Phdr *object_segment(const struct object *object, uint32_t type, uint64_t address)
{
    for (const Elf64_Phdr *each = object->headers; each < object->headers + object->header_count; each++)
        if (each->p_type == type && (!address || address - object->bias - each->p_vaddr < each->p_memsz))
            return each;
    return NULL;
}

struct search {
    uint64_t address;
    struct object *object;
};

static int try_object(struct dl_phdr_info *info, size_t size, void *data)
{
    const struct search *search = data;
    *search->object = (struct object){info->dlpi_addr, info->dlpi_name, info->dlpi_phdr, info->dlpi_phnum};
    return object_segment(search->object, PT_LOAD, search->address) != NULL;
}

bool object_find(uint64_t address, struct object *object)
{
    struct found_object found;
    if (!address)
        return false;
    if (find_without_lock) {
        if (find_without_lock((void *)address, &found) != 0)
            return false;
        const Elf64_Ehdr *file = found.start;
        if (!memcmp(file->e_ident, ELFMAG, SELFMAG) &&
            file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) <= (size_t)getpagesize()) {
            *object =
                (struct object){found.map->l_addr, found.map->l_name,
                                (const Elf64_Phdr *)((const char *)file + file->e_phoff), file->e_phnum};
            return true;
        }
    }
    return dl_iterate_phdr(try_object, &(struct search){address, object});
}

static void copy_build_id(const struct object *object, struct channel_segment *record)
{
    for (const Elf64_Phdr *each = object->headers; each < object->headers + object->header_count; each++) {
        const char *at = (const char *)(object->bias + each->p_vaddr), *end = at + each->p_memsz;
        if (each->p_type != PT_NOTE || !object_segment(object, PT_LOAD, (uint64_t)at))
            continue;
        while (at + sizeof(Elf64_Nhdr) <= end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            size_t step = MAX(each->p_align, 4);
            const char *value = at + roundup(sizeof *note + note->n_namesz, step);
            at = value + roundup(note->n_descsz, step);
            if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
                !memcmp(note + 1, "GNU", sizeof "GNU") && note->n_descsz <= sizeof record->build_id) {
                record->build_id_bytes = note->n_descsz;
                memcpy(record->build_id, value, note->n_descsz);
            }
        }
    }
}

static void describe_file(const struct object *object, struct channel_segment *record)
{
    static const char PROGRAM[] = "/proc/self/exe";
    const char *name = object->path;
    if (!*name && syscall(SYS_readlinkat, AT_FDCWD, PROGRAM, record->path, PATH_BYTES - 1) < 0)
        name = getauxval(AT_EXECFN) ? (const char *)getauxval(AT_EXECFN) : "";
    if (*name != '/' && strchr(name, '/') && syscall(SYS_getcwd, record->path, PATH_BYTES - 2) > 0)
        record->path[strlen(record->path)] = '/';
    size_t used = strlen(record->path);
    memcpy(record->path + used, name, MIN(strlen(name), PATH_BYTES - 1 - used));
    struct stat status;
    if (syscall(SYS_newfstatat, AT_FDCWD, *name ? name : PROGRAM, &status, 0) == 0) {
        record->device = status.st_dev;
        record->inode = status.st_ino;
        record->size = status.st_size;
    }
}

bool object_announce(struct channel_ring *ring, const struct object *object, const Elf64_Phdr *segment)
{
    union {
        struct channel_segment fields;
        char bytes[sizeof(struct channel_segment) + PATH_BYTES];
    } room = {.bytes = {0}};
    struct channel_segment *record = &room.fields;
    record->start = object->bias + segment->p_vaddr;
    record->end = record->start + segment->p_memsz;
    record->offset = segment->p_offset;
    record->is_ours = object_segment(object, PT_LOAD, (uint64_t)&find_without_lock) != NULL;
    copy_build_id(object, record);
    describe_file(object, record);
    return channel_send(ring, CHANNEL_SEGMENT, record,
                        sizeof *record + roundup(strlen(record->path) + 1, sizeof(uint64_t)));
}
