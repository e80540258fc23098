/* Putting a BPF program on instructions of a file, in whichever way the kernel has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct bpf_program;

enum link_style {
    LINKS_SINGLE,     /* a perf event for each probe, before Linux 6.6 */
    LINKS_UNFILTERED, /* uprobe_multi, whose filter takes a process for its first thread */
    LINKS_MULTI,
};

/* Tries them. MEMGAZER_UPROBES=single or unfiltered chooses an older way. */
enum link_style links_find_style(void);
/* Whether the kernel would attach one at all. Leaves errno. */
bool links_are_allowed(enum link_style style);
/* False where a return probe may end a program that has a seccomp filter. */
bool links_may_probe_returns(void);
/* Before the program is loaded. */
void links_prepare(enum link_style style, struct bpf_program *program);

/* Two arrays of one length. */
struct probe_points {
    uint64_t *offsets, *cookies;
};

struct link_request {
    enum link_style style;
    int file_fd;
    pid_t pid;   /* 0 for every process */
    int *fds;    /* array: closing these takes the probes out */
    int refused; /* how many instructions the kernel cannot probe */
};

/* Adds to the request's last two. Leaves errno: ESRCH if the process has gone. */
bool links_attach(struct link_request *request, const struct bpf_program *program,
                  const struct probe_points *points, bool on_return);
