/* memgazer's end of protocol.h: the socket on which the program's processes introduce themselves. */
#pragma once

#include "base/alloc.h"
#include "collect/channel/protocol.h"

#include <stdbool.h>
#include <sys/socket.h>

struct listener;

struct listener *listener_create(void);
void listener_free(struct listener *listener);
DEFINE_AUTO(listener, listener_free)
/* The socket's name and the token, for the environment. */
const char *listener_address(const struct listener *listener);

struct greeting {
    struct channel_hello hello; /* its texts end with a zero */
    struct ucred sender;
    int ring_fd; /* for the caller to close; -1 if memgazer had no room for it */
};

/* False if nobody waits. */
bool listener_take(struct listener *listener, struct greeting *greeting);
