#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_message[2048];
static _Thread_local enum error_kind last_kind;

void error_set(enum error_kind kind, const char *format, ...)
{
    int saved_errno = errno;
    char message[sizeof last_message]; /* the arguments may point into last_message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_message, message, strlen(message) + 1);
    last_kind = kind;
    errno = saved_errno;
}

const char *error_message(void)
{
    return last_message;
}

enum error_kind error_kind(void)
{
    return last_kind;
}
