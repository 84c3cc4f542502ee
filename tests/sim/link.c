/* The model of ZooKeeper's client, in place of the library's link.c. */
#include "tests/sim/sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct zkr__link {
    int client, follower;
    uint64_t connection; /* 0 between attempts */
    uint64_t awaited;    /* names the next attempt */
    bool connected, dropping;
    int64_t session, zxid;
    struct watches watches;
};

/* NULL if the message is for a connection that is gone. */
static struct zkr__link *addressee(const struct message *message)
{
    struct zkr__link *link = world.hosts[message->client].client->session.link;
    return link && link->connection == message->connection ? link : NULL;
}

static void attempt(struct message *message)
{
    struct zkr__link *link = world.hosts[message->client].client->session.link;
    if (!link || link->awaited != message->connection)
        return;
    link->connection = link->awaited;
    link->follower = (link->follower + 1) % FOLLOWERS;
    struct message connect = {.client = link->client,
                              .follower = link->follower,
                              .connection = link->connection,
                              .session = link->session,
                              .zxid = link->zxid};
    transmit(&world.hosts[link->client].up[link->follower], &connect, follower_receive_connect);
}

static void attempt_soon(struct zkr__link *link)
{
    link->connection = 0;
    link->connected = link->dropping = false;
    link->awaited = ++world.serial;
    schedule(
        &(struct message){.client = link->client, .on_host = true, .connection = link->awaited},
        attempt, world.now + up_to(world.timeout / 60));
}

struct zkr__link *zkr__link_open(zkr_client *client, const char *addresses)
{
    struct zkr__link *link = calloc(1, sizeof *link);
    (void)addresses;
    if (!link)
        abort();
    while (world.hosts[link->client].client != client)
        link->client++;
    link->follower = (int)choose(FOLLOWERS);
    attempt_soon(link);
    return link;
}

void link_restore_watches(const struct message *connect, struct watches *watches,
                          int64_t *last_zxid)
{
    const struct zkr__link *link = world.hosts[connect->client].client->session.link;
    if (link && link->connection == connect->connection) {
        *watches = link->watches;
        *last_zxid = link->zxid;
    }
}

void link_receive_verdict(struct message *message)
{
    struct zkr__link *link = addressee(message);
    if (!link || link->dropping)
        return;
    zkr_client *client = world.hosts[link->client].client;
    trace("client %d: follower %d on session %d: %s", link->client, link->follower,
          (int)message->session, zkr_strerror(message->rc));
    if (message->rc) {
        zkr__session_end(client, "it expired");
        return;
    }
    link->session = message->session;
    link->connected = true;
    zkr__session_connected(client, link->session, world.timeout);
}

void link_receive_close(struct message *message)
{
    struct zkr__link *link = addressee(message);
    if (!link)
        return;
    zkr_client *client = world.hosts[link->client].client;
    trace("client %d: disconnected", link->client);
    attempt_soon(link);
    zkr__session_disconnected(client);
    while (!TAILQ_EMPTY(&client->session.requests))
        zkr__request_complete(client, TAILQ_FIRST(&client->session.requests),
                              &(struct zkr__reply){.rc = ZKR_EUNKNOWN});
}

void link_receive_reply(struct message *message)
{
    struct zkr__link *link = addressee(message);
    if (!link || link->dropping)
        return;
    char *names[NODES_MAX];
    struct zkr__reply reply = {
        .rc = message->rc,
        .data = message->type == ZKR__CREATE ? message->path : "",
        .names = names,
        .stat = {.created_zxid = message->node.created, .session_id = message->node.session}};
    for (int i = message->listing ? message->listing->count : 0; i-- > 0;)
        names[reply.name_count++] = message->listing->nodes[i].path + sizeof QUEUE;
    if (message->watch && !message->rc)
        watches_add(&link->watches, message->path);
    link->zxid = message->zxid;
    zkr__request_complete(world.hosts[link->client].client, message->request, &reply);
}

void link_receive_event(struct message *message)
{
    struct zkr__link *link = addressee(message);
    if (link && !link->dropping && watches_take(&link->watches, message->path))
        zkr__watch_fire(world.hosts[link->client].client, message->path, message->change);
}

bool zkr__link_send(struct zkr__link *link, struct zkr__request *request, const struct zkr__op *op)
{
    struct message message = {.client = link->client,
                              .follower = link->follower,
                              .connection = link->connection,
                              .session = link->session,
                              .request = request,
                              .type = op->type,
                              .mode = op->mode,
                              .watch = op->watcher != NULL};
    snprintf(message.path, PATH_SIZE, "%s", op->path);
    if (!link->connected)
        violate("a request was sent while disconnected");
    else if (!link->dropping)
        transmit(&world.hosts[link->client].up[link->follower], &message, follower_receive_request);
    return true;
}

uint64_t zkr__link_attempt(struct zkr__link *link)
{
    return link->connection;
}

/* What has been sent may still arrive, and the server may never hear that we left. */
void zkr__link_drop(struct zkr__link *link)
{
    link->dropping = link->connection != 0;
    if (link->dropping)
        schedule(&(struct message){.client = link->client,
                                   .on_host = true,
                                   .connection = link->connection},
                 link_receive_close, world.now);
}

void zkr__link_set_addresses(struct zkr__link *link, const char *addresses)
{
    (void)link, (void)addresses;
    violate("numeric addresses changed");
}

void zkr__link_close(struct zkr__link *link)
{
    free(link);
}
