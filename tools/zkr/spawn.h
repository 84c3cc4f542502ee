/* Starting a job's guard with the job's environment and none of our descriptors. */
#ifndef ZKR_TOOLS_SPAWN_H
#define ZKR_TOOLS_SPAWN_H

#include "tools/zkr/job.h"

/* Notes the descriptors that we inherited, which jobs inherit in turn. */
void spawn_init(void);
int spawn_guard(const struct connection *connection, const struct job_spec *spec, pid_t *guard,
                int *socket);

#endif
