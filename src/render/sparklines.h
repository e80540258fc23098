/* How values went over the run, each in one line of text. */
#pragma once

#include "render/terminal.h"

void sparklines_put(const struct terminal *terminal, const struct report *report);
