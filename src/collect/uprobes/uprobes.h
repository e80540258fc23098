/* Probes on named functions of the target. A collector becomes a client with a list of names and two BPF
 * programs, for which uprobes.bpf.h has the helpers. The uprobes collector attaches those to whichever files
 * define the names, in each process that is there at the start, is forked, joins the target or loads such a
 * file later.
 *
 * Probes are per process, so that others do not trap. That takes a few milliseconds after a fork or a file's
 * first mapping, and the calls made meanwhile are missed; a note in the recording tells of them. An exec
 * keeps the probes of the files that both programs use. A launched command has its executable and the
 * libraries that it is linked with probed before it runs. For -a, and where uprobe_multi's filter is broken
 * (Linux 6.6 to 6.9), each file is probed once, for every process that maps it. */
#pragma once

#include "symbols/module.h"

struct bpf_program;
struct uprobes;

enum uprobe_kind {
    UPROBE_MARK,  /* not probed: `choose` only learns that the file has it */
    UPROBE_ENTRY, /* the exit program does not run */
    /* The kernel's return probe, which replaces the return address, so that an exception cannot pass. In Go
     * programs, where a probe is not per process, and on Linux 6.11 to 6.13, it becomes the next kind. */
    UPROBE_RETURN,
    /* Probes on the instructions that return. They cost more, and cannot follow a tail call into another
     * file or through a pointer: see uprobe_leaves_by_jump. */
    UPROBE_RETURN_MAY_THROW,
};

struct uprobe_function {
    const char *name;
    uint32_t cookie; /* what uprobe_cookie gives the entry program */
    enum uprobe_kind kind;
};

struct uprobe_client {
    /* Probes go in in this order, so list what frees before what allocates. Of aliases, the first counts. */
    const struct uprobe_function *functions;
    int function_count;
    /* The skeleton's own fields, of two programs in SEC("uprobe"). */
    struct bpf_program **entry, **exit;
    /* Both may be NULL. The first spares reading the symbols of other files. The second sees each wanted file
     * once, with a copy of those functions that it defines, perhaps none, and may change their kinds. */
    bool (*wants_file)(const char *path);
    void (*choose)(void *data, struct module *file, struct uprobe_function *found, int count);
    void *data;
    /* The name of a library that programs load later, or NULL. Where the loader finds it, it is probed
     * beforehand: in a launched command, and in a few other processes at a time. */
    const char *library;
    /* How long it takes from a fork or a file's mapping to any call that matters: probes are not late till
     * then. */
    int64_t startup_ns;
    /* No exception passes its functions, and Go calls them on a stack that stays. So the kernel's return
     * probe is safe in any process. */
    bool always_returns;
};

/* In the client's `configure`. */
void uprobes_add_client(struct uprobes *uprobes, const struct uprobe_client *client);
/* Whether the probes have seen all that the process did since its exec, as far as is known yet. */
bool uprobes_saw_all(struct uprobes *uprobes, uint64_t process);
/* Whether it may have made calls that were missed, during the run. */
bool uprobes_came_late(struct uprobes *uprobes, uint64_t process);
/* For the client's `end_interval`, when it is the last: the programs ignore calls from now on. */
void uprobes_stop(struct uprobes *uprobes);
