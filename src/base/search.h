/* Binary search in a sorted array. */
#pragma once

#include <stddef.h>

/* The place of the first of `count` items for which `is_before`, an expression of `item`, is false; else
 * `count`. */
#define FIRST_NOT(item, items, count, is_before)                                                             \
    ({                                                                                                       \
        ptrdiff_t low_ = 0, high_ = (count);                                                                 \
        while (low_ < high_) {                                                                               \
            ptrdiff_t middle_ = (low_ + high_) / 2;                                                          \
            typeof(&*(items)) item = &(items)[middle_];                                                      \
            if (is_before)                                                                                   \
                low_ = middle_ + 1;                                                                          \
            else                                                                                             \
                high_ = middle_;                                                                             \
        }                                                                                                    \
        low_;                                                                                                \
    })
