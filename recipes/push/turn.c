#include "recipes/push/turn.h"

#include <unistd.h>

#define SAVE_PERIOD ZKR__SECOND
#define CHECK_PERIOD (20 * ZKR__MS)
#define LINGER_MS 1000
#define POLL_MS 20
/* While there is more to listen to than the one multi handle that can be polled. */
#define SHORT_POLL_MS 2

static void stop(struct zkr__turn *turn, bool *how)
{
    if (!turn->fails)
        snprintf(turn->problem, sizeof turn->problem, "%s", zkr_last_error());
    *how = true;
}

void zkr__turn_fail(struct zkr__turn *turn)
{
    stop(turn, &turn->fails);
}

void zkr__turn_trouble(struct zkr__turn *turn)
{
    stop(turn, &turn->troubled);
}

static int lost(void)
{
    return zkr_fail(ZKR_ELOST, "the lock on a shard was lost; a worker will take it up again");
}

static void start_requests(struct zkr__turn *turn)
{
    zkr__messages_wake(turn);
    zkr__walk_on(turn);
    zkr__fetch_start(turn);
    for (size_t i = 0; i < turn->push->provider_count; i++)
        if (!TAILQ_EMPTY(&turn->ready[i]))
            zkr__send_start(turn, &turn->push->providers[i]);
}

static void await_replies(struct zkr__turn *turn)
{
    struct zkr__link *link, *busiest = NULL;
    int links = !TAILQ_EMPTY(&turn->unfetched);
    for (size_t i = 0; i <= turn->push->provider_count; i++)
        LIST_FOREACH (link, &turn->lane->channels[i].links, sibling) {
            links += link->busy > 0;
            if (link->busy && (!busiest || link->busy > busiest->busy))
                busiest = link;
        }
    int wait_ms = links > (busiest != NULL) ? SHORT_POLL_MS : POLL_MS;
    if (busiest)
        curl_multi_poll(busiest->multi, NULL, 0, wait_ms, NULL);
    else
        usleep((useconds_t)wait_ms * 1000);
}

/* Sets *busy to the number of requests that are still under way. */
static int exchange(struct zkr__turn *turn, bool *any_ended, int *busy)
{
    zkr_push *push = turn->push;
    for (size_t i = 0; i <= push->provider_count; i++) {
        struct zkr__channel *channel = &turn->lane->channels[i];
        if (channel->busy_count && !zkr_mutex_held(turn->mutex))
            return lost();
        zkr__channel_run(channel);
        for (struct zkr__transfer *transfer; (transfer = zkr__channel_next_ended(channel));) {
            *any_ended = true;
            if (i < push->provider_count)
                zkr__send_end(turn, &push->providers[i], transfer);
            else
                zkr__fetch_end(turn, transfer);
        }
        *busy += channel->busy_count;
    }
    zkr__messages_judge_doubted(turn);
    return ZKR_OK;
}

static bool has_no_work(struct zkr__turn *turn)
{
    if (turn->open_count != turn->resting_count)
        return false;
    /* Nothing is left that could show the provider's settings to be right. */
    if (turn->doubted_count && !turn->walking && !turn->fails) {
        snprintf(turn->last_refusal, sizeof turn->last_refusal,
                 "the provider called tokens invalid and accepted none, so they are not taken for "
                 "dead; check its environment and topic, app or project");
        zkr__messages_settle(turn, &turn->doubted, ZKR__END_FAILED);
    }
    return zkr__save_wake_ms(turn) > turn->now_ms + LINGER_MS;
}

static int run(struct zkr__turn *turn)
{
    int64_t began = zkr__now(), checked = 0;
    for (bool ending = false;;) {
        int64_t now = zkr__now();
        bool any_ended = false;
        int busy = 0;
        turn->now_ms = zkr__worker_now_ms(turn->worker);
        if (!zkr_mutex_held(turn->mutex))
            return lost();
        if (!ending && now - checked > CHECK_PERIOD) {
            ending = !zkr__lane_may_go_on(turn->entry, began);
            checked = now;
        }
        ending |= turn->fails || turn->troubled;
        if (!ending)
            start_requests(turn);
        int rc = exchange(turn, &any_ended, &busy);
        if (rc)
            return rc;
        if (!busy && (ending || has_no_work(turn)))
            return ZKR_OK;
        /* Replies that are about to come can share the checkpoint. */
        if ((zkr__send_awaits_save(turn) && (any_ended || !busy)) ||
            (turn->changed && now - turn->saved > SAVE_PERIOD))
            rc = zkr__save(turn, false);
        else if (!any_ended)
            await_replies(turn);
        if (rc)
            return rc;
    }
}

static void clean_up(struct zkr__turn *turn)
{
    zkr__fetch_abandon(turn);
    for (size_t i = 0; i <= turn->push->provider_count; i++)
        if (turn->lane->channels[i].busy_count)
            zkr__channel_close(&turn->lane->channels[i]);
    zkr__messages_free(turn);
    zkr__rows_close(&turn->rows);
    zkr__text_free(&turn->bytes);
    zkr__text_free(&turn->scratch);
    zkr__text_free(&turn->dead.packed);
    free(turn);
}

int zkr__turn_take(struct zkr__lane *lane, struct zkr__entry *entry, size_t shard, zkr_mutex *mutex)
{
    struct zkr__turn *turn = calloc(1, sizeof *turn);
    if (!turn)
        return zkr__no_memory();
    turn->lane = lane;
    turn->worker = lane->worker;
    turn->push = lane->worker->push;
    turn->entry = entry;
    turn->job = entry->job;
    turn->shard = shard;
    turn->mutex = mutex;
    turn->earliest_retry_ms = ZKR__NEVER;
    turn->now_ms = zkr__worker_now_ms(turn->worker);
    struct zkr__messages *queues[] = {&turn->open, &turn->unfetched, &turn->backing_off,
                                      &turn->doubted};
    for (size_t i = 0; i < ZKR__COUNT(queues); i++)
        TAILQ_INIT(queues[i]);
    for (size_t i = 0; i < ZKR__COUNT(turn->ready); i++)
        TAILQ_INIT(&turn->ready[i]);
    int rc = zkr_mutex_guard(mutex, &turn->guard);
    if (!rc && !(rc = zkr__save_load(turn)) && !(rc = zkr__walk_begin(turn)) && !(rc = run(turn)))
        rc = zkr__save(turn, true);
    if (!rc && (turn->fails || turn->troubled))
        rc = zkr_fail(ZKR_EFAILED, "%s", turn->problem);
    clean_up(turn);
    return rc;
}
