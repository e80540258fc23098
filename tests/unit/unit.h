/* What every unit test includes: cmocka, after the headers that it needs. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#undef fail /* cmocka has one of its own */
#include <cmocka.h>

#define assert_error_has(fragment)                                                                           \
    do {                                                                                                     \
        if (!strstr(error_message(), fragment))                                                              \
            fail_msg("'%s' does not hold '%s'", error_message(), fragment);                                  \
    } while (0)
