#include "base/source.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

static const char *const KIND_NAMES[] = {
    [SOURCE_UNAVAILABLE] = "unavailable", [SOURCE_MEASURED] = "measured",   [SOURCE_SCALED] = "scaled",
    [SOURCE_SAMPLED] = "sampled",         [SOURCE_SIMULATED] = "simulated",
};

const char *source_kind_name(enum source_kind kind)
{
    return KIND_NAMES[kind];
}

enum source_kind source_kind_from_name(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(KIND_NAMES); i++)
        if (!strcmp(name, KIND_NAMES[i]))
            return (enum source_kind)i;
    return SOURCE_UNAVAILABLE;
}

struct source source_copy(struct source source)
{
    source.event = xstrdup(source.event);
    source.note = xstrdup(source.note);
    source.reason = xstrdup(source.reason);
    source.remedy = xstrdup(source.remedy);
    return source;
}

void source_release(struct source *source)
{
    free((char *)source->event);
    free((char *)source->note);
    free((char *)source->reason);
    free((char *)source->remedy);
    *source = (struct source){0};
}
