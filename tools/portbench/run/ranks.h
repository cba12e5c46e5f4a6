/* Being one of many copies that mpirun, mpiexec or srun has started. No MPI library is needed: the
 * launcher's variables tell all. */
#ifndef PORTBENCH_RANKS_H
#define PORTBENCH_RANKS_H

#include "portbench.h"

struct rank {
    bool launched;
    uint64_t number;
    uint64_t local, local_count; /* among those on this host; the count is 0 if unknown */
    bool sees_only_own;          /* the launcher shows it only its own cards */
};

struct rank rank_from_environment(void);

/* Leaves the testbed only this rank's share of the cards. The error says why there is none. */
pk_status rank_take_cards(const struct rank *rank, struct testbed *bed);

/* Puts the host's name for %h and the rank for %r. A rank's name without %r gets both. */
pk_status rank_name_file(const struct rank *rank, const char *pattern, char *path, size_t size);

#endif
