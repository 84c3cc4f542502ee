#include "recipes/contenders.h"
#include "lib/queue.h"
#include "recipes/owner.h"

#include <stdlib.h>
#include <string.h>

void zkr__contender_free(zkr_contender *contender)
{
    free(contender->node);
    free(contender->id);
    free(contender->host);
    free(contender->label);
}

void zkr_queue_free(zkr_queue *queue)
{
    if (!queue)
        return;
    for (size_t i = 0; i < queue->count; i++)
        zkr__contender_free(&queue->items[i]);
    free(queue->items);
    *queue = (zkr_queue){0};
}

static struct zkr__ticket ticket_of(const char *name)
{
    struct zkr__ticket ticket = {0};
    zkr__ticket_parse(name, &ticket);
    return ticket;
}

static int by_number(const void *a, const void *b)
{
    return ticket_of(*(char *const *)a).number - ticket_of(*(char *const *)b).number;
}

static void keep_contenders(zkr_names *names)
{
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (zkr__ticket_parse(names->items[i], &(struct zkr__ticket){0}))
            names->items[kept++] = names->items[i];
        else
            free(names->items[i]);
    }
    names->count = kept;
    if (kept)
        qsort(names->items, kept, sizeof(char *), by_number);
}

static void mark_holders(zkr_queue *queue)
{
    bool shared = true; /* nothing so far excludes the first one's kind */
    for (size_t i = 0; i < queue->count; i++) {
        shared &= !zkr__kinds_exclude(queue->items[0].kind, queue->items[i].kind);
        queue->items[i].holds = shared || ticket_of(queue->items[i].node).number ==
                                              ticket_of(queue->items[0].node).number;
    }
}

static int describe(const char *path, zkr_names *names, const struct zkr__result *reads,
                    zkr_queue *out)
{
    if (!(out->items = calloc(names->count + 1, sizeof *out->items)))
        return zkr__no_memory();
    int rc = ZKR_OK;
    for (size_t i = 0; i < names->count && !rc; i++) {
        if (reads[i].rc == ZKR_ENONODE)
            continue;
        if (reads[i].rc)
            return zkr__explain(reads[i].rc, path);
        zkr_contender *contender = &out->items[out->count++];
        contender->node = names->items[i];
        contender->kind = ticket_of(contender->node).kind;
        names->items[i] = NULL;
        rc = zkr__owner_decode(&reads[i].data, contender);
    }
    mark_holders(out);
    return rc;
}

int zkr__contenders_read(struct zkr__wait *wait, const char *path, zkr_queue *out)
{
    struct zkr__result listing, *reads = NULL;
    *out = (zkr_queue){0};
    int rc = zkr__call_fresh(wait, &(struct zkr__op){.type = ZKR__LIST, .path = path}, &listing);
    if (rc)
        return rc == ZKR_ENONODE ? ZKR_OK : rc;
    keep_contenders(&listing.names);
    rc = zkr__call_children(wait, path, &listing.names, &reads);
    if (!rc)
        rc = describe(path, &listing.names, reads, out);
    zkr__results_free(reads, listing.names.count);
    zkr__result_free(&listing);
    if (rc)
        zkr_queue_free(out);
    return rc;
}

int zkr__contenders_list(zkr_client *client, const char *path, int64_t timeout_ms, zkr_queue *out)
{
    struct zkr__wait wait;
    zkr__wait_enter(&wait, client, NULL, timeout_ms);
    return zkr__wait_leave(&wait, zkr__contenders_read(&wait, path, out));
}

int zkr_queue_list(zkr_client *client, const char *path, int64_t timeout_ms, zkr_queue *out)
{
    if (!client || !out)
        return zkr__null_argument(__func__);
    *out = (zkr_queue){0};
    char full[ZKR__PATH_SIZE];
    int rc = zkr__path_resolve(client->hosts.chroot, path, full);
    return rc ? rc : zkr__contenders_list(client, full, timeout_ms, out);
}
