/* load_rounds PLACES STRIDE ROUNDS [store]: loads a byte at each of that many places, STRIDE bytes apart,
 * again and again. With `store`, it stores there first. A round makes no other access. */
#include "arguments.h"

#include <sys/mman.h>

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        errx(2, "usage: load_rounds PLACES STRIDE ROUNDS [store]");
    long stride = count_argument(argv[2]), bytes = count_argument(argv[1]) * stride;
    volatile char *region = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        err(1, "mmap");
    int sum = 0;
    for (long round = count_argument(argv[3]); round > 0; round--) {
        for (long offset = 0; offset < bytes; offset += stride) {
            if (argc == 5)
                region[offset] = 0;
            sum += region[offset];
        }
    }
    return sum;
}
