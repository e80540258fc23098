/* What a stream can show. */
#pragma once

#include "render/format.h"

/* Sets the width, colour and character set. Returns whether it is a terminal that can move its cursor. */
bool screen_describe(FILE *stream, struct render_options *options);
