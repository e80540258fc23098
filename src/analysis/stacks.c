#include "analysis/stacks.h"

#include "base/array.h"

#include <string.h>

enum { INLINED_MAX = 64, DEPTH_MAX = 4096 };

/* What tells two frames apart for a reader. The strings are unique, so their addresses will do. */
struct frame_key {
    const struct frame *caller;
    const char *function, *file, *module;
    uint64_t address; /* only without a function */
    int line, flags;
};

struct stacks {
    struct {
        struct frame_key key;
        const struct frame *value;
    } * frames;
    struct {
        const struct frame *key;
        int64_t value;
    } * first_ids;
    struct {
        int64_t key;
        const struct frame *value;
    } * by_id;
    struct {
        int64_t key;
        struct frame *value; /* array, the outermost first */
    } * places;
    struct {
        char *key;
    } * strings;
};

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    for (ptrdiff_t i = 0; i < hmlen(stacks->places); i++)
        arrfree(stacks->places[i].value);
    hmfree(stacks->frames);
    hmfree(stacks->first_ids);
    hmfree(stacks->by_id);
    hmfree(stacks->places);
    shfree(stacks->strings);
    free(stacks);
}

static const char *kept_text(struct analysis *analysis, struct query *query, int column)
{
    struct stacks *stacks = analysis->stacks;
    const char *text = query_optional_text(query, column);
    if (text && shgeti(stacks->strings, text) < 0)
        shputs(stacks->strings, (typeof(*stacks->strings)){report_keep(analysis->report, xstrdup(text))});
    return text ? shgetp(stacks->strings, text)->key : NULL;
}

static const struct frame *frames_of_place(struct analysis *analysis, int64_t id)
{
    struct frame *frames = hmget(analysis->stacks->places, id);
    if (frames)
        return frames;
    AUTO(query)
    query = QUERY(analysis->recording,
                  "SELECT function, file, path, build_id, address, line FROM places "
                  "LEFT JOIN modules ON modules.id = module_id LEFT JOIN frames ON place_id = places.id "
                  "WHERE places.id = ? ORDER BY depth DESC LIMIT ?",
                  AS_INTEGER(id), AS_INTEGER(INLINED_MAX));
    while (query_next(query)) {
        struct frame frame = {NULL,
                              kept_text(analysis, query, 0),
                              kept_text(analysis, query, 1),
                              kept_text(analysis, query, 2),
                              kept_text(analysis, query, 3),
                              query_integer(query, 4),
                              (int)query_integer(query, 5),
                              .inlined = frames != NULL};
        arrput(frames, frame);
    }
    if (!frames)
        arrput(frames, (struct frame){0});
    hmput(analysis->stacks->places, id, frames);
    return frames;
}

struct node {
    int64_t id, place;
    bool is_cut;
};

static const struct frame *unique_frame(struct analysis *analysis, struct frame frame)
{
    struct frame_key key = {frame.caller,
                            frame.function,
                            frame.file,
                            frame.module,
                            frame.function ? 0 : frame.address,
                            frame.line,
                            frame.inlined * 2 + frame.cut};
    const struct frame *known = hmget(analysis->stacks->frames, key);
    if (known)
        return known;
    struct frame *kept = report_keep(analysis->report, NEW(kept));
    *kept = frame;
    hmput(analysis->stacks->frames, key, kept);
    return kept;
}

static const struct frame *add_node(struct analysis *analysis, struct node node, const struct frame *caller)
{
    const struct frame *place = frames_of_place(analysis, node.place);
    for (ptrdiff_t i = 0; i < arrlen(place); i++) {
        struct frame frame = place[i];
        frame.caller = caller;
        frame.cut = node.is_cut && !caller;
        caller = unique_frame(analysis, frame);
    }
    hmput(analysis->stacks->by_id, node.id, caller);
    return caller;
}

const struct frame *analysis_stack(struct analysis *analysis, int64_t id)
{
    if (!analysis->stacks)
        analysis->stacks = NEW(analysis->stacks);
    AUTO_ARRAY struct node *unread = NULL;
    const struct frame *stack = NULL;
    while (id > 0 && arrlen(unread) < DEPTH_MAX && !(stack = hmget(analysis->stacks->by_id, id))) {
        AUTO(query)
        query = QUERY(analysis->recording, "SELECT caller_id, place_id, is_cut FROM stacks WHERE id = ?",
                      AS_INTEGER(id));
        if (!query_next(query))
            break;
        int64_t caller = query_integer(query, 0);
        arrput(unread, ((struct node){id, query_integer(query, 1), query_integer(query, 2) || caller}));
        id = caller < id ? caller : 0; /* a caller is always stored first, so a damaged file makes no loop */
    }
    while (arrlen(unread))
        stack = add_node(analysis, arrpop(unread), stack);
    return stack;
}

int64_t analysis_same_stack(void *analysis, int64_t id)
{
    const struct frame *stack = analysis_stack(analysis, id);
    struct stacks *stacks = ((struct analysis *)analysis)->stacks;
    if (!hmget(stacks->first_ids, stack))
        hmput(stacks->first_ids, stack, id);
    return hmget(stacks->first_ids, stack);
}
