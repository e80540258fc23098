/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* Follows exec. The core is told not to, so it prepares an ordinary exec, which is turned here into one of
 * this tool. That keeps argv[0] and the environment, needs no launcher, and lets a file that Valgrind cannot
 * run go ahead unmeasured, where the core would refuse it. */
#include "channel.h"
#include "collect/simulate/runnable.h"

#include <fcntl.h>

static bool read_head(const char *path, struct file_head *head)
{
    int fd = VG_(fd_open)(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return false;
    struct vg_stat status = {0};
    bool is_read = VG_(fstat)(fd, &status) == 0 && VG_(read)(fd, head->text, sizeof head->text - 1) >= 0;
    head->mode = status.mode;
    head->has_capabilities = system_call(SYS_fgetxattr, fd, (UWord)RUNNABLE_CAPABILITY_ATTRIBUTE, 0, 0) > 0;
    VG_(close)(fd);
    return is_read;
}

/* A path to the same file that Valgrind will neither take for an option nor look up on PATH. */
static const HChar *plain_path(const HChar *path)
{
    static HChar plain[VKI_PATH_MAX + 3];
    /* To the kernel, that file is this tool. */
    if (VG_(strcmp)(path, "/proc/self/exe") == 0) {
        HChar link[64];
        VG_(sprintf)(link, "/proc/thread-self/fd/%d", VG_(cl_exec_fd));
        if (VG_(readlink)(link, plain, VKI_PATH_MAX) > 0)
            return plain;
    }
    if (path[0] != '-' && VG_(strchr)(path, '/'))
        return path;
    VG_(snprintf)(plain, sizeof plain, "./%s", path);
    return plain;
}

static bool starts_with(const HChar *text, const HChar *start)
{
    return VG_(strncmp)(text, start, VG_(strlen)(start)) == 0;
}

static const HChar **tool_arguments(int channel, const HChar *path, const HChar *const *arguments)
{
    static HChar channel_option[32], log_option[32];
    VG_(sprintf)(channel_option, TRACE_CHANNEL_OPTION "%d", channel);
    VG_(sprintf)(log_option, TRACE_LOG_OPTION "%d", channel);
    Word option_count = VG_(sizeXA)(VG_(args_for_valgrind)), argument_count = 0;
    while (arguments[argument_count])
        argument_count++;
    const HChar **all = VG_(calloc)("memgazer.exec", option_count + argument_count + 4, sizeof *all),
                **next = all;
    *next++ = TRACE_TOOL_FILE;
    for (Word i = 0; i < option_count; i++) {
        const HChar *option = *(const HChar **)VG_(indexXA)(VG_(args_for_valgrind), i);
        if (starts_with(option, TRACE_CHANNEL_OPTION))
            option = channel_option;
        *next++ = starts_with(option, TRACE_LOG_OPTION) ? log_option : option;
    }
    *next++ = path;
    *next = ""; /* the kernel's argv[0] where there is none */
    VG_(memcpy)(next, arguments, argument_count * sizeof *arguments);
    return all;
}

/* The core has raised the soft limit to make room for its own descriptors, and would do so again. Where the
 * hard limit left it no room, it took them from the program, and the real limit is right. */
static void restore_descriptor_limit(void)
{
    struct vki_rlimit limit;
    if (system_call(SYS_prlimit64, 0, VKI_RLIMIT_NOFILE, 0, (UWord)&limit) != 0)
        return;
    if (limit.rlim_cur < limit.rlim_max || VG_(fd_soft_limit) < VG_(fd_hard_limit))
        limit.rlim_cur = VG_(fd_soft_limit);
    system_call(SYS_prlimit64, 0, VKI_RLIMIT_NOFILE, (UWord)&limit, 0);
}

/* Returns only if the file must run without the tool. */
static void exec_tool(const HChar *path, const HChar *const *arguments, UWord environment)
{
    enum runnable verdict = runnable_judge(path, read_head);
    const HChar *name = VG_(basename)(path);
    channel_report(TRACE_EXEC, verdict, name, VG_(strlen)(name));
    restore_descriptor_limit();
    int channel = verdict == RUNNABLE ? channel_pass_on() : -1;
    if (channel < 0)
        return;
    system_call(SYS_execve, (UWord) "/proc/thread-self/exe", (UWord)tool_arguments(channel, path, arguments),
                environment, 0);
    channel_report(TRACE_EXEC, RUNNABLE_NOT_READABLE, name, VG_(strlen)(name));
    VG_(close)(channel);
}

SysRes WRAPPED(do_syscall)(UWord number, UWord a, UWord b, UWord c, UWord d, UWord e, UWord f, UWord g,
                           UWord h)
{
    if (number == SYS_execve) {
        const HChar *path = plain_path((const HChar *)a);
        exec_tool(path, (const HChar *const *)b, c);
        a = (UWord)path;
    }
    return REAL(do_syscall)(number, a, b, c, d, e, f, g, h);
}

/* The core would clear what looks like its own additions from the new environment. It has made none. */
void WRAPPED(env_remove_valgrind_env_stuff)(HChar **environment, Bool is_read_only, void (*release)(void *))
{
}
