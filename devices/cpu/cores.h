/* How many cores this process may keep busy: those of its affinity mask, or fewer if its control
 * group has a quota of CPU time. */
#ifndef OPYARD_DEVICES_CPU_CORES_H
#define OPYARD_DEVICES_CPU_CORES_H

#include <sched.h>
#include <stdbool.h>

/* The cores of the calling thread and those of the main thread. A server may pin either one, and
 * still mean the process to use the rest. False if the system does not tell. */
bool cores_allowed(cpu_set_t *out);

/* At least 1. It follows a change of affinity within a tenth of a second. */
int cores_usable(void);

/* The smallest quota among the process's control group and those above it, in cores and rounded
 * up; 0 if there is none. `root` goes before every path, and is "" except in tests. */
int cores_quota(const char *root);

/* For the child of a fork, whose parent may have had other cores. */
void cores_forget(void);

#endif
