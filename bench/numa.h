/* Placing the calling thread, and the memory that it gets, on a NUMA node. For one thread. */
#ifndef PK_NUMA_H
#define PK_NUMA_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_NUMA_NODES 64

/* The system's numbers of the nodes that have a core which this process may use. None in a build
 * without hwloc. */
size_t numa_nodes(unsigned nodes[MAX_NUMA_NODES]);

/* False if the thread cannot go there. Containers often refuse to bind memory; pages then come from
 * the node of the thread that first touches them. */
bool numa_enter(unsigned node, bool *memory_bound);
void numa_leave(void);

#endif
