/* wide_loop TURNS: independent sums that fill a core's integer units and touch no memory. Two of these slow
 * each other only if they share a core. */
#include "arguments.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: wide_loop TURNS");
    unsigned long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
    for (long turn = count_argument(argv[1]); turn > 0; turn--) {
        a += turn, b -= turn, c ^= turn, d += turn, e -= turn, f ^= turn;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    }
}
