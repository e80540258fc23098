/* A temporary folder that stands in for /proc and /sys. Give the two functions to cmocka as a case's set-up
 * and tear-down, and fill the folder with put_file. */
#pragma once

#include "base/alloc.h"
#include "system/files.h"
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>

#define cmocka_unit_test_in_fake_root(test)                                                                  \
    cmocka_unit_test_setup_teardown(test, fake_root_enter, fake_root_leave)

static char fake_root[64];

static inline int fake_root_enter(void **state)
{
    snprintf(fake_root, sizeof fake_root, "/tmp/memgazer-root-XXXXXX");
    system_set_root(fake_root);
    return mkdtemp(fake_root) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static inline int fake_root_leave(void **state)
{
    system_set_root("");
    return nftw(fake_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void fake_root_empty(void)
{
    assert_int_equal(fake_root_leave(NULL), 0);
    assert_int_equal(fake_root_enter(NULL), 0);
}

/* Writes the text and a newline, and makes the folders on the way. */
static inline PATH_FORMAT(2) void put_file(const char *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *bare = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *path = system_path("%s", bare);
    for (char *slash = strchr(path + strlen(fake_root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    AUTO_FCLOSE FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
}
