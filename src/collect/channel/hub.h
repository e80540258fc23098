/* Hears all the processes that run one injected library, each from its hello to its exit or exec. It keeps
 * their stacks, and hands the library's own records to a client. */
#pragma once

#include "collect/channel/code.h"
#include "collect/channel/reader.h"
#include "collect/collector.h"

struct peer {
    int pid;
    int64_t start_ns;
    struct reader reader;
    /* The hub's own. */
    const struct hub_client *client;
    void *state;
    struct code code;
    struct {
        uint64_t key;
        row_id value;
    } * stacks;
    uint64_t last_hash, lost_stacks;
    row_id last_stack;
    int64_t drain_ns;
};

/* The ring has been drained before each of the last three. */
struct hub_client {
    const char *subject; /* for notes, such as "heap" */
    /* Returns the state that the others get. The peer holds until `release`. */
    void *(*open)(void *data, struct peer *peer, const struct channel_hello *hello);
    void (*release)(void *state);
    record_taker *take;
    void (*poll)(void *state);
    void (*end_interval)(void *state);
    /* In place of that, the last time. `end_ns` is 0 if the process runs on. */
    void (*end)(void *state, int64_t end_ns);
};

struct hub;

struct hub *hub_create(struct collect_context *context, const struct hub_client *client, void *data);
void hub_free(struct hub *hub);
/* The socket's name and the token, for the environment. */
const char *hub_address(const struct hub *hub);
void hub_poll(struct hub *hub);
void hub_end_interval(struct hub *hub, bool is_last);

/* The row of a stack that the peer has sent, or 0. */
row_id peer_stack(struct peer *peer, uint64_t hash);
/* A program may have a clock of its own, from a time namespace or a preloaded library. */
bool peer_time_is_plausible(const struct peer *peer, int64_t time_ns);
