/* One line on standard error that tells how far long work has come. It shows only on a terminal. */
#pragma once

#include <stdint.h>

void progress_show(int64_t done, int64_t total, const char *what);
/* Call it before anything else is printed. */
void progress_clear(void);
