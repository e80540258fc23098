#include "collect/uprobes/closer.h"

#include "base/array.h"

#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

enum { WORKERS_MAX = 256, WORKER_STACK_BYTES = 256 << 10 };

struct closer {
    pthread_mutex_t lock;
    int *fds;    /* array */
    int workers; /* its owner counts as one */
};

struct closer *closer_create(void)
{
    struct closer *closer = NEW(closer);
    *closer = (struct closer){PTHREAD_MUTEX_INITIALIZER, .workers = 1};
    return closer;
}

/* With the lock held. */
static void leave(struct closer *closer)
{
    bool is_last = --closer->workers == 0;
    pthread_mutex_unlock(&closer->lock);
    if (!is_last)
        return;
    ARRAY_EACH(fd, closer->fds)
        close(*fd);
    arrfree(closer->fds);
    free(closer);
}

static void *work(void *self)
{
    struct closer *closer = self;
    pthread_mutex_lock(&closer->lock);
    while (arrlen(closer->fds)) {
        int fd = arrpop(closer->fds);
        pthread_mutex_unlock(&closer->lock);
        close(fd);
        pthread_mutex_lock(&closer->lock);
    }
    leave(closer);
    return NULL;
}

void closer_add(struct closer *closer, int *fds)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_mutex_lock(&closer->lock);
    ARRAY_EACH(fd, fds) {
        pthread_t thread;
        arrput(closer->fds, *fd);
        closer->workers +=
            closer->workers < WORKERS_MAX && !pthread_create(&thread, &attributes, work, closer);
    }
    pthread_mutex_unlock(&closer->lock);
    pthread_attr_destroy(&attributes);
    arrfree(fds);
}

void closer_free(struct closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    leave(closer);
}
