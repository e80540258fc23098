/* The program's processes and threads: turns the journal into their rows and counts. */
#pragma once

#include "collect/simulate/counters.h"
#include "collect/simulate/journal.h"

/* Adds the counters and the command's process to the recording. `geometry` is borrowed. */
struct family *family_new(struct recording *recording, const struct geometry *geometry, int pid,
                          const char *name);
void family_free(struct family *family);

/* Counts are only summed here. */
void family_apply(struct family *family, const struct entry *entry);
/* Writes the sums into the current interval. */
void family_write_counts(struct family *family);
/* For the command, whose status wait4 tells even when the tool cannot. */
void family_end_command(struct family *family, int64_t end_ns, int exit_status);
