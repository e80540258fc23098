/* Counting perf events that a task passes on to the threads and processes that it starts. Reading one gives
 * the sum over all of them. */
#pragma once

#include "collect/inherit/books.h"

struct meter {
    int slot;
    int *fds;        /* array: one for each CPU, or for each kind of core */
    bool covers_all; /* some kind of core counts it wherever the task runs */
};

/* The clock and the inheritance that every event of a launched command has. Such events are opened on
 * memgazer itself and begin to count at a child's exec, so the command reports its exit like any other. */
void inherit_at_exec(struct perf_event_attr *attr);

/* These fill the array `meters` from `events`, which are by slot. */

/* For the next command. Only events that are bound to a CPU can have a ring, and so tell each thread's last
 * count. If one does not open, it returns false and leaves errno. */
bool meters_open_per_cpu(struct meter **meters, const struct event *events);
/* For a running thread, or with 0 for the next command. An event that does not open becomes unavailable. */
void meters_open(struct meter **meters, struct event *events, pid_t tid);
void meters_close(struct meter **meters);

bool meter_read(const struct meter *meter, struct tally *total);
/* Joins the counts of two CPUs or kinds of core: a task's time is enabled on both, and runs on one. */
struct tally meter_join(struct tally a, struct tally b);
/* Drops the times of a joined count where they would not mean multiplexing. */
struct tally meter_finish(const struct meter *meter, struct tally joined);
