/* Stopping the launched command together with its descendants. They share memgazer's process group, as they
 * would without it, so there is no group to signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tree_member {
    pid_t pid;
    int64_t start_ticks; /* tells it from a later process with its pid */
};

/* Adds `root` and the present descendants of every member to the array `members`, and signals them all. */
void tree_signal(struct tree_member **members, pid_t root, int signal);
bool tree_is_alive(const struct tree_member *members);
