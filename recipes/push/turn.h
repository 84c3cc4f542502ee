/*
 * One lane's time with one shard, under its lock.
 *
 * A message is open from when its row is read until it is settled, and every checkpoint names all
 * that are open. So whoever takes over misses nobody, and repeats only those that were in flight or
 * settled since the checkpoint. No request starts that would take those past ZKR__LANE_WINDOW.
 */
#ifndef ZKR_RECIPES_PUSH_TURN_H
#define ZKR_RECIPES_PUSH_TURN_H

#include "recipes/push/worker.h"

#include <zkr/mutex.h>

#define ZKR__RESTING_MAX (ZKR__OPEN_MAX - ZKR__LANE_WINDOW)

struct zkr__message {
    TAILQ_ENTRY(zkr__message) open, queued;
    struct zkr__messages *queue;
    struct zkr__retry retry;
    struct zkr__provider *provider;
    zkr_push_message names;
    const char *payload; /* NULL until it is fetched */
    char *fetched;
    const char *url, *cache_key;
    char strings[];
};

struct zkr__permits {
    int64_t count, from_ms, until_ms;
};

struct zkr__turn {
    struct zkr__lane *lane;
    zkr_push_worker *worker;
    zkr_push *push;
    struct zkr__entry *entry;
    const struct zkr__job *job;
    size_t shard;
    zkr_mutex *mutex;
    zkr_guard guard;
    int64_t now_ms;

    /* The walk over the shard's rows. */
    struct zkr__text bytes, scratch;
    struct zkr__rows rows;
    size_t at;
    bool walking;
    int64_t next_due_ms;

    /* Each open message is in one of these queues, or in that of a transfer. */
    struct zkr__messages open, unfetched, ready[ZKR__PUSH_NAMES_MAX], backing_off, doubted;
    size_t open_count, resting_count, doubted_count; /* resting: backing off or doubted */
    size_t flying_count, unsaved_count;
    int64_t earliest_retry_ms;
    struct zkr__permits permits;

    struct zkr__checkpoint checkpoint;
    struct zkr__notes dead;
    int32_t checkpoint_version, dead_version;
    bool changed, dead_changed;
    int64_t saved, folded;   /* when */
    zkr_push_counts counted; /* the part of the checkpoint's that the worker's counts have */

    /* Why it must stop. A failure ends the job; after trouble another worker may do better. */
    bool fails, troubled;
    char problem[ZKR__PROBLEM_SIZE];
    char last_refusal[ZKR__PROBLEM_SIZE];
};

/* turn.c. ZKR_EBUSY if the shard turned out to have no work. */
int zkr__turn_take(struct zkr__lane *lane, struct zkr__entry *entry, size_t shard,
                   zkr_mutex *mutex);
/* Each takes its cause from zkr_last_error(). */
void zkr__turn_fail(struct zkr__turn *turn);
void zkr__turn_trouble(struct zkr__turn *turn);

/* walk.c */
int zkr__walk_begin(struct zkr__turn *turn);
/* Opens messages for rows that are due, while there is room. */
void zkr__walk_on(struct zkr__turn *turn);

/* save.c */
int zkr__save_load(struct zkr__turn *turn);
/* Stores the checkpoint. With is_last, or once a second, it brings the job's state up to date. */
int zkr__save(struct zkr__turn *turn, bool is_last);
/* When the shard next has work, supposing that nothing is ready or in flight. */
int64_t zkr__save_wake_ms(const struct zkr__turn *turn);

/* message.c */
enum zkr__end { ZKR__END_SENT, ZKR__END_DEAD, ZKR__END_FAILED, ZKR__END_SKIPPED };

void zkr__message_open(struct zkr__turn *turn, const zkr_push_device *device,
                       struct zkr__provider *provider, const struct zkr__retry *retry);
void zkr__message_move(struct zkr__turn *turn, struct zkr__message *message,
                       struct zkr__messages *queue);
/* To where it waits for its payload or its request. */
void zkr__message_queue(struct zkr__turn *turn, struct zkr__message *message);
/* After a failed attempt, whose cause is in last_refusal. The last attempt settles it. */
void zkr__message_retry(struct zkr__turn *turn, struct zkr__message *message, int64_t least_ms);
void zkr__message_settle(struct zkr__turn *turn, struct zkr__message *message, enum zkr__end end);
void zkr__messages_settle(struct zkr__turn *turn, struct zkr__messages *queue, enum zkr__end end);
/* Takes them for dead once their provider has accepted another, and fails the job on too many. */
void zkr__messages_judge_doubted(struct zkr__turn *turn);
void zkr__messages_wake(struct zkr__turn *turn);
void zkr__messages_free(struct zkr__turn *turn);

/* fetch.c */
void zkr__fetch_start(struct zkr__turn *turn);
void zkr__fetch_end(struct zkr__turn *turn, struct zkr__transfer *transfer);
/* Lets other lanes have the fetches that are under way. */
void zkr__fetch_abandon(struct zkr__turn *turn);

/* send.c */
void zkr__send_start(struct zkr__turn *turn, struct zkr__provider *provider);
/* Whether the window is full, and a checkpoint would free at least half of it. */
bool zkr__send_awaits_save(const struct zkr__turn *turn);
void zkr__send_end(struct zkr__turn *turn, struct zkr__provider *provider,
                   struct zkr__transfer *transfer);

/* rate.c. How many messages the job's rate allows now; take those that go from permits.count. */
size_t zkr__rate_allowance(struct zkr__turn *turn);

#endif
