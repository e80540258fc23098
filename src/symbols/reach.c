#include "symbols/reach.h"

#include "base/alloc.h"
#include "symbols/module.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { HANDLE = O_PATH | O_CLOEXEC };

static int process_handle(pid_t pid, const char *entry)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, entry);
    return open(path, HANDLE);
}

int reach_handle(pid_t pid, const char *path)
{
    if (!pid)
        return open(path, HANDLE);
    AUTO_CLOSE int root = process_handle(pid, "root");
    if (root < 0)
        return -1;
    struct open_how how = {.flags = HANDLE, .resolve = RESOLVE_IN_ROOT};
    int handle = syscall(SYS_openat2, root, path, &how, sizeof how);
    if (handle >= 0 || errno == ENOENT)
        return handle;
    /* Without openat2 an absolute link may lead elsewhere; callers verify what they get. */
    return openat(root, path + strspn(path, "/"), HANDLE);
}

int reach_regular(int handle)
{
    AUTO_CLOSE int owned = handle;
    struct stat status;
    if (owned < 0 || fstat(owned, &status) || !S_ISREG(status.st_mode))
        return -1;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", owned);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a lease would make it wait */
}

static bool differs_from_ours(pid_t pid, const char *entry)
{
    AUTO_FREE char *their_path = xasprintf("/proc/%d/%s", pid, entry);
    AUTO_FREE char *our_path = xasprintf("/proc/self/%s", entry);
    struct stat theirs, ours;
    return !stat(their_path, &theirs) && !stat(our_path, &ours) &&
           (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

bool reach_has_own_root(pid_t pid)
{
    return differs_from_ours(pid, "ns/mnt") || differs_from_ours(pid, "root");
}

static bool is_mapped_file(int handle, const struct mapped_file *file)
{
    struct stat status;
    struct statfs system;
    if (fstat(handle, &status) || status.st_ino != file->inode)
        return false;
    if (file->size >= 0 && status.st_size != file->size)
        return false;
    if (status.st_dev == file->device)
        return true;
    return !fstatfs(handle, &system) &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

static int open_if_mapped(int handle, const struct mapped_file *file)
{
    AUTO_CLOSE int owned = handle;
    return owned >= 0 && is_mapped_file(owned, file) ? reach_regular(TAKE_FD(owned)) : -1;
}

static int search_mappings(pid_t pid, const struct mapped_file *file)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/map_files", pid);
    AUTO_CLOSEDIR DIR *mappings = opendir(path);
    int fd = -1;
    for (struct dirent *entry; fd < 0 && mappings && (entry = readdir(mappings));)
        fd = open_if_mapped(openat(dirfd(mappings), entry->d_name, HANDLE), file);
    return fd;
}

int module_open_file(pid_t pid, const struct mapped_file *file)
{
    int fd = open_if_mapped(reach_handle(pid, file->path), file);
    if (fd < 0)
        fd = open_if_mapped(process_handle(pid, "exe"), file);
    if (fd < 0)
        fd = open_if_mapped(reach_handle(0, file->path), file);
    return fd < 0 ? search_mappings(pid, file) : fd;
}
