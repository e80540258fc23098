/* wait4_report FILE COMMAND...: runs the command, and writes to FILE, as JSON, what wait4 tells of it. */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: wait4_report FILE COMMAND...");
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        err(127, "%s", argv[2]);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        err(1, "cannot run %s", argv[2]);
    clock_gettime(CLOCK_MONOTONIC, &end);

    FILE *file = fopen(argv[1], "w");
    if (!file)
        err(1, "%s", argv[1]);
    fprintf(file,
            "{\"pid\": %d, \"elapsed_ns\": %ld, \"minor_faults\": %ld, \"major_faults\": %ld, "
            "\"context_switches\": %ld, \"peak_rss_bytes\": %ld}\n",
            child, (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec, usage.ru_minflt,
            usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw, usage.ru_maxrss * 1024);
    if (fclose(file))
        err(1, "%s", argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
