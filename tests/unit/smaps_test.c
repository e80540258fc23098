/* The files are laid out as proc(5) and numa(7) describe. */
#include "system/smaps.h"

#include "base/array.h"
#include "fake_root.h"
#include "system/nodes.h"
#include "system/process.h"

#include <errno.h>
#include <unistd.h>

static const char SMAPS[] =
    "00400000-00452000 r-xp 00000000 08:02 173521                     /opt/my N1=7 app (deleted)\n"
    "Size:                328 kB\nRss:                 300 kB\nReferenced:          120 kB\n"
    "AnonHugePages:         0 kB\nFilePmdMapped:         0 kB\nPrivate_Hugetlb:       0 kB\n"
    "Swap:                  0 kB\nVmFlags: rd ex mr mw me\n"
    "7f0000000000-7f0001000000 rw-p 00000000 00:00 0 \n"
    "Rss:                8192 kB\nReferenced:            0 kB\nAnonymous:          8192 kB\n"
    "AnonHugePages:      6144 kB\nSwap:               4096 kB\nSwapPss:            2048 kB\n"
    "7f0002000000-7f0002800000 rw-s 00000000 00:0f 9                  /anon_hugepage (deleted)\n"
    "Rss:                   0 kB\nReferenced:            0 kB\n"
    "Shared_Hugetlb:     2048 kB\nPrivate_Hugetlb:    4096 kB\n"
    "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0          [vsyscall]\n"
    "Rss:                   0 kB";

static struct smaps_entry *read_example(void)
{
    put_file(SMAPS, "/proc/42/smaps");
    struct smaps_entry *entries = smaps_read(42);
    assert_int_equal(arrlen(entries), 4);
    return entries;
}

static void each_mapping_has_its_name_and_sizes(void **state)
{
    AUTO_SMAPS struct smaps_entry *entries = read_example();
    assert_string_equal(entries[0].name, "/opt/my N1=7 app (deleted)");
    assert_string_equal(entries[0].permissions, "r-xp");
    assert_int_equal(entries[0].end, 0x452000);
    assert_int_equal(entries[0].referenced_bytes, 120 << 10);
    assert_string_equal(entries[1].name, "");
    assert_int_equal(entries[1].resident_bytes, 8 << 20);
    assert_int_equal(entries[1].huge_bytes, 6 << 20);
    assert_int_equal(entries[1].swap_bytes, 4 << 20);
    assert_int_equal(entries[3].start, 0xffffffffff600000);
}

static void a_mapping_that_grew_during_the_reading_counts_once(void **state)
{
    put_file("1000-2000 r-xp 00000000 08:02 5 /bin/app\nRss: 4 kB\n"
             "2000-6000 rw-p 00000000 00:00 0 [heap]\nRss: 16 kB\n"
             "2000-8000 rw-p 00000000 00:00 0 [heap]\nRss: 20 kB\n",
             "/proc/42/smaps");
    AUTO_SMAPS struct smaps_entry *entries = smaps_read(42);
    assert_int_equal(arrlen(entries), 2);
    assert_int_equal(entries[1].resident_bytes, 20 << 10);
}

static void hugetlb_pages_are_resident_and_have_no_known_references(void **state)
{
    AUTO_SMAPS struct smaps_entry *entries = read_example();
    assert_int_equal(entries[2].resident_bytes, 6 << 20);
    assert_int_equal(entries[2].huge_bytes, 6 << 20);
    assert_int_equal(entries[2].referenced_bytes, -1);
}

static void nodes_go_to_the_mapping_with_the_same_start(void **state)
{
    AUTO_SMAPS struct smaps_entry *entries = read_example();
    put_file("00400000 default file=/opt/my\\040N1\\0757\\040app mapped=75 N0=75 kernelpagesize_kB=4\n"
             "7effffff0000 default anon=9 N0=9 kernelpagesize_kB=4\n"
             "7f0002000000 prefer (many):0,12 huge dirty=3 N0=1 N12=2 kernelpagesize_kB=2048\n"
             "ffffffffff600000 default",
             "/proc/42/numa_maps");
    assert_true(smaps_add_nodes(42, entries));
    const struct node_bytes program[] = {{0, 300 << 10}}, huge[] = {{0, 2 << 20}, {12, 4 << 20}};
    const int counts[] = {1, 0, 2, 0};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_int_equal(arrlen(entries[i].nodes), counts[i]);
    assert_memory_equal(entries[0].nodes, program, sizeof program);
    assert_memory_equal(entries[2].nodes, huge, sizeof huge);
}

static void a_process_without_memory_has_no_reading(void **state)
{
    assert_null(smaps_read(42));
    put_file("", "/proc/42/smaps");
    assert_null(smaps_read(42));
    assert_int_equal(errno, ESRCH);
    put_file("0 0 0 0 0 0 0", "/proc/42/statm");
    assert_int_equal(smaps_estimate_resident_bytes(42), -1);
    put_file("900 25 20 5 0 80 0", "/proc/42/statm");
    assert_int_equal(smaps_estimate_resident_bytes(42), 25 * getpagesize());
}

static void a_thread_is_on_the_node_of_its_last_cpu(void **state)
{
    put_file("0,2", "/sys/devices/system/node/has_memory");
    put_file("0-1", "/sys/devices/system/node/node0/cpulist");
    put_file("2-3", "/sys/devices/system/node/node1/cpulist");
    put_file("4-5", "/sys/devices/system/node/node2/cpulist");
    put_file(
        "43 (a) b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 "
        "34 35 36 37 38 5 40 41",
        "/proc/42/task/43/stat");
    AUTO_ARRAY struct node *nodes = nodes_read();
    assert_int_equal(thread_read_cpu(42, 43), 5);
    assert_int_equal(node_of_cpu(nodes, 5), 2);
    assert_int_equal(node_of_cpu(nodes, 2), -1);
    assert_int_equal(node_of_cpu(nodes, thread_read_cpu(42, 44)), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(each_mapping_has_its_name_and_sizes),
        cmocka_unit_test_in_fake_root(a_mapping_that_grew_during_the_reading_counts_once),
        cmocka_unit_test_in_fake_root(hugetlb_pages_are_resident_and_have_no_known_references),
        cmocka_unit_test_in_fake_root(nodes_go_to_the_mapping_with_the_same_start),
        cmocka_unit_test_in_fake_root(a_process_without_memory_has_no_reading),
        cmocka_unit_test_in_fake_root(a_thread_is_on_the_node_of_its_last_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
