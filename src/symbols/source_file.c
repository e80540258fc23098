#include "symbols/source_file.h"

#include "symbols/held_file.h"
#include "symbols/module_parts.h"
#include "symbols/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FILE_BYTES_MAX = 16 << 20 };

static const char NOT_PERMITTED[] = "the program's user may not read the file";

struct opening {
    const char *path;
    struct user user;
    int fd;
    const char *omitted;
};

/* Where the program's user is root, this is what keeps a name such as /etc/shadow out. */
static bool is_named_as_source(const char *path)
{
    static const char extensions[] =
        " .c .h .cc .cp .cpp .cxx .c++ .hh .hpp .hxx .h++ .tcc .inc .inl .ipp .cu "
        ".cuh .m .mm .s .asm .rs .go .zig .d .swift .nim .f .for .f90 .f95 .f03 "
        ".f08 .adb .ads .pas .ml .hs .pyx .l .y ";
    const char *dot = strrchr(basename(path), '.');
    AUTO_FREE char *extension = xasprintf(" %s ", dot ? dot : "");
    return dot && !strchr(dot, ' ') && strcasestr(extensions, extension);
}

/* For this thread alone: the C library's calls would change them all. */
static bool become(struct user user)
{
    if ((geteuid() != user.uid || getegid() != user.gid) &&
        (syscall(SYS_setgroups, 0, NULL) || syscall(SYS_setresgid, user.gid, user.gid, user.gid) ||
         syscall(SYS_setresuid, user.uid, user.uid, user.uid)))
        return false;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return !user.uid || !syscall(SYS_capset, &header, none);
}

static void *open_as_user(void *data)
{
    struct opening *opening = data;
    if (!become(opening->user)) {
        opening->omitted = "memgazer may not act as the program's user";
        return NULL;
    }
    AUTO_FREE char *real = realpath(opening->path, NULL);
    if (real && !is_named_as_source(real))
        return NULL;
    /* A link that is put in after the check must not be followed. */
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    if (real)
        opening->fd = reach_regular((int)syscall(SYS_openat2, AT_FDCWD, real, &how, sizeof how));
    if (opening->fd < 0 && errno == EACCES)
        opening->omitted = NOT_PERMITTED;
    return NULL;
}

/* The names in a container's module mean the container's files, which may be gone by now. */
static bool is_in_our_tree(const struct module *module, struct stat *status)
{
    AUTO_CLOSE int handle = module->foreign_pid ? -1 : reach_handle(0, module->path);
    return held_file_is(module->file, handle) && !fstat(handle, status);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

char *source_file_read(struct module *module, const char *path, struct user user, const char **omitted)
{
    struct opening opening = {path, user, .fd = -1};
    struct stat built, written;
    pthread_t thread;
    if (*path == '/' && is_in_our_tree(module, &built) &&
        !pthread_create(&thread, NULL, open_as_user, &opening))
        pthread_join(thread, NULL);
    *omitted = opening.omitted;
    AUTO_CLOSE int fd = opening.fd;
    if (fd < 0 || fstat(fd, &written))
        return NULL;
    if (is_later(written.st_mtim, built.st_mtim))
        *omitted = "the file has changed since the program was built";
    else if (written.st_size > FILE_BYTES_MAX)
        *omitted = "the file is too large";
    if (*omitted)
        return NULL;
    AUTO_FREE char *text = xcalloc(written.st_size + 1, 1);
    return pread(fd, text, written.st_size, 0) == written.st_size ? TAKE(text) : NULL;
}
