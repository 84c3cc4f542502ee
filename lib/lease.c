#include "lib/lease.h"
#include "lib/util.h"

/* One part in a hundred allows for the two clocks' rates. */
static int64_t end_of(const struct zkr__lease *lease, int64_t renewed)
{
    return renewed + lease->timeout - lease->timeout / 100;
}

void zkr__lease_open(struct zkr__lease *lease, int64_t began, int64_t timeout)
{
    *lease = (struct zkr__lease){.timeout = timeout, .provable = began};
    lease->deadline = end_of(lease, began);
}

void zkr__lease_reconnected(struct zkr__lease *lease, int64_t began, int64_t timeout)
{
    lease->provable = zkr__max(lease->provable, began);
    /* Servers may grant different timeouts, and a new leader may use any of them. */
    if (timeout < lease->timeout) {
        lease->timeout = timeout;
        lease->deadline = zkr__min(lease->deadline, end_of(lease, began));
    }
}

void zkr__lease_heartbeat(struct zkr__lease *lease, int64_t sent, int64_t answered)
{
    /* The leader collects renewals every half tick, which is at most T/4. */
    for (size_t i = 0; i < ZKR__COUNT(lease->heartbeats); i++)
        if (lease->heartbeats[i].answered + lease->timeout / 3 <= sent)
            lease->provable = zkr__max(lease->provable, lease->heartbeats[i].sent);
    lease->heartbeats[lease->next_heartbeat].sent = sent;
    lease->heartbeats[lease->next_heartbeat].answered = answered;
    lease->next_heartbeat = (lease->next_heartbeat + 1) % ZKR__COUNT(lease->heartbeats);
}

void zkr__lease_written(struct zkr__lease *lease, int64_t provable)
{
    lease->deadline = zkr__max(lease->deadline, end_of(lease, provable));
}

int64_t zkr__lease_left(const struct zkr__lease *lease, int64_t now)
{
    return zkr__max(lease->deadline - now, 0);
}

int64_t zkr__lease_gain(const struct zkr__lease *lease)
{
    return zkr__max(end_of(lease, lease->provable) - lease->deadline, 0);
}
