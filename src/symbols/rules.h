/* How to get from the code at an address to its caller, worked out once for each address. The CFA, or
 * canonical frame address, is the caller's stack pointer. */
#pragma once

#include "symbols/module.h"

enum rule_kind {
    RULE_FRAME_POINTER, /* nothing is known */
    RULE_PLAIN,         /* the tables' row fits in struct rule */
    RULE_GENERAL,       /* the row has expressions, or uses other registers */
    RULE_GUESSED,       /* as plain, but read from the instructions that lead to the return */
    RULE_SIGNAL_RETURN, /* the trampoline that a signal handler returns to */
    RULE_OUTERMOST,
};

struct rule {
    int32_t cfa_offset;
    int32_t return_offset, fp_offset; /* from the CFA; 0 if the value is still in its register */
    uint8_t kind;
    bool cfa_from_fp;    /* or else from the stack pointer */
    bool follows_a_call; /* a return address here is believable */
    bool is_trampoline;  /* returned to, although it made no call */
};

struct rule_slot {
    uint64_t key; /* 0 if it is free */
    struct rule rule;
};

/* Open addressing, at most half full. All zeros is an empty cache. */
struct rule_cache {
    struct rule_slot *slots;
    uint32_t mask, count;
};

void rule_cache_clear(struct rule_cache *cache);
/* For a caller, `offset` is that of the return address less one. The rule holds until the next call. */
const struct rule *rule_find(struct module *module, uint64_t offset, bool is_caller);
