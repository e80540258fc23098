/* Where a number came from, or why it could not be had. */
#pragma once

enum source_kind {
    SOURCE_UNAVAILABLE,
    SOURCE_MEASURED,
    SOURCE_SCALED, /* a multiplexed counter, extrapolated to the whole time */
    SOURCE_SAMPLED,
    SOURCE_SIMULATED,
};

/* Any of the strings may be NULL. They are borrowed. */
struct source {
    enum source_kind kind;
    const char *event;    /* what was really counted */
    const char *note;     /* how that differs from the metric's definition */
    const char *reason;   /* when unavailable: why */
    const char *remedy;   /* when unavailable: what the user can do */
    double counted_share; /* when scaled: the share of the time for which it was counted */
};

const char *source_kind_name(enum source_kind kind);
/* SOURCE_UNAVAILABLE for a name that is not known. */
enum source_kind source_kind_from_name(const char *name);

/* A copy that owns its strings, until source_release. */
struct source source_copy(struct source source);
void source_release(struct source *source);
