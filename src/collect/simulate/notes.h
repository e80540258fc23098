/* Tells the reader where the simulation fell short of the program. The program can cause any number of these,
 * so only the first few are kept. */
#pragma once

#include "collect/simulate/runnable.h"
#include "recording/writer.h"

struct notes {
    struct recording *recording;
    char **written; /* an array, for release_strings */
};

/* Why Valgrind cannot run a file, as a clause. Any number is taken. */
const char *notes_unrunnable_reason(int verdict);

void notes_add_unfollowed(struct notes *notes, const char *file, int verdict);
void notes_add_undecoded(struct notes *notes, const char *process, const uint8_t *code, int bytes);
void notes_add_unheard(struct notes *notes, const char *process);
void notes_add_damaged(struct notes *notes, const char *process);
/* Keeps those of Valgrind's lines that tell of a failure or of a change in the program's behaviour. */
void notes_add_message(struct notes *notes, const char *text);
