/*
 * The client's present session: connecting, heartbeats and proofs, leaving slow servers, and
 * replacing it. Locks: the client is locked.
 */
#ifndef ZKR_LIB_SESSION_H
#define ZKR_LIB_SESSION_H

#include "lib/lease.h"
#include "lib/request.h"
#include "lib/timer.h"

enum zkr__news {
    ZKR__CONNECTED,
    ZKR__DISCONNECTED,
    ZKR__CONFIRMED, /* the quorum has logged a write since the reconnect */
    ZKR__LAPSED,    /* the lease ran out under a grant */
    ZKR__ENDED,     /* the session is over; its nodes may linger */
    ZKR__INTERRUPTED,
    ZKR__CLOSING
};

struct zkr__observer {
    void (*hear)(struct zkr__observer *observer, enum zkr__news news);
    TAILQ_ENTRY(zkr__observer) link;
};

struct zkr__session {
    struct zkr__link *link;
    char *addresses;
    size_t address_count;
    int64_t id; /* 0 until it first connects */
    bool connected;
    bool confirmed;
    bool broken;
    struct zkr__lease lease;
    struct zkr__request_list requests;
    size_t in_flight;
    struct zkr__timer tick;

    int64_t opened_at, unconnected_since, resolved_at;
    uint64_t attempt;
    int64_t attempt_began; /* no later than the truth */
    int64_t attempt_seen, sampled_at;
    unsigned moves; /* away from slow servers, since the quorum last answered */

    int64_t answered_at, quorum_answered_at, heartbeat_due;
    bool heartbeat_pending, proof_pending, probe_pending;

    /* An ended link and the requests that it may still touch, for zkr__session_reap(). */
    struct zkr__link *ended_link;
    struct zkr__request_list ended_requests;
};

void zkr__session_start(zkr_client *client);
/* Ends the session for good; zkr__session_reap() then closes it on the server if connected. */
void zkr__session_stop(zkr_client *client, bool drained);
/* Closes an ended link, unlocking meanwhile. False if there was none. */
bool zkr__session_reap(zkr_client *client);

/* An observer may remove any observer while it hears news. */
void zkr__observe(zkr_client *client, struct zkr__observer *observer);
void zkr__unobserve(zkr_client *client, struct zkr__observer *observer);
void zkr__announce(zkr_client *client, enum zkr__news news);

/* T as granted, or as asked for until then. */
int64_t zkr__session_timeout(const zkr_client *client);
int64_t zkr__session_lease_left(const zkr_client *client);
/* While any grant is counted, the session keeps its lease up with proofs. */
void zkr__session_count_grant(zkr_client *client, int change);
/* Asks the quorum for a sign of life, which shows in quorum_answered_at. */
void zkr__session_probe(zkr_client *client);

/* Reports from the link and from requests. */
void zkr__session_connected(zkr_client *client, int64_t id, int64_t timeout);
void zkr__session_disconnected(zkr_client *client);
void zkr__session_end(zkr_client *client, const char *why);
void zkr__session_break(zkr_client *client); /* ends it soon, from the timer */
void zkr__session_replied(zkr_client *client, const struct zkr__request *request, int rc);

#endif
