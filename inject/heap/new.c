/* C++'s new and delete. The standard library's call malloc and free, which count the block; an allocator's
 * may not. An exception must not pass through the shim while it is busy, so the allocator is first asked for
 * the form that throws none. */
#include "heap/tracker.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Every form is called as if it had three arguments, which the calling conventions allow. */
typedef void *operator_function(uintptr_t first, uintptr_t second, uintptr_t third);

struct next_operator {
    const char *name;
    /* NULL in a C program, whose plug-ins have their C++ library to themselves. */
    operator_function *function;
    bool is_allocators, is_known;
};

static inline const struct next_operator *find(struct next_operator *next)
{
    if (!__atomic_load_n(&next->is_known, __ATOMIC_ACQUIRE)) {
        if (tracker_enter())
            tracker_leave();
        next->function = (operator_function *)process_find_next(next->name);
        next->is_allocators = next->function && process_is_in_allocator((const void *)next->function);
        __atomic_store_n(&next->is_known, true, __ATOMIC_RELEASE);
    }
    return next;
}

__attribute__((constructor)) static void find_all(void)
{
    bool has_cxx = process_find_next("_Znwm");
    EACH_LISTED(struct next_operator, next, next_operators) {
        if (has_cxx)
            find(next);
        next->is_known = true;
    }
}

/* The caller's own library runs its new-handler, and throws. */
static void *run_out(const char *name, const void *caller, size_t bytes, uintptr_t second, uintptr_t third)
{
    Dl_info place = {"libstdc++.so.6"};
    dladdr(caller, &place);
    const char *const libraries[] = {place.dli_fname, "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD),
             *own = library ? dlsym(library, name) : NULL;
        if (own && own != dlsym(RTLD_DEFAULT, name))
            return ((operator_function *)own)(bytes, second, third);
    }
    abort();
}

TRACKER_INLINE void *allocate(struct next_operator *next, struct next_operator *quiet, bool is_aligned,
                              size_t bytes, uintptr_t second, uintptr_t third)
{
    static const char NOTHROW;
    if (!find(next)->function) {
        void *block =
            is_aligned ? aligned_alloc(second, (bytes + second - 1) / second * second) : malloc(bytes);
        return block ? block : run_out(next->name, __builtin_return_address(0), bytes, second, third);
    }
    if (!next->is_allocators || !find(quiet)->is_allocators || !tracker_enter())
        return next->function(bytes, second, third);
    void *block = tracker_add(
        quiet->function(bytes, is_aligned ? second : (uintptr_t)&NOTHROW, (uintptr_t)&NOTHROW), bytes);
    return block || next == quiet ? block : next->function(bytes, second, third);
}

static inline void release(struct next_operator *next, void *block, uintptr_t second, uintptr_t third)
{
    if (!find(next)->function) {
        free(block);
    } else if (block && next->is_allocators && tracker_enter()) {
        tracker_remove(block);
        next->function((uintptr_t)block, second, third);
        tracker_leave();
    } else {
        next->function((uintptr_t)block, second, third);
    }
}

#define NEW_FORM(symbol, quiet, is_aligned)                                                                  \
    EXPORTED void *symbol(size_t bytes, uintptr_t second, uintptr_t third);                                  \
    EXPORTED void *symbol(size_t bytes, uintptr_t second, uintptr_t third)                                   \
    {                                                                                                        \
        return allocate(&next##symbol, &next##quiet, is_aligned, bytes, second, third);                      \
    }

#define NEW_FORMS(symbol, quiet, is_aligned)                                                                 \
    static struct next_operator next##symbol LISTED_IN(next_operators) = {#symbol};                          \
    static struct next_operator next##quiet LISTED_IN(next_operators) = {#quiet};                            \
    NEW_FORM(symbol, quiet, is_aligned)                                                                      \
    NEW_FORM(quiet, quiet, is_aligned)

#define DELETE_FORM(symbol)                                                                                  \
    EXPORTED void symbol(void *block, uintptr_t second, uintptr_t third);                                    \
    EXPORTED void symbol(void *block, uintptr_t second, uintptr_t third)                                     \
    {                                                                                                        \
        static struct next_operator next LISTED_IN(next_operators) = {#symbol};                              \
        release(&next, block, second, third);                                                                \
    }

#define DELETE_FORMS(symbol)                                                                                 \
    DELETE_FORM(symbol)                                                                                      \
    DELETE_FORM(symbol##m)                                                                                   \
    DELETE_FORM(symbol##RKSt9nothrow_t)                                                                      \
    DELETE_FORM(symbol##St11align_val_t)                                                                     \
    DELETE_FORM(symbol##mSt11align_val_t)                                                                    \
    DELETE_FORM(symbol##St11align_val_tRKSt9nothrow_t)

NEW_FORMS(_Znwm, _ZnwmRKSt9nothrow_t, false)
NEW_FORMS(_Znam, _ZnamRKSt9nothrow_t, false)
NEW_FORMS(_ZnwmSt11align_val_t, _ZnwmSt11align_val_tRKSt9nothrow_t, true)
NEW_FORMS(_ZnamSt11align_val_t, _ZnamSt11align_val_tRKSt9nothrow_t, true)
DELETE_FORMS(_ZdlPv)
DELETE_FORMS(_ZdaPv)
