/* The levels are those of the kernel's sysctl documentation, and of Debian's patch for level 3. */
#include "system/perf_access.h"

#include "fake_root.h"

#include <errno.h>

#define PLAIN_USER "CapEff:\t0000000000000000\nSeccomp:\t0"
#define WITH_PERFMON "CapEff:\t0000004000000000\nSeccomp:\t0"
#define ROOT "CapEff:\t000001ffffffffff\nSeccomp:\t0"
#define IN_DOCKER "CapEff:\t00000000a80425fb\nSeccomp:\t2"

static void a_refusal_names_what_stands_in_the_way(void **state)
{
    static const struct {
        const char *paranoid, *status;
        int open_errno;
        bool with_kernel;
        const char *reason, *remedy;
    } cases[] = {
        {"3", PLAIN_USER, EACCES, false, "paranoid is 3", "perf_event_paranoid=2"},
        {"4", PLAIN_USER, EACCES, true, "paranoid is 4", "perf_event_paranoid=1"},
        {"3", WITH_PERFMON, EACCES, false, "paranoid is 3", "sudo"},
        {"2", PLAIN_USER, EACCES, true, "counting in the kernel", "perf_event_paranoid=1"},
        {"2", WITH_PERFMON, EACCES, true, "not permitted", "SELinux"},
        {"3", ROOT, EACCES, true, "not permitted", "SELinux"},
        {"2", IN_DOCKER, EPERM, false, "seccomp", "--cap-add PERFMON"},
        {"2", IN_DOCKER, ENOSYS, false, "seccomp", "--cap-add PERFMON"},
        {"3", IN_DOCKER, EACCES, false, "paranoid is 3", "sudo"},
        {"2", PLAIN_USER, ENOSYS, false, "no perf events", "CONFIG_PERF_EVENTS"},
        {"2", PLAIN_USER, EMFILE, false, "file descriptors", "ulimit -n"},
        {"2", PLAIN_USER, EBUSY, false, "another program", "profiler"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_file(cases[i].paranoid, "/proc/sys/kernel/perf_event_paranoid");
        put_file(cases[i].status, "/proc/self/status");
        struct refusal refusal = perf_explain_refusal(cases[i].open_errno, cases[i].with_kernel);
        assert_text_has(refusal.reason, cases[i].reason);
        assert_text_has(refusal.remedy, cases[i].remedy);
    }
}

static void an_unsupported_event_is_not_blamed_on_rights(void **state)
{
    static const int errors[] = {ENOENT, EINVAL, ENXIO};
    put_file("3", "/proc/sys/kernel/perf_event_paranoid");
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        struct refusal refusal = perf_explain_refusal(errors[i], false);
        assert_text_has(refusal.reason, "does not count the event");
        assert_string_equal(refusal.remedy, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(a_refusal_names_what_stands_in_the_way),
        cmocka_unit_test_in_fake_root(an_unsupported_event_is_not_blamed_on_rights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
