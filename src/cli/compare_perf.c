#include "cli/compare_perf.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "run/launch.h"

/* By number, so that both tools give the kernel the very same event, and under memgazer's name for it. */
static void append_event(char **list, const struct event *event)
{
    ARRAY_EACH(code, event->codes) {
        const struct perf_event_attr *attr = &code->attr;
        text_append(list, ",%u:0x%llx/name=", attr->type, attr->config);
        if (arrlen(event->codes) > 1)
            text_append(list, "cpu_%td.", code - event->codes);
        text_append(list, "%s", event->name);
        if (attr->config1 || attr->config2)
            text_append(list, ",config1=0x%llx,config2=0x%llx", attr->config1, attr->config2);
        text_append(list, "/%s", attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "");
    }
}

char **perf_command(const struct event_request *request, int fd, char *const *command)
{
    AUTO_FREE char *perf = launch_find_program("perf");
    if (!perf)
        return fail_null("--with-perf needs perf on the PATH. Debian has it in linux-perf");
    struct event *events = NULL;
    if (!events_choose(request, &events))
        return NULL;
    AUTO_FREE char *list = xstrdup("duration_time,task-clock,minor-faults,major-faults,context-switches");
    ARRAY_EACH(event, events)
        append_event(&list, event);
    events_free(events);
    AUTO_FREE char *log = xasprintf("--log-fd=%d", fd);
    const char *const own[] = {perf, "stat", "-x;", log, "-e", list, "--"};
    char **words = NULL;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        arrput(words, xstrdup(own[i]));
    for (; *command; command++)
        arrput(words, xstrdup(*command));
    arrput(words, NULL);
    return words;
}
