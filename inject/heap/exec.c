/* Keeps the shim first in LD_PRELOAD when the program sets that for a child, as `env LD_PRELOAD=... COMMAND`
 * does. An environment that has been cleared stays as it is. This runs after vfork, so it uses only the
 * stack. */
#include "heap/process.h"

#include <alloca.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

enum { ENTRIES_MAX = 2048, PRELOAD_BYTES_MAX = 4096 };
static const char PRELOAD[] = "LD_PRELOAD=";

static const char *shim;

struct repair {
    char *const *environment;
    const char *others;    /* what is preloaded now */
    size_t entries, bytes; /* 0 bytes if it needs none */
};

static bool is_preload(const char *entry)
{
    return !strncmp(entry, PRELOAD, strlen(PRELOAD));
}

static struct repair plan_repair(char *const *environment)
{
    struct repair repair = {environment, ""};
    bool is_followed = false;
    for (; environment && environment[repair.entries]; repair.entries++) {
        const char *entry = environment[repair.entries];
        is_followed |= !strncmp(entry, HEAP_VARIABLE "=", sizeof HEAP_VARIABLE);
        repair.others = is_preload(entry) ? entry + strlen(PRELOAD) : repair.others;
    }
    if (shim && is_followed && repair.entries < ENTRIES_MAX && strlen(repair.others) < PRELOAD_BYTES_MAX &&
        strncmp(repair.others, shim, strlen(shim)) != 0)
        repair.bytes =
            (repair.entries + 2) * sizeof(char *) + sizeof PRELOAD + strlen(shim) + 1 + strlen(repair.others);
    return repair;
}

static char *const *apply_repair(const struct repair *repair, char **entries)
{
    char *preload = (char *)(entries + repair->entries + 2), **next = entries;
    stpcpy(stpcpy(stpcpy(stpcpy(preload, PRELOAD), shim), *repair->others ? ":" : ""), repair->others);
    for (size_t i = 0; i < repair->entries; i++)
        if (!is_preload(repair->environment[i]))
            *next++ = repair->environment[i];
    *next++ = preload;
    *next = NULL;
    return entries;
}

#define REPAIRED(environment)                                                                                \
    ({                                                                                                       \
        struct repair repair = plan_repair(environment);                                                     \
        repair.bytes ? apply_repair(&repair, alloca(repair.bytes)) : (environment);                          \
    })

__attribute__((constructor)) static void find_shim(void)
{
    shim = process_shim_path();
}

EXPORTED int execve(const char *path, char *const *arguments, char *const *environment)
{
    return NEXT(execve)(path, arguments, REPAIRED(environment));
}

EXPORTED int execvpe(const char *name, char *const *arguments, char *const *environment)
{
    return NEXT(execvpe)(name, arguments, REPAIRED(environment));
}

/* These two go to their namesakes if they can, which another preloaded library may stand in front of. */
EXPORTED int execv(const char *path, char *const *arguments)
{
    return !plan_repair(environ).bytes ? NEXT(execv)(path, arguments) : execve(path, arguments, environ);
}

EXPORTED int execvp(const char *name, char *const *arguments)
{
    return !plan_repair(environ).bytes ? NEXT(execvp)(name, arguments) : execvpe(name, arguments, environ);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const arguments[],
                         char *const environment[])
{
    return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, REPAIRED(environment));
}

EXPORTED int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const environment[])
{
    return NEXT(posix_spawnp)(pid, name, actions, attributes, arguments, REPAIRED(environment));
}
