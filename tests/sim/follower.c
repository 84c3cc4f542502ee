/* The model's followers. They answer reads from their own copy, however old it is. */
#include "tests/sim/sim.h"

#include <stdlib.h>
#include <string.h>

static void send_up(struct message message, void (*arrive)(struct message *message))
{
    struct follower *follower = &world.followers[message.follower];
    message.epoch = follower->epoch;
    transmit(&follower->up, &message, arrive);
}

static void send_to_client(int follower, int client, struct message message,
                           void (*arrive)(struct message *message))
{
    message.client = client;
    message.on_host = true;
    message.connection = world.followers[follower].connections[client].id;
    message.zxid = world.followers[follower].tree.zxid;
    transmit(&world.hosts[client].down[follower], &message, arrive);
}

void follower_close(int follower, int client)
{
    struct connection *connection = &world.followers[follower].connections[client];
    if (connection->id)
        send_to_client(follower, client, (struct message){0}, link_receive_close);
    for (struct message *next; connection->waiting; connection->waiting = next) {
        next = connection->waiting->next;
        free(connection->waiting);
    }
    connection->id = 0;
    connection->open = false;
    connection->watches.count = 0;
}

void follower_resync(int follower)
{
    struct follower *self = &world.followers[follower];
    self->epoch++;
    self->deposed = false;
    self->up = self->down = (struct pipe){0};
    self->tree = world.tree;
    for (int client = 0; client < CLIENTS; client++) {
        self->touched[client] = 0;
        follower_close(follower, client);
    }
}

void follower_receive_connect(struct message *message)
{
    struct follower *follower = &world.followers[message->follower];
    struct connection *connection = &follower->connections[message->client];
    follower_close(message->follower, message->client);
    connection->id = message->connection;
    if (message->zxid > follower->tree.zxid)
        follower_close(message->follower, message->client);
    else
        send_up(*message, leader_receive_connect);
}

static void notify(int follower, int client, const char *path, enum zkr__change change)
{
    struct message event = {.change = change};
    memcpy(event.path, path, strlen(path) + 1);
    send_to_client(follower, client, event, link_receive_event);
}

static void restore_watches(const struct message *connect)
{
    struct follower *follower = &world.followers[connect->follower];
    struct watches wanted = {0};
    int64_t seen = 0;
    link_restore_watches(connect, &wanted, &seen);
    for (int i = 0; i < wanted.count; i++) {
        const char *path = wanted.paths[i];
        const struct node *node = tree_find(&follower->tree, path);
        bool is_queue = strcmp(path, QUEUE) == 0;
        if (is_queue ? !follower->tree.has_queue : !node)
            notify(connect->follower, connect->client, path, ZKR__DELETED);
        else if ((is_queue ? follower->tree.children_changed : node->modified) > seen)
            notify(connect->follower, connect->client, path,
                   is_queue ? ZKR__CHILDREN_CHANGED : ZKR__DATA_CHANGED);
        else
            watches_add(&follower->connections[connect->client].watches, path);
    }
}

void follower_receive_verdict(struct message *message)
{
    struct follower *follower = &world.followers[message->follower];
    for (int client = 0; client < CLIENTS && message->epoch == follower->epoch; client++) {
        struct connection *connection = &follower->connections[client];
        if (!message->connection && connection->open && connection->session == message->session)
            follower_close(message->follower, client);
        if (!message->connection || connection->id != message->connection)
            continue;
        connection->session = message->session;
        connection->open = !message->rc;
        send_to_client(message->follower, client, *message, link_receive_verdict);
        if (connection->open)
            restore_watches(message);
    }
}

static void read_tree(struct message *request, struct tree *tree, struct watches *watches)
{
    const struct node *node = tree_find(tree, request->path);
    if (request->type == ZKR__LIST ? !tree->has_queue : !node) {
        request->rc = ZKR_ENONODE;
        return;
    }
    if (node)
        request->node = *node;
    else if ((request->listing = malloc(sizeof *tree)))
        *request->listing = *tree;
    if (request->watch)
        watches_add(watches, request->path);
}

static bool goes_to_leader(const struct message *request)
{
    return request->type >= ZKR__SYNC;
}

/* A session's requests are answered in order, so a read waits behind a write or a sync. */
static void answer(int follower, int client, const struct message *committed)
{
    struct follower *self = &world.followers[follower];
    struct connection *connection = &self->connections[client];
    for (struct message *head; (head = connection->waiting) && (committed || !goes_to_leader(head));
         committed = NULL) {
        struct message reply = committed ? *committed : *head;
        connection->waiting = head->next;
        free(head);
        if (!committed)
            read_tree(&reply, &self->tree, &connection->watches);
        if (fault_loses_reply(&reply)) {
            free(reply.listing);
            follower_close(follower, client);
        } else {
            send_to_client(follower, client, reply, link_receive_reply);
        }
    }
}

void follower_receive_request(struct message *message)
{
    struct follower *follower = &world.followers[message->follower];
    struct connection *connection = &follower->connections[message->client];
    if (connection->id != message->connection)
        return;
    struct message **last = &connection->waiting;
    while (*last)
        last = &(*last)->next;
    if (!(*last = malloc(sizeof **last)))
        abort();
    **last = *message;
    (*last)->next = NULL;
    follower->touched[message->client] = message->session;
    if (goes_to_leader(message))
        send_up(*message, leader_receive_request);
    answer(message->follower, message->client, NULL);
}

void follower_receive_commit(struct message *message)
{
    struct follower *follower = &world.followers[message->follower];
    if (message->epoch != follower->epoch)
        return;
    if (message->type != ZKR__SYNC)
        tree_apply(&follower->tree, message);
    bool changes = !message->rc && message->type != ZKR__SYNC && message->type != ZKR__MULTI;
    for (int client = 0; client < CLIENTS; client++) {
        struct connection *connection = &follower->connections[client];
        if (changes && watches_take(&connection->watches, message->path))
            notify(message->follower, client, message->path,
                   message->type == ZKR__DELETE ? ZKR__DELETED : ZKR__DATA_CHANGED);
        if (changes && message->type != ZKR__SET && watches_take(&connection->watches, QUEUE))
            notify(message->follower, client, QUEUE, ZKR__CHILDREN_CHANGED);
        if (message->connection && connection->id == message->connection)
            answer(message->follower, client, message);
    }
}

void follower_receive_ping(struct message *message)
{
    struct follower *follower = &world.followers[message->follower];
    for (int client = 0; client < CLIENTS && message->epoch == follower->epoch; client++) {
        if (follower->touched[client])
            send_up((struct message){.follower = message->follower,
                                     .session = follower->touched[client]},
                    leader_receive_touch);
        follower->touched[client] = 0;
    }
}
