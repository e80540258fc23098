/* The kernel for any CPU. */
#define KERNEL_INLINE static inline __attribute__((always_inline))
#define row_touch row_touch_scalar
#include "model/kernel.h"

void run_piece_scalar(struct hierarchy *hierarchy, struct access_batch piece, struct load_counts *counts)
{
    run_passes(hierarchy, piece, counts);
}
