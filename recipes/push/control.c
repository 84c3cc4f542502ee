/* Submitting, pausing, resuming and cancelling. */
#include "recipes/push/jobs.h"
#include "recipes/push/request.h"

#define ROWS_TO_CHECK 1000

static int stop_early(void *context, const zkr_push_device *device,
                      const struct zkr__choice *choice)
{
    (void)device, (void)choice;
    return ++*(int *)context < ROWS_TO_CHECK ? ZKR_OK : ZKR_ECANCELED;
}

static int check_audience(zkr_push *push, const struct zkr__job *job, int64_t now_ms)
{
    struct zkr__plan plan;
    zkr_push_counts counts;
    int rows = 0, rc = zkr__plan_make(push, job, stop_early, &rows, &plan, &counts);
    zkr__plan_free(&plan);
    bool may_come_later = rc == ZKR_ENONODE && (job->repeats || job->start_ms > now_ms);
    return rc == ZKR_ECANCELED || may_come_later ? ZKR_OK : rc;
}

/* ZKR_ENONODE if the name is free. */
static int find_twin(zkr_push *push, const struct zkr__job *job, int64_t timeout_ms)
{
    struct zkr__job *stored;
    int rc = zkr__jobs_load(push, job->id, timeout_ms, &stored);
    if (!rc && !cJSON_Compare(stored->spec, job->spec, false))
        rc = zkr_fail(ZKR_EEXISTS, "a different job has the name \"%s\"; give this one another",
                      job->name);
    zkr__job_free(stored);
    return rc;
}

static int store(zkr_push *push, struct zkr__job *job, int64_t timeout_ms)
{
    int64_t now_ms;
    int rc = zkr__store_now(push, timeout_ms, &now_ms);
    if (rc || (rc = zkr__job_set_times(job, now_ms)) || (rc = check_audience(push, job, now_ms)) ||
        (rc = zkr__request_check_job(push, job)))
        return rc;
    for (int tries = 1;; tries++) {
        struct zkr__writes writes = {.push = push};
        if (!(rc = zkr__jobs_add(&writes, job, timeout_ms)))
            rc = zkr__writes_commit(&writes, NULL, timeout_ms);
        if (!zkr__store_may_retry(rc, tries))
            return rc;
        if ((rc = find_twin(push, job, timeout_ms)) != ZKR_ENONODE)
            return rc;
    }
}

int zkr_push_submit(zkr_push *push, const char *text, int64_t timeout_ms, char id[ZKR_PUSH_ID_SIZE])
{
    if (!push || !push->client || !text || !id)
        return zkr__null_argument(__func__);
    struct zkr__job *job;
    id[0] = '\0';
    int rc = zkr__job_parse(push, text, &job);
    if (rc)
        return rc;
    if (!(rc = zkr__store_check_key(push, timeout_ms)) &&
        (rc = find_twin(push, job, timeout_ms)) == ZKR_ENONODE)
        rc = store(push, job, timeout_ms);
    if (!rc)
        memcpy(id, job->id, sizeof job->id);
    zkr__job_free(job);
    return rc;
}

struct order {
    zkr_push_state wanted;
    const struct zkr__job *job;
    int64_t now_ms;
};

static int obey(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    const struct order *order = context;
    const struct zkr__job *job = order->job;
    bool resumes = order->wanted == ZKR_PUSH_RUNNING;
    if (state->phase == order->wanted || (resumes && state->phase == ZKR_PUSH_SCHEDULED))
        return ZKR__UNCHANGED;
    bool can_go_on = state->phase == ZKR_PUSH_FAILED && zkr__progress_has_work(state) &&
                     order->now_ms < job->expires_ms && order->wanted != ZKR_PUSH_PAUSED;
    if (zkr__progress_has_ended(state) && !can_go_on)
        return zkr_fail(ZKR_ESTATE,
                        "%s is over (%s); to send it again, submit it under another "
                        "name",
                        job->id, zkr_push_state_name(state->phase));
    state->phase = resumes && !state->started_ms ? ZKR_PUSH_SCHEDULED : order->wanted;
    state->ended_ms = order->wanted == ZKR_PUSH_CANCELLED ? order->now_ms : 0;
    state->troubled_since_ms = 0;
    if (resumes) {
        state->problem[0] = '\0';
        zkr__writes_add(writes, ZKR_CHANGE_SET, zkr__place(writes->push, "active/%s", job->id),
                        ZKR_ANY_VERSION);
    }
    return ZKR_OK;
}

static int give_order(zkr_push *push, const char *id, zkr_push_state wanted, int64_t timeout_ms);

/* The leader makes a run in one commit with its daily job's state, so none can come after this. */
static int order_runs(zkr_push *push, const char *id, zkr_push_state wanted, int64_t timeout_ms)
{
    zkr_names names;
    int rc = zkr__store_list(push, zkr__place(push, "jobs"), timeout_ms, &names);
    for (size_t i = 0; i < names.count && !rc; i++) {
        if (strncmp(names.items[i], id, strlen(id)) == 0 && names.items[i][strlen(id)] == '@')
            rc = give_order(push, names.items[i], wanted, timeout_ms);
        rc = rc == ZKR_ESTATE || rc == ZKR_ENONODE || rc == ZKR_EFORMAT ? ZKR_OK : rc;
    }
    zkr_names_free(&names);
    return rc;
}

static int give_order(zkr_push *push, const char *id, zkr_push_state wanted, int64_t timeout_ms)
{
    if (!push || !push->client || !id)
        return zkr__null_argument("zkr_push_pause, _resume or _cancel");
    struct zkr__job *job;
    int rc = zkr__jobs_load(push, id, timeout_ms, &job);
    struct order order = {wanted, job, 0};
    if (!rc && !(rc = zkr__store_now(push, timeout_ms, &order.now_ms)) &&
        !(rc = zkr__jobs_edit(push, job, NULL, timeout_ms, obey, &order)) && job->repeats)
        rc = order_runs(push, id, wanted, timeout_ms);
    zkr__job_free(job);
    return rc;
}

int zkr_push_pause(zkr_push *push, const char *id, int64_t timeout_ms)
{
    return give_order(push, id, ZKR_PUSH_PAUSED, timeout_ms);
}

int zkr_push_resume(zkr_push *push, const char *id, int64_t timeout_ms)
{
    return give_order(push, id, ZKR_PUSH_RUNNING, timeout_ms);
}

int zkr_push_cancel(zkr_push *push, const char *id, int64_t timeout_ms)
{
    return give_order(push, id, ZKR_PUSH_CANCELLED, timeout_ms);
}
