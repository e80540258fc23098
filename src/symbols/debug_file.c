#include "symbols/debug_file.h"

#include "base/array.h"
#include "base/error.h"
#include "symbols/module.h"
#include "symbols/reach.h"

#include <dlfcn.h>
#include <string.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define CLIENT_LIBRARY "libdebuginfod.so.1"

struct wanted {
    const char *build_id; /* or NULL */
    const char *name;     /* or NULL */
    uint32_t crc;         /* counts where there is no build id */
};

static uint32_t file_crc(const struct held_file *file)
{
    uint8_t block[1 << 16];
    uint32_t crc = 0;
    size_t count;
    for (uint64_t offset = 0; (count = held_file_read(file, offset, block, sizeof block)); offset += count)
        crc = crc32(crc, block, count);
    return crc;
}

/* A debuglink may bear the module's own name, and so lead back to the stripped file. */
static bool has_debug_sections(const struct held_file *file)
{
    static const char *const names[] = {".symtab", ".debug_info", ".zdebug_info", ".debug_str"};
    AUTO_READER struct elf_reader reader = elf_reader_open(file);
    GElf_Shdr header;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (section_find(reader.elf, names[i], &header))
            return true;
    return false;
}

static struct held_file *hold_if_wanted(int fd, const struct wanted *wanted)
{
    AUTO(held_file) file = held_file_create(fd);
    if (!has_debug_sections(file))
        return NULL;
    if (!wanted->build_id)
        return file_crc(file) == wanted->crc ? TAKE(file) : NULL;
    AUTO(layout) layout = layout_read(file);
    return layout->build_id && !strcmp(layout->build_id, wanted->build_id) ? TAKE(file) : NULL;
}

/* The places where gdb looks. */
static char **list_places(const char *module_path, const struct wanted *wanted)
{
    char **paths = NULL;
    const char *id = wanted->build_id, *name = wanted->name, *slash = strrchr(module_path, '/');
    if (id)
        arrput(paths, xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2));
    if (name && name[0] == '/') {
        arrput(paths, xstrdup(name));
    } else if (name && slash) {
        int folder = slash - module_path;
        arrput(paths, xasprintf("%.*s/.debug/%s", folder, module_path, name));
        arrput(paths, xasprintf(DEBUG_ROOT "%.*s/%s", folder, module_path, name));
        arrput(paths, xasprintf("%.*s/%s", folder, module_path, name));
    }
    return paths;
}

static struct held_file *search_root(pid_t pid, char **paths, const struct wanted *wanted)
{
    struct held_file *file = NULL;
    for (int i = 0; !file && i < arrlen(paths); i++)
        file = hold_if_wanted(reach_regular(reach_handle(pid, paths[i])), wanted);
    return file;
}

bool debuginfod_check(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers)
        return fail("--debuginfod has no server to ask: DEBUGINFOD_URLS is not set. "
                    "With sudo, use --preserve-env=DEBUGINFOD_URLS");
    return dlopen(CLIENT_LIBRARY, RTLD_NOW) ||
           fail("--debuginfod needs " CLIENT_LIBRARY
                ". Install elfutils' debuginfod client (Debian: libdebuginfod1)");
}

/* The client brings in curl and TLS, so it is loaded only on request. It asks the servers in
 * DEBUGINFOD_URLS and keeps its own cache. */
static int ask_debuginfod(const char *build_id)
{
    void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW);
    if (!library)
        return -1;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const char *, int, char **) = dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return -1;
    int fd = find(client, build_id, 0, NULL); /* a length of 0 means hex */
    end(client);
    return fd < 0 ? -1 : fd;
}

static struct held_file *find(const struct debug_search *search, const struct wanted *wanted)
{
    AUTO_STRINGS char **paths = list_places(search->module_path, wanted);
    struct held_file *file = search->pid ? search_root(search->pid, paths, wanted) : NULL;
    if (!file)
        file = search_root(0, paths, wanted);
    if (!file && search->use_debuginfod && wanted->build_id)
        file = hold_if_wanted(ask_debuginfod(wanted->build_id), wanted);
    return file;
}

struct held_file *debug_file_find(const struct debug_search *search, const struct layout *layout)
{
    return find(search, &(struct wanted){layout->build_id, layout->debuglink, layout->debuglink_crc});
}

struct held_file *debug_file_find_shared(const struct debug_search *search, const struct held_file *file)
{
    AUTO_READER struct elf_reader reader = elf_reader_open(file);
    GElf_Shdr header;
    /* A name, a zero byte and a build id. */
    Elf_Data *link = elf_getdata(section_find(reader.elf, ".gnu_debugaltlink", &header), NULL);
    if (!link || !link->d_buf)
        return NULL;
    const char *name = link->d_buf;
    size_t name_size = strnlen(name, link->d_size) + 1;
    if (name_size >= link->d_size)
        return NULL;
    AUTO_FREE char *build_id = build_id_text(name + name_size, link->d_size - name_size);
    return build_id ? find(search, &(struct wanted){build_id, name}) : NULL;
}
