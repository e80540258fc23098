/* The collector's layouts, from calls with made-up times. */
#include "unit.h"

#include "base/clock.h"
#include "collect/gpu/gpu.h"
#include "recording/query.h"
#include "recording/writer.h"

static const uint64_t BASE = 0x7f0000000000;
enum { COUNT = 400, BLOCK_BYTES = 512 * KIB };

static struct collect_context context;
static struct gpu *gpu;
static struct gpu_program *program;
static int64_t now_ns;

static int begin(void **state)
{
    static const struct collect_settings settings;
    now_ns = clock_now_ns();
    context = (struct collect_context){
        .settings = &settings, .recording = recording_create(NULL), .zero_ns = now_ns};
    recording_begin(context.recording, now_ns);
    gpu = gpu_create(&context, GPU_BY_UPROBES);
    program = gpu_open_program(gpu, 1, "test", now_ns, false);
    return 0;
}

static int end(void **state)
{
    bool is_fine = recording_check(context.recording);
    gpu_free(gpu);
    recording_close(context.recording);
    return !is_fine;
}

/* Each takes a microsecond. A row of `count` blocks begins at `offset`. */
static void call(enum gpu_operation operation, uint64_t offset, int count, int64_t bytes, int64_t stride)
{
    for (int i = 0; i < count; i++, now_ns += NS_PER_US)
        gpu_take_call(program,
                      &(struct gpu_call){.operation = operation,
                                         .began_ns = now_ns,
                                         .ended_ns = now_ns + 1,
                                         .address = BASE + offset + i * stride,
                                         .bytes = bytes},
                      0);
}

static void make_checkerboard(void)
{
    call(GPU_ALLOCATE, 0, COUNT, BLOCK_BYTES, BLOCK_BYTES);
    call(GPU_FREE, 0, COUNT / 2, 0, MIB);
}

static void free_the_rest_and_exit(void)
{
    call(GPU_FREE, BLOCK_BYTES, COUNT / 2, 0, MIB);
    gpu_end_program(program, now_ns);
}

#define ASK(sql) EXECUTE(context.recording, sql)
#define WORST(column) ASK("SELECT " column " FROM gpu_layouts ORDER BY id DESC LIMIT 1")

static void holes_on_the_way_to_freeing_everything_do_not_count(void **state)
{
    make_checkerboard();
    now_ns += 150 * NS_PER_MS;
    free_the_rest_and_exit();
    assert_int_equal(WORST("backed_bytes"), 200 * MIB);
    assert_int_equal(ASK("SELECT max(stranded_bytes) FROM gpu_layout_levels"), 0);
}

static void holes_that_stand_for_a_while_count(void **state)
{
    make_checkerboard();
    now_ns += 250 * NS_PER_MS;
    free_the_rest_and_exit();
    assert_int_equal(WORST("stranded_bytes"), 100 * MIB);
    assert_int_equal(WORST("is_new"), 1);
}

static void a_brief_worst_moment_is_kept_even_after_much_churn(void **state)
{
    for (int round = 0; round < 1000; round++) {
        call(GPU_ALLOCATE, GIB, 1, 40 * MIB, 0);
        call(GPU_FREE, GIB, 1, 0, 0);
    }
    make_checkerboard();
    call(GPU_ALLOCATE, GIB, 1, 3 * MIB, 0);
    call(GPU_FREE, GIB, 1, 0, 0);
    free_the_rest_and_exit();
    assert_int_equal(WORST("holes"), COUNT / 2);
    assert_int_equal(WORST("largest_fit_bytes"), BLOCK_BYTES);
    assert_int_equal(ASK("SELECT count(*) FROM gpu_layout_pieces"), COUNT);
    assert_int_equal(ASK("SELECT max(stranded_bytes) FROM gpu_layout_levels"), 100 * MIB);
}

static void gaps_between_large_blocks_are_no_holes(void **state)
{
    call(GPU_ALLOCATE, 0, 100, 3 * MIB, 64 * MIB);
    gpu_end_program(program, now_ns);
    assert_int_equal(WORST("backed_bytes + stranded_bytes + score"), 0);
    assert_int_equal(WORST("rounding_bytes"), 100 * MIB);
    assert_true(WORST("classic_score") >= 50);
}

static void a_pool_is_backed_by_the_chunks_that_its_blocks_touch(void **state)
{
    /* In MiB from the pool's start: 0 to 20, 50 to 70, and 130 to 150. The chunk from 96 to 128 is spared. */
    call(GPU_ALLOCATE_POOLED, 6 * MIB, 2, 20 * MIB, 50 * MIB);
    call(GPU_ALLOCATE_POOLED, 136 * MIB, 1, 20 * MIB, 0);
    gpu_end_program(program, now_ns);
    assert_int_equal(WORST("backed_bytes"), 128 * MIB);
    assert_int_equal(WORST("stranded_bytes"), 68 * MIB);
    assert_int_equal(WORST("largest_fit_bytes"), 30 * MIB);
    assert_int_equal(WORST("has_pool"), 1);
}

static void the_map_of_100000_blocks_is_short_and_adds_up(void **state)
{
    call(GPU_ALLOCATE, 0, 100000, 2000, 8 * KIB);
    gpu_end_program(program, now_ns);
    assert_in_range(ASK("SELECT count(*) FROM gpu_layout_pieces"), 1000, 2048);
    assert_int_equal(ASK("SELECT sum(blocks) FROM gpu_layout_pieces"), 100000);
    assert_int_equal(ASK("SELECT sum(bytes) FROM gpu_layout_pieces"), 782 * MIB);
    assert_int_equal(ASK("SELECT sum(free_bytes) FROM gpu_layout_pieces"), 782 * MIB - 200000 * KIB);
}

static void attach(void)
{
    gpu_end_program(program, 0);
    program = gpu_open_program(gpu, 2, "attached", now_ns, true);
}

static void after_an_attach_the_room_of_older_blocks_is_no_hole(void **state)
{
    attach();
    call(GPU_ALLOCATE, BLOCK_BYTES, COUNT / 2, BLOCK_BYTES, MIB);
    call(GPU_ALLOCATE_POOLED, GIB, 100, 2 * MIB, 8 * MIB);
    gpu_end_program(program, now_ns);
    assert_int_equal(WORST("backed_bytes"), 300 * MIB);
    assert_int_equal(WORST("stranded_bytes + is_new"), 0);
}

static void after_an_attach_the_holes_of_newer_blocks_count(void **state)
{
    attach();
    make_checkerboard();
    call(GPU_ALLOCATE, GIB, 1, KIB, 0);
    gpu_end_program(program, now_ns);
    assert_int_equal(WORST("stranded_bytes"), 100 * MIB);
    assert_int_equal(WORST("is_new"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(holes_on_the_way_to_freeing_everything_do_not_count, begin, end),
        cmocka_unit_test_setup_teardown(holes_that_stand_for_a_while_count, begin, end),
        cmocka_unit_test_setup_teardown(a_brief_worst_moment_is_kept_even_after_much_churn, begin, end),
        cmocka_unit_test_setup_teardown(gaps_between_large_blocks_are_no_holes, begin, end),
        cmocka_unit_test_setup_teardown(a_pool_is_backed_by_the_chunks_that_its_blocks_touch, begin, end),
        cmocka_unit_test_setup_teardown(the_map_of_100000_blocks_is_short_and_adds_up, begin, end),
        cmocka_unit_test_setup_teardown(after_an_attach_the_room_of_older_blocks_is_no_hole, begin, end),
        cmocka_unit_test_setup_teardown(after_an_attach_the_holes_of_newer_blocks_count, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
