#include "analysis/data_objects.h"

#include "analysis/fault_view.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

char *data_place_name(const struct frame *frame)
{
    if (frame->file && frame->line)
        return xasprintf("%s:%d", basename(frame->file), frame->line);
    /* Without lines, one frame stands for the whole function, so its address would tell too much. */
    if (frame->function)
        return xasprintf("%s (%s)", frame->function, frame->module ? basename(frame->module) : "no file");
    return frame_name(frame);
}

/* The first caller that is no wrapper, such as xmalloc. What has no name, and is called by one, is one too.
 */
static const struct frame *find_allocator(const struct frame *stack)
{
    const struct frame *blamed = stack_blame(stack), *user = blamed;
    while (user->caller && (frame_is_wrapper(user) || (!user->function && frame_is_wrapper(user->caller))))
        user = user->caller;
    return frame_is_runtime(user) ? blamed : user;
}

/* Without a name, a wrapper cannot be told, so its caller is named too. */
static char *find_heap_place(const struct frame *stack)
{
    const struct frame *allocator = stack ? find_allocator(stack) : NULL;
    char *place = allocator ? data_place_name(allocator) : xstrdup("an unknown place");
    if (allocator && !allocator->function && allocator->caller && !frame_is_runtime(allocator->caller)) {
        AUTO_FREE char *caller = data_place_name(allocator->caller);
        text_append(&place, " < %s", caller);
    }
    return place;
}

static void set_label(struct report *report, struct object_name *name)
{
    name->label =
        strcmp(name->kind, "heap")
            ? name->place
            : report_keep(
                  report,
                  xasprintf("%s allocated at %s",
                            name->bytes ? format_quantity((double)name->bytes, UNIT_BYTES).text : "blocks",
                            name->place));
}

static int64_t add_up(int64_t a, int64_t b)
{
    return a > 0 && b > 0 && a < INT64_MAX - b ? a + b : 0;
}

void data_object_merge(struct report *report, struct object_name *name, const struct object_name *other)
{
    name->stack = other->bytes > name->bytes ? other->stack : name->stack;
    name->bytes = add_up(name->bytes, other->bytes);
    name->blocks = add_up(name->blocks, other->blocks);
    name->footprint_bytes = add_up(name->footprint_bytes, other->footprint_bytes);
    name->span_bytes = MAX(name->span_bytes, other->span_bytes);
    set_label(report, name);
}

struct object_name data_object_name(struct analysis *analysis, int64_t id)
{
    AUTO(query)
    query = QUERY(analysis->recording,
                  "SELECT o.kind, coalesce(o.stack_id, r.stack_id), bytes, blocks, span_bytes, "
                  "footprint_bytes, name, region_id "
                  "FROM data_objects o LEFT JOIN regions r ON r.id = region_id WHERE o.id = ?",
                  AS_INTEGER(id));
    if (!query_next(query))
        return (struct object_name){"[unknown]", .place = ""};
    struct object_name name = {NULL,
                               report_keep(analysis->report, xstrdup(query_text(query, 0))),
                               analysis_stack(analysis, query_integer(query, 1)),
                               .bytes = query_integer(query, 2),
                               query_integer(query, 3),
                               query_integer(query, 4),
                               query_integer(query, 5)};
    char *place = !strcmp(name.kind, "heap") ? find_heap_place(name.stack)
                  : !query_is_null(query, 6) ? xstrdup(query_text(query, 6))
                  : !query_is_null(query, 7) ? region_label(analysis, query_integer(query, 7), NULL)
                                             : xasprintf("[%s]", name.kind);
    if (!query_is_null(query, 6) && name.stack) {
        AUTO_FREE char *mapper = find_heap_place(name.stack);
        text_append(&place, " from %s", mapper);
    }
    name.place = report_keep(analysis->report, place);
    set_label(analysis->report, &name);
    return name;
}

char *data_object_describe(const struct object_name *name, const char *type, const char *field,
                           const char *walk)
{
    bool has_size = name->bytes && strcmp(name->kind, "heap") != 0;
    AUTO_FREE char *object = xasprintf("%s%s%s%s", strcmp(name->kind, "global") ? "" : "the global ",
                                       name->label, has_size ? " of " : "",
                                       has_size ? format_quantity((double)name->bytes, UNIT_BYTES).text : "");
    return type ? xasprintf("`%s%s%s` (%s, %s)", type, field ? "." : "", field ?: "", object, walk)
                : xasprintf("%s, %s", object, walk);
}

char *data_false_sharing_advice(int line_bytes)
{
    return xasprintf("give each thread's part a line of its own, with _Alignas(%d) or padding; or count in a "
                     "local variable and store it once.",
                     line_bytes);
}

const char *data_contention_advice(const char *type)
{
    return type && (strcasestr(type, "mutex") || strstr(type, "rwlock") || strstr(type, "spinlock"))
               ? "take this lock less often, by doing more under it at once, or split what it guards."
               : "give each thread a copy of its own and combine them afterwards, or update it in batches.";
}
