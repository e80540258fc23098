/* Shares the target's counts out: to a thread where that is known, else to the thread with id 0 of its
 * process, else to the recording's thread 0. */
#pragma once

#include "collect/inherit/family.h"

/* What the thread has used at least, since the run began. */
void share_usage(struct family *family, struct family_thread *thread, enum usage_kind kind, int64_t used);
/* A meter's count at the thread's exit. */
void share_last_count(struct family *family, struct family_thread *thread, int slot, struct tally count);
/* Books all that the totals have beyond the threads' own counts. */
void share_the_rest(struct family *family);
