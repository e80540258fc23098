/* The kernel for x86-64 with AVX2. No step branches on the trace. */
#include "model/steps.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2")))

KERNEL_INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

KERNEL_INLINE unsigned equal_lanes(__m256i a, __m256i b)
{
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)));
}

/* Four accesses a turn: a 64-bit lane takes the first line in its low half and the last in its high half. */
KERNEL_INLINE void list_lines(struct list *list, struct access_batch piece, unsigned line_shift)
{
    __m256i down = _mm256_set1_epi64x(line_shift), up = _mm256_set1_epi64x(32 - line_shift);
    __m256i accesses = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + 4 <= piece.count; i += 4) {
        __m256i first = load(piece.addresses + i);
        first ^= _mm256_slli_epi64(_mm256_srli_epi64(first, ADDRESS_BITS), FOLDED_TO_BIT);
        __m256i kinds = _mm256_cvtepu8_epi64(_mm_loadu_si32(piece.kinds + i));
        __m256i last = _mm256_add_epi64(first, kinds & _mm256_set1_epi64x(ACCESS_MAX_BYTES - 1));
        __m256i lines = _mm256_blend_epi32(_mm256_srlv_epi64(first, down), _mm256_sllv_epi64(last, up), 0xaa);
        _mm256_storeu_si256((void *)&list->units[2 * i], lines);
        _mm256_storeu_si256((void *)&list->accesses[2 * i], accesses);
        accesses = _mm256_add_epi32(accesses, _mm256_set1_epi32(4));
    }
    list_lines_plain(list, piece, i, line_shift);
}

/* For each set of lanes to drop: the numbers of the others, and how many they are. */
static uint8_t kept_lanes[1 << GROUP][GROUP], kept_count[1 << GROUP];

__attribute__((constructor)) static void fill_kept_lanes(void)
{
    for (unsigned dropped = 0; dropped < COUNT_OF(kept_lanes); dropped++)
        for (int lane = 0; lane < GROUP; lane++)
            if (!(dropped >> lane & 1))
                kept_lanes[dropped][kept_count[dropped]++] = lane;
}

KERNEL_FUNCTION void keep_different(struct list *list, const uint32_t *others)
{
    uint8_t dropped[LIST_CAPACITY / GROUP + 1];
    size_t groups = (list->count + GROUP - 1) / GROUP, kept = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < groups; i++)
        dropped[i] = equal_lanes(load(list->units + i * GROUP), load(others + i * GROUP));
    if (list->count % GROUP)
        dropped[groups - 1] |= 0xff << list->count % GROUP;
#pragma GCC unroll 2
    for (size_t i = 0; i < groups; i++) {
        unsigned lanes = dropped[i];
        __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(kept_lanes[lanes]));
        __m256i units = _mm256_permutevar8x32_epi32(load(list->units + i * GROUP), order);
        __m256i accesses = _mm256_permutevar8x32_epi32(load(list->accesses + i * GROUP), order);
        size_t place = kept;
        kept += kept_count[lanes];
        _mm256_storeu_si256((void *)(list->units + place), units);
        _mm256_storeu_si256((void *)(list->accesses + place), accesses);
    }
    list->count = kept;
}

/* The ways up to the match, or all of them, move back by one. */
KERNEL_INLINE bool row_touch_vectors(__m256i *row, unsigned ways, uint32_t tag)
{
    __m256i carried = _mm256_set1_epi32((int)tag);
    unsigned vectors = row_length(ways) / GROUP;
    uint64_t matches = 0;
    for (unsigned i = 0; i < vectors; i++)
        matches |= (uint64_t)equal_lanes(row[i], carried) << i * GROUP;
    __m256i last_moved = _mm256_set1_epi32(__builtin_ctzll(matches | UINT64_C(1) << (ways - 1)));
    __m256i way_numbers = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    for (unsigned i = 0; i < vectors; i++) {
        __m256i rotated = _mm256_permutevar8x32_epi32(row[i], _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
        __m256i stays = _mm256_cmpgt_epi32(way_numbers, last_moved);
        row[i] = _mm256_blendv_epi8(_mm256_blend_epi32(rotated, carried, 1), row[i], stays);
        carried = rotated;
        way_numbers = _mm256_add_epi32(way_numbers, _mm256_set1_epi32(GROUP));
    }
    return matches;
}

/* The same without leaving the vector unit. A TLB's few sets are often used back to back, so latency counts.
 */
KERNEL_INLINE bool row_touch_four(__m128i *row, uint32_t tag)
{
    __m128i tags = _mm_set1_epi32((int)tag), equal = _mm_cmpeq_epi32(*row, tags);
    __m128i stays = _mm_slli_si128(equal, 4) | _mm_slli_si128(equal, 8) | _mm_slli_si128(equal, 12);
    *row = _mm_blendv_epi8(_mm_alignr_epi8(*row, tags, 12), *row, stays);
    return _mm_movemask_epi8(equal);
}

KERNEL_INLINE bool row_touch(uint32_t *row, unsigned ways, uint32_t tag)
{
    if (ways == 4)
        return row_touch_four((__m128i *)row, tag);
    return ways <= VECTOR_MAX_WAYS ? row_touch_vectors((__m256i *)row, ways, tag)
                                   : row_touch_plain(row, ways, tag);
}

#include "model/kernel.h"

KERNEL_TARGET void run_piece_avx2(struct hierarchy *hierarchy, struct access_batch piece,
                                  struct load_counts *counts)
{
    run_passes(hierarchy, piece, counts);
}
#endif
