#include "unit.h"

#include "symbols/space.h"

enum { ADDRESSES = 64, STEPS = 100 };

/* The reference: what was at each address after each step. */
struct cell {
    void *owner;
    uint64_t offset;
};

static uint64_t bytes_gone;

static void count_gone(const struct mapping *piece)
{
    bytes_gone += piece->end - piece->start;
}

static void change_both(struct space *space, struct cell *cells, uint64_t time_ns, unsigned *seed)
{
    static char owners[STEPS + 1];
    uint64_t start = rand_r(seed) % ADDRESSES, end = start + rand_r(seed) % 20, offset = rand_r(seed);
    end = end < ADDRESSES ? end : ADDRESSES;
    void *owner = rand_r(seed) % 3 ? &owners[time_ns] : NULL;
    uint64_t covered = bytes_gone = 0;
    if (owner)
        space_map(space, (struct mapping){start, end, offset, time_ns, .owner = owner}, count_gone);
    else
        space_unmap(space, start, end, time_ns, count_gone);
    for (uint64_t address = start; address < end; address++) {
        covered += cells[address].owner != NULL;
        cells[address] = (struct cell){owner, offset + address - start};
    }
    assert_int_equal(bytes_gone, covered);
}

static void assert_finds(const struct space *space, uint64_t address, uint64_t time_ns, struct cell cell)
{
    const struct mapping *found = space_find(space, address, time_ns);
    assert_ptr_equal(found ? found->owner : NULL, cell.owner);
    if (found)
        assert_int_equal(found->offset + address - found->start, cell.offset);
}

/* Where nothing was, the answer is the next mapping to come: one is told a moment after it is there. */
static void agrees_with_a_table_of_every_address_at_every_time(void **state)
{
    for (unsigned round = 0; round < 200; round++) {
        struct cell history[STEPS + 1][ADDRESSES] = {0};
        struct space space = {0};
        unsigned seed = round;
        for (int step = 1; step <= STEPS; step++) {
            memcpy(history[step], history[step - 1], sizeof *history);
            change_both(&space, history[step], step, &seed);
        }
        for (int address = 0; address < ADDRESSES; address++) {
            struct cell expected = {0};
            for (int step = STEPS; step >= 0; step--) {
                expected = history[step][address].owner ? history[step][address] : expected;
                assert_finds(&space, address, step, expected);
            }
        }
        space_release(&space);
    }
}

static void a_stack_owns_the_gap_below_it_and_no_more(void **state)
{
    struct space space = {0};
    char stack, heap;
    space_map(&space, (struct mapping){900, 1000, .owner = &stack, .grows_down = true}, NULL);
    space_map(&space, (struct mapping){100, 200, .owner = &heap}, NULL);
    assert_ptr_equal(space_find(&space, 899, 1)->owner, &stack);
    assert_ptr_equal(space_find(&space, 199, 1)->owner, &heap);
    assert_null(space_find(&space, 99, 1));
    assert_null(space_find(&space, 1000, 1));
    space_release(&space);
}

static void the_last_500_mappings_to_go_are_always_remembered(void **state)
{
    struct space space = {0};
    for (uint64_t time_ns = 0; time_ns < 5000; time_ns++) {
        space_map(&space, (struct mapping){0, 10, time_ns, time_ns}, NULL);
        if (time_ns >= 500)
            assert_int_equal(space_find(&space, 5, time_ns - 500)->offset, time_ns - 500);
    }
    space_release(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_table_of_every_address_at_every_time),
        cmocka_unit_test(a_stack_owns_the_gap_below_it_and_no_more),
        cmocka_unit_test(the_last_500_mappings_to_go_are_always_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
