/* A shard's checkpoint, its dead rows and its part of the job's counts, in one guarded write. */
#include "recipes/push/turn.h"

#define FOLD_PERIOD ZKR__SECOND
/* Rows in back-off that the shards of a job may leave stored, and that one of them may. */
#define RESTING_PER_JOB 100000
#define RESTING_PER_SHARD (ZKR__LANE_WINDOW / 2)

static struct zkr__place place_of(const struct zkr__turn *turn, const char *kind)
{
    return zkr__place(turn->push, "jobs/%s/%s-%zu", turn->job->id, kind, turn->shard);
}

static int load_dead(struct zkr__turn *turn)
{
    struct zkr__note *notes;
    size_t count;
    int rc = zkr__jobs_load_notes(turn->push, turn->job, place_of(turn, "dead"),
                                  ZKR__WORKER_TIMEOUT_MS, &notes, &count, &turn->dead_version);
    for (size_t i = 0; i < count && !rc; i++)
        zkr__notes_add(&turn->dead, notes[i].row, notes[i].detail);
    free(notes);
    return rc;
}

static int load_checkpoint(struct zkr__turn *turn)
{
    cJSON *record;
    zkr_stat stat;
    int rc = zkr__store_read(turn->push, place_of(turn, "shard"), turn->job->serial,
                             ZKR__WORKER_TIMEOUT_MS, &record, &stat);
    turn->checkpoint.due_ms = turn->entry->plan.shards[turn->shard].first_due_ms;
    turn->checkpoint_version = rc ? ZKR_ABSENT : stat.version;
    if (!rc)
        rc = zkr__checkpoint_decode(record, &turn->checkpoint);
    cJSON_Delete(record);
    turn->counted = turn->checkpoint.pending;
    /* An emptied checkpoint is not a missing one. */
    return rc == ZKR_ENONODE && !stat.created_zxid ? ZKR_OK : rc;
}

int zkr__save_load(struct zkr__turn *turn)
{
    struct zkr__progress state;
    int rc = zkr__jobs_load_state(turn->push, turn->job, ZKR__WORKER_TIMEOUT_MS, &state);
    if (!rc && (state.phase != ZKR_PUSH_RUNNING || turn->shard >= state.shard_count ||
                state.wake_ms[turn->shard] > turn->now_ms))
        rc = ZKR_EBUSY;
    free(state.wake_ms);
    turn->saved = turn->folded = zkr__now();
    return rc || (rc = load_checkpoint(turn)) ? rc : load_dead(turn);
}

int64_t zkr__save_wake_ms(const struct zkr__turn *turn)
{
    /* A shard with many rows in back-off is kept, or taken first. So an outage stops the job
     * from opening ever more of them, and bounds what is stored. */
    int64_t limit =
        zkr__min(RESTING_PER_JOB / (int64_t)turn->entry->plan.shard_count, RESTING_PER_SHARD);
    if ((int64_t)turn->open_count > limit || turn->doubted_count)
        return 0;
    return zkr__min(turn->checkpoint.due_ms, turn->earliest_retry_ms);
}

struct saving {
    struct zkr__turn *turn;
    bool is_last, folds;
    int64_t wake_ms;
    int tries;
};

/* After a write that went unanswered. Only the lock's holder changes a checkpoint. */
static int check_applied(const struct saving *saving)
{
    const struct zkr__turn *turn = saving->turn;
    zkr_data data;
    int rc = zkr_get(turn->push->client, place_of(turn, "shard").path,
                     zkr_mutex_time_left_ms(turn->mutex) + 1, &data);
    bool applied = !rc && data.stat.version == zkr__version_after(turn->checkpoint_version);
    zkr_data_free(&data);
    return applied ? ZKR__UNCHANGED : rc == ZKR_ENONODE ? ZKR_OK : rc;
}

static int add_writes(struct saving *saving, struct zkr__writes *writes)
{
    struct zkr__turn *turn = saving->turn;
    int rc = saving->tries++ ? check_applied(saving) : ZKR_OK;
    if (rc)
        return rc;
    zkr_push_counts pending = turn->checkpoint.pending;
    if (saving->folds)
        turn->checkpoint.pending = (zkr_push_counts){0};
    if (saving->wake_ms != ZKR__NEVER)
        zkr__writes_record(writes, place_of(turn, "shard"), turn->job->serial,
                           turn->checkpoint_version, zkr__checkpoint_encode(&turn->checkpoint));
    else if (turn->checkpoint_version != ZKR_ABSENT)
        zkr__writes_add(writes, ZKR_CHANGE_DELETE, place_of(turn, "shard"),
                        turn->checkpoint_version);
    turn->checkpoint.pending = pending;
    if (turn->dead_changed)
        zkr__writes_record(writes, place_of(turn, "dead"), turn->job->serial, turn->dead_version,
                           zkr__notes_encode(&turn->dead));
    return ZKR_OK;
}

static int fold(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    struct saving *saving = context;
    struct zkr__turn *turn = saving->turn;
    const zkr_push_counts *pending = &turn->checkpoint.pending;
    if (turn->shard >= state->shard_count || state->wake_ms[turn->shard] == ZKR__NEVER)
        return ZKR__UNCHANGED;
    int rc = add_writes(saving, writes);
    if (rc)
        return rc;
    zkr__counts_add(&state->counts, pending);
    state->wake_ms[turn->shard] = saving->wake_ms;
    if (turn->last_refusal[0] && !zkr__progress_has_ended(state))
        memcpy(state->problem, turn->last_refusal, sizeof state->problem);
    if (turn->fails)
        zkr__progress_end(state, ZKR_PUSH_FAILED, turn->now_ms, turn->problem);
    if (pending->sent || pending->dead || (saving->is_last && !turn->troubled))
        state->troubled_since_ms = 0;
    if (turn->troubled)
        zkr__progress_trouble(state, turn->job, turn->now_ms, turn->problem);
    zkr__progress_conclude(state, turn->job, turn->now_ms);
    return ZKR_OK;
}

static int write_once(struct saving *saving, int64_t timeout_ms)
{
    struct zkr__turn *turn = saving->turn;
    if (saving->folds)
        return zkr__jobs_edit(turn->push, turn->job, &turn->guard, timeout_ms, fold, saving);
    struct zkr__writes writes = {.push = turn->push};
    int rc = add_writes(saving, &writes);
    if (rc)
        return rc == ZKR__UNCHANGED ? ZKR_OK : rc;
    return zkr__writes_commit(&writes, &turn->guard, timeout_ms);
}

static void note_saved(const struct saving *saving)
{
    struct zkr__turn *turn = saving->turn;
    const zkr_push_counts *now = &turn->checkpoint.pending, *was = &turn->counted;
    zkr_push_counts more = {.sent = now->sent - was->sent,
                            .dead = now->dead - was->dead,
                            .failed = now->failed - was->failed,
                            .retries = now->retries - was->retries};
    pthread_mutex_lock(&turn->worker->lock);
    zkr__counts_add(&turn->worker->counts, &more);
    pthread_mutex_unlock(&turn->worker->lock);
    turn->checkpoint_version = zkr__version_after(turn->checkpoint_version);
    if (turn->dead_changed)
        turn->dead_version = zkr__version_after(turn->dead_version);
    turn->changed = !saving->folds; /* the state has yet to hear */
    turn->dead_changed = false;
    turn->unsaved_count = 0;
    turn->saved = zkr__now();
    if (saving->folds) {
        turn->checkpoint.pending = (zkr_push_counts){0};
        turn->last_refusal[0] = '\0';
        turn->folded = turn->saved;
    }
    turn->counted = turn->checkpoint.pending;
}

int zkr__save(struct zkr__turn *turn, bool is_last)
{
    struct saving saving = {turn, is_last, is_last || zkr__now() - turn->folded > FOLD_PERIOD, 0,
                            0};
    if (is_last && turn->open_count == turn->resting_count)
        saving.wake_ms = zkr__save_wake_ms(turn);
    const struct zkr__message *message;
    turn->checkpoint.retry_count = 0;
    TAILQ_FOREACH (message, &turn->open, open)
        turn->checkpoint.retries[turn->checkpoint.retry_count++] = message->retry;
    /* Giving up while the lock is held would repeat notifications for no reason. */
    for (int conflicts = 0;;) {
        int64_t left_ms = zkr_mutex_time_left_ms(turn->mutex);
        if (!left_ms)
            return zkr_fail(ZKR_ELOST, "the lock on a shard was lost before its checkpoint was "
                                       "stored; a worker will take it up again");
        int rc = write_once(&saving, left_ms);
        if (!rc)
            note_saved(&saving);
        if (rc != ZKR_EUNKNOWN && rc != ZKR_EUNREACHABLE && !zkr__store_may_retry(rc, ++conflicts))
            return rc;
    }
}
