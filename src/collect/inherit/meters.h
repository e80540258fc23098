/* Counting perf events that a task passes on to the threads and processes that it starts. Reading one gives
 * the sum over all of them. */
#pragma once

#include "collect/inherit/books.h"

struct meter {
    int slot;
    int *fds;            /* array: one for each CPU, or for each kind of core */
    int anchor_fd;       /* or -1 */
    bool covers_all;     /* some kind of core counts it wherever the task runs */
    bool is_multiplexed; /* as far as its readings have shown */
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

bool meter_read(struct meter *meter, struct tally *total);
/* The total of a meter whose events, one for each CPU or kind of core, read as in the array `parts`. */
struct tally meter_total(struct meter *meter, const struct tally *parts);
/* Makes the times of a sum of parts tell multiplexing and nothing else. The tasks ran for `enabled_ns`, and
 * the meter has been read since. */
struct tally meter_with_times(const struct meter *meter, struct tally sum, uint64_t enabled_ns);
