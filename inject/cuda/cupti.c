#include "cuda/cupti.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cupti cupti;

static const char *const NAMES[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so"};

struct search {
    bool (*use)(void);
    bool has_found;
    void *tried[16];
    int tried_count;
    const char *loaded, *runtime; /* the paths of the program's CUPTI and cudart, or NULL */
};

static bool try_path(struct search *search, const char *path)
{
    void *library = path && *path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    for (int i = 0; i < search->tried_count; i++)
        library = search->tried[i] == library ? NULL : library;
    if (!library || search->tried_count == sizeof search->tried / sizeof *search->tried)
        return false;
    search->tried[search->tried_count++] = library;
    bool is_whole = true;
    cupti.library = library;
#define FIND(name, ...) is_whole &= (cupti.name = dlsym(library, "cupti" #name)) != NULL;
    CUPTI_FUNCTIONS(FIND)
    search->has_found |= is_whole;
    return is_whole && cupti.GetVersion(&cupti.version) == 0 && search->use();
}

/* `length` bytes of `folder`, and then `within`. */
static bool try_folder(struct search *search, const char *folder, size_t length, const char *within)
{
    char path[PATH_MAX];
    for (size_t i = 0; folder && i < sizeof NAMES / sizeof *NAMES; i++)
        if (snprintf(path, sizeof path, "%.*s%s%s", (int)length, folder, within, NAMES[i]) <
                (int)sizeof path &&
            try_path(search, path))
            return true;
    return false;
}

static bool try_toolkit(struct search *search, const char *root)
{
    return root && (try_folder(search, root, strlen(root), "/lib64/") ||
                    try_folder(search, root, strlen(root), "/extras/CUPTI/lib64/"));
}

static bool is_named(const char *path, const char *start)
{
    return path && !strncmp(basename(path), start, strlen(start));
}

static int note_object(struct dl_phdr_info *object, size_t size, void *data)
{
    struct search *search = data;
    if (!search->loaded && is_named(object->dlpi_name, "libcupti"))
        search->loaded = object->dlpi_name;
    if (!search->runtime && is_named(object->dlpi_name, "libcudart"))
        search->runtime = object->dlpi_name;
    return 0;
}

bool cupti_try_each(bool (*use)(void))
{
    struct search search = {use};
    const char *chosen = getenv("MEMGAZER_CUPTI");
    dl_iterate_phdr(note_object, &search);
    /* Python's packages keep it beside cudart, or in a folder beside that one's. */
    size_t folder = search.runtime ? basename(search.runtime) - search.runtime : 0;
    if (chosen || search.loaded)
        try_path(&search, chosen ? chosen : search.loaded);
    else if (!try_folder(&search, search.runtime, folder, "") &&
             !try_folder(&search, search.runtime, folder, "../../cuda_cupti/lib/") &&
             !try_folder(&search, "", 0, "") && !try_toolkit(&search, getenv("CUDA_HOME")) &&
             !try_toolkit(&search, getenv("CUDA_PATH")))
        try_toolkit(&search, "/usr/local/cuda");
    dlerror(); /* or the program would get it */
    return search.has_found;
}

bool cupti_is_calling(void)
{
    void *callers[64];
    Dl_info place;
    for (int i = backtrace(callers, sizeof callers / sizeof *callers) - 1; i >= 0; i--)
        if (dladdr(callers[i], &place) && is_named(place.dli_fname, "libcupti"))
            return true;
    return false;
}
