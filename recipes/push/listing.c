/* A job's dead devices and bad rows. */
#include "recipes/push/jobs.h"

struct listing {
    zkr_push *push;
    int64_t timeout_ms, listed;
    struct zkr__job *job;
    struct zkr__progress state;
    zkr_names nodes;
    struct zkr__plan plan;
    struct zkr__text bytes;
    struct zkr__note *notes;
    size_t note_count;
};

static int begin(struct listing *listing, const char *id)
{
    int rc = zkr__jobs_load(listing->push, id, listing->timeout_ms, &listing->job);
    if (!rc && listing->job->repeats)
        return zkr_fail(ZKR_ESTATE, "%s is a daily job; name one of its runs, as %s@%s", id, id,
                        listing->job->date);
    return rc ? rc
              : zkr__jobs_load_state(listing->push, listing->job, listing->timeout_ms,
                                     &listing->state);
}

static int load_notes(struct listing *listing, const char *node)
{
    int32_t version;
    free(listing->notes);
    int rc =
        zkr__jobs_load_notes(listing->push, listing->job,
                             zkr__place(listing->push, "jobs/%s/%s", listing->job->id, node),
                             listing->timeout_ms, &listing->notes, &listing->note_count, &version);
    listing->listed += (int64_t)listing->note_count;
    return rc;
}

static int end(struct listing *listing, int rc, int64_t counted)
{
    zkr__job_free(listing->job);
    zkr_names_free(&listing->nodes);
    zkr__plan_free(&listing->plan);
    zkr__text_free(&listing->bytes);
    free(listing->state.wake_ms);
    free(listing->notes);
    if (!rc && listing->listed < counted)
        return zkr_fail(ZKR_ELIMIT, "only %lld of %lld are listed; the rest were only counted",
                        (long long)listing->listed, (long long)counted);
    return rc;
}

int zkr_push_bad(zkr_push *push, const char *id, int64_t timeout_ms, zkr_push_bad_fn each,
                 void *context)
{
    if (!push || !push->client || !id || !each)
        return zkr__null_argument(__func__);
    struct listing listing = {.push = push, .timeout_ms = timeout_ms};
    int rc = begin(&listing, id);
    if (!rc)
        rc = load_notes(&listing, "bad");
    for (size_t i = 0; i < listing.note_count && !rc; i++)
        rc = each(context, listing.notes[i].row, zkr__fault_text(listing.notes[i].detail));
    return end(&listing, rc, listing.state.counts.bad);
}

static int resolve(struct listing *listing, size_t shard, zkr_push_row_fn each, void *context)
{
    const struct zkr__job *job = listing->job;
    struct zkr__rows rows;
    size_t at = 0, next = 0;
    int rc = zkr__plan_load_shard(listing->push, job, &listing->plan, shard, &listing->bytes);
    zkr__rows_open(&rows, &listing->plan.layout, listing->plan.shards[shard].line);
    while (!rc && !(rc = zkr__rows_next(&rows, &listing->bytes, &at)) && rows.ready) {
        const zkr_push_device *device = &rows.device;
        bool dead = false;
        for (; next < listing->note_count && listing->notes[next].row <= device->row; next++)
            dead |= listing->notes[next].row == device->row &&
                    listing->notes[next].detail ==
                        zkr__token_check(job, zkr_push_field(device, "token"));
        const char *provider = zkr_push_field(device, "provider");
        if (dead)
            rc = each(context, device, provider[0] ? provider : job->provider);
    }
    zkr__rows_close(&rows);
    return rc;
}

static bool has_node(const zkr_names *nodes, const char *name)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (strcmp(nodes->items[i], name) == 0)
            return true;
    return false;
}

int zkr_push_dead(zkr_push *push, const char *id, int64_t timeout_ms, zkr_push_row_fn each,
                  void *context)
{
    if (!push || !push->client || !id || !each)
        return zkr__null_argument(__func__);
    struct listing listing = {.push = push, .timeout_ms = timeout_ms};
    int rc = begin(&listing, id);
    if (!rc && listing.state.started_ms &&
        !(rc = zkr__jobs_load_plan(push, listing.job, timeout_ms, &listing.plan)))
        rc = zkr__store_list(push, zkr__place(push, "jobs/%s", id), timeout_ms, &listing.nodes);
    for (size_t shard = 0; shard < listing.plan.shard_count && !rc; shard++) {
        char node[32];
        snprintf(node, sizeof node, "dead-%zu", shard);
        if (has_node(&listing.nodes, node) && !(rc = load_notes(&listing, node)))
            rc = resolve(&listing, shard, each, context);
    }
    return end(&listing, rc, listing.state.counts.dead);
}
