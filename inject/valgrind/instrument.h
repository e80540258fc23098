/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Adds the tracing to the program's code. It calls nothing: an access is one store into the open slot. */
#pragma once

#include "core.h"

IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                 const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                 IRType host_word);

/* Around each stretch of the program's code: hand the open slot to that code, and publish what it added. */
void instrument_resume(ThreadId thread, ULong blocks_done);
void instrument_pause(ThreadId thread, ULong blocks_done);
