#include "collect/inherit/meters.h"

#include "base/array.h"

#include <errno.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

void inherit_at_exec(struct perf_event_attr *attr)
{
    attr->inherit = attr->disabled = attr->enable_on_exec = 1;
    attr->sample_id_all = attr->use_clockid = 1;
    attr->sample_type = PERF_SAMPLE_TIME;
    attr->clockid = CLOCK_MONOTONIC;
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
    int saved_errno = errno;
    ARRAY_EACH(fd, meter->fds)
        release_fd(fd);
    arrfree(meter->fds);
    errno = saved_errno;
}

bool meters_open(struct meter **meters, const struct event *event, int slot, pid_t tid)
{
    struct meter meter = {slot, .covers_all = covers_all_cpus(event)};
    ARRAY_EACH(code, event->codes) {
        struct perf_event_attr attr = code->attr;
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.inherit = 1;
        attr.inherit_stat = !tid;
        if (!tid)
            inherit_at_exec(&attr);
        int fd = event_open(&attr, tid, -1);
        if (fd < 0) {
            close_meter(&meter);
            return false;
        }
        arrput(meter.fds, fd);
    }
    arrput(*meters, meter);
    return true;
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

struct tally meter_finish(const struct meter *meter, struct tally joined)
{
    if (meter->slot < USAGE_KINDS || !meter->covers_all)
        return (struct tally){joined.value};
    joined.running_ns = MIN(joined.running_ns, joined.enabled_ns);
    return joined;
}

bool meter_read(const struct meter *meter, struct tally *total)
{
    struct tally joined = {0};
    ARRAY_EACH(fd, meter->fds) {
        uint64_t words[3];
        if (read(*fd, words, sizeof words) != sizeof words)
            return false;
        joined = meter_join(joined, (struct tally){words[0], words[1], words[2]});
    }
    *total = meter_finish(meter, joined);
    return true;
}
