/* The reference is the C library's backtrace, which uses the compiler's own unwinder. */
#include "unit.h"

#include "own_process.h"
#include "symbols/arch.h"

#include <alloca.h>
#include <execinfo.h>
#include <search.h>
#include <signal.h>
#include <ucontext.h>

#define FRAME __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

extern void *__libc_stack_end; /* NOLINT */

static struct {
    struct stack_copy copy;
    uint64_t words[1 << 15];
    void *returns[UNWIND_DEPTH];
    int depth;
} taken;

static unsigned seed;
static int levels;

FRAME __attribute__((no_sanitize("address"))) static void take_stack(void)
{
    ucontext_t context;
    getcontext(&context);
    struct stack_copy *copy = &taken.copy;
    for (int number = 0; number < ARCH_REGISTERS; number++) {
#ifdef __x86_64__
        copy->registers[number] = ((uint64_t *)&context)[arch_signal_slot(number) / 8];
#else
        copy->registers[number] = ((uint64_t *)context.uc_mcontext.regs)[number];
#endif
    }
    copy->ip = copy->registers[ARCH_IP];
    copy->sp = copy->registers[ARCH_SP];
    copy->bytes = taken.words;
    copy->size = (uintptr_t)__libc_stack_end + 16 - copy->sp;
    assert_true(copy->size <= sizeof taken.words);
    for (size_t i = 0; i < copy->size / 8; i++)
        taken.words[i] = ((volatile uint64_t *)copy->sp)[i];
    void *returns[UNWIND_DEPTH];
    int count = backtrace(returns, UNWIND_DEPTH), first = 0;
    while (first < count && returns[first] != __builtin_return_address(0))
        first++;
    taken.depth = count - first;
    memcpy(taken.returns, returns + first, taken.depth * sizeof *returns);
}

static void descend(void);

FRAME static void with_fixed_frame(void)
{
    char room[200];
    descend();
    KEEP(room);
}

FRAME static void with_growing_frame(void)
{
    char *room = alloca(1 + rand_r(&seed) % 500);
    descend();
    KEEP(room);
}

/* gcc describes this one with expressions. */
FRAME static void with_realigned_frame(void)
{
    _Alignas(128) char aligned[128];
    char *room = alloca(1 + rand_r(&seed) % 500);
    descend();
    KEEP(aligned);
    KEEP(room);
}

static int compare_once(const void *left, const void *right)
{
    descend();
    return 0;
}

FRAME static void through_the_c_library(void)
{
    int pair[2] = {0};
    KEEP(lfind(pair, pair + 1, &(size_t){1}, sizeof *pair, compare_once));
}

static void handle(int number)
{
    descend();
    KEEP(0);
}

FRAME static void through_a_signal(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_NODEFER}, NULL);
    raise(SIGUSR1);
    KEEP(0);
}

static void descend(void)
{
    static void (*const ways[])(void) = {with_fixed_frame, with_growing_frame, with_realigned_frame,
                                         through_the_c_library, through_a_signal};
    (levels-- > 0 ? ways[rand_r(&seed) % COUNT_OF(ways)] : take_stack)();
    KEEP(0);
}

static void take_random_stack(unsigned round)
{
    seed = round;
    levels = rand_r(&seed) % 12;
    descend();
}

/* A caller's place is the byte before its return address, but for the frames on either side of a signal. */
static void assert_callers_match(struct own_process *process, const struct unwound *stack)
{
    assert_in_range(stack->depth, 1, taken.depth + 1);
    for (int i = 1; i < stack->depth; i++) {
        struct code_place expected = own_place(process, (uintptr_t)taken.returns[i - 1]);
        assert_ptr_equal(stack->places[i].module, expected.module);
        assert_in_range(stack->places[i].offset, expected.offset - 1, expected.offset);
    }
}

static void agrees_with_backtrace_on_random_chains_of_calls(void **state)
{
    AUTO(own_process) process = own_process_read();
    struct unwound stack;
    for (unsigned round = 0; round < 300; round++) {
        take_random_stack(round);
        unwind(&taken.copy, own_place, process, &stack);
        assert_true(stack.complete);
        assert_int_equal(stack.depth, taken.depth + 1);
        assert_callers_match(process, &stack);
    }
    assert_string_equal(function_at(stack.places[0]), "take_stack");
    assert_string_equal(function_at(stack.places[stack.depth - 1]), "_start");
}

static void a_short_copy_gives_the_inner_frames_and_is_not_complete(void **state)
{
    AUTO(own_process) process = own_process_read();
    struct unwound stack;
    for (unsigned round = 0; round < 300; round++) {
        take_random_stack(round);
        taken.copy.size = rand_r(&seed) % taken.copy.size;
        AUTO_FREE void *exact = memcpy(xcalloc(taken.copy.size + 1, 1), taken.words, taken.copy.size);
        taken.copy.bytes = exact;
        unwind(&taken.copy, own_place, process, &stack);
        assert_callers_match(process, &stack);
        assert_int_equal(stack.complete, stack.depth == taken.depth + 1);
    }
}

static void a_scrambled_stack_ends_and_keeps_its_first_frame(void **state)
{
    AUTO(own_process) process = own_process_read();
    struct unwound stack;
    int cut = 0;
    for (unsigned round = 0; round < 1000; round++) {
        take_random_stack(round);
        size_t words = taken.copy.size / 8;
        for (size_t i = 0; i < words / 4; i++)
            taken.words[rand_r(&seed) % words] = taken.words[rand_r(&seed) % words] + rand_r(&seed) % 2 * 8;
        unwind(&taken.copy, own_place, process, &stack);
        assert_in_range(stack.depth, 1, UNWIND_DEPTH);
        assert_int_equal(stack.places[0].offset, own_place(process, taken.copy.ip).offset);
        cut += !stack.complete;
    }
    assert_true(cut > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_backtrace_on_random_chains_of_calls),
        cmocka_unit_test(a_short_copy_gives_the_inner_frames_and_is_not_complete),
        cmocka_unit_test(a_scrambled_stack_ends_and_keeps_its_first_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
