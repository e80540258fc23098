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

#define assert_text_has(text, fragment)                                                                      \
    do {                                                                                                     \
        const char *whole = (text);                                                                          \
        if (!whole || !strstr(whole, fragment))                                                              \
            fail_msg("'%s' does not hold '%s'", whole ? whole : "(null)", fragment);                         \
    } while (0)
#define assert_error_has(fragment) assert_text_has(error_message(), fragment)

/* UNIT_CASE=NAME runs that case alone. */
__attribute__((constructor)) static void choose_unit_case(void)
{
    cmocka_set_test_filter(getenv("UNIT_CASE"));
}
