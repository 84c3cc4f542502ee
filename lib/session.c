#include "lib/core.h"
#include "lib/link.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define RESOLVE_EVERY ZKR__SECOND
#define SLOW_NAME_WAIT (250 * ZKR__MS)
#define FIRST_CONNECT_PATIENCE ZKR__SECOND

static const struct zkr__op sync_root = {.type = ZKR__SYNC, .path = "/"};

void zkr__observe(zkr_client *client, struct zkr__observer *observer)
{
    /* At the tail, so that contenders queue again in their old order. */
    TAILQ_INSERT_TAIL(&client->observers, observer, link);
}

void zkr__unobserve(zkr_client *client, struct zkr__observer *observer)
{
    if (client->next_observer == observer)
        client->next_observer = TAILQ_NEXT(observer, link);
    TAILQ_REMOVE(&client->observers, observer, link);
}

void zkr__announce(zkr_client *client, enum zkr__news news)
{
    for (struct zkr__observer *observer = TAILQ_FIRST(&client->observers); observer;
         observer = client->next_observer) {
        client->next_observer = TAILQ_NEXT(observer, link);
        observer->hear(observer, news);
    }
    pthread_cond_broadcast(&client->progress);
}

int64_t zkr__session_timeout(const zkr_client *client)
{
    return client->session.id ? client->session.lease.timeout : client->session_timeout;
}

int64_t zkr__session_lease_left(const zkr_client *client)
{
    return client->session.id ? zkr__lease_left(&client->session.lease, zkr__now()) : 0;
}

static int64_t heartbeat_period(const zkr_client *client)
{
    return zkr__session_timeout(client) / ZKR__HEARTBEATS_PER_TIMEOUT + 1;
}

static void tick_by(zkr_client *client, int64_t at)
{
    struct zkr__timer *tick = &client->session.tick;
    if (!tick->armed || at < tick->at)
        zkr__timer_arm(client, tick, at);
}

/* Comes before every renewal, so a grant that has once been past its deadline stays lost. */
static void check_lease(zkr_client *client)
{
    if (client->counters.held && zkr__session_lease_left(client) == 0) {
        zkr__log(client, ZKR_LOG_WARNING, "the lease ran out; all grants are lost");
        zkr__announce(client, ZKR__LAPSED);
    }
}

static void on_proof(void *context, const struct zkr__reply *reply)
{
    (void)reply;
    ((zkr_client *)context)->session.proof_pending = false;
}

static void prove_if_useful(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    if (!session->connected || !client->counters.held || session->proof_pending)
        return;
    if (session->confirmed && zkr__lease_gain(&session->lease) < heartbeat_period(client) / 2)
        return;
    session->proof_pending = zkr__send(client, &zkr__barrier, on_proof, client, NULL) == ZKR_OK;
    client->counters.proofs++;
}

void zkr__session_count_grant(zkr_client *client, int change)
{
    client->counters.held += (uint64_t)(int64_t)change;
    prove_if_useful(client);
}

static void on_heartbeat(void *context, const struct zkr__reply *reply)
{
    zkr_client *client = context;
    struct zkr__session *session = &client->session;
    int64_t now = zkr__now();
    session->heartbeat_pending = false;
    if (reply->rc)
        return;
    /* While one is pending, heartbeat_due is when it was sent. */
    zkr__lease_heartbeat(&session->lease, session->heartbeat_due, now);
    session->heartbeat_due = now + heartbeat_period(client);
    tick_by(client, session->heartbeat_due);
    prove_if_useful(client);
}

static void on_probe(void *context, const struct zkr__reply *reply)
{
    (void)reply;
    ((zkr_client *)context)->session.probe_pending = false;
}

void zkr__session_probe(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    if (session->connected && !session->probe_pending)
        session->probe_pending = zkr__send(client, &sync_root, on_probe, client, NULL) == ZKR_OK;
}

/* An attempt that was not there at the last look began after that look. */
static void sample_attempt(struct zkr__session *session)
{
    int64_t now = zkr__now();
    uint64_t attempt = zkr__link_attempt(session->link);
    if (attempt && attempt != session->attempt) {
        session->attempt_began = session->sampled_at;
        session->attempt_seen = now;
    }
    session->attempt = attempt;
    session->sampled_at = now;
}

/* Doubles once every server has been slow for the given number of rounds. */
static int64_t patience(const zkr_client *client, int64_t first, size_t rounds)
{
    size_t doublings = client->session.moves / (client->session.address_count * rounds);
    return zkr__min(first << (doublings < 8 ? doublings : 8), zkr__session_timeout(client) * 2 / 3);
}

static void move_on(zkr_client *client, int64_t now)
{
    zkr__log(client, ZKR_LOG_WARNING, "the server is not answering; trying another");
    client->session.moves++;
    client->session.attempt_seen = client->session.answered_at = now;
    zkr__link_drop(client->session.link);
}

static int64_t tick_connected(zkr_client *client, int64_t now)
{
    struct zkr__session *session = &client->session;
    int64_t next = now + heartbeat_period(client);
    if (!session->heartbeat_pending && now >= session->heartbeat_due) {
        session->heartbeat_due = now;
        session->heartbeat_pending =
            zkr__send(client, &sync_root, on_heartbeat, client, NULL) == ZKR_OK;
        client->counters.heartbeats++;
    } else if (!session->heartbeat_pending) {
        next = session->heartbeat_due;
    }
    const struct zkr__request *oldest = TAILQ_FIRST(&session->requests);
    if (!oldest)
        return next;
    int64_t give_up = zkr__max(oldest->sent, session->answered_at) +
                      patience(client, zkr__session_timeout(client) / 6, 1);
    if (now < give_up)
        return zkr__min(next, give_up);
    move_on(client, now);
    return next;
}

/* Opens the link when there are addresses, and passes on those that have changed since. */
static void follow_addresses(zkr_client *client, int64_t now)
{
    struct zkr__session *session = &client->session;
    if (now - session->resolved_at >= RESOLVE_EVERY) {
        session->resolved_at = now;
        zkr__resolver_refresh(client->resolver);
    }
    struct zkr__addresses found = zkr__resolver_addresses(client->resolver);
    bool usable =
        found.list && (found.settled || now - session->unconnected_since >= SLOW_NAME_WAIT);
    if (!usable || (session->link && strcmp(found.list, session->addresses) == 0)) {
        free(found.list);
        return;
    }
    free(session->addresses);
    session->addresses = found.list;
    session->address_count = found.count;
    if (session->link) {
        zkr__link_set_addresses(session->link, found.list);
        return;
    }
    session->attempt = 0;
    session->opened_at = session->attempt_began = session->sampled_at = now;
    session->link = zkr__link_open(client, found.list);
}

static int64_t tick_unconnected(zkr_client *client, int64_t now)
{
    struct zkr__session *session = &client->session;
    int64_t timeout = zkr__session_timeout(client), waited = now - session->unconnected_since;
    /* A handle never gives up by itself, and a server that lost its data never takes it back. */
    if (session->id && waited > timeout) {
        zkr__session_end(client, "no server answered within its timeout");
        return now;
    }
    if (!session->ended_link)
        follow_addresses(client, now);
    if (session->link && session->attempt &&
        now - session->attempt_seen >=
            patience(client, zkr__min(timeout / 6, FIRST_CONNECT_PATIENCE), 3))
        move_on(client, now);
    int64_t pause = zkr__min(timeout / 40, 100 * ZKR__MS);
    return now + zkr__max(session->link ? pause : zkr__min(waited / 4, pause), ZKR__MS);
}

static void on_tick(struct zkr__timer *timer)
{
    zkr_client *client = ZKR__OWNER(timer, zkr_client, session.tick);
    struct zkr__session *session = &client->session;
    if (session->broken)
        zkr__session_end(client, "its handle failed");
    check_lease(client);
    if (session->link)
        sample_attempt(session);
    int64_t now = zkr__now();
    tick_by(client,
            session->connected ? tick_connected(client, now) : tick_unconnected(client, now));
    if (client->counters.held && session->lease.deadline > now)
        tick_by(client, session->lease.deadline);
}

void zkr__session_connected(zkr_client *client, int64_t id, int64_t timeout)
{
    struct zkr__session *session = &client->session;
    zkr__session_disconnected(client); /* two in a row mean a break that was not reported */
    sample_attempt(session);
    session->confirmed = !session->id;
    if (!session->id)
        zkr__lease_open(&session->lease, session->opened_at, timeout);
    zkr__lease_reconnected(&session->lease, session->attempt_began, timeout);
    client->counters.reconnects += client->counters.sessions > 0;
    client->counters.sessions += !session->id;
    session->id = id;
    check_lease(client);
    session->connected = true;
    session->answered_at = zkr__now();
    session->heartbeat_due = session->answered_at + heartbeat_period(client);
    tick_by(client, session->heartbeat_due);
    zkr__log(client, ZKR_LOG_INFO, "connected; session 0x%" PRIx64 ", timeout %" PRId64 " ms",
             (uint64_t)id, timeout / ZKR__MS);
    zkr__post_state(client, ZKR_STATE_CONNECTED);
    prove_if_useful(client);
    zkr__watches_prune(client);
    zkr__announce(client, ZKR__CONNECTED);
}

void zkr__session_disconnected(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    if (!session->connected)
        return;
    session->connected = false;
    session->unconnected_since = zkr__now();
    tick_by(client, session->unconnected_since);
    if (!client->closing)
        zkr__log(client, ZKR_LOG_WARNING, "disconnected");
    zkr__post_state(client, ZKR_STATE_DISCONNECTED);
    zkr__announce(client, ZKR__DISCONNECTED);
}

void zkr__session_replied(zkr_client *client, const struct zkr__request *request, int rc)
{
    struct zkr__session *session = &client->session;
    if (rc == ZKR_EUNKNOWN) {
        /* Such as "session moved": reconnect, so that whoever retries waits for a connection. */
        if (session->connected)
            zkr__link_drop(session->link);
        zkr__session_disconnected(client);
        return;
    }
    session->answered_at = zkr__now();
    /*
     * A write that fails its conditions is logged too. A malformed one may be refused earlier, and
     * so may a forbidden one outside a multi, by a server with enableEagerACLCheck.
     */
    bool logged = zkr__is_write(request->type) && rc != ZKR_EINVAL && rc != ZKR_EFAILED &&
                  (rc != ZKR_EACCESS || request->type == ZKR__MULTI);
    if (logged || request->type == ZKR__SYNC) {
        session->quorum_answered_at = session->answered_at;
        session->moves = 0;
    }
    if (!logged)
        return;
    check_lease(client);
    zkr__lease_written(&session->lease, request->provable);
    if (session->connected && !session->confirmed) {
        session->confirmed = true;
        zkr__announce(client, ZKR__CONFIRMED);
    }
}

static void retire_link(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    zkr__session_disconnected(client);
    session->ended_link = session->link;
    session->link = NULL;
    session->id = 0;
    session->broken = false;
    session->moves = 0;
    session->unconnected_since = zkr__now();
    zkr__requests_abandon(client, &session->ended_requests);
    zkr__watches_clear(client);
    zkr__announce(client, ZKR__ENDED);
}

void zkr__session_end(zkr_client *client, const char *why)
{
    struct zkr__session *session = &client->session;
    bool established = session->id != 0;
    zkr__log(client, ZKR_LOG_WARNING, "session 0x%" PRIx64 " is over: %s", (uint64_t)session->id,
             why);
    /* No goodbye: it could block, and would free our locks before their holders have stopped. */
    zkr__link_drop(session->link);
    retire_link(client);
    if (established)
        zkr__post_state(client, ZKR_STATE_EXPIRED);
    tick_by(client, zkr__now());
}

void zkr__session_break(zkr_client *client)
{
    client->session.broken = true;
    tick_by(client, zkr__now());
}

bool zkr__session_reap(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    if (!session->ended_link)
        return false;
    zkr__link_close(session->ended_link);
    session->ended_link = NULL;
    zkr__requests_free(&session->ended_requests);
    return true;
}

void zkr__session_start(zkr_client *client)
{
    struct zkr__session *session = &client->session;
    TAILQ_INIT(&session->requests);
    TAILQ_INIT(&session->ended_requests);
    session->tick.fire = on_tick;
    session->unconnected_since = zkr__now();
    session->resolved_at = session->unconnected_since - RESOLVE_EVERY;
    tick_by(client, session->unconnected_since);
}

void zkr__session_stop(zkr_client *client, bool drained)
{
    struct zkr__session *session = &client->session;
    if (session->link) {
        if (!drained)
            zkr__link_drop(session->link);
        retire_link(client);
    }
    zkr__timer_stop(client, &session->tick);
    free(session->addresses);
    session->addresses = NULL;
}
