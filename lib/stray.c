#include "lib/stray.h"
#include "lib/claim_private.h"

#include <stdlib.h>
#include <string.h>

/*
 * A server closes a silent connection after the session timeout, and loses its own place after
 * syncLimit ticks, which we cannot ask for. This is six times their usual length.
 */
#define SYNC_LIMIT_MAX (60 * ZKR__SECOND)

struct stray {
    zkr_client *client;
    struct zkr__observer observer;
    struct zkr__timer timer;
    struct zkr__request *request;
    int64_t until;
    bool exact;
    char node[];
};

static void stray_free(struct stray *stray)
{
    zkr__request_forget(&stray->request);
    zkr__timer_stop(stray->client, &stray->timer);
    zkr__unobserve(stray->client, &stray->observer);
    free(stray);
}

/* A member's name is used again, and then the node is its claim's business. */
static bool is_claimed(zkr_client *client, const char *parent, const char *node)
{
    const struct zkr__line *line = zkr__table_find(&client->lines, parent);
    for (const struct zkr__claim *claim = line ? TAILQ_FIRST(&line->claims) : NULL; claim;
         claim = TAILQ_NEXT(claim, in_line))
        if (strcmp(claim->node, node) == 0 &&
            (claim->node_state != ZKR__NODE_ABSENT || claim->node_request))
            return true;
    return false;
}

static const char *name_found(const struct stray *stray, const struct zkr__reply *reply)
{
    const char *name = zkr__path_name(stray->node);
    if (!stray->exact)
        return zkr__queue_find(reply->names, reply->name_count, name);
    return !reply->rc && reply->stat.session_id == stray->client->session.id ? name : NULL;
}

static void on_looked(void *context, const struct zkr__reply *reply)
{
    struct stray *stray = context;
    zkr_client *client = stray->client;
    stray->request = NULL;
    if (!client->session.connected)
        return;
    char parent[ZKR__PATH_SIZE], node[ZKR__PATH_SIZE];
    zkr__path_parent(stray->node, parent);
    const char *name = name_found(stray, reply);
    if (name && !zkr__path_join(parent, name, node) && !is_claimed(client, parent, node)) {
        struct zkr__op op = {.type = ZKR__DELETE, .path = node, .version = ZKR_ANY_VERSION};
        zkr__log(client, ZKR_LOG_WARNING, "removing %s, whose create arrived late", node);
        zkr__send(client, &op, NULL, NULL, NULL); /* the next look shows whether it worked */
    }
    if (zkr__now() >= stray->until + (name ? zkr__session_timeout(client) : 0))
        stray_free(stray);
}

static void look_later(struct stray *stray)
{
    int64_t period = zkr__session_timeout(stray->client) / ZKR__HEARTBEATS_PER_TIMEOUT;
    zkr__timer_arm(stray->client, &stray->timer, zkr__now() + period);
}

static void look(struct zkr__timer *timer)
{
    struct stray *stray = ZKR__OWNER(timer, struct stray, timer);
    char parent[ZKR__PATH_SIZE];
    zkr__path_parent(stray->node, parent);
    struct zkr__op op = {.type = stray->exact ? ZKR__EXISTS : ZKR__LIST,
                         .path = stray->exact ? stray->node : parent};
    if (stray->client->session.connected && !stray->request)
        zkr__send(stray->client, &op, on_looked, stray, &stray->request);
    look_later(stray);
}

static void hear(struct zkr__observer *observer, enum zkr__news news)
{
    if (news == ZKR__ENDED)
        stray_free(ZKR__OWNER(observer, struct stray, observer));
}

/* Two that deleted one member's name could hit its next owner. */
static void forget_earlier(zkr_client *client, const char *node)
{
    struct zkr__observer *observer;
    TAILQ_FOREACH (observer, &client->observers, link) {
        struct stray *stray =
            observer->hear == hear ? ZKR__OWNER(observer, struct stray, observer) : NULL;
        if (stray && strcmp(stray->node, node) == 0) {
            stray_free(stray);
            return;
        }
    }
}

void zkr__stray_expect(zkr_client *client, const char *node, bool exact)
{
    if (exact)
        forget_earlier(client, node);
    size_t size = strlen(node) + 1;
    struct stray *stray = malloc(sizeof *stray + size);
    if (!stray) {
        zkr__log(client, ZKR_LOG_WARNING, "no memory to look out for a late %s", node);
        return;
    }
    *stray = (struct stray){.client = client,
                            .observer.hear = hear,
                            .timer.fire = look,
                            .until = zkr__now() + zkr__session_timeout(client) + SYNC_LIMIT_MAX,
                            .exact = exact};
    memcpy(stray->node, node, size);
    zkr__observe(client, &stray->observer);
    look_later(stray);
}
