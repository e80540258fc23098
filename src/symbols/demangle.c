#include "symbols/demangle.h"

#include "base/alloc.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_NAME = 16384 };

struct spelling {
    char text[LONGEST_NAME];
    size_t length;
    jmp_buf too_long;
};

typedef int demangler(const char *name, int options, demangle_callbackref append, void *data);

/* Back references let a short name stand for terabytes, and a jump is the only way to stop a demangler. */
static void append(const char *part, size_t length, void *data)
{
    struct spelling *spelling = data;
    if (length >= sizeof spelling->text - spelling->length)
        longjmp(spelling->too_long, 1);
    if (length)
        memcpy(spelling->text + spelling->length, part, length);
    spelling->length += length;
}

static char *spell(demangler *scheme, const char *name)
{
    struct spelling spelling;
    spelling.length = 0;
    if (setjmp(spelling.too_long))
        return NULL;
    if (!scheme(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, append, &spelling))
        return NULL;
    return xstrndup(spelling.text, spelling.length);
}

char *demangle(const char *name)
{
    /* Rust's legacy names are valid C++ names too. */
    char *text = spell(rust_demangle_callback, name);
    return text ? text : spell(cplus_demangle_v3_callback, name);
}

/* Compilers name the pieces and specialised copies of a function by suffixes. Other dots, as in Go's
 * "main.partition", belong to the name. */
static void drop_clone_suffixes(char *name)
{
    static const char *const words[] = {"cold",     "part", "isra",       "constprop",
                                        "lto_priv", "llvm", "localalias", "__uniq"};
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t length = strcspn(dot + 1, ".");
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            if (dot > name && strlen(words[i]) == length && !strncmp(dot + 1, words[i], length)) {
                *dot = '\0';
                return;
            }
        }
    }
}

char *demangle_symbol(const char *symbol)
{
    AUTO_FREE char *name = xstrndup(symbol, strcspn(symbol, "@"));
    drop_clone_suffixes(name);
    char *text = demangle(name);
    return text ? text : TAKE(name);
}
