/*
 * Takes a safeguard out of the library, to show that the checkers notice. It is linked with
 * --wrap, and ZKR_MUTANT names the safeguard.
 */
#include "lib/core.h"
#include "lib/queue.h"

#include <stdlib.h>
#include <string.h>

int64_t __real_zkr__lease_left(const struct zkr__lease *lease, int64_t now);
int64_t __wrap_zkr__lease_left(const struct zkr__lease *lease, int64_t now);
void __real_zkr__lease_heartbeat(struct zkr__lease *lease, int64_t sent, int64_t answered);
void __wrap_zkr__lease_heartbeat(struct zkr__lease *lease, int64_t sent, int64_t answered);
const char *__real_zkr__queue_find(char *const *names, size_t count, const char *prefix);
const char *__wrap_zkr__queue_find(char *const *names, size_t count, const char *prefix);

static bool connected_means_held, two_steps, no_recovery;

__attribute__((constructor)) static void choose_mutant(void)
{
    const char *name = getenv("ZKR_MUTANT");
    connected_means_held = name && strcmp(name, "connected-means-held") == 0;
    two_steps = name && strcmp(name, "two-step-proof") == 0;
    no_recovery = name && strcmp(name, "no-recovery") == 0;
}

int64_t __wrap_zkr__lease_left(const struct zkr__lease *lease, int64_t now)
{
    if (!connected_means_held)
        return __real_zkr__lease_left(lease, now);
    /* Just enough for a grant, so that what is caught is holding on, not a longer promise. */
    return ZKR__OWNER(lease, struct zkr__session, lease)->connected ? lease->timeout / 3 : 0;
}

/* Any answered request, followed by a write. */
void __wrap_zkr__lease_heartbeat(struct zkr__lease *lease, int64_t sent, int64_t answered)
{
    __real_zkr__lease_heartbeat(lease, sent, answered);
    if (two_steps)
        lease->provable = sent;
}

/* A create whose reply was lost is taken to have failed. */
const char *__wrap_zkr__queue_find(char *const *names, size_t count, const char *prefix)
{
    return no_recovery ? NULL : __real_zkr__queue_find(names, count, prefix);
}
