/* The only file that speaks to libzookeeper_mt. */
#include "lib/link.h"
#include "lib/core.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#define THREADED
#include <zookeeper/zookeeper.h>

/* From zookeeper_log.h, which cannot be included by its installed path. */
extern ZooLogLevel logLevel;

#define GOODBYE_PATIENCE (1500 * ZKR__MS)
#define CALLBACK_PATIENCE (2 * ZKR__SECOND)
#define DROP_EVERY (5 * ZKR__MS)

struct zkr__link {
    zkr_client *client;
    zhandle_t *handle;
    bool authenticated;
    bool connected; /* as last reported, and not dropped since */
    bool closing, closed;
    struct ACL entries[ZKR__ACL_MAX];
    struct ACL_vector acl;
};

struct multi_results {
    struct Stat stat;
    size_t count;
    zoo_op_result_t results[];
};

/*
 * The client has no call that gives its socket or leaves a silent server. Since 3.6 a handle
 * begins with a pointer to the public zsock_t; the tests with silent servers hold us to that.
 */
static int socket_of(const struct zkr__link *link)
{
    const zsock_t *socket = *(zsock_t *const *)(const void *)link->handle;
    return __atomic_load_n(&socket->sock, __ATOMIC_RELAXED);
}

/* The I/O thread may be closing fd. Callers allow for that, but TSan objects to a plain fstat(). */
static uint64_t inode_of(int fd)
{
    struct stat status;
    return fd >= 0 && fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 && S_ISSOCK(status.st_mode)
               ? status.st_ino
               : 0;
}

uint64_t zkr__link_attempt(struct zkr__link *link)
{
    return inode_of(socket_of(link));
}

void zkr__link_drop(struct zkr__link *link)
{
    link->connected = false;
    /* The I/O thread may close the number and another thread reuse it, so pin it and look again. */
    int copy = fcntl(socket_of(link), F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    if (inode_of(copy) == zkr__link_attempt(link))
        shutdown(copy, SHUT_RDWR);
    close(copy);
}

void zkr__link_set_addresses(struct zkr__link *link, const char *addresses)
{
    zoo_set_servers(link->handle, addresses);
}

/* Only errors that the server gives to a live session are answers. */
static int translate(int rc)
{
    switch (rc) {
    case ZOK:
        return ZKR_OK;
    case ZNOWATCHER:
    case ZNONODE:
        return ZKR_ENONODE;
    case ZNODEEXISTS:
        return ZKR_EEXISTS;
    case ZBADVERSION:
        return ZKR_ECONFLICT;
    case ZNOTEMPTY:
        return ZKR_ENOTEMPTY;
    case ZNOAUTH:
        return ZKR_EACCESS;
    case ZBADARGUMENTS:
    case ZINVALIDACL:
    case ZUNIMPLEMENTED:
    case ZNOCHILDRENFOREPHEMERALS:
        return ZKR_EINVAL;
    case -125: /* a hard quota; this client has no name for it */
        return ZKR_EFAILED;
    default:
        return ZKR_EUNKNOWN;
    }
}

static void complete(const void *data, int rc, const struct Stat *stat, struct zkr__reply reply)
{
    struct zkr__request *request = (struct zkr__request *)data;
    struct zkr__link *link = request->link;
    reply.rc = translate(rc);
    if (rc == ZOK && stat)
        reply.stat = (zkr_stat){.created_zxid = stat->czxid,
                                .modified_zxid = stat->mzxid,
                                .children_zxid = stat->pzxid,
                                .created_ms = stat->ctime,
                                .modified_ms = stat->mtime,
                                .session_id = stat->ephemeralOwner,
                                .version = stat->version,
                                .size = stat->dataLength,
                                .children = stat->numChildren};
    zkr__lock(link->client);
    if (link->client->session.link == link)
        zkr__request_complete(link->client, request, &reply);
    zkr__unlock(link->client);
}

static void on_void(int rc, const void *data)
{
    complete(data, rc, NULL, (struct zkr__reply){0});
}

static void on_sync(int rc, const char *path, const void *data)
{
    (void)path;
    on_void(rc, data);
}

static void on_stat(int rc, const struct Stat *stat, const void *data)
{
    complete(data, rc, stat, (struct zkr__reply){0});
}

static void on_data(int rc, const char *value, int size, const struct Stat *stat, const void *data)
{
    bool some = rc == ZOK && size > 0;
    complete(data, rc, stat,
             (struct zkr__reply){.data = some ? value : "", .size = some ? (size_t)size : 0});
}

static void on_created(int rc, const char *path, const struct Stat *stat, const void *data)
{
    on_data(rc, path, rc == ZOK ? (int)strlen(path) : 0, stat, data);
}

static void on_names(int rc, const struct String_vector *names, const void *data)
{
    struct zkr__reply reply = {0};
    if (rc == ZOK && names->count > 0) {
        reply.names = names->data;
        reply.name_count = (size_t)names->count;
    }
    complete(data, rc, NULL, reply);
}

static void on_multi(int rc, const void *data)
{
    const struct multi_results *multi = ((const struct zkr__request *)data)->wire;
    size_t step = 0;
    while (step + 1 < multi->count && multi->results[step].err != rc)
        step++;
    complete(data, rc, &multi->stat, (struct zkr__reply){.failed_step = step});
}

static void on_closer_ended(void *context)
{
    struct zkr__link *link = context;
    zkr_client *client = link->client;
    zkr__lock(client);
    link->closed = true;
    pthread_cond_broadcast(&client->progress);
    zkr__unlock(client);
}

/* The closing thread detaches itself, so a key's destructor has to report its end. */
static pthread_key_t closer_key;
static bool has_closer_key;

static void make_closer_key(void)
{
    has_closer_key = pthread_key_create(&closer_key, on_closer_ended) == 0;
}

/* At the debug level, which a host program can set, it reads the handle after freeing it. */
static bool completion_thread_can_close(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_closer_key);
    return has_closer_key && logLevel != ZOO_LOG_LEVEL_DEBUG;
}

/*
 * zookeeper_close() on any other thread lets the completion thread end before the I/O thread, and
 * what that queues in between is never freed. Called here, it joins the I/O thread and returns.
 * This thread then empties the queue, closes the session, frees the handle and ends.
 */
static void close_from_completion_thread(struct zkr__link *link)
{
    zkr__lock(link->client);
    bool closes = !link->closing && completion_thread_can_close() &&
                  pthread_setspecific(closer_key, link) == 0;
    bool says_goodbye = link->connected;
    link->closing |= closes;
    zkr__unlock(link->client);
    if (!closes)
        return;
    zookeeper_close(link->handle);
    if (!says_goodbye) /* the I/O thread may have connected again */
        shutdown(socket_of(link), SHUT_RDWR);
}

static void on_last_read(int rc, const struct Stat *stat, const void *data)
{
    (void)rc;
    (void)stat;
    close_from_completion_thread((struct zkr__link *)data);
}

static bool is_final(int state)
{
    return state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE;
}

static void on_connected(struct zkr__link *link)
{
    zkr_client *client = link->client;
    /* Refused between attempts, and then another CONNECTED follows. The handle resends it later. */
    if (client->digest && !link->authenticated &&
        zoo_add_auth(link->handle, "digest", client->digest, (int)strlen(client->digest), NULL,
                     NULL) != ZOK)
        return;
    link->authenticated = link->connected = true;
    fcntl(socket_of(link), F_SETFD, FD_CLOEXEC);
    zkr__session_connected(client, zoo_client_id(link->handle)->client_id,
                           zoo_recv_timeout(link->handle) * ZKR__MS);
}

static void on_session(struct zkr__link *link, int state)
{
    if (state == ZOO_CONNECTED_STATE)
        on_connected(link);
    else if (is_final(state))
        zkr__session_end(link->client, state == ZOO_AUTH_FAILED_STATE
                                           ? "the server refused the authentication"
                                           : "it expired");
    else
        zkr__session_disconnected(link->client);
}

/* The one watcher, for the session and for every node, so the handle merges registrations. */
static void on_event(zhandle_t *handle, int type, int state, const char *path, void *context)
{
    struct zkr__link *link = context;
    (void)handle;
    zkr__lock(link->client);
    if (type == ZOO_SESSION_EVENT)
        link->connected = false;
    if (link->client->session.link == link) {
        if (type == ZOO_SESSION_EVENT)
            on_session(link, state);
        else if (type == ZOO_DELETED_EVENT)
            zkr__watch_fire(link->client, path, ZKR__DELETED);
        else
            zkr__watch_fire(link->client, path,
                            type == ZOO_CHILD_EVENT ? ZKR__CHILDREN_CHANGED : ZKR__DATA_CHANGED);
    }
    zkr__unlock(link->client);
    if (type == ZOO_SESSION_EVENT && is_final(state))
        close_from_completion_thread(link);
}

static int flags_of(enum zkr__mode mode)
{
    switch (mode) {
    case ZKR__EPHEMERAL:
        return ZOO_EPHEMERAL;
    case ZKR__SEQUENTIAL:
        return ZOO_EPHEMERAL_SEQUENTIAL;
    case ZKR__CONTAINER:
        return ZOO_CONTAINER;
    default:
        return ZOO_PERSISTENT;
    }
}

/* A NULL pointer would be stored as Java's null, which other clients trip over. */
static const char *data_of(const struct zkr__op *op)
{
    return op->size ? op->data : "";
}

static int send_multi(struct zkr__link *link, struct zkr__request *request,
                      const struct zkr__op *op)
{
    struct multi_results *multi =
        calloc(1, sizeof *multi + op->step_count * sizeof multi->results[0]);
    zoo_op_t *steps = calloc(op->step_count, sizeof *steps);
    int rc = ZSYSTEMERROR;
    request->wire = multi;
    if (multi && steps) {
        multi->count = op->step_count;
        for (size_t i = 0; i < op->step_count; i++) {
            const struct zkr__op *step = &op->steps[i];
            if (step->type == ZKR__CREATE)
                zoo_create_op_init(&steps[i], step->path, data_of(step), (int)step->size,
                                   &link->acl, flags_of(step->mode), NULL, 0);
            else if (step->type == ZKR__SET)
                zoo_set_op_init(&steps[i], step->path, data_of(step), (int)step->size,
                                step->version, &multi->stat);
            else if (step->type == ZKR__DELETE)
                zoo_delete_op_init(&steps[i], step->path, step->version);
            else
                zoo_check_op_init(&steps[i], step->path, step->version);
        }
        rc =
            zoo_amulti(link->handle, (int)op->step_count, steps, multi->results, on_multi, request);
    }
    free(steps);
    return rc;
}

static int send_op(struct zkr__link *link, struct zkr__request *request, const struct zkr__op *op)
{
    zhandle_t *handle = link->handle;
    int watch = op->watcher != NULL;
    switch (op->type) {
    case ZKR__GET:
        return zoo_aget(handle, op->path, watch, on_data, request);
    case ZKR__EXISTS:
        return zoo_aexists(handle, op->path, watch, on_stat, request);
    case ZKR__LIST:
        return zoo_aget_children(handle, op->path, watch, on_names, request);
    case ZKR__UNWATCH: { /* Only the form that asks the server is safe; its prototype is wrong. */
        union {
            void_completion_t real;
            void_completion_t *declared;
        } done = {on_void};
        return zoo_aremove_all_watches(handle, op->path, ZWATCHTYPE_DATA, 0, done.declared,
                                       request);
    }
    case ZKR__SYNC:
        return zoo_async(handle, op->path, on_sync, request);
    case ZKR__CREATE:
        return zoo_acreate2(handle, op->path, data_of(op), (int)op->size, &link->acl,
                            flags_of(op->mode), on_created, request);
    case ZKR__SET:
        return zoo_aset(handle, op->path, data_of(op), (int)op->size, op->version, on_stat,
                        request);
    case ZKR__DELETE:
        return zoo_adelete(handle, op->path, op->version, on_void, request);
    default:
        return send_multi(link, request, op);
    }
}

bool zkr__link_send(struct zkr__link *link, struct zkr__request *request, const struct zkr__op *op)
{
    return send_op(link, request, op) == ZOK;
}

/* Its messages carry no context, so they cannot be routed to a client's log hook. */
static void discard_log(const char *message)
{
    (void)message;
}

struct zkr__link *zkr__link_open(zkr_client *client, const char *addresses)
{
    struct zkr__link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->client = client;
    for (size_t i = 0; i < client->acl.count; i++)
        link->entries[i] = (struct ACL){client->acl.entries[i].permissions,
                                        {client->acl.entries[i].scheme, client->acl.entries[i].id}};
    link->acl = (struct ACL_vector){(int32_t)client->acl.count, link->entries};
    link->handle = zookeeper_init2(addresses, on_event, (int)(client->session_timeout / ZKR__MS),
                                   NULL, link, ZOO_NO_LOG_CLIENTENV, discard_log);
    if (!link->handle) {
        free(link);
        return NULL;
    }
    zoo_set_servers_resolution_delay(link->handle, -1);
    return link;
}

/*
 * A read calls back with its answer or with the loss of its connection. But a handle whose
 * addresses no longer parse makes no attempt, and never calls back.
 */
static bool hand_over_closing(struct zkr__link *link)
{
    zkr_client *client = link->client;
    int64_t began = zkr__now();
    for (bool sent = false; !link->closing;) {
        int64_t waited = zkr__now() - began;
        if (waited >= CALLBACK_PATIENCE || !completion_thread_can_close())
            return false;
        sent = sent || zoo_aexists(link->handle, "/", 0, on_last_read, link) == ZOK;
        if (!link->connected || waited >= GOODBYE_PATIENCE)
            zkr__link_drop(link);
        zkr__cond_wait(&client->progress, &client->mutex, zkr__now() + DROP_EVERY);
    }
    return true;
}

void zkr__link_close(struct zkr__link *link)
{
    zkr_client *client = link->client;
    if (hand_over_closing(link)) {
        while (!link->closed)
            zkr__cond_wait(&client->progress, &client->mutex, ZKR__NEVER);
    } else {
        if (!link->connected)
            zkr__link_drop(link);
        link->closing = true;
        zkr__unlock(client);
        zookeeper_close(link->handle);
        zkr__lock(client);
    }
    free(link);
}
