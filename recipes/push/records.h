/* A job's records, and their stored form. An encoder gives NULL without memory. */
#ifndef ZKR_RECIPES_PUSH_RECORDS_H
#define ZKR_RECIPES_PUSH_RECORDS_H

#include "recipes/push/plan.h"
#include "recipes/push/store.h"

#define ZKR__PROBLEM_SIZE 512
/* Rows that a checkpoint can name as still to be sent. */
#define ZKR__OPEN_MAX 1000

/* The one record that changes: operators, the leader and the workers all write it by version. */
struct zkr__progress {
    zkr_push_state phase;
    zkr_push_counts counts;
    int64_t started_ms; /* 0 until there is a plan */
    int64_t ended_ms, last_run_ms, troubled_since_ms;
    char problem[ZKR__PROBLEM_SIZE];
    size_t shard_count;
    int64_t *wake_ms; /* when each shard has work: 0 now, ZKR__NEVER once it is done */
    int32_t version;
};

/* Added to attempts each time that a token is called invalid, so that it is counted apart. */
#define ZKR__DOUBT 1000

struct zkr__retry {
    int64_t row, due_ms, attempts, not_before_ms;
};

/* Every row before position in the pass for due_ms is dealt with, but for those in retries. */
struct zkr__checkpoint {
    int64_t due_ms; /* ZKR__NEVER after the last pass */
    int64_t position;
    zkr_push_counts pending; /* not yet in the state */
    struct zkr__retry retries[ZKR__OPEN_MAX];
    size_t retry_count;
};

/* Rows in the order of their adding, each with a number: a bad row's fault, a dead one's check. */
struct zkr__notes {
    struct zkr__text packed;
    int64_t count, last_row;
};

struct zkr__note {
    int64_t row, detail;
};

void zkr__counts_add(zkr_push_counts *sum, const zkr_push_counts *more);

cJSON *zkr__job_encode(const struct zkr__job *job);
int zkr__job_decode(zkr_push *push, cJSON *record, struct zkr__job **out);

cJSON *zkr__progress_encode(const struct zkr__progress *state);
/* Free wake_ms whatever the result. */
int zkr__progress_decode(const cJSON *record, struct zkr__progress *out);

cJSON *zkr__plan_encode(const struct zkr__plan *plan);
/* Free the plan whatever the result. */
int zkr__plan_decode(const cJSON *record, struct zkr__plan *out);

/* Sorts the retries by row. */
cJSON *zkr__checkpoint_encode(struct zkr__checkpoint *checkpoint);
int zkr__checkpoint_decode(const cJSON *record, struct zkr__checkpoint *out);

void zkr__notes_add(struct zkr__notes *notes, int64_t row, int64_t detail);
cJSON *zkr__notes_encode(const struct zkr__notes *notes);
/* Sorted by row. The caller frees *out whatever the result. */
int zkr__notes_decode(const cJSON *record, struct zkr__note **out, size_t *count);
/* What is noted of a dead device, so that a source's later token is not taken for dead. */
int64_t zkr__token_check(const struct zkr__job *job, const char *token);

#endif
