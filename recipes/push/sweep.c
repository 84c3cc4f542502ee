/* The leader removes jobs that have been kept long enough, and submits that never ended. */
#include "recipes/push/worker.h"

#define SWEEP_PERIOD (600 * ZKR__SECOND)
/* A sweep is spread over rounds, so that the steward goes on hearing of pauses and new jobs. */
#define JOBS_PER_ROUND 25
#define UNFINISHED_LIFE_MS ZKR__HOUR_MS

/* The state goes last, with the job, so that a removal that is cut short is taken up again. */
static int remove_job(zkr_push *push, const zkr_guard *guard, const char *id, int32_t version)
{
    struct zkr__writes writes = {.push = push};
    struct zkr__place state = zkr__place(push, "jobs/%s/state", id);
    zkr_names names;
    int rc = zkr__store_list(push, zkr__place(push, "jobs/%s", id), ZKR__WORKER_TIMEOUT_MS, &names);
    bool has_state = false;
    for (size_t i = 0; i < names.count && !rc; i++) {
        if (strcmp(names.items[i], "state") == 0)
            has_state = true;
        else
            zkr__writes_add(&writes, ZKR_CHANGE_DELETE,
                            zkr__place(push, "jobs/%s/%s", id, names.items[i]), ZKR_ANY_VERSION);
        if (writes.count == ZKR__WRITES_MAX - 2)
            rc = zkr__writes_commit(&writes, guard, ZKR__WORKER_TIMEOUT_MS);
    }
    zkr_names_free(&names);
    if (has_state)
        zkr__writes_add(&writes, ZKR_CHANGE_DELETE, state, version);
    zkr__writes_add(&writes, ZKR_CHANGE_DELETE, zkr__place(push, "jobs/%s", id), ZKR_ANY_VERSION);
    return rc ? rc : zkr__writes_commit(&writes, guard, ZKR__WORKER_TIMEOUT_MS);
}

/* *when_ms is left alone if the job is to stay. */
static int find_removal_time(zkr_push *push, const char *id, int64_t *when_ms, int32_t *version)
{
    struct zkr__job *job;
    struct zkr__progress state = {0};
    int rc = zkr__jobs_load(push, id, ZKR__WORKER_TIMEOUT_MS, &job);
    if (!rc)
        rc = zkr__jobs_load_state(push, job, ZKR__WORKER_TIMEOUT_MS, &state);
    /* A failed job can be resumed until it expires. */
    if (!rc && zkr__progress_has_ended(&state))
        *when_ms = zkr__max(state.ended_ms + job->keep_ms,
                            state.phase == ZKR_PUSH_FAILED ? job->expires_ms : 0);
    *version = state.version;
    if (rc == ZKR_ENONODE && !job) {
        zkr_data data;
        rc = zkr_get(push->client, zkr__place(push, "jobs/%s", id).path, ZKR__WORKER_TIMEOUT_MS,
                     &data);
        if (!rc && !data.size)
            *when_ms = data.stat.created_ms + UNFINISHED_LIFE_MS;
        zkr_data_free(&data);
    }
    free(state.wake_ms);
    zkr__job_free(job);
    return rc;
}

int zkr__sweep(zkr_push_worker *worker, const zkr_guard *guard)
{
    zkr_push *push = worker->push;
    int64_t began = zkr__now(), now_ms = zkr__worker_now_ms(worker);
    if (!worker->swept_to[0])
        worker->next_sweep = began + SWEEP_PERIOD;
    zkr_names names;
    int rc = zkr__store_list(push, zkr__place(push, "jobs"), ZKR__WORKER_TIMEOUT_MS, &names);
    size_t i = 0;
    for (int looked = 0; i < names.count && !rc && looked < JOBS_PER_ROUND; i++) {
        const char *id = names.items[i];
        if (strcmp(id, worker->swept_to) <= 0 || !zkr__job_id_is_valid(id))
            continue;
        int64_t when_ms = ZKR__NEVER;
        int32_t version;
        rc = find_removal_time(push, id, &when_ms, &version);
        if (!rc && when_ms <= now_ms)
            rc = remove_job(push, guard, id, version);
        else if (when_ms - now_ms < SWEEP_PERIOD / ZKR__MS)
            worker->next_sweep = zkr__min(worker->next_sweep, began + (when_ms - now_ms) * ZKR__MS);
        rc = rc == ZKR_EUNREACHABLE || rc == ZKR_ELOST ? rc : ZKR_OK;
        snprintf(worker->swept_to, sizeof worker->swept_to, "%s", id);
        looked++;
    }
    if (rc)
        worker->next_sweep = 0;
    if (rc || i == names.count)
        worker->swept_to[0] = '\0';
    zkr_names_free(&names);
    return rc;
}
