/* Opening files whose names come from another process, which may have its own root and may have put
 * anything there. Also the home of module_open_file. Safe on any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Each gives a descriptor or -1. A "handle" is an O_PATH descriptor, which opens nothing. */

/* A handle on `path` as the process sees it: links cannot lead out of its root. Pid 0 is memgazer. */
int reach_handle(pid_t pid, const char *path);
/* Opens the handle's file for reading if it is a regular one. Closes the handle, which may be -1. */
int reach_regular(int handle);
/* False if the process sees the same files as memgazer, or has gone. */
bool reach_has_own_root(pid_t pid);
