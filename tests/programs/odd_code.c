/* odd_code KIND [ROUNDS]: code that is hard on a binary translator.
 *   repair  faults on each of 64 pages, in a handler that unprotects it and returns; prints a sum
 * deep    uses 40 MiB of stack
 *   trap    runs an instruction that is meant to be undefined (x86-64)
 *   avx512  runs one AVX-512 instruction (x86-64)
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
    } else if (!strcmp(kind, "masked") && argc == 3) {
        static const int mask[8] = {-1, 0, 0, -1, 0, 0, 0, -1};
        static int lanes[8];
        __asm__ volatile("vmovdqu %0, %%ymm1" : : "m"(mask));
        for (long round = count_argument(argv[2]); round > 0; round--)
            __asm__ volatile("vpmaskmovd %0, %%ymm1, %%ymm0; vmovdqu %%ymm0, %0" : "+m"(lanes));
#endif
    } else {
        errx(2, "usage: odd_code repair|deep|trap|avx512|masked ROUNDS");
    }
}
