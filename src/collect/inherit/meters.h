/* Counting perf events that a task passes on to the threads and processes that it starts. Reading one gives
 * the sum over all of them. */
#pragma once

#include "collect/inherit/books.h"

struct meter {
    int slot;
    int *fds;        /* array: one for each CPU, or for each kind of core */
    bool covers_all; /* some kind of core counts it wherever the task runs */
};

/* Opens an event on memgazer itself that begins to count at a child's exec. So the command holds a copy, and
 * reports its exit like any descendant. Returns -1 and leaves errno. */
int event_open_for_command(struct perf_event_attr attr, int cpu);
/* How many records found no room in the ring of such an event. 0 before Linux 6.0, which does not tell. */
uint64_t event_read_lost(int fd);

/* These fill the array `meters` from `events`, which are by slot. */

/* For the next command. Only events that are bound to a CPU can have a ring, and so tell each thread's last
 * count. If one does not open, it returns false and leaves errno. */
bool meters_open_per_cpu(struct meter **meters, const struct event *events);
/* For a running thread, or with 0 for the next command. An event that does not open becomes unavailable. */
void meters_open(struct meter **meters, struct event *events, pid_t tid);
void meters_close(struct meter **meters);

/* The joined count of all its events. */
bool meter_read(const struct meter *meter, struct tally *joined);
/* Joins the counts of two CPUs or kinds of core: a task's time is enabled on both, and runs on one. */
struct tally meter_join(struct tally a, struct tally b);
/* Makes the times of a joined count tell multiplexing and nothing else. `ran_ns` is how long the tasks ran.
 */
struct tally meter_finish(const struct meter *meter, struct tally joined, uint64_t ran_ns);
