/* Compiling a glob for the BPF programs, which match names in the kernel. */
#pragma once

#include "collect/tasks/shared.h"

#include <stdbool.h>

/* Takes *, ?, [...] and \ as fnmatch does, byte by byte. Fails with ERROR_USAGE if it is too long. */
bool glob_compile(const char *pattern, struct glob *glob);
