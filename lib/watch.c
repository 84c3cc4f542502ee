#include "lib/core.h"

#include <stdlib.h>
#include <string.h>

LIST_HEAD(watcher_list, zkr__watcher);

struct watched {
    struct zkr__entry entry;
    zkr_client *client;
    size_t cost;
    struct watcher_list watchers;
};

size_t zkr__path_cost(const char *path)
{
    return strlen(path) + sizeof(int32_t);
}

int zkr__budget_take(zkr_client *client, size_t bytes)
{
    if (bytes && client->path_bytes + bytes > ZKR__PATH_BUDGET)
        return ZKR_ELIMIT;
    client->path_bytes += bytes;
    return ZKR_OK;
}

void zkr__budget_return(zkr_client *client, size_t bytes)
{
    client->path_bytes -= bytes;
}

void zkr__watcher_detach(struct zkr__watcher *watcher)
{
    if (watcher->attached)
        LIST_REMOVE(watcher, link);
    watcher->attached = false;
}

int zkr__watch_record(zkr_client *client, const char *path, bool children, bool prepaid,
                      struct zkr__watcher *watcher)
{
    struct zkr__table *table = children ? &client->child_watches : &client->data_watches;
    struct watched *watched = zkr__table_find(table, path);
    if (!watched) {
        if (!(watched = zkr__table_add(table, path, sizeof *watched)))
            return ZKR_ENOMEM;
        watched->client = client;
        watched->cost = prepaid ? 0 : zkr__path_cost(path);
        client->path_bytes += watched->cost;
    }
    if (watcher) {
        zkr__watcher_detach(watcher);
        LIST_INSERT_HEAD(&watched->watchers, watcher, link);
        watcher->attached = true;
    }
    return ZKR_OK;
}

static void dispose(struct zkr__entry *entry)
{
    struct watched *watched = (struct watched *)entry;
    while (!LIST_EMPTY(&watched->watchers))
        zkr__watcher_detach(LIST_FIRST(&watched->watchers));
    zkr__budget_return(watched->client, watched->cost);
    free(watched);
}

static void fire(struct zkr__table *table, const char *path, enum zkr__change change)
{
    struct watched *watched = zkr__table_find(table, path);
    if (!watched)
        return;
    zkr__table_remove(table, &watched->entry);
    /* Returned first, so that a session at its limit can set the same watch again. */
    zkr__budget_return(watched->client, watched->cost);
    watched->cost = 0;
    for (struct zkr__watcher *watcher; (watcher = LIST_FIRST(&watched->watchers));) {
        zkr__watcher_detach(watcher);
        watcher->fired(watcher, change);
    }
    dispose(&watched->entry);
}

void zkr__watch_fire(zkr_client *client, const char *path, enum zkr__change change)
{
    if (change != ZKR__CHILDREN_CHANGED)
        fire(&client->data_watches, path, change);
    if (change != ZKR__DATA_CHANGED)
        fire(&client->child_watches, path, change);
}

void zkr__watches_clear(zkr_client *client)
{
    zkr__table_clear(&client->data_watches, dispose);
    zkr__table_clear(&client->child_watches, dispose);
}
