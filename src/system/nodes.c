#include "system/nodes.h"

#include "base/array.h"
#include "system/files.h"

struct node *nodes_read(void)
{
    AUTO_FREE char *list = system_read("/sys/devices/system/node/has_memory");
    struct cpus ids; /* nodes are listed as CPUs are */
    if (!list || !cpus_parse(list, &ids))
        return NULL;
    struct node *nodes = NULL;
    CPU_EACH(id, &ids) {
        struct node node = {id};
        AUTO_FREE char *cpus = system_read("/sys/devices/system/node/node%d/cpulist", id);
        if (cpus)
            cpus_parse(cpus, &node.cpus);
        arrput(nodes, node);
    }
    return nodes;
}

int node_of_cpu(const struct node *nodes, int cpu)
{
    ARRAY_EACH(node, nodes)
        if (cpu >= 0 && cpus_has(&node->cpus, cpu))
            return node->id;
    return -1;
}
