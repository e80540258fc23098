#include "collect/inherit/meters.h"

#include "base/array.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    FORMAT_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which older headers lack */
};

/* What reading an event gives. */
struct event_reading {
    struct tally tally;
    uint64_t lost;
};

int event_open_for_command(struct perf_event_attr attr, int cpu)
{
    attr.inherit = attr.disabled = attr.enable_on_exec = 1;
    attr.sample_id_all = attr.use_clockid = 1;
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.clockid = CLOCK_MONOTONIC;
    attr.read_format = FORMAT_TIMES | FORMAT_LOST;
    int fd = event_open(&attr, 0, cpu);
    attr.read_format = FORMAT_TIMES;
    return fd < 0 && errno == EINVAL ? event_open(&attr, 0, cpu) : fd;
}

static bool read_event(int fd, struct event_reading *reading)
{
    *reading = (struct event_reading){0};
    return read(fd, reading, sizeof *reading) >= (ssize_t)sizeof reading->tally;
}

uint64_t event_read_lost(int fd)
{
    struct event_reading reading;
    return read_event(fd, &reading) ? reading.lost : 0;
}

static bool covers_all_cpus(const struct event *event)
{
    struct cpus online;
    cpus_online(&online);
    CPU_EACH(cpu, &online)
        if (!event_code_for(event, cpu))
            return false;
    return true;
}

static void close_meter(struct meter *meter)
{
    ARRAY_EACH(fd, meter->fds)
        release_fd(fd);
    arrfree(meter->fds);
}

static bool open_part(struct meter *meter, struct perf_event_attr attr, pid_t tid, int cpu)
{
    attr.read_format = FORMAT_TIMES;
    attr.inherit = 1;
    attr.inherit_stat = cpu >= 0;
    int fd = tid ? event_open(&attr, tid, cpu) : event_open_for_command(attr, cpu);
    if (fd >= 0)
        arrput(meter->fds, fd);
    return fd >= 0;
}

/* Most kernels take an event for an offline CPU, and it serves when the CPU returns. */
bool meters_open_per_cpu(struct meter **meters, const struct event *events)
{
    struct cpus present, online;
    cpus_present(&present);
    cpus_online(&online);
    for (int slot = 0; slot < arrlen(events); slot++) {
        if (!events[slot].codes)
            continue;
        arrput(*meters, ((struct meter){slot, .covers_all = covers_all_cpus(&events[slot])}));
        CPU_EACH(cpu, &present) {
            const struct event_code *code = event_code_for(&events[slot], cpu);
            if (code && !open_part(&arrlast(*meters), code->attr, 0, cpu) && cpus_has(&online, cpu))
                return false;
        }
    }
    return true;
}

static bool open_parts(struct meter *meter, const struct event *event, pid_t tid)
{
    ARRAY_EACH(code, event->codes)
        if (!open_part(meter, code->attr, tid, -1))
            return false;
    return true;
}

/* Procfs and wait4 stand in for the meter of a usage_kind, and know a running thread's usage better. */
void meters_open(struct meter **meters, struct event *events, pid_t tid)
{
    for (int slot = tid ? USAGE_KINDS : 0; slot < arrlen(events); slot++) {
        if (!events[slot].codes)
            continue;
        struct meter meter = {slot, .covers_all = covers_all_cpus(&events[slot])};
        if (open_parts(&meter, &events[slot], tid)) {
            arrput(*meters, meter);
            continue;
        }
        if (errno != ESRCH && slot >= USAGE_KINDS)
            event_give_up(&events[slot], errno);
        close_meter(&meter);
    }
}

void meters_close(struct meter **meters)
{
    ARRAY_EACH(meter, *meters)
        close_meter(meter);
    arrfree(*meters);
}

struct tally meter_join(struct tally a, struct tally b)
{
    struct tally sum = tally_plus(a, b);
    sum.enabled_ns = MAX(a.enabled_ns, b.enabled_ns);
    return sum;
}

/* An event that is bound to a CPU cannot tell `ran_ns` itself: when the kernel trades the events of two
 * tasks, the time enabled of those on other CPUs goes astray. The time running stays right. */
struct tally meter_finish(const struct meter *meter, struct tally joined, uint64_t ran_ns)
{
    if (meter->slot < USAGE_KINDS || !meter->covers_all)
        return (struct tally){joined.value};
    return (struct tally){joined.value, ran_ns, MIN(joined.running_ns, ran_ns)};
}

bool meter_read(const struct meter *meter, struct tally *joined)
{
    *joined = (struct tally){0};
    ARRAY_EACH(fd, meter->fds) {
        struct event_reading reading;
        if (!read_event(*fd, &reading))
            return false;
        *joined = meter_join(*joined, reading.tally);
    }
    return true;
}
