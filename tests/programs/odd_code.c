/* odd_code KIND [ROUNDS]: code that is hard on a binary translator.
 *   repair  faults on each of 64 pages, in a handler that unprotects it and returns; prints a sum
 *   deep    uses 40 MiB of stack
 *   trap    runs an instruction that is meant to be undefined (x86-64)
 *   avx512  runs one AVX-512 instruction (x86-64)
 *   flags   prints the flags that each kind of arithmetic leaves for the next block (x86-64)
 *   masked  each round loads three of a vector's eight lanes (x86-64) */
#include "arguments.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 65536, PAGES = 64 };

static void unprotect(int signal, siginfo_t *fault, void *context)
{
    mprotect((void *)((uintptr_t)fault->si_addr & -(uintptr_t)PAGE_BYTES), PAGE_BYTES,
             PROT_READ | PROT_WRITE);
}

static __attribute__((noinline)) unsigned long mix(volatile unsigned long *pages)
{
    static volatile unsigned long steps;
    unsigned long sum = 1;
    for (int page = 0; page < PAGES; page++) {
        steps++;
        sum = sum * 31 + steps;
        pages[page * (PAGE_BYTES / sizeof *pages)] = sum;
        sum ^= sum >> 7;
    }
    return sum;
}

static void repair(void)
{
    static _Alignas(PAGE_BYTES) unsigned long pages[PAGES * (PAGE_BYTES / sizeof(long))];
    mix(pages); /* so that it has been translated before there is a handler */
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL);
    mprotect(pages, sizeof pages, PROT_NONE);
    printf("%lu\n", mix(pages));
}

static __attribute__((noinline)) void use_stack(void)
{
    volatile char frame[40 << 20];
    for (size_t end = sizeof frame; end > 0; end -= 4096)
        frame[end - 1] = 1;
}

#ifdef __x86_64__
/* The subtraction with borrow leaves a carry and an operand behind, which the instruction must not see. */
#define PRINT_FLAGS_AFTER(instruction, a, b)                                                                 \
    do {                                                                                                     \
        unsigned long value = (a), flags;                                                                    \
        __asm__ volatile("lea -128(%%rsp), %%rsp; mov $-1, %1; stc; sbb %1, %1; jmp 1f; 1: " instruction     \
                         "; jmp 2f; 2: pushf; pop %1; lea 128(%%rsp), %%rsp"                                 \
                         : "+&q"(value), "=&r"(flags)                                                        \
                         : "q"(b)                                                                            \
                         : "cc");                                                                            \
        printf("%s %lx\n", instruction, flags &DEFINED_FLAGS);                                               \
    } while (0)
#define PRINT_FLAGS_IN_EACH_WIDTH(operation, a, b)                                                           \
    PRINT_FLAGS_AFTER(operation " %b2, %b0", a, b);                                                          \
    PRINT_FLAGS_AFTER(operation " %w2, %w0", a, b);                                                          \
    PRINT_FLAGS_AFTER(operation " %k2, %k0", a, b);                                                          \
    PRINT_FLAGS_AFTER(operation " %q2, %q0", a, b)

static void print_flags(unsigned long a, unsigned long b)
{
    enum { DEFINED_FLAGS = 0x8c5 }; /* overflow, sign, zero, parity and carry */
    PRINT_FLAGS_IN_EACH_WIDTH("add", a, b);
    PRINT_FLAGS_IN_EACH_WIDTH("sub", a, b);
    PRINT_FLAGS_IN_EACH_WIDTH("and", a, b);
    PRINT_FLAGS_IN_EACH_WIDTH("xor %k1, %k1; adc", a, b);
    PRINT_FLAGS_IN_EACH_WIDTH("xor %k1, %k1; sbb", a, b);
    PRINT_FLAGS_AFTER("add $0, %0", a, b);
    PRINT_FLAGS_AFTER("cmp $0, %0", a, b);
    PRINT_FLAGS_AFTER("xor %k1, %k1; inc %b0", a, b);
}
#endif

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "";
    if (!strcmp(kind, "repair")) {
        repair();
    } else if (!strcmp(kind, "deep")) {
        use_stack();
#ifdef __x86_64__
    } else if (!strcmp(kind, "trap")) {
        __builtin_trap();
    } else if (!strcmp(kind, "avx512")) {
        __asm__ volatile("vpaddd %zmm0, %zmm0, %zmm0");
    } else if (!strcmp(kind, "flags")) {
        static const unsigned long values[] = {0, 1, 0x7f, 0x8000, 0x80000000, -1UL};
        for (int i = 0; i < 36; i++)
            print_flags(values[i / 6], values[i % 6]);
    } else if (!strcmp(kind, "masked") && argc == 3) {
        static const int mask[8] = {-1, 0, 0, -1, 0, 0, 0, -1};
        static int lanes[8];
        __asm__ volatile("vmovdqu %0, %%ymm1" : : "m"(mask));
        for (long round = count_argument(argv[2]); round > 0; round--)
            __asm__ volatile("vpmaskmovd %0, %%ymm1, %%ymm0; vmovdqu %%ymm0, %0" : "+m"(lanes));
#endif
    } else {
        errx(2, "usage: odd_code repair|deep|trap|avx512|flags|masked ROUNDS");
    }
}
