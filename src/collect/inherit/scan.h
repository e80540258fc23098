/* Reads the family from procfs: the counts and memory of live tasks, and the tasks that perf's records did
 * not tell of. */
#pragma once

#include "collect/inherit/family.h"
#include "collect/target.h"

struct scan {
    struct family *family;
    bool has_procfs;
    pid_t command;      /* until it is reaped, else 0. Before its exec, its name and memory are memgazer's. */
    pid_t *strangers;   /* array, in rising order: the other processes, as the last search found them */
    bool is_before_run; /* what is read now is not to be counted */
};

void scan_release(struct scan *scan);

/* Adds running processes, with their descendants, and threads. They count from now on. */
bool scan_attach(struct scan *scan, const struct target *target);
void scan_family(struct scan *scan);
