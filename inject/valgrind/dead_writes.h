/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Translated code is limited by its stores. Valgrind makes some to the program's registers that nothing
 * reads, about two in each block. */
#pragma once

#include "core.h"

/* Replaces them with no-ops. The block must be flat, and not yet instrumented. */
void dead_writes_remove(IRSB *block);
