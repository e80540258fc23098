/* The one error convention. A function that can fail returns false, NULL or -1 and leaves a message in a
 * per-thread slot. The message says what failed, why, and what to do; only src/cli prints it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum error_kind {
    ERROR_FAILURE,
    ERROR_USAGE,
    ERROR_COMMAND_NOT_FOUND,
    ERROR_COMMAND_NOT_RUNNABLE,
};

/* Keeps errno. The format may use %m, and the arguments may include error_message() to add context. */
void error_set(enum error_kind kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *error_message(void);
enum error_kind error_kind(void);

#define fail(...) (error_set(ERROR_FAILURE, __VA_ARGS__), false)
#define fail_null(...) (error_set(ERROR_FAILURE, __VA_ARGS__), NULL)
#define fail_usage(...) (error_set(ERROR_USAGE, __VA_ARGS__), false)
