#include "system/cgroups.h"

#include "base/array.h"
#include "base/error.h"
#include "system/files.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* 0 unless the path is a cgroup's folder. */
static uint64_t id_of_folder(const char *path)
{
    struct statfs filesystem;
    struct stat status;
    bool is_cgroup = statfs(path, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC &&
                     stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    return is_cgroup ? status.st_ino : 0;
}

static const char *find_mount(void)
{
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (id_of_folder(places[i]))
            return places[i];
    return NULL;
}

bool cgroup_find_id(const char *name, uint64_t *id)
{
    const char *mount = find_mount();
    AUTO_FREE char *below = xasprintf("%s/%s", mount ? mount : "", name);
    if ((*id = id_of_folder(below)) || (*id = id_of_folder(name)))
        return true;
    if (!mount)
        return fail("-G needs cgroup v2, which is not mounted at /sys/fs/cgroup. Choose by -p or -n");
    return fail("there is no cgroup '%s' under %s. /proc/PID/cgroup names a process's, after 0::", name,
                mount);
}

/* Breadth first. */
static char *search_tree(const char *mount, uint64_t id)
{
    AUTO_STRINGS char **paths = NULL;
    arrput(paths, xstrdup(""));
    for (ptrdiff_t i = 0; i < arrlen(paths); i++) {
        AUTO_FREE char *folder = xasprintf("%s%s", mount, paths[i]);
        AUTO_CLOSEDIR DIR *listing = opendir(folder);
        for (const struct dirent *entry; listing && (entry = readdir(listing));) {
            if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
                continue;
            char *path = xasprintf("%s/%s", paths[i], entry->d_name);
            if (entry->d_ino == id)
                return path;
            arrput(paths, path);
        }
    }
    return NULL;
}

char *cgroup_find_path(uint64_t id, pid_t member)
{
    const char *mount = find_mount();
    if (!mount)
        return NULL;
    if (id_of_folder(mount) == id)
        return xstrdup("/");
    AUTO_FREE char *lines = system_read("/proc/%d/cgroup", member);
    const char *line = !lines || !strncmp(lines, "0::", 3) ? lines : strstr(lines, "\n0::");
    if (line) {
        const char *path = strstr(line, "::") + 2;
        AUTO_FREE char *folder = xasprintf("%s%s", mount, path);
        if (id_of_folder(folder) == id)
            return xstrdup(path);
    }
    return search_tree(mount, id);
}
