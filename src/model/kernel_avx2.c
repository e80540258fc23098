/* The kernel for x86-64 with AVX2. No look-up branches on the trace. */
#include "model/steps.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define KERNEL_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))

KERNEL_INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

KERNEL_INLINE unsigned equal_lanes(__m256i a, __m256i b)
{
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(a, b)));
}

KERNEL_INLINE void append_group(struct list *list, size_t *count, __m256i lines, __m256i accesses,
                                size_t start)
{
    _mm256_storeu_si256((void *)&list->lines[*count], lines);
    _mm256_storeu_si256((void *)&list->accesses[*count],
                        _mm256_add_epi32(accesses, _mm256_set1_epi32(start)));
    *count += GROUP;
}

/* For four accesses: a 64-bit lane takes the first line in its low half and the last in its high half. */
KERNEL_INLINE __m256i both_lines(__m256i first, __m128i extents, unsigned line_shift)
{
    first ^= _mm256_slli_epi64(_mm256_srli_epi64(first, ADDRESS_BITS), FOLDED_TO_BIT);
    __m256i last = _mm256_add_epi64(first, _mm256_cvtepu32_epi64(extents));
    return _mm256_blend_epi32(_mm256_srli_epi64(first, line_shift), _mm256_slli_epi64(last, 32 - line_shift),
                              0xaa);
}

#define HALVES(a, b, which)                                                                                  \
    _mm256_permute4x64_epi64((__m256i)_mm256_shuffle_ps((__m256)(a), (__m256)(b), which), 0xd8)

/* A group in which any access spans two lines, or lies high up, gets two entries for each. */
KERNEL_INLINE void list_lines(struct list *list, struct access_batch piece, unsigned line_shift)
{
    __m256i down = _mm256_set1_epi32(line_shift), up = _mm256_set1_epi32(32 - line_shift);
    __m256i singly = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), doubly = _mm256_srli_epi32(singly, 1);
    size_t i = 0, count = 0;
    for (; i + GROUP <= piece.count; i += GROUP) {
        __m256i front = load(piece.addresses + i), back = load(piece.addresses + i + GROUP / 2);
        __m256i low = HALVES(front, back, 0x88), high = HALVES(front, back, 0xdd);
        __m256i extents =
            _mm256_cvtepu8_epi32(_mm_loadu_si64(piece.kinds + i)) & _mm256_set1_epi32(ACCESS_MAX_BYTES - 1);
        __m256i unusual = _mm256_srlv_epi32(_mm256_add_epi32(low, extents) ^ low, down) |
                          _mm256_srli_epi32(high, ADDRESS_BITS - 32);
        if (__builtin_expect(_mm256_testz_si256(unusual, unusual), 1)) {
            append_group(list, &count, _mm256_srlv_epi32(low, down) | _mm256_sllv_epi32(high, up), singly, i);
        } else {
            append_group(list, &count, both_lines(front, _mm256_castsi256_si128(extents), line_shift), doubly,
                         i);
            append_group(list, &count, both_lines(back, _mm256_extracti128_si256(extents, 1), line_shift),
                         doubly, i + GROUP / 2);
        }
    }
    list->count = count;
    list_lines_plain(list, piece, i, line_shift);
}

/* For each set of lanes to drop: the numbers of the others. */
static uint8_t kept_lanes[1 << GROUP][GROUP];

__attribute__((constructor)) static void fill_kept_lanes(void)
{
    for (unsigned dropped = 0; dropped < COUNT_OF(kept_lanes); dropped++)
        for (int lane = 0, kept = 0; lane < GROUP; lane++)
            if (!(dropped >> lane & 1))
                kept_lanes[dropped][kept++] = lane;
}

KERNEL_INLINE void keep_different(struct list *to, const struct list *from, const uint32_t *others,
                                  unsigned shift)
{
    uint8_t dropped[LIST_CAPACITY / GROUP + 1];
    size_t groups = (from->count + GROUP - 1) / GROUP, kept = 0;
    if (!groups) {
        to->count = 0;
        return;
    }
    __m256i compared = _mm256_set1_epi32(UINT32_MAX << shift);
#pragma GCC unroll 2
    for (size_t i = 0; i < groups; i++)
        dropped[i] =
            equal_lanes(load(from->lines + i * GROUP) & compared, load(others + i * GROUP) & compared);
    dropped[groups - 1] |= 0xff00 >> (groups * GROUP - from->count); /* the lanes beyond the end */
    dropped[groups] = 0;
    unsigned next = dropped[0]; /* loaded a turn early, before the stores */
    for (size_t i = 0; i < groups; i++) {
        unsigned lanes = next;
        next = dropped[i + 1];
        __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(kept_lanes[lanes]));
        __m256i lines = _mm256_permutevar8x32_epi32(load(from->lines + i * GROUP), order);
        __m256i accesses = _mm256_permutevar8x32_epi32(load(from->accesses + i * GROUP), order);
        _mm256_storeu_si256((void *)(to->lines + kept), lines);
        _mm256_storeu_si256((void *)(to->accesses + kept), accesses);
        kept += GROUP - __builtin_popcount(lanes);
    }
    to->count = kept;
}

/* The ways up to the match, or all of them, move back by one. */
KERNEL_INLINE bool row_touch_vectors(__m256i *row, unsigned ways, uint32_t tag)
{
    __m256i carried = _mm256_set1_epi32((int)tag);
    unsigned vectors = row_length(ways) / GROUP;
    uint64_t matches = 0;
    for (unsigned i = 0; i < vectors; i++)
        matches |= (uint64_t)equal_lanes(row[i], carried) << i * GROUP;
    /* A window into this table has -1 in the lanes of the ways that stay. */
    static const int32_t STAYS[2 * VECTOR_MAX_WAYS] = {[VECTOR_MAX_WAYS... 2 * VECTOR_MAX_WAYS - 1] = -1};
    const int32_t *stays = STAYS + VECTOR_MAX_WAYS - 1 - _tzcnt_u64(matches | UINT64_C(1) << (ways - 1));
    for (unsigned i = 0; i < vectors; i++) {
        __m256i rotated = _mm256_permutevar8x32_epi32(row[i], _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
        row[i] = _mm256_blendv_epi8(_mm256_blend_epi32(rotated, carried, 1), row[i], load(stays + i * GROUP));
        carried = rotated;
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
