/*
 * A claim's place in the queue. The rule is to list, watch the nearest node ahead, and list again
 * when it changes. Between plain mutex nodes there are two short cuts, which save that listing:
 *  - our number follows that of another claim of this session, which has just released the lock;
 *  - the node ahead was known to be the head, and has gone.
 * Both need a confirmed watch on our own node, and any disconnect cancels them. A third saves the
 * first listing, when a new node's number follows that of the grant that we have just released.
 */
#include "lib/claim_private.h"

#include <string.h>

/* Later than this, someone else has probably had a turn, and the listing should go at once. */
#define STREAK_LASTS (10 * ZKR__MS)

static bool is_mutex(const struct zkr__claim *claim)
{
    return claim->spec.kind == ZKR_KIND_MUTEX;
}

static void forget_ahead(struct zkr__ahead *ahead)
{
    zkr__request_forget(&ahead->request);
    zkr__watcher_detach(&ahead->watcher);
}

void zkr__turn_reset(struct zkr__claim *claim)
{
    claim->turn = ZKR__TURN_UNKNOWN;
    claim->inherited = false;
    claim->ahead_count = 0;
    zkr__request_forget(&claim->listing);
    zkr__request_forget(&claim->proof);
    forget_ahead(&claim->ahead[0]);
    forget_ahead(&claim->ahead[1]);
    if (claim->local_predecessor)
        claim->local_predecessor->local_successor = NULL;
    claim->local_predecessor = NULL;
}

static void inherit(struct zkr__claim *claim)
{
    zkr__turn_reset(claim);
    claim->turn = ZKR__TURN_OURS;
    claim->inherited = true;
}

void zkr__turn_leave(struct zkr__claim *claim, bool hand_over)
{
    struct zkr__claim *successor = claim->local_successor;
    zkr__turn_reset(claim);
    if (!successor)
        return;
    zkr__claim_pin(successor);
    /* A guard may be in another process, whose writes pass until our delete is applied. */
    if (hand_over && !claim->guard_given)
        inherit(successor);
    else
        zkr__turn_reset(successor);
    zkr__claim_unpin(successor);
}

static void ahead_changed(struct zkr__ahead *ahead, enum zkr__change change)
{
    struct zkr__claim *claim = zkr__claim_pin(ahead->claim);
    bool nearest = ahead == &claim->ahead[0];
    bool counts = change == ZKR__DELETED && ahead->plain && is_mutex(claim) && claim->watch_wanted;
    if (counts && nearest && claim->ahead_count == 1)
        inherit(claim);
    else if (counts && !nearest && claim->ahead_count == 2)
        claim->ahead_count = 1;
    else
        claim->turn = ZKR__TURN_UNKNOWN;
    zkr__claim_unpin(claim);
}

static void on_ahead_event(struct zkr__watcher *watcher, enum zkr__change change)
{
    ahead_changed(ZKR__OWNER(watcher, struct zkr__ahead, watcher), change);
}

static void on_ahead_read(void *context, const struct zkr__reply *reply)
{
    struct zkr__ahead *ahead = context;
    struct zkr__claim *claim = ahead->claim;
    ahead->request = NULL;
    if (reply->rc == ZKR_ENONODE) {
        ahead_changed(ahead, ZKR__DELETED);
    } else if (reply->rc) {
        zkr__claim_fail(zkr__claim_pin(claim), reply->rc);
        zkr__claim_unpin(claim);
    }
}

/* A get, because a watch from exists would stay behind if the node had gone already. */
static void watch_ahead(struct zkr__ahead *ahead, const char *name, bool plain)
{
    struct zkr__claim *claim = ahead->claim;
    struct zkr__ticket ticket = {0};
    zkr__ticket_parse(name, &ticket);
    if (ahead->number == ticket.number && plain && ahead->plain &&
        (ahead->request || ahead->watcher.attached))
        return;
    forget_ahead(ahead);
    ahead->number = ticket.number;
    ahead->plain = plain;
    char path[ZKR__PATH_SIZE];
    int rc = zkr__path_join(claim->line->entry.key, name, path);
    if (!rc)
        rc =
            zkr__send(claim->client,
                      &(struct zkr__op){.type = ZKR__GET, .path = path, .watcher = &ahead->watcher},
                      on_ahead_read, ahead, &ahead->request);
    if (rc)
        zkr__claim_fail_soon(claim, rc);
}

static void wait_behind(struct zkr__claim *claim, const struct zkr__place *place)
{
    claim->ahead_count = place->ahead;
    watch_ahead(&claim->ahead[0], place->nearest[0], place->plain[0]);
    bool look_ahead = claim->spec.hot && is_mutex(claim) && place->plain[0];
    claim->watch_wanted |= look_ahead;
    if (look_ahead && place->nearest[1])
        watch_ahead(&claim->ahead[1], place->nearest[1], place->plain[1]);
    else
        forget_ahead(&claim->ahead[1]);
}

static void take_listing(struct zkr__claim *claim, const struct zkr__reply *reply)
{
    struct zkr__place place = zkr__queue_place(reply->names, reply->name_count,
                                               zkr__path_name(claim->node), claim->ticket);
    if (!place.present) {
        zkr__node_gone(claim);
        return;
    }
    if (claim->writer_name &&
        !zkr__queue_find(reply->names, reply->name_count, claim->writer_name)) {
        zkr__claim_fail(claim, ZKR_ELOST);
        return;
    }
    bool permit = claim->spec.kind == ZKR_KIND_PERMIT;
    if (permit ? reply->name_count <= claim->spec.permits : place.ahead == 0) {
        claim->turn = ZKR__TURN_OURS;
        return;
    }
    claim->turn = ZKR__TURN_BEHIND;
    if (!permit && !claim->spec.once)
        wait_behind(claim, &place);
    zkr__claim_mark_blocked(claim);
}

/* Replies and events come in the server's order, so a listing covers every event before it. */
static void on_listed(void *context, const struct zkr__reply *reply)
{
    struct zkr__claim *claim = zkr__claim_pin(context);
    claim->listing = NULL;
    if (reply->rc && reply->rc != ZKR_ENONODE)
        zkr__claim_fail(claim, reply->rc);
    else if (zkr__node_usable(claim))
        take_listing(claim, reply);
    zkr__claim_unpin(claim);
}

static void list(struct zkr__claim *claim)
{
    /* Curator's semaphore counts every child, so a permit waits on them all. */
    bool watch = claim->spec.kind == ZKR_KIND_PERMIT && !claim->spec.once;
    struct zkr__op op = {.type = ZKR__LIST,
                         .path = claim->line->entry.key,
                         .watcher = watch ? &claim->ahead[0].watcher : NULL};
    zkr__claim_send(claim, &op, on_listed, &claim->listing);
}

static struct zkr__claim *local_candidate(struct zkr__claim *claim)
{
    struct zkr__claim *previous = TAILQ_PREV(claim, zkr__claim_list, in_line);
    bool fits = previous && is_mutex(claim) && is_mutex(previous) && !claim->spec.once &&
                previous->standing != ZKR__OVER;
    return fits ? previous : NULL;
}

static bool follows(const struct zkr__claim *claim, const struct zkr__streak *streak)
{
    /* To be removed, made again and count up to the same number, the parent needs more writes. */
    return streak->fence && claim->ticket.number - 1 == streak->number &&
           claim->fence > streak->fence && claim->fence - streak->fence <= streak->number;
}

void zkr__turn_released(struct zkr__claim *claim)
{
    struct zkr__streak *streak = claim->spec.streak;
    if (streak && is_mutex(claim))
        *streak = (struct zkr__streak){claim->fence, zkr__now(), claim->ticket.number,
                                       !claim->blocked && follows(claim, streak)};
}

static bool is_on_streak(const struct zkr__claim *claim)
{
    const struct zkr__streak *streak = claim->spec.streak;
    return streak && streak->unbroken && is_mutex(claim) &&
           zkr__now() - streak->released_at < STREAK_LASTS;
}

void zkr__turn_creating(struct zkr__claim *claim)
{
    if (claim->spec.kind != ZKR_KIND_MEMBER && !local_candidate(claim) && !is_on_streak(claim))
        list(claim);
}

void zkr__turn_created(struct zkr__claim *claim)
{
    if (!zkr__node_usable(claim) || !claim->client->session.connected)
        return;
    bool alone = !TAILQ_PREV(claim, zkr__claim_list, in_line);
    if (alone && claim->spec.streak && is_mutex(claim) && follows(claim, claim->spec.streak)) {
        zkr__request_forget(&claim->listing);
        claim->turn = ZKR__TURN_OURS;
    }
    struct zkr__claim *previous = claim->listing ? NULL : local_candidate(claim);
    if (!previous || !zkr__node_usable(previous) ||
        previous->ticket.number + 1 != claim->ticket.number)
        return;
    claim->turn = ZKR__TURN_BEHIND;
    claim->local_predecessor = previous;
    previous->local_successor = claim;
    /* Its watch shows that both numbers come from the same life of the parent. */
    claim->watch_wanted = previous->watch_wanted = true;
    zkr__node_advance(previous);
    zkr__claim_mark_blocked(claim);
}

static bool lease_suffices(const struct zkr__claim *claim)
{
    return zkr__session_lease_left(claim->client) >= zkr__session_timeout(claim->client) / 3;
}

static void on_proof(void *context, const struct zkr__reply *reply)
{
    struct zkr__claim *claim = zkr__claim_pin(context);
    (void)reply;
    claim->proof = NULL;
    zkr__turn_reset(claim); /* our node may have gone meanwhile */
    /* After a stall of this process, the heartbeats of a new proof take a while. */
    if (!lease_suffices(claim))
        zkr__timer_arm(claim->client, &claim->timer,
                       zkr__now() +
                           zkr__session_timeout(claim->client) / ZKR__HEARTBEATS_PER_TIMEOUT);
    zkr__claim_unpin(claim);
}

void zkr__turn_advance(struct zkr__claim *claim)
{
    if (claim->listing || claim->proof || claim->timer.armed)
        return;
    if (claim->spec.kind == ZKR_KIND_MEMBER)
        claim->turn = ZKR__TURN_OURS;
    if (claim->turn == ZKR__TURN_UNKNOWN)
        list(claim);
    if (claim->turn != ZKR__TURN_OURS || (claim->inherited && !claim->own_watcher.attached))
        return;
    if (lease_suffices(claim))
        zkr__claim_grant(claim);
    else
        zkr__claim_send(claim, &zkr__barrier, on_proof, &claim->proof);
}

void zkr__turn_init(struct zkr__claim *claim)
{
    for (size_t i = 0; i < ZKR__COUNT(claim->ahead); i++)
        claim->ahead[i] = (struct zkr__ahead){.claim = claim, .watcher.fired = on_ahead_event};
}
