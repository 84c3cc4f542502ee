#include "recipes/push/jobs.h"

#include <unistd.h>

static int no_such_job(const char *id)
{
    zkr_fail(ZKR_ENONODE, "there is no job \"%.100s\"; 'zkr-push status' lists them", id);
    return ZKR_ENONODE;
}

int zkr__jobs_load(zkr_push *push, const char *id, int64_t timeout_ms, struct zkr__job **out)
{
    cJSON *record;
    zkr_stat stat;
    *out = NULL;
    if (!zkr__job_id_is_valid(id))
        return no_such_job(id);
    int rc = zkr__store_read(push, zkr__place(push, "jobs/%s", id), ZKR__OWN_SERIAL, timeout_ms,
                             &record, &stat);
    if (!rc && !(rc = zkr__job_decode(push, record, out))) {
        snprintf((*out)->id, sizeof(*out)->id, "%s", id);
        (*out)->serial = stat.created_zxid;
    }
    cJSON_Delete(record);
    return rc == ZKR_ENONODE ? no_such_job(id) : rc;
}

int zkr__jobs_load_state(zkr_push *push, const struct zkr__job *job, int64_t timeout_ms,
                         struct zkr__progress *out)
{
    cJSON *record;
    zkr_stat stat;
    *out = (struct zkr__progress){0};
    int rc = zkr__store_read(push, zkr__place(push, "jobs/%s/state", job->id), ZKR__OWN_SERIAL,
                             timeout_ms, &record, &stat);
    if (!rc)
        rc = stat.created_zxid == job->serial ? zkr__progress_decode(record, out) : ZKR_ENONODE;
    out->version = stat.version;
    cJSON_Delete(record);
    return rc == ZKR_ENONODE ? no_such_job(job->id) : rc;
}

int zkr__jobs_load_plan(zkr_push *push, const struct zkr__job *job, int64_t timeout_ms,
                        struct zkr__plan *out)
{
    cJSON *record;
    *out = (struct zkr__plan){0};
    int rc = zkr__store_read(push, zkr__place(push, "jobs/%s/plan", job->id), job->serial,
                             timeout_ms, &record, NULL);
    if (!rc && (rc = zkr__plan_decode(record, out)))
        zkr__plan_free(out);
    cJSON_Delete(record);
    return rc;
}

int zkr__jobs_load_notes(zkr_push *push, const struct zkr__job *job, struct zkr__place place,
                         int64_t timeout_ms, struct zkr__note **out, size_t *count,
                         int32_t *version)
{
    cJSON *record;
    zkr_stat stat;
    *out = NULL;
    *count = 0;
    int rc = zkr__store_read(push, place, job->serial, timeout_ms, &record, &stat);
    *version = rc ? ZKR_ABSENT : stat.version;
    if (!rc)
        rc = zkr__notes_decode(record, out, count);
    cJSON_Delete(record);
    return rc == ZKR_ENONODE ? ZKR_OK : rc;
}

static int check_room(zkr_push *push, const char *folder, int limit, int64_t timeout_ms)
{
    zkr_data data;
    int rc = zkr_get(push->client, zkr__place(push, "%s", folder).path, timeout_ms, &data);
    int count = data.stat.children;
    zkr_data_free(&data);
    if (count >= limit)
        return zkr_fail(ZKR_ELIMIT,
                        "%s/%s holds %d jobs, which is the limit; cancel some, or give "
                        "jobs a shorter \"keep\"",
                        push->options.path, folder, count);
    return rc == ZKR_ENONODE ? ZKR_OK : rc;
}

int zkr__jobs_add(struct zkr__writes *writes, struct zkr__job *job, int64_t timeout_ms)
{
    zkr_push *push = writes->push;
    struct zkr__place place = zkr__place(push, "jobs/%s", job->id);
    struct zkr__writes empty = {.push = push};
    int rc = check_room(push, "jobs", ZKR__PUSH_JOBS_MAX, timeout_ms);
    if (rc || (rc = check_room(push, "active", ZKR__PUSH_ACTIVE_MAX, timeout_ms)))
        return rc;
    zkr__writes_add(&empty, ZKR_CHANGE_SET, place, ZKR_ABSENT);
    zkr__writes_add(&empty, ZKR_CHANGE_SET, zkr__place(push, "jobs/%s/state", job->id), ZKR_ABSENT);
    rc = zkr__writes_commit(&empty, NULL, timeout_ms);
    zkr_data data = {0};
    if (!rc || rc == ZKR_EEXISTS)
        rc = zkr_get(push->client, place.path, timeout_ms, &data);
    if (!rc && (data.size || data.stat.version))
        rc = zkr_fail(ZKR_EEXISTS, "%s is taken", place.path);
    job->serial = data.stat.created_zxid;
    zkr_data_free(&data);
    if (rc)
        return rc;
    zkr__writes_record(writes, place, job->serial, 0, zkr__job_encode(job));
    zkr__jobs_put_state(writes, job, &(struct zkr__progress){.phase = ZKR_PUSH_SCHEDULED});
    zkr__writes_add(writes, ZKR_CHANGE_SET, zkr__place(push, "active/%s", job->id),
                    ZKR_ANY_VERSION);
    return ZKR_OK;
}

void zkr__jobs_put_state(struct zkr__writes *writes, const struct zkr__job *job,
                         const struct zkr__progress *state)
{
    zkr__writes_record(writes, zkr__place(writes->push, "jobs/%s/state", job->id), job->serial,
                       state->version, zkr__progress_encode(state));
}

int zkr__jobs_edit(zkr_push *push, const struct zkr__job *job, const zkr_guard *guard,
                   int64_t timeout_ms, zkr__edit_fn *edit, void *context)
{
    for (int tries = 1;; tries++) {
        struct zkr__writes writes = {.push = push};
        struct zkr__progress state;
        int rc = zkr__jobs_load_state(push, job, timeout_ms, &state);
        if (!rc && !(rc = edit(context, &state, &writes))) {
            zkr__jobs_put_state(&writes, job, &state);
            rc = zkr__writes_commit(&writes, guard, timeout_ms);
        }
        zkr__writes_drop(&writes);
        free(state.wake_ms);
        if (!zkr__store_may_retry(rc, tries))
            return rc == ZKR__UNCHANGED ? ZKR_OK : rc;
    }
}

bool zkr__progress_has_ended(const struct zkr__progress *state)
{
    return state->phase >= ZKR_PUSH_FINISHED;
}

bool zkr__progress_has_work(const struct zkr__progress *state)
{
    for (size_t i = 0; i < state->shard_count; i++)
        if (state->wake_ms[i] != ZKR__NEVER)
            return true;
    return !state->started_ms;
}

void zkr__progress_end(struct zkr__progress *state, zkr_push_state phase, int64_t now_ms,
                       const char *problem)
{
    if (zkr__progress_has_ended(state))
        return;
    state->phase = phase;
    state->ended_ms = now_ms;
    state->troubled_since_ms = 0;
    if (problem)
        snprintf(state->problem, sizeof state->problem, "%s", problem);
}

void zkr__progress_conclude(struct zkr__progress *state, const struct zkr__job *job, int64_t now_ms)
{
    zkr_push_counts *counts = &state->counts;
    if (zkr__progress_has_ended(state) || zkr__progress_has_work(state))
        return;
    if (job->source) /* whose devices came and went */
        counts->total = counts->sent + counts->dead + counts->failed;
    char problem[ZKR__PROBLEM_SIZE];
    snprintf(problem, sizeof problem, "no notification was accepted: %.470s", state->problem);
    if (counts->failed && !counts->sent)
        zkr__progress_end(state, ZKR_PUSH_FAILED, now_ms, problem);
    else
        zkr__progress_end(state, ZKR_PUSH_FINISHED, now_ms, counts->failed ? NULL : "");
}

void zkr__progress_trouble(struct zkr__progress *state, const struct zkr__job *job, int64_t now_ms,
                           const char *problem)
{
    char host[65] = "";
    if (zkr__progress_has_ended(state))
        return;
    gethostname(host, sizeof host - 1);
    snprintf(state->problem, sizeof state->problem, "on %s: %.440s", host, problem);
    if (!state->troubled_since_ms)
        state->troubled_since_ms = now_ms;
    if (now_ms - state->troubled_since_ms >= job->patience_ms)
        zkr__progress_end(state, ZKR_PUSH_FAILED, now_ms, NULL);
}
