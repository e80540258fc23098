/* The NUMA nodes. */
#pragma once

#include "system/cpus.h"

struct node {
    int id;
    struct cpus cpus;
};

/* An array of those that have memory. Empty for a kernel without NUMA. */
struct node *nodes_read(void);
/* -1 if the CPU is on none of them. */
int node_of_cpu(const struct node *nodes, int cpu);
