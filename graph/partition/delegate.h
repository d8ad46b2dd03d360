/* The delegates that users have added, and asking them which nodes they take. A run and a report
 * both ask here, so they find the same partitions. See <opyard/delegate.h>. */
#ifndef OPYARD_GRAPH_PARTITION_DELEGATE_H
#define OPYARD_GRAPH_PARTITION_DELEGATE_H

#include "graph/partition/groups.h"
#include "graph/partition/partition.h"
#include "opyard/delegate.h"

struct opyard_delegate {
  refcount refs;
  opyard_delegate_def def;
  opyard_registry *registry;
  pthread_mutex_t turn; /* held while one of its functions runs, and for what follows */
  bool is_deleted;
  size_t compiled_count;
  opyard_delegate *next; /* in the list of all */
};

/* May run the user's `release`, so no lock may be held. */
void delegate_release(opyard_delegate *self);

/* Its functions are called between these two. The first gives false, and then the second does not
 * follow, if it has been deleted. */
bool delegate_begin_turn(opyard_delegate *self);
void delegate_end_turn(opyard_delegate *self);

/* Changes whenever a delegate comes or goes. */
uint64_t delegates_revision(void);

/* Whether a graph of this registry would be offered to any, were it prepared on this thread. */
bool delegates_serve(const opyard_registry *registry);

/* A graph, and which of its groups are whose. */
typedef struct delegation {
  graph_groups groups;
  partition_maker maker;
  struct delegate_claim {
    opyard_delegate *delegate; /* a reference */
    uint32_t last_group;       /* it has those after the claim before, up to this one */
  } * claims;
  size_t claim_count;
} delegation;

/* Gives a zeroed delegation an empty claim for each delegate that serves the registry. */
TF_Code delegates_list(delegation *into, const opyard_registry *registry, TF_Status *status);

/* If some delegate serves a device that the graph uses, this simplifies the graph and forms the
 * groups of each. Otherwise it leaves `groups` and `maker` zeroed, unless `always_groups`. Destroy
 * `self` whatever the outcome. */
TF_Code delegation_init(delegation *self, compiler *of, bool always_groups);
void delegation_destroy(delegation *self);

/* The delegate that takes the node at a place in the groups' order, or NULL. */
opyard_delegate *delegation_owner(const delegation *self, uint32_t place);

/* The partition of the group that starts at a place in the order, as yet without a name. */
TF_Code delegation_partition(delegation *self, uint32_t start, partition **out);

#endif
