#include "collect/channel/listener.h"

#include "base/array.h"
#include "base/error.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>

enum { ADDRESS_BYTES = CHANNEL_NAME_BYTES + CHANNEL_TOKEN_BYTES, SILENT_CALLERS_MAX = 64 };

struct listener {
    int fd;
    int *callers; /* array: connected, with the hello still to come */
    char address[ADDRESS_BYTES + 1];
};

/* Anyone can see the socket's name; only the program has the token. */
static bool make_address(char *address)
{
    static const char PREFIX[] = "memgazer-";
    uint8_t noise[ADDRESS_BYTES];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        return false;
    for (size_t i = 0; i < ADDRESS_BYTES; i++)
        address[i] = (char)(i < strlen(PREFIX) ? PREFIX[i] : "0123456789abcdef"[noise[i] % 16]);
    return true;
}

struct listener *listener_create(void)
{
    AUTO(listener) listener = NEW(listener);
    listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un place = {AF_UNIX};
    bool has_address = listener->fd >= 0 && make_address(listener->address);
    memcpy(place.sun_path + 1, listener->address, CHANNEL_NAME_BYTES);
    if (!has_address ||
        bind(listener->fd, (struct sockaddr *)&place,
             offsetof(struct sockaddr_un, sun_path) + 1 + CHANNEL_NAME_BYTES) ||
        listen(listener->fd, 512))
        return fail_null("cannot open a socket for the program to report to: %m%s",
                         errno == EMFILE ? ". Raise the limit: ulimit -n 4096" : "");
    return TAKE(listener);
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    ARRAY_EACH(caller, listener->callers)
        release_fd(caller);
    arrfree(listener->callers);
    release_fd(&listener->fd);
    free(listener);
}

const char *listener_address(const struct listener *listener)
{
    return listener->address;
}

enum hearing { HEARD_NOTHING_YET, HEARD_HELLO, HEARD_OTHER };

static enum hearing hear(const struct listener *listener, int caller, struct greeting *greeting)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } rights = {0};
    struct channel_hello *hello = &greeting->hello;
    struct msghdr message = {.msg_iov = &(struct iovec){hello, sizeof *hello},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t length = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return errno == EAGAIN ? HEARD_NOTHING_YET : HEARD_OTHER;
    AUTO_CLOSE int fd = -1;
    if (rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&rights.header), sizeof fd);
    if (length != sizeof *hello || hello->magic != CHANNEL_MAGIC ||
        memcmp(hello->token, listener->address + CHANNEL_NAME_BYTES, CHANNEL_TOKEN_BYTES) != 0 ||
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &greeting->sender,
                   &(socklen_t){sizeof greeting->sender}) != 0)
        return HEARD_OTHER;
    hello->name[sizeof hello->name - 1] = hello->detail[sizeof hello->detail - 1] = 0;
    greeting->ring_fd = TAKE_FD(fd);
    return HEARD_HELLO;
}

bool listener_take(struct listener *listener, struct greeting *greeting)
{
    for (ptrdiff_t i = 0;;) {
        if (i == arrlen(listener->callers)) {
            int caller = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
            if (caller < 0)
                return false;
            arrput(listener->callers, caller);
        }
        enum hearing heard = hear(listener, listener->callers[i], greeting);
        if (heard == HEARD_NOTHING_YET && arrlen(listener->callers) - i <= SILENT_CALLERS_MAX) {
            i++;
            continue;
        }
        release_fd(&listener->callers[i]);
        arrdel(listener->callers, i);
        if (heard == HEARD_HELLO)
            return true;
    }
}
