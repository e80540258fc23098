/* --with-perf: the `perf stat` that counts what memgazer does. */
#pragma once

#include "system/events.h"

/* Its words, as an array of strings that ends with NULL. perf writes its counts to `fd`, which it must
 * inherit. */
char **perf_command(const struct event_request *request, int fd, char *const *command);
