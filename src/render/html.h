/* A report as the data of its page: JSON by column, in which each string, frame and stack stands once.
 * web/model.js reads it and describes its shape. It is no public format. */
#pragma once

#include "base/report.h"

/* With `only`, the other tables are left out. */
void html_put_data(const struct report *report, const struct table *only, FILE *out);
