/* The processes below this one. As a subreaper it keeps them all, however they detach. */
#ifndef ZKR_TOOLS_TREE_H
#define ZKR_TOOLS_TREE_H

#include <stddef.h>
#include <sys/types.h>

struct pids {
    pid_t *items;
    size_t count;
};

void pids_add(struct pids *pids, pid_t pid);
void pids_remove(struct pids *pids, pid_t pid);
void pids_free(struct pids *pids);

/* The descendants of root that have not ended, parents first. spared, if given, cuts off branches.
 */
struct pids tree_below(pid_t root, const struct pids *spared);
/* Returns how many there were. A stopped process gets CONT after TERM, so that it can act. */
size_t tree_signal(pid_t root, const struct pids *spared, int signal_number);
/* "123 (sleep), 124 (cat)"; empty if there are none. */
const char *tree_describe(pid_t root, const struct pids *spared, char *out, size_t size);

#endif
