/* One process that runs the shim, from its hello to its exit or exec. */
#pragma once

#include "collect/channel/code.h"
#include "collect/channel/listener.h"
#include "collect/channel/reader.h"
#include "collect/heap/heap.h"

struct session {
    struct heap heap;
    struct reader reader;
    struct code code;
    struct {
        uint64_t key;
        row_id value;
    } * stacks;
    uint64_t last_hash;
    row_id last_stack;
    struct slot_seen {
        int64_t live_bytes;
        uint64_t allocations, allocated_bytes, frees;
    } * slots;        /* array: what the ledger has of each */
    int64_t drain_ns; /* when the present reading began */
    uint64_t lost_stacks;
};

/* Takes the greeting's descriptor. NULL if that is no ring. */
struct session *session_open(struct collect_context *context, const struct greeting *greeting);
void session_free(struct session *session);
/* Brings the ledger up to date, and returns how many words of the ring that took. */
uint64_t session_drain(struct session *session, bool is_last);
/* Adds what only the threads' own counts tell. The ring should have been drained. */
void session_read_counts(struct session *session, bool is_last);
/* Records what has been lost, once, at the end. */
void session_note_losses(const struct session *session);
