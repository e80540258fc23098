/* The tests write the ring as collect/channel/protocol.h describes it, and then as a damaged program might.
 */
#include "collect/channel/reader.h"

#include "base/clock.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TYPE = CHANNEL_FIRST_OWN };

static struct reader reader;
static uint64_t taken, taken_sum;

static int make_file(size_t bytes, int seals)
{
    int fd = memfd_create("ring", MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, (off_t)bytes), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
    return fd;
}

static int open_ring(void **state)
{
    taken = taken_sum = 0;
    return !reader_open(&reader, make_file(sizeof(struct channel_ring), F_SEAL_SHRINK));
}

static int close_ring(void **state)
{
    reader_close(&reader);
    return 0;
}

static uint64_t *word_at(uint64_t position)
{
    return &reader.ring->words[position % CHANNEL_RING_WORDS];
}

/* A record that is begun, with the value in each word. Returns its position. */
static uint64_t begin(unsigned words, uint64_t value)
{
    uint64_t position = reader.ring->head;
    reader.ring->head += 1 + words;
    for (unsigned i = 1; i <= words; i++)
        *word_at(position + i) = value;
    return position;
}

static void commit(uint64_t position, unsigned words)
{
    *word_at(position) = channel_header(position, TYPE, words);
}

static void put(unsigned words, uint64_t value)
{
    commit(begin(words, value), words);
}

static void take(void *data, unsigned type, void *record, size_t bytes)
{
    const uint64_t *words = record;
    size_t count = bytes / sizeof *words;
    assert_in_range(count, 0, CHANNEL_RECORD_WORDS);
    for (size_t i = 0; i < count; i++)
        taken_sum += words[i];
    for (size_t i = 0; i < CHANNEL_PADDING_WORDS; i++)
        assert_int_equal(words[count + i], 0);
    taken++;
}

static uint64_t drain(bool is_last)
{
    return reader_drain(&reader, is_last, take, NULL);
}

static void a_file_that_is_short_or_could_shrink_is_no_ring(void **state)
{
    struct reader other;
    assert_false(reader_open(&other, make_file(sizeof(struct channel_ring) - 1, F_SEAL_SHRINK)));
    assert_false(reader_open(&other, make_file(sizeof(struct channel_ring), F_SEAL_GROW)));
    assert_false(reader_open(&other, -1));
}

static void records_come_whole_lap_after_lap(void **state)
{
    uint64_t count = 0, sum = 0;
    srandom(1);
    while (reader.ring->head < UINT64_C(5) * CHANNEL_RING_WORDS) {
        for (long i = random() % 200; i > 0; i--) {
            unsigned words = random() % (CHANNEL_RECORD_WORDS + 1);
            put(words, ++count);
            sum += words * count;
        }
        drain(false);
        assert_int_equal(reader.ring->tail, reader.ring->head);
    }
    assert_int_equal(taken, count);
    assert_int_equal(taken_sum, sum);
}

static void a_slow_writer_is_waited_for(void **state)
{
    uint64_t slow = begin(3, 10);
    put(2, 1);
    assert_int_equal(drain(false), 0);
    reader.stuck_since_ns -= 60 * NS_PER_S; /* there is room, so nobody else suffers */
    assert_int_equal(drain(false), 0);
    commit(slow, 3);
    assert_int_equal(drain(false), 7);
    assert_int_equal(taken_sum, 32);
    assert_int_equal(reader.skipped, 0);
}

static void an_old_hole_is_skipped_when_the_ring_fills(void **state)
{
    begin(3, 10);
    for (int i = 0; i < CHANNEL_RING_WORDS / 4; i++)
        put(2, 1);
    assert_int_equal(drain(false), 0);
    reader.stuck_since_ns -= 60 * NS_PER_S;
    drain(false);
    assert_int_equal(taken_sum, CHANNEL_RING_WORDS / 2);
    assert_int_equal(reader.skipped, 1);
}

static void at_the_end_each_hole_is_skipped_and_counted(void **state)
{
    for (int i = 0; i < 5; i++) {
        begin(i, 1000);
        put(2, 1);
    }
    drain(true);
    assert_int_equal(taken_sum, 10);
    assert_int_equal(reader.skipped, 5);
}

static void a_header_from_the_last_lap_is_a_hole(void **state)
{
    for (int i = 0; i < CHANNEL_RING_WORDS / 4; i++)
        put(3, 0);
    drain(false);
    begin(3, 1);
    assert_int_equal(drain(true), 0);
}

static void a_head_that_goes_back_is_damage(void **state)
{
    put(3, 1);
    drain(false);
    reader.ring->head = 1;
    assert_int_equal(drain(false), 0);
    assert_true(reader.is_damaged);
}

static uint64_t random_word(void)
{
    return (uint64_t)random() << 42 ^ (uint64_t)random() << 21 ^ (uint64_t)random();
}

/* Some words have the right position, and so pass for headers, with any type and length. */
static void random_bytes_give_only_bounded_records_and_bounded_work(void **state)
{
    srandom(2);
    for (int round = 0; round < 40; round++) {
        for (uint64_t at = reader.tail; at < reader.tail + CHANNEL_RING_WORDS; at++)
            *word_at(at) =
                random() % 50 ? random_word() : channel_header(at, random() % 65536, random() % 2048);
        reader.ring->tail = random_word();
        reader.ring->head = reader.tail + random() % (2L * CHANNEL_RING_WORDS);
        assert_in_range(drain(round % 2), 0, CHANNEL_RING_WORDS + CHANNEL_RECORD_WORDS);
    }
    assert_true(taken > 1000 && reader.skipped > 1000 && !reader.is_damaged);
    reader.ring->head = random_word();
    assert_int_equal(drain(true), 0);
    assert_true(reader.is_damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_is_short_or_could_shrink_is_no_ring),
        cmocka_unit_test_setup_teardown(records_come_whole_lap_after_lap, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(a_slow_writer_is_waited_for, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(an_old_hole_is_skipped_when_the_ring_fills, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(at_the_end_each_hole_is_skipped_and_counted, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(a_header_from_the_last_lap_is_a_hole, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(a_head_that_goes_back_is_damage, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(random_bytes_give_only_bounded_records_and_bounded_work, open_ring,
                                        close_ring),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
