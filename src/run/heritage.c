#include "run/heritage.h"

#include "base/alloc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* A failed write should be an error, not a death; and an ignored SIGCHLD would leave nothing to wait for. */
static const struct {
    int signal;
    sighandler_t ours;
} DISPOSITIONS[] = {{SIGPIPE, SIG_IGN}, {SIGXFSZ, SIG_IGN}, {SIGCHLD, SIG_DFL}};

/* Perf events take a descriptor for each CPU. libbpf raises the other limit on older kernels. */
static const int LIMITS[] = {RLIMIT_NOFILE, RLIMIT_MEMLOCK};

static struct {
    bool taken;
    sigset_t mask;
    sighandler_t dispositions[COUNT_OF(DISPOSITIONS)];
    struct rlimit limits[COUNT_OF(LIMITS)];
} inherited;

void heritage_take(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
    sigprocmask(SIG_SETMASK, NULL, &inherited.mask);
    for (size_t i = 0; i < COUNT_OF(DISPOSITIONS); i++)
        inherited.dispositions[i] = signal(DISPOSITIONS[i].signal, DISPOSITIONS[i].ours);
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        getrlimit(LIMITS[i], &inherited.limits[i]);
        setrlimit(LIMITS[i], &(struct rlimit){inherited.limits[i].rlim_max, inherited.limits[i].rlim_max});
    }
    inherited.taken = true;
}

void heritage_restore(void)
{
    for (size_t i = 0; i < COUNT_OF(DISPOSITIONS) && inherited.taken; i++)
        signal(DISPOSITIONS[i].signal, inherited.dispositions[i]);
    for (size_t i = 0; i < COUNT_OF(LIMITS) && inherited.taken; i++)
        setrlimit(LIMITS[i], &inherited.limits[i]);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
}

bool heritage_ignores(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}
