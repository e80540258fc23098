#include "system/install.h"

#include "fake_root.h"

#include <unistd.h>

static void run_from(const char *program)
{
    put_file("", "%s", program);
    put_file("", "/proc/self/status");
    AUTO_FREE char *link = system_path("/proc/self/exe");
    AUTO_FREE char *target = system_path("%s", program);
    assert_int_equal(symlink(target, link), 0);
}

static void assert_found(const char *expected)
{
    AUTO_FREE char *found = install_find("inject/heap/shim.so");
    assert_non_null(found);
    assert_non_null(strstr(found, fake_root));
    assert_string_equal(strstr(found, fake_root) + strlen(fake_root), expected);
}

static void a_built_program_takes_the_file_built_with_it(void **state)
{
    run_from("/build/memgazer");
    put_file("", "/build/inject/heap/shim.so");
    put_file("", "/libexec/memgazer/shim.so");
    assert_found("/build/inject/heap/shim.so");
}

static void an_installed_program_looks_in_libexec(void **state)
{
    run_from("/opt/bin/memgazer");
    put_file("", "/opt/libexec/memgazer/shim.so");
    assert_found("/opt/libexec/memgazer/shim.so");
}

static void the_working_folder_is_never_searched(void **state)
{
    run_from("/opt/bin/memgazer");
    put_file("", "/shim.so");
    put_file("", "/inject/heap/shim.so");
    assert_int_equal(chdir(fake_root), 0);
    assert_null(install_find("inject/heap/shim.so"));
    assert_error_has("/opt/bin/../libexec/memgazer/shim.so");
    assert_int_equal(chdir("/"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(a_built_program_takes_the_file_built_with_it),
        cmocka_unit_test_in_fake_root(an_installed_program_looks_in_libexec),
        cmocka_unit_test_in_fake_root(the_working_folder_is_never_searched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
