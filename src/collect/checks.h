/* What works on this machine for this user, found by trying it, and the remedy for what does not. */
#pragma once

enum check_status { CHECK_WORKS, CHECK_LIMITED, CHECK_MISSING };

const char *check_status_name(enum check_status status);

struct check {
    char *name; /* a feature's or a metric's; never renamed */
    enum check_status status;
    char *detail; /* what it gives, or why not */
    char *remedy; /* NULL if it works */
};

/* An array. */
struct check *checks_run(void);
void checks_release(struct check **checks);
#define AUTO_CHECKS __attribute__((cleanup(checks_release)))
