/* What memgazer inherited and changes for itself: the signal mask and dispositions, and limits. A launched
 * command gets them back as they were. */
#pragma once

#include <stdbool.h>

/* Call it first in main. It also holds the place of a closed standard descriptor, so that no file that
 * memgazer opens is mistaken for one. */
void heritage_take(void);
/* Async-signal-safe, for a forked child. */
void heritage_restore(void);
/* Whether the signal was ignored at the start, as nohup arranges. */
bool heritage_ignores(int signal);
