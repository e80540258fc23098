/* A data object of the recording, as people should read of it. */
#pragma once

#include "analysis/view.h"

/* The strings and the stack belong to the report. */
struct object_name {
    const char *label; /* "128 MiB allocated at list.c:41", "accounts", "[stack]"; "[unknown]" for the id 0 */
    const char *kind;  /* or NULL */
    const struct frame *stack; /* that allocated or mapped it, or NULL */
    const char *place;         /* the label without a size, which objects that read the same share */
    int64_t bytes, blocks, span_bytes, footprint_bytes; /* each is 0 if it is not known */
};

struct object_name data_object_name(struct analysis *analysis, int64_t id);
/* Makes one of two that have the same place. */
void data_object_merge(struct report *report, struct object_name *name, const struct object_name *other);
/* "list.c:41", or else the function and the address. */
char *data_place_name(const struct frame *frame);
/* For a finding: "`struct node.hot` (the global nodes of 1 MiB, WALK)". The type and the field may be NULL.
 */
char *data_object_describe(const struct object_name *name, const char *type, const char *field,
                           const char *walk);
/* For threads' own bytes in one line, where no layout can be worked out. */
char *data_false_sharing_advice(int line_bytes);
/* For bytes that several threads use. `type` may be NULL. */
const char *data_contention_advice(const char *type);
