/* Counting perf events that a task passes on to the threads and processes that it starts. Reading one gives
 * the sum over all of them. */
#pragma once

#include "collect/inherit/books.h"

struct meter {
    int slot;
    int *fds;        /* array: one for each kind of core */
    bool covers_all; /* some kind of core counts it wherever the task runs */
};

/* The clock and the inheritance that every event of a launched command has. Such events are opened on
 * memgazer itself and begin to count at a child's exec, so the command reports its exit like any other. */
void inherit_at_exec(struct perf_event_attr *attr);

/* Appends to the array `meters`. `tid` is a running thread, or 0 for the next command. Returns false and
 * leaves errno. */
bool meters_open(struct meter **meters, const struct event *event, int slot, pid_t tid);
void meters_close(struct meter **meters);

bool meter_read(const struct meter *meter, struct tally *total);
/* Joins the counts of two kinds of core, for which one task's time is enabled twice and runs once. */
struct tally meter_join(struct tally a, struct tally b);
/* Drops the times of a joined count where they would not mean multiplexing. */
struct tally meter_finish(const struct meter *meter, struct tally joined);
