/* The leader starts jobs, makes the runs of daily ones, and ends those that expire. */
#include "recipes/push/worker.h"

#define PLANNERS_MAX 8
#define ROWS_BETWEEN_CHECKS 1024

struct planning {
    struct zkr__entry *entry;
    struct zkr__plan plan;
    zkr_push_counts counts;
    struct zkr__notes bad;
    int rc;
    char problem[ZKR__PROBLEM_SIZE];
};

static bool is_wanted(struct zkr__entry *entry)
{
    zkr_push_worker *worker = entry->worker;
    pthread_mutex_lock(&worker->lock);
    bool wanted = !worker->stopping && !entry->gone && !zkr__progress_has_ended(&entry->state);
    pthread_mutex_unlock(&worker->lock);
    return wanted && zkr_latch_time_left_ms(worker->latch, entry->fence) > 0;
}

static int note_row(void *context, const zkr_push_device *device, const struct zkr__choice *choice)
{
    struct planning *planning = context;
    if (choice->fate == ZKR__BAD && planning->bad.count < ZKR_PUSH_BAD_MAX)
        zkr__notes_add(&planning->bad, device->row, choice->fault);
    if (planning->counts.rows % ROWS_BETWEEN_CHECKS || is_wanted(planning->entry))
        return ZKR_OK;
    return ZKR_ECANCELED;
}

static int start_job(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    const struct planning *planning = context;
    const struct zkr__plan *plan = &planning->plan;
    const struct zkr__job *job = planning->entry->job;
    int64_t now_ms = zkr__worker_now_ms(planning->entry->worker);
    if (state->started_ms || zkr__progress_has_ended(state))
        return ZKR__UNCHANGED;
    if (planning->rc) {
        if (planning->rc == ZKR_EFORMAT || planning->rc == ZKR_ELIMIT ||
            planning->rc == ZKR_ECONFIG)
            zkr__progress_end(state, ZKR_PUSH_FAILED, now_ms, planning->problem);
        zkr__progress_trouble(state, job, now_ms, planning->problem);
        return ZKR_OK;
    }
    int64_t *wake_ms = realloc(state->wake_ms, (plan->shard_count + 1) * sizeof *wake_ms);
    if (!wake_ms)
        return zkr__no_memory();
    state->wake_ms = wake_ms;
    state->phase = state->phase == ZKR_PUSH_PAUSED ? ZKR_PUSH_PAUSED : ZKR_PUSH_RUNNING;
    state->counts = planning->counts;
    state->started_ms = now_ms;
    state->troubled_since_ms = 0;
    state->problem[0] = '\0';
    for (; state->shard_count < plan->shard_count; state->shard_count++)
        state->wake_ms[state->shard_count] = plan->shards[state->shard_count].first_due_ms;
    zkr__progress_conclude(state, job, now_ms);
    zkr__writes_record(writes, zkr__place(writes->push, "jobs/%s/plan", job->id), job->serial,
                       ZKR_ABSENT, zkr__plan_encode(plan));
    if (planning->bad.count)
        zkr__writes_record(writes, zkr__place(writes->push, "jobs/%s/bad", job->id), job->serial,
                           ZKR_ABSENT, zkr__notes_encode(&planning->bad));
    return ZKR_OK;
}

static void *run_planner(void *context)
{
    struct zkr__entry *entry = context;
    zkr_push_worker *worker = entry->worker;
    zkr_push *push = worker->push;
    struct planning planning = {.entry = entry};
    zkr_guard guard;
    planning.rc =
        zkr__plan_make(push, entry->job, note_row, &planning, &planning.plan, &planning.counts);
    snprintf(planning.problem, sizeof planning.problem, "%s", zkr_last_error());
    int rc = planning.rc;
    if (rc != ZKR_ECANCELED && !(rc = zkr_latch_guard(worker->latch, entry->fence, &guard)))
        rc = zkr__jobs_edit(push, entry->job, &guard, ZKR__WORKER_TIMEOUT_MS, start_job, &planning);
    if (!rc && !planning.rc) {
        zkr__push_log(push, ZKR_LOG_INFO, "%s: started, with %lld to send in %zu shards", entry->id,
                      (long long)planning.counts.total, planning.plan.shard_count);
    } else if (rc != ZKR_ECANCELED) {
        zkr__push_log(push, ZKR_LOG_WARNING, "%s: %s", entry->id,
                      rc ? zkr_last_error() : planning.problem);
        pthread_mutex_lock(&worker->lock);
        entry->paused_until = zkr__now() + ZKR__TROUBLE_PAUSE;
        pthread_mutex_unlock(&worker->lock);
    }
    zkr__plan_free(&planning.plan);
    zkr__text_free(&planning.bad.packed);
    entry->planned = true;
    zkr__entry_touch(entry);
    return NULL;
}

static int begin_planning(struct zkr__entry *entry, int64_t fence)
{
    const struct zkr__entry *other;
    int planners = 0;
    TAILQ_FOREACH (other, &entry->worker->entries, sibling)
        planners += other->has_planner;
    if (entry->has_planner || planners == PLANNERS_MAX)
        return ZKR_OK;
    entry->fence = fence;
    entry->planned = false;
    int rc = zkr__thread_start(&entry->planner, run_planner, entry);
    entry->has_planner = !rc;
    return rc;
}

static int expire(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    (void)writes;
    if (zkr__progress_has_ended(state))
        return ZKR__UNCHANGED;
    zkr__progress_end(state, ZKR_PUSH_EXPIRED, zkr__worker_now_ms(context), NULL);
    return ZKR_OK;
}

/* The latest time that is due and has no run; 0 if there is none. Earlier ones stay missed. */
static int64_t due_run_ms(const struct zkr__job *job, const struct zkr__progress *state,
                          int64_t now_ms)
{
    int64_t due_ms = 0, at_ms = zkr__max(state->last_run_ms, job->start_ms - 1);
    for (at_ms = zkr__max(at_ms, now_ms - 8 * ZKR__DAY_MS);
         (at_ms = zkr__when_next(&job->daily, at_ms)) <= now_ms;)
        due_ms = at_ms;
    return due_ms;
}

static int make_run(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    struct zkr__entry *entry = context;
    int64_t due_ms = due_run_ms(entry->job, state, zkr__worker_now_ms(entry->worker));
    if (!due_ms || state->phase != ZKR_PUSH_SCHEDULED)
        return ZKR__UNCHANGED;
    struct zkr__job *run;
    int rc = zkr__job_read(writes->push, cJSON_Duplicate(entry->job->spec, true), &run);
    if (rc)
        return rc;
    zkr__job_become_run(run, due_ms);
    rc = zkr__jobs_add(writes, run, ZKR__WORKER_TIMEOUT_MS);
    zkr__job_free(run);
    state->last_run_ms = due_ms;
    /* An earlier daily job of this name has had that day's run. */
    return rc == ZKR_EEXISTS ? ZKR_OK : rc;
}

/* A marker stays if its job has changed: a resume edits the state, and a submit sets it anew. */
static int retire(struct zkr__entry *entry, const zkr_guard *guard)
{
    zkr_push *push = entry->worker->push;
    struct zkr__writes writes = {.push = push};
    if (entry->job)
        zkr__writes_add(&writes, ZKR_CHANGE_CHECK, zkr__place(push, "jobs/%s/state", entry->id),
                        entry->state.version);
    zkr__writes_add(&writes, ZKR_CHANGE_DELETE, zkr__place(push, "active/%s", entry->id),
                    entry->job ? ZKR_ANY_VERSION : 0);
    int rc = zkr__writes_commit(&writes, guard, ZKR__WORKER_TIMEOUT_MS);
    if (!rc && entry->job) {
        zkr__push_log(push, ZKR_LOG_INFO, "%s: %s", entry->id,
                      zkr_push_state_name(entry->state.phase));
        entry->worker->next_sweep =
            zkr__min(entry->worker->next_sweep, zkr__now() + entry->job->keep_ms * ZKR__MS);
    }
    return rc == ZKR_ECONFLICT || rc == ZKR_ENONODE ? ZKR_OK : rc;
}

static int tend(struct zkr__entry *entry, int64_t fence, const zkr_guard *guard)
{
    zkr_push_worker *worker = entry->worker;
    const struct zkr__job *job = entry->job;
    int64_t now_ms = zkr__worker_now_ms(worker);
    pthread_mutex_lock(&worker->lock);
    bool rests = zkr__now() < entry->paused_until;
    pthread_mutex_unlock(&worker->lock);
    if (entry->missing)
        return retire(entry, guard);
    if (!job || entry->state.phase == ZKR_PUSH_UNREADABLE)
        return ZKR_OK;
    if (zkr__progress_has_ended(&entry->state))
        return retire(entry, guard);
    if (job->expires_ms && now_ms >= job->expires_ms)
        return zkr__jobs_edit(worker->push, job, guard, ZKR__WORKER_TIMEOUT_MS, expire, worker);
    if (entry->state.phase != ZKR_PUSH_SCHEDULED || now_ms < job->start_ms || rests)
        return ZKR_OK;
    if (!job->repeats)
        return begin_planning(entry, fence);
    if (!due_run_ms(job, &entry->state, now_ms))
        return ZKR_OK;
    return zkr__jobs_edit(worker->push, job, guard, ZKR__WORKER_TIMEOUT_MS, make_run, entry);
}

int zkr__lead(zkr_push_worker *worker, int64_t fence)
{
    zkr_guard guard;
    struct zkr__entry *entry;
    char first_error[ZKR__PROBLEM_SIZE];
    int first = ZKR_OK, rc = zkr_latch_guard(worker->latch, fence, &guard);
    if (rc)
        return rc;
    /* One job's failure must not keep the others from their turn. */
    TAILQ_FOREACH (entry, &worker->entries, sibling) {
        rc = entry->gone || worker->stopping ? ZKR_OK : tend(entry, fence, &guard);
        if (rc == ZKR_EUNREACHABLE || rc == ZKR_ELOST)
            return rc;
        if (rc && !first) {
            first = rc;
            snprintf(first_error, sizeof first_error, "%s: %.400s", entry->id, zkr_last_error());
        }
    }
    rc = worker->swept_to[0] || zkr__now() >= worker->next_sweep ? zkr__sweep(worker, &guard)
                                                                 : ZKR_OK;
    return first ? zkr_fail(first, "%s", first_error) : rc;
}
