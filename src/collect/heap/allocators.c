#include "collect/heap/allocators.h"

#include "collect/heap/calls.h"
#include "symbols/functions.h"
#include "symbols/module_parts.h"

#include <string.h>

/* The cookies of functions that only tell whose code a file has. */
enum { MARK_C_LIBRARY = SHAPE_COUNT, MARK_ALLOCATOR };

#define DELETE(name)                                                                                         \
    {                                                                                                        \
        name, SHAPE_DELETE, UPROBE_ENTRY                                                                     \
    }
#define DELETE_FORMS(name)                                                                                   \
    DELETE(name), DELETE(name "m"), DELETE(name "RKSt9nothrow_t"), DELETE(name "St11align_val_t"),           \
        DELETE(name "mSt11align_val_t"), DELETE(name "St11align_val_tRKSt9nothrow_t")
#define NEW_FORM(name)                                                                                       \
    {                                                                                                        \
        name, SHAPE_NEW, UPROBE_RETURN_MAY_THROW                                                             \
    }
#define NEW_FORMS(name)                                                                                      \
    NEW_FORM(name), NEW_FORM(name "RKSt9nothrow_t"), NEW_FORM(name "St11align_val_t"),                       \
        NEW_FORM(name "St11align_val_tRKSt9nothrow_t")

const struct uprobe_function ALLOCATOR_FUNCTIONS[] = {
    {"free", SHAPE_FREE, UPROBE_ENTRY},
    {"cfree", SHAPE_FREE, UPROBE_ENTRY},
    {"free_sized", SHAPE_FREE, UPROBE_ENTRY},
    {"free_aligned_sized", SHAPE_FREE, UPROBE_ENTRY},
    {"dallocx", SHAPE_FREE, UPROBE_ENTRY},
    {"sdallocx", SHAPE_FREE, UPROBE_ENTRY},
    DELETE_FORMS("_ZdlPv"),
    DELETE_FORMS("_ZdaPv"),
    {"munmap", SHAPE_MUNMAP, UPROBE_ENTRY},
    {"realloc", SHAPE_REALLOC, UPROBE_RETURN},
    {"reallocarray", SHAPE_REALLOCARRAY, UPROBE_RETURN},
    {"rallocx", SHAPE_REALLOC, UPROBE_RETURN},
    {"malloc", SHAPE_MALLOC, UPROBE_RETURN},
    {"mallocx", SHAPE_MALLOC, UPROBE_RETURN},
    {"valloc", SHAPE_MALLOC, UPROBE_RETURN},
    {"pvalloc", SHAPE_MALLOC, UPROBE_RETURN},
    {"calloc", SHAPE_CALLOC, UPROBE_RETURN},
    {"memalign", SHAPE_MEMALIGN, UPROBE_RETURN},
    {"aligned_alloc", SHAPE_MEMALIGN, UPROBE_RETURN},
    {"posix_memalign", SHAPE_POSIX_MEMALIGN, UPROBE_RETURN},
    NEW_FORMS("_Znwm"),
    NEW_FORMS("_Znam"),
    {"mremap", SHAPE_MREMAP, UPROBE_RETURN},
    {"mmap", SHAPE_MMAP, UPROBE_RETURN},
    {"mmap64", SHAPE_MMAP, UPROBE_RETURN},
    {"__libc_malloc", MARK_C_LIBRARY},
    {"_dlstart", MARK_C_LIBRARY}, /* musl */
    {"mallctl", MARK_ALLOCATOR},
    {"tc_malloc", MARK_ALLOCATOR},
    {"mi_malloc", MARK_ALLOCATOR},
};
const int ALLOCATOR_FUNCTION_COUNT = COUNT_OF(ALLOCATOR_FUNCTIONS);

/* The standard library's new and delete are only ways to malloc and free. A malloc of unknown make may throw.
 */
enum allocator_rank allocator_choose(struct uprobe_function *found, int count)
{
    bool has_malloc = false, is_c_library = false, is_allocator = false;
    for (int i = 0; i < count; i++) {
        has_malloc |= !strcmp(found[i].name, "malloc");
        is_c_library |= found[i].cookie == MARK_C_LIBRARY;
        is_allocator |= found[i].cookie == MARK_ALLOCATOR;
    }
    is_c_library &= !is_allocator;
    for (struct uprobe_function *function = found; function < found + count; function++) {
        uint32_t shape = function->cookie;
        bool is_mapping = shape == SHAPE_MMAP || shape == SHAPE_MUNMAP || shape == SHAPE_MREMAP;
        if (!(has_malloc || is_mapping) || (is_c_library && (shape == SHAPE_NEW || shape == SHAPE_DELETE)))
            function->kind = UPROBE_MARK;
        else if (function->kind == UPROBE_RETURN && !is_c_library && !is_allocator)
            function->kind = UPROBE_RETURN_MAY_THROW;
    }
    return !has_malloc ? ALLOCATOR_NONE : is_c_library ? ALLOCATOR_C_LIBRARY : ALLOCATOR_OTHER;
}

const char *allocator_obstacle(struct module *file)
{
    const struct layout *layout = module_layout(file);
    if (module_is_go(file))
        return "is a Go program. Only what its C code allocates is seen; Go's pprof has the rest";
    if (layout->entry && layout->machine == EM_NONE && !strstr(module_path(file), ".so"))
        return "is a 32-bit program, whose heap memgazer cannot see";
    if (module_is_static_and_stripped(file))
        return "is statically linked and stripped, so its malloc cannot be found. Run a build that has its "
               "symbols, or install its debug file";
    return NULL;
}
