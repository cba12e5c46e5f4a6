#include "numa.h"

#include "os/os.h"

#ifdef HAVE_HWLOC
#include <hwloc.h>

static hwloc_topology_t topology;
static hwloc_bitmap_t home; /* where the thread was allowed at first */

static bool load(void)
{
    static bool tried;
    if (tried)
        return home;
    tried = true;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        return false;
    home = hwloc_bitmap_alloc();
    if (home && hwloc_get_cpubind(topology, home, HWLOC_CPUBIND_THREAD) != 0)
        hwloc_bitmap_copy(home, hwloc_topology_get_allowed_cpuset(topology));
    return home;
}

/* A launcher's binding to one socket does not count: the point is to try the others. Memory without
 * cores of its own, such as HBM, shows those of the node beside it, and is left out. */
size_t numa_nodes(unsigned nodes[MAX_NUMA_NODES])
{
    size_t count = 0;
    hwloc_obj_t node = NULL;
    while (load() && count < MAX_NUMA_NODES &&
           (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node))) {
        bool has_own_cores = !hwloc_bitmap_iszero(node->cpuset);
        for (hwloc_obj_t earlier = node->prev_cousin; earlier; earlier = earlier->prev_cousin)
            has_own_cores &= !hwloc_bitmap_intersects(earlier->cpuset, node->cpuset);
        if (has_own_cores)
            nodes[count++] = node->os_index;
    }
    return count;
}

bool numa_enter(unsigned node, bool *memory_bound)
{
    hwloc_obj_t place = load() ? hwloc_get_numanode_obj_by_os_index(topology, node) : NULL;
    if (!place || hwloc_set_cpubind(topology, place->cpuset, HWLOC_CPUBIND_THREAD) != 0)
        return false;
    os_trim_heap(); /* pages that the heap has kept would stay on their old node */
    *memory_bound = hwloc_set_membind(topology, place->nodeset, HWLOC_MEMBIND_BIND,
                                      HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET) == 0;
    return true;
}

void numa_leave(void)
{
    hwloc_set_membind(topology, hwloc_topology_get_topology_nodeset(topology),
                      HWLOC_MEMBIND_DEFAULT, HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
    hwloc_set_cpubind(topology, home, HWLOC_CPUBIND_THREAD);
}
#else
size_t numa_nodes(unsigned nodes[MAX_NUMA_NODES])
{
    (void)nodes;
    return 0;
}

bool numa_enter(unsigned node, bool *memory_bound)
{
    (void)node, (void)memory_bound;
    return false;
}

void numa_leave(void)
{
}
#endif
