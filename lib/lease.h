/*
 * The time before which the session cannot have expired. Pure arithmetic; docs/guarantees.md has
 * the argument. A proof is a heartbeat, a second one at least T/3 later, and then a quorum write.
 */
#ifndef ZKR_LIB_LEASE_H
#define ZKR_LIB_LEASE_H

#include <zkr/base.h>

#define ZKR__HEARTBEATS_PER_TIMEOUT 12

struct zkr__lease {
    int64_t timeout; /* T */
    int64_t deadline;
    /* A quorum write that is sent now shows that the leader renewed the session after this time. */
    int64_t provable;
    struct {
        int64_t sent, answered;
    } heartbeats[ZKR__HEARTBEATS_PER_TIMEOUT / 2];
    unsigned next_heartbeat;
};

/* A new session, asked for no earlier than began. */
void zkr__lease_open(struct zkr__lease *lease, int64_t began, int64_t timeout);
/* The same session on a connection that was begun no earlier than began. */
void zkr__lease_reconnected(struct zkr__lease *lease, int64_t began, int64_t timeout);
void zkr__lease_heartbeat(struct zkr__lease *lease, int64_t sent, int64_t answered);
/* The quorum logged a write. provable is that field's value when the write was sent. */
void zkr__lease_written(struct zkr__lease *lease, int64_t provable);

int64_t zkr__lease_left(const struct zkr__lease *lease, int64_t now);
/* What a write sent now would add. */
int64_t zkr__lease_gain(const struct zkr__lease *lease);

#endif
