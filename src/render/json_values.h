/* Parts of a report as jansson's values, for the formats that hold JSON. Invalid UTF-8 becomes U+FFFD. */
#pragma once

#include "base/report.h"

#include <jansson.h>

/* Null for NULL. */
json_t *json_text(const char *text);
/* From an array, without its NULLs. */
json_t *json_strings(char *const *strings);
json_t *json_sources(const struct report *report);
json_t *json_cell(struct cell cell);
json_t *json_row(const struct table *table, int row);

/* Each takes the value. */
void json_set_member(json_t *object, const char *key, json_t *value);
void json_put(json_t *value, FILE *out);
