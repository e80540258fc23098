/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the uprobes collector shares with its clients' BPF programs. */
#pragma once

/* A cookie's low half is the client's. */
#define UPROBE_AT_INSTRUCTION (1ULL << 32) /* the function has not yet returned */
#define UPROBE_AT_JUMP (1ULL << 33)

/* Of the stack copies that memgazer has not yet unwound. They must leave its queue room for the events. */
enum { UPROBE_BACKLOG_BYTES = 40 << 20 };
