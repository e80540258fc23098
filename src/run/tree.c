#include "run/tree.h"

#include "base/array.h"
#include "system/process.h"

#include <signal.h>

struct relative {
    struct tree_member member;
    pid_t parent;
};

/* False if it is gone or going. */
static bool read_relative(pid_t pid, struct relative *relative)
{
    struct task_stat stat;
    if (!process_read_stat(pid, &stat) || stat.is_exiting)
        return false;
    *relative = (struct relative){{pid, stat.start_ticks}, stat.ppid};
    return true;
}

static bool is_alive(const struct tree_member *member)
{
    struct relative now;
    return read_relative(member->pid, &now) && now.member.start_ticks == member->start_ticks;
}

static bool has_member(const struct tree_member *members, pid_t pid)
{
    ARRAY_EACH(member, members)
        if (member->pid == pid)
            return true;
    return false;
}

static void add_descendants(struct tree_member **members, pid_t root)
{
    AUTO_ARRAY pid_t *pids = process_list();
    AUTO_ARRAY struct relative *all = NULL;
    ARRAY_EACH(pid, pids) {
        struct relative relative;
        if (read_relative(*pid, &relative))
            arrput(all, relative);
    }
    for (ptrdiff_t before = -1; before != arrlen(*members);) {
        before = arrlen(*members);
        ARRAY_EACH(each, all) {
            pid_t pid = each->member.pid;
            bool belongs = root && (pid == root || each->parent == root);
            if ((belongs || has_member(*members, each->parent)) && !has_member(*members, pid))
                arrput(*members, each->member);
        }
    }
}

void tree_signal(struct tree_member **members, pid_t root, int signal)
{
    for (ptrdiff_t i = arrlen(*members) - 1; i >= 0; i--)
        if (!is_alive(&(*members)[i]))
            arrdelswap(*members, i);
    if (procfs_is_ours())
        add_descendants(members, root);
    if (root)
        kill(root, signal);
    ARRAY_EACH(member, *members)
        if (member->pid != root && is_alive(member))
            kill(member->pid, signal);
}

bool tree_is_alive(const struct tree_member *members)
{
    ARRAY_EACH(member, members)
        if (is_alive(member))
            return true;
    return false;
}
