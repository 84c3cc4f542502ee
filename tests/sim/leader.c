/*
 * The model's leader. As in ZooKeeper, a forwarded request does not renew a session: only a
 * connect does, and a follower's answer to a ping. A write commits at once, as if through another
 * follower, whatever becomes of the link that brought it.
 */
#include "tests/sim/sim.h"

#include <stdio.h>
#include <string.h>

#define SESSIONS_MAX 256

static struct {
    int64_t expires;
    int owner;
    bool alive;
} sessions[SESSIONS_MAX];
static int64_t session_count;

static void renew(int64_t session)
{
    /* The leader's clock runs a little fast, and there is no rounding up to a tick to help. */
    sessions[session].expires = world.now + world.timeout - world.timeout / 200;
}

void tree_apply(struct tree *tree, const struct message *change)
{
    struct node *node = tree_find(tree, change->path);
    tree->zxid = change->zxid;
    if (change->rc || change->type == ZKR__MULTI)
        return;
    if (change->type != ZKR__SET)
        tree->children_changed = change->zxid;
    if (strcmp(change->path, QUEUE) == 0) {
        tree->has_queue = change->type == ZKR__CREATE;
        tree->counter = 0;
    } else if (change->type == ZKR__CREATE) {
        tree->nodes[tree->count++] = change->node;
        tree->counter++;
    } else if (change->type == ZKR__SET) {
        node->modified = change->zxid;
    } else {
        memmove(node, node + 1, (size_t)(tree->nodes + --tree->count - node) * sizeof *node);
    }
}

static int prepare(struct message *change)
{
    bool is_queue = strcmp(change->path, QUEUE) == 0;
    if (change->type == ZKR__MULTI)
        return ZKR_OK;
    if (change->type != ZKR__CREATE)
        return is_queue || tree_find(&world.tree, change->path) ? ZKR_OK : ZKR_ENONODE;
    if (is_queue)
        return world.tree.has_queue ? ZKR_EEXISTS : ZKR_OK;
    if (!world.tree.has_queue)
        return ZKR_ENONODE;
    if (tree_find(&world.tree, change->path))
        return ZKR_EEXISTS;
    if (world.tree.count == NODES_MAX) {
        violate("nodes are left behind");
        return ZKR_EFAILED;
    }
    size_t length = strlen(change->path);
    if (change->mode == ZKR__SEQUENTIAL)
        snprintf(change->path + length, PATH_SIZE - length, "%010d", world.tree.counter);
    change->node = (struct node){
        .created = change->zxid, .modified = change->zxid, .session = change->session};
    memcpy(change->node.path, change->path, PATH_SIZE);
    return ZKR_OK;
}

static void send_down(int follower, struct message message, void (*arrive)(struct message *message))
{
    message.follower = follower;
    message.epoch = world.followers[follower].epoch;
    transmit(&world.followers[follower].down, &message, arrive);
}

static void commit(struct message *change)
{
    change->zxid = world.tree.zxid + 1;
    change->rc = prepare(change);
    if (change->type != ZKR__MULTI)
        trace("leader: op %d %s: %s", change->type, change->path, zkr_strerror(change->rc));
    tree_apply(&world.tree, change);
    for (int i = 0; i < FOLLOWERS; i++)
        if (!world.followers[i].deposed)
            send_down(i, *change, follower_receive_commit);
}

void leader_write(enum zkr__op_type type, const char *path)
{
    struct message change = {.type = type};
    snprintf(change.path, PATH_SIZE, "%s", path);
    commit(&change);
}

static void expire(struct message *message)
{
    int64_t session = message->session;
    if (sessions[session].expires > world.now) {
        schedule(message, expire, sessions[session].expires);
        return;
    }
    trace("leader: session %d expires", (int)session);
    sessions[session].alive = false;
    actors_session_expired(session);
    for (int i = 0; i < FOLLOWERS; i++)
        if (!world.followers[i].deposed)
            send_down(i, (struct message){.session = session, .rc = ZKR_ELOST},
                      follower_receive_verdict);
    for (int i = world.tree.count; i-- > 0;)
        if (world.tree.nodes[i].session == session)
            leader_write(ZKR__DELETE, world.tree.nodes[i].path);
}

static bool is_stale(const struct message *message)
{
    return message->epoch != world.followers[message->follower].epoch;
}

void leader_receive_connect(struct message *message)
{
    bool deposed = world.followers[message->follower].deposed;
    if (is_stale(message) || (!message->session && (deposed || session_count + 1 == SESSIONS_MAX)))
        return;
    if (!message->session) {
        message->session = ++session_count;
        sessions[session_count].alive = true;
        renew(session_count);
        schedule(message, expire, sessions[session_count].expires);
    }
    /* A deposed leader still vouches for every session, and its word renews nothing. */
    if (!deposed && !sessions[message->session].alive) {
        message->rc = ZKR_ELOST;
    } else if (!deposed) {
        renew(message->session);
        sessions[message->session].owner = message->follower;
    }
    send_down(message->follower, *message, follower_receive_verdict);
}

void leader_receive_request(struct message *message)
{
    if (is_stale(message))
        return;
    if (message->type == ZKR__SYNC) {
        send_down(message->follower, *message, follower_receive_commit);
    } else if (world.followers[message->follower].deposed) {
        return;
    } else if (!sessions[message->session].alive ||
               sessions[message->session].owner != message->follower) {
        message->type = ZKR__SYNC; /* answered, and applied nowhere */
        message->rc = ZKR_EUNKNOWN;
        send_down(message->follower, *message, follower_receive_commit);
    } else {
        commit(message);
    }
}

void leader_receive_touch(struct message *message)
{
    if (!is_stale(message) && !world.followers[message->follower].deposed &&
        sessions[message->session].alive)
        renew(message->session);
}

static void ping(struct message *message)
{
    for (int i = 0; i < FOLLOWERS; i++)
        send_down(i, *message, follower_receive_ping);
    schedule(message, ping, world.now + world.tick / 2);
}

void leader_restart_timers(void)
{
    for (int64_t session = 1; session <= session_count; session++)
        if (sessions[session].alive)
            renew(session);
}

void leader_start(void)
{
    session_count = 0;
    schedule(&(struct message){0}, ping, world.now + up_to(world.tick / 2));
}
