/* Reading a shard's rows into messages: one pass, or by send_at one for each minute that is due. */
#include "recipes/push/turn.h"

static void rewind_rows(struct zkr__turn *turn)
{
    struct zkr__plan *plan = &turn->entry->plan;
    zkr__rows_close(&turn->rows);
    zkr__rows_open(&turn->rows, &plan->layout, plan->shards[turn->shard].line);
    turn->at = 0;
}

/* Opens what the checkpoint left open, and checks that this host reads rows as the leader did. */
static int survey(struct zkr__turn *turn)
{
    const struct zkr__checkpoint *checkpoint = &turn->checkpoint;
    int64_t bad = 0, planned = turn->entry->plan.shards[turn->shard].bad;
    size_t next = 0;
    int rc;
    rewind_rows(turn);
    while (!(rc = zkr__rows_next(&turn->rows, &turn->bytes, &turn->at)) && turn->rows.ready) {
        const zkr_push_device *device = &turn->rows.device;
        struct zkr__choice choice = zkr__choose(turn->push, turn->job, &turn->rows);
        /* A source's rows can change, so there only the faults that depend on this host count. */
        bad += choice.fate == ZKR__BAD &&
               (!turn->job->source || choice.fault == ZKR__FAULT_PROVIDER ||
                choice.fault == ZKR__FAULT_ZONE || choice.fault == ZKR__FAULT_PAYLOAD_URL);
        /* A source's device may have gone, or no longer be chosen. */
        for (; next < checkpoint->retry_count && checkpoint->retries[next].row <= device->row;
             next++)
            if (checkpoint->retries[next].row == device->row && choice.fate == ZKR__SEND)
                zkr__message_open(turn, device, choice.provider, &checkpoint->retries[next]);
    }
    if (!rc && (turn->job->source ? bad > planned : bad != planned))
        return zkr_fail(ZKR_ECONFIG,
                        "this worker can use other rows than the leader could; give all "
                        "workers the same providers, payload_urls and time zones");
    return rc;
}

static int report(void *context, struct zkr__progress *state, struct zkr__writes *writes)
{
    struct zkr__turn *turn = context;
    (void)writes;
    if (turn->fails)
        zkr__progress_end(state, ZKR_PUSH_FAILED, turn->now_ms, turn->problem);
    zkr__progress_trouble(state, turn->job, turn->now_ms, turn->problem);
    return ZKR_OK;
}

int zkr__walk_begin(struct zkr__turn *turn)
{
    int rc = zkr__job_check_host(turn->push, turn->job);
    if (!rc)
        rc = zkr__plan_load_shard(turn->push, turn->job, &turn->entry->plan, turn->shard,
                                  &turn->bytes);
    if (!rc && !(rc = survey(turn)) && !turn->troubled)
        return ZKR_OK;
    if (rc == ZKR_ECONFLICT)
        zkr__turn_fail(turn);
    else if (rc)
        zkr__turn_trouble(turn);
    /* The checkpoint stays as it is, since not all that it names may be open. */
    rc = zkr__jobs_edit(turn->push, turn->job, &turn->guard, ZKR__WORKER_TIMEOUT_MS, report, turn);
    return rc ? rc : zkr_fail(ZKR_EFAILED, "%s", turn->problem);
}

static void take_row(struct zkr__turn *turn)
{
    struct zkr__checkpoint *checkpoint = &turn->checkpoint;
    const zkr_push_device *device = &turn->rows.device;
    struct zkr__choice choice = zkr__choose(turn->push, turn->job, &turn->rows);
    if (choice.fate != ZKR__SEND)
        return;
    int64_t due_ms = zkr__choice_next(turn->job, &choice, checkpoint->due_ms - 1);
    bool is_due = due_ms == checkpoint->due_ms;
    turn->next_due_ms =
        zkr__min(turn->next_due_ms, is_due ? zkr__choice_next(turn->job, &choice, due_ms) : due_ms);
    if (!is_due || device->row < checkpoint->position)
        return;
    if (zkr__predicate_passes(turn->push, turn->job, device)) {
        zkr__message_open(turn, device, choice.provider,
                          &(struct zkr__retry){.row = device->row, .due_ms = due_ms});
    } else {
        checkpoint->pending.total--;
        checkpoint->pending.filtered++;
    }
    if (!turn->troubled)
        checkpoint->position = device->row + 1;
    turn->changed = true;
}

static bool has_room(const struct zkr__turn *turn)
{
    return turn->open_count - turn->resting_count < ZKR__LANE_WINDOW &&
           turn->resting_count < ZKR__RESTING_MAX && !turn->troubled;
}

void zkr__walk_on(struct zkr__turn *turn)
{
    struct zkr__checkpoint *checkpoint = &turn->checkpoint;
    if (!turn->walking && checkpoint->due_ms <= turn->now_ms) {
        rewind_rows(turn);
        turn->walking = true;
        turn->next_due_ms = ZKR__NEVER;
    }
    /* A slow predicate must not keep the lane from its replies. */
    int64_t until = zkr__now() + 50 * ZKR__MS;
    while (turn->walking && has_room(turn) && (!turn->job->predicate || zkr__now() < until)) {
        if (zkr__rows_next(&turn->rows, &turn->bytes, &turn->at)) {
            zkr__turn_trouble(turn);
        } else if (turn->rows.ready) {
            take_row(turn);
        } else {
            turn->walking = false;
            turn->changed = true;
            checkpoint->due_ms = turn->next_due_ms;
            checkpoint->position = 0;
        }
    }
}
