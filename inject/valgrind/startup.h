/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Gives the program the arguments, environment and name that it would have had without Valgrind.
 *
 * The tool is started as `memgazer-trace OPTIONS FILE ARGV0 ARGUMENTS`, because Valgrind by itself cannot
 * tell a file from its argv[0]. */
#pragma once

void startup_restore_program(void);
