/* The kernel for x86-64 with AVX2: one compare and one permute for each eight ways, and no branch on where
 * the tag was found. */
#include "model/hierarchy_state.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2")))
#define KERNEL_INLINE static inline __attribute__((always_inline)) KERNEL_TARGET

KERNEL_INLINE bool row_touch_vectors(__m256i *row, unsigned vectors, unsigned ways, uint32_t tag)
{
    __m256i carried = _mm256_set1_epi32((int)tag);
    uint64_t matches = 0;
    for (unsigned i = 0; i < vectors; i++)
        matches |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(row[i], carried)))
                   << 8 * i;
    /* The ways up to the match, or all of them, move back by one. */
    int last_moved = __builtin_ctzll(matches | UINT64_C(1) << (ways - 1));
    for (unsigned i = 0; i < vectors; i++) {
        __m256i rotated = _mm256_permutevar8x32_epi32(row[i], _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
        __m256i stays = _mm256_cmpgt_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                                           _mm256_set1_epi32(last_moved - 8 * (int)i));
        row[i] = _mm256_blendv_epi8(_mm256_blend_epi32(rotated, carried, 1), row[i], stays);
        carried = rotated;
    }
    return matches;
}

KERNEL_INLINE bool row_touch(uint32_t *row, unsigned ways, uint32_t tag)
{
    if (__builtin_expect(ways <= 8, 1))
        return row_touch_vectors((__m256i *)row, 1, ways, tag);
    if (ways <= 16)
        return row_touch_vectors((__m256i *)row, 2, ways, tag);
    if (ways <= VECTOR_MAX_WAYS)
        return row_touch_vectors((__m256i *)row, (ways + 7) / 8, ways, tag);
    return row_touch_scalar(row, ways, tag);
}

#include "model/kernel.h"

KERNEL_TARGET void run_piece_avx2(struct hierarchy *hierarchy, struct access_batch piece,
                                  struct load_counts *counts)
{
    run_passes(hierarchy, piece, counts);
}
#endif
