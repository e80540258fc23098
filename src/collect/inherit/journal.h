/* The records that perf writes about a launched command: each fork, exec, renaming and exit, and each
 * thread's last count of every meter. They are applied to the family in the order of their times. */
#pragma once

#include "collect/inherit/family.h"
#include "collect/inherit/meters.h"

struct journal;

/* For the next command. The meters must stay where they are. If descriptors or locked memory run short,
 * it leaves a note and gives less, or NULL. */
struct journal *journal_open(struct family *family, struct meter *meters);
void journal_close(struct journal *journal);

void journal_drain(struct journal *journal);
