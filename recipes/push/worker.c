/* A worker's start and stop, and its steward. */
#include "recipes/push/worker.h"

#include "recipes/push/payload.h"

#include <unistd.h>

#define CLOCK_PERIOD (30 * ZKR__SECOND)
#define ROUND_PERIOD (200 * ZKR__MS)
#define ROUND_GAP (20 * ZKR__MS)
#define FETCHES_PER_LANE 16

int64_t zkr__worker_now_ms(zkr_push_worker *worker)
{
    return zkr__now() / ZKR__MS + worker->clock_offset_ms;
}

static void wake_steward(zkr_push_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    pthread_cond_signal(&worker->steward_wake);
    pthread_mutex_unlock(&worker->lock);
}

void zkr__entry_touch(void *context)
{
    struct zkr__entry *entry = context;
    entry->stale = true;
    wake_steward(entry->worker);
}

static void on_list_change(void *context)
{
    zkr_push_worker *worker = context;
    worker->list_is_stale = true;
    wake_steward(worker);
}

static void free_entry(struct zkr__entry *entry)
{
    zkr_watch_free(entry->watch);
    if (entry->has_planner)
        pthread_join(entry->planner, NULL);
    zkr__job_free(entry->job);
    zkr__plan_free(&entry->plan);
    free(entry->state.wake_ms);
    free(entry->taken_until);
    free(entry);
}

static int add_entry(zkr_push_worker *worker, const char *id)
{
    struct zkr__entry *entry;
    int count = 0;
    TAILQ_FOREACH (entry, &worker->entries, sibling)
        if ((!entry->gone && strcmp(entry->id, id) == 0) || ++count > 2 * ZKR__PUSH_ACTIVE_MAX)
            return ZKR_OK;
    if (!(entry = calloc(1, sizeof *entry)))
        return zkr__no_memory();
    entry->worker = worker;
    entry->stale = true;
    snprintf(entry->id, sizeof entry->id, "%s", id);
    int rc = zkr_watch_new(worker->push->client, zkr__place(worker->push, "jobs/%s/state", id).path,
                           ZKR_WATCH_DATA, zkr__entry_touch, entry, &entry->watch);
    if (rc) {
        free_entry(entry);
        return rc;
    }
    pthread_mutex_lock(&worker->lock);
    TAILQ_INSERT_TAIL(&worker->entries, entry, sibling);
    pthread_mutex_unlock(&worker->lock);
    return ZKR_OK;
}

static int refresh_list(zkr_push_worker *worker)
{
    zkr_names names;
    int rc = zkr__store_list(worker->push, zkr__place(worker->push, "active"),
                             ZKR__WORKER_TIMEOUT_MS, &names);
    if (rc)
        return rc;
    struct zkr__entry *entry;
    pthread_mutex_lock(&worker->lock);
    TAILQ_FOREACH (entry, &worker->entries, sibling) {
        size_t i = 0;
        while (i < names.count && strcmp(names.items[i], entry->id) != 0)
            i++;
        entry->gone |= i == names.count;
    }
    pthread_mutex_unlock(&worker->lock);
    for (size_t i = 0; i < names.count && !rc; i++)
        if (zkr__job_id_is_valid(names.items[i]))
            rc = add_entry(worker, names.items[i]);
    zkr_names_free(&names);
    return rc;
}

static void publish(struct zkr__entry *entry, struct zkr__job *job, struct zkr__plan *plan,
                    struct zkr__progress *state)
{
    zkr_push_worker *worker = entry->worker;
    pthread_mutex_lock(&worker->lock);
    if (!entry->job)
        entry->job = job;
    if (plan->shards) {
        entry->taken_until = calloc(plan->shard_count + 1, sizeof *entry->taken_until);
        if (entry->taken_until)
            entry->plan = *plan;
        else
            zkr__plan_free(plan);
    }
    free(entry->state.wake_ms);
    entry->state = *state;
    pthread_cond_broadcast(&worker->lanes_wake);
    pthread_mutex_unlock(&worker->lock);
}

/* A job that cannot be trusted is left alone, and does not hold the others up. */
static int distrust(struct zkr__entry *entry, int rc)
{
    zkr_push_worker *worker = entry->worker;
    if (rc == ZKR_EFORMAT && !entry->complained)
        zkr__push_log(worker->push, ZKR_LOG_WARNING, "%s: %s", entry->id, zkr_last_error());
    entry->complained = rc == ZKR_EFORMAT;
    pthread_mutex_lock(&worker->lock);
    entry->state.phase = ZKR_PUSH_UNREADABLE;
    /* If it was read before, another job may have its name by now. */
    entry->gone |= rc == ZKR_ENONODE && entry->job;
    entry->missing = rc == ZKR_ENONODE && !entry->job;
    if (entry->gone)
        worker->list_is_stale = true;
    pthread_mutex_unlock(&worker->lock);
    return ZKR_OK;
}

static int refresh_entry(struct zkr__entry *entry)
{
    zkr_push *push = entry->worker->push;
    struct zkr__job *job = entry->job;
    struct zkr__progress state = {0};
    struct zkr__plan plan = {0};
    int rc = job ? ZKR_OK : zkr__jobs_load(push, entry->id, ZKR__WORKER_TIMEOUT_MS, &job);
    if (!rc)
        rc = zkr__jobs_load_state(push, job, ZKR__WORKER_TIMEOUT_MS, &state);
    if (!rc && state.phase == ZKR_PUSH_RUNNING && !entry->plan.shards)
        rc = zkr__jobs_load_plan(push, job, ZKR__WORKER_TIMEOUT_MS, &plan);
    if (!rc) {
        entry->missing = false;
        publish(entry, job, &plan, &state);
        return ZKR_OK;
    }
    free(state.wake_ms);
    if (job != entry->job)
        zkr__job_free(job);
    return rc == ZKR_EFORMAT || rc == ZKR_ENONODE ? distrust(entry, rc) : rc;
}

static int refresh(zkr_push_worker *worker)
{
    int rc = ZKR_OK;
    if (atomic_exchange(&worker->list_is_stale, false) && (rc = refresh_list(worker)))
        worker->list_is_stale = true;
    for (struct zkr__entry *entry = TAILQ_FIRST(&worker->entries), *next;
         entry && !rc && !worker->stopping; entry = next) {
        next = TAILQ_NEXT(entry, sibling);
        if (entry->has_planner && entry->planned) {
            pthread_join(entry->planner, NULL);
            entry->has_planner = false;
            entry->stale = true;
        }
        pthread_mutex_lock(&worker->lock);
        bool unused = entry->gone && !entry->lanes && !entry->has_planner;
        if (unused)
            TAILQ_REMOVE(&worker->entries, entry, sibling);
        pthread_mutex_unlock(&worker->lock);
        if (unused)
            free_entry(entry);
        else if (!entry->gone && atomic_exchange(&entry->stale, false) &&
                 (rc = refresh_entry(entry)))
            entry->stale = true;
    }
    return rc;
}

static int keep_time(zkr_push_worker *worker)
{
    int64_t now_ms;
    if (zkr__now() < worker->next_clock)
        return ZKR_OK;
    int rc = zkr__store_now(worker->push, ZKR__WORKER_TIMEOUT_MS, &now_ms);
    if (!rc) {
        worker->clock_offset_ms = now_ms - zkr__now() / ZKR__MS;
        worker->next_clock = zkr__now() + CLOCK_PERIOD;
    }
    return rc;
}

/* A worker with the wrong key must not lead, since it could start no job. */
static int stand(zkr_push_worker *worker)
{
    int rc = ZKR_OK;
    if (!worker->joined && !(rc = zkr__store_check_key(worker->push, ZKR__WORKER_TIMEOUT_MS)))
        rc = zkr_latch_join(worker->latch);
    worker->joined = !rc;
    return rc;
}

static int do_round(zkr_push_worker *worker)
{
    int rc = keep_time(worker);
    if (rc || (rc = stand(worker)) || (rc = refresh(worker)))
        return rc;
    int64_t fence = zkr_latch_fence(worker->latch);
    if (fence != worker->term) {
        zkr__push_log(worker->push, ZKR_LOG_INFO, fence ? "leading" : "no longer leading");
        worker->term = fence;
        worker->next_sweep = 0;
    }
    return fence ? zkr__lead(worker, fence) : ZKR_OK;
}

static void *run_steward(void *context)
{
    zkr_push_worker *worker = context;
    while (!worker->stopping) {
        int64_t began = zkr__now();
        int rc = do_round(worker);
        char complaint[sizeof worker->last_complaint];
        snprintf(complaint, sizeof complaint, "%s", rc ? zkr_last_error() : "");
        if (rc && strcmp(complaint, worker->last_complaint) != 0)
            zkr__push_log(worker->push, ZKR_LOG_WARNING, "%s; still trying", zkr_last_error());
        memcpy(worker->last_complaint, complaint, sizeof complaint);
        pthread_mutex_lock(&worker->lock);
        if (!worker->stopping)
            zkr__cond_wait(&worker->steward_wake, &worker->lock,
                           zkr__now() + (rc ? ZKR__SECOND : ROUND_PERIOD));
        pthread_mutex_unlock(&worker->lock);
        /* So that many changes cost one round. */
        usleep((useconds_t)(zkr__max(began + ROUND_GAP - zkr__now(), 0) / 1000));
    }
    /* Another can lead while the lanes wind down. */
    zkr_latch_resign(worker->latch);
    return NULL;
}

static int check_credentials(const zkr_push *push)
{
    for (size_t i = 0; i < push->provider_count; i++) {
        const zkr_push_provider_options *options = &push->providers[i].options;
        if (options->driver->authenticates && !options->token && !options->cert_file)
            return zkr_fail(ZKR_ECONFIG, "the provider \"%s\" needs a token or a cert_file",
                            push->providers[i].name);
    }
    return ZKR_OK;
}

static int start_threads(zkr_push_worker *worker)
{
    zkr_push *push = worker->push;
    int rc = ZKR_OK;
    for (size_t i = 0; i < ZKR__LANES && !rc; i++) {
        struct zkr__lane *lane = &worker->lanes[i];
        lane->worker = worker;
        for (size_t k = 0; k < push->provider_count; k++)
            lane->channels[k].options = &push->providers[k].options;
        lane->channels[push->provider_count].options = &worker->fetching;
        lane->started = !(rc = zkr__thread_start(&lane->thread, zkr__lane_run, lane));
    }
    if (!rc)
        worker->has_steward = !(rc = zkr__thread_start(&worker->steward, run_steward, worker));
    return rc;
}

int zkr_push_worker_start(zkr_push *push, zkr_push_worker **out)
{
    if (out)
        *out = NULL;
    if (!push || !push->client || !out)
        return zkr__null_argument(__func__);
    zkr_push_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return zkr__no_memory();
    worker->push = push;
    worker->fetching = (zkr_push_provider_options){.ca_file = push->options.ca_file,
                                                   .concurrency = FETCHES_PER_LANE,
                                                   .request_timeout_ms = ZKR__FETCH_TIMEOUT_MS};
    zkr__payload_cache_init(&worker->payloads);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->lanes_wake, NULL);
    pthread_cond_init(&worker->steward_wake, NULL);
    TAILQ_INIT(&worker->entries);
    int rc = check_credentials(push);
    if (!rc)
        rc = zkr_latch_new(push->client, zkr__place(push, "leader").path, NULL, &worker->latch);
    if (!rc)
        rc = zkr_watch_new(push->client, zkr__place(push, "active").path, ZKR_WATCH_CHILDREN,
                           on_list_change, worker, &worker->watch);
    if (!rc && !(rc = start_threads(worker)))
        *out = worker;
    else
        zkr_push_worker_stop(worker);
    return rc;
}

void zkr_push_worker_stop(zkr_push_worker *worker)
{
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->lanes_wake);
    pthread_cond_signal(&worker->steward_wake);
    pthread_mutex_unlock(&worker->lock);
    if (worker->has_steward)
        pthread_join(worker->steward, NULL);
    for (size_t i = 0; i < ZKR__LANES; i++)
        if (worker->lanes[i].started)
            pthread_join(worker->lanes[i].thread, NULL);
    zkr_watch_free(worker->watch);
    for (struct zkr__entry *entry = TAILQ_FIRST(&worker->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, sibling);
        free_entry(entry);
    }
    zkr_latch_free(worker->latch);
    zkr__payload_cache_free(&worker->payloads);
    pthread_cond_destroy(&worker->lanes_wake);
    pthread_cond_destroy(&worker->steward_wake);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

void zkr_push_worker_count(zkr_push_worker *worker, zkr_push_worker_counters *out)
{
    if (!worker || !out)
        return;
    out->leads = zkr_latch_is_leader(worker->latch);
    pthread_mutex_lock(&worker->lock);
    out->counts = worker->counts;
    out->shards = worker->busy_lanes;
    pthread_mutex_unlock(&worker->lock);
}
