/* Where one client's probes go in one file. */
#pragma once

#include "collect/uprobes/links.h"
#include "collect/uprobes/uprobes.h"

#include <sys/stat.h>

struct file_points {
    const struct uprobe_client *client;
    struct module *module;
    struct stat status; /* one file can be two modules, on overlayfs */
    struct chosen_function *functions;
    /* Without and with the kernel's return probes. Each is worked out when it is first needed. */
    struct point_set {
        struct probe_points entries, returns, exits;
    } sets[2];
};

/* NULL if the file has nothing to probe. */
struct file_points *points_find(const struct uprobe_client *client, struct module *module);
void points_free(struct file_points *points);
/* It fills in the request's file. Leaves errno. */
bool points_attach(struct file_points *points, struct link_request *request, bool may_use_return_probes);
