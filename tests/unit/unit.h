/* What every unit test includes: cmocka, after the headers that it needs. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef fail /* cmocka has one of its own */
#include <cmocka.h>

#define assert_error_has(fragment)                                                                           \
    do {                                                                                                     \
        if (!strstr(error_message(), fragment))                                                              \
            fail_msg("'%s' does not hold '%s'", error_message(), fragment);                                  \
    } while (0)

/* UNIT_CASE=NAME runs that case alone. */
__attribute__((constructor)) static void choose_unit_case(void)
{
    cmocka_set_test_filter(getenv("UNIT_CASE"));
}
