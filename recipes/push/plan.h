/* An audience cut into shards. One walk over it makes the plan, before anything is sent. */
#ifndef ZKR_RECIPES_PUSH_PLAN_H
#define ZKR_RECIPES_PUSH_PLAN_H

#include "recipes/push/audience.h"
#include "recipes/push/choose.h"

#define ZKR__SHARDS_MAX 4096
#define ZKR__SHARD_BYTES (INT64_C(2) << 20)

/* Stretches in which the job sends to nobody get none. */
struct zkr__shard {
    struct zkr__span span;
    int64_t line; /* of its first byte */
    int64_t total, bad, first_due_ms;
    int64_t digest[ZKR__DIGEST_PARTS];
};

struct zkr__plan {
    struct zkr__layout layout;
    int64_t size, total;
    struct zkr__shard *shards;
    size_t shard_count;
};

/* Hears of each row. Any result but ZKR_OK ends the walk with it. */
typedef int zkr__visit_fn(void *context, const zkr_push_device *device,
                          const struct zkr__choice *choice);

/* Free the plan whatever the result. */
int zkr__plan_make(zkr_push *push, const struct zkr__job *job, zkr__visit_fn *visit, void *context,
                   struct zkr__plan *plan, zkr_push_counts *counts);
void zkr__plan_free(struct zkr__plan *plan);

/* The bytes of a shard, exactly as they were planned; else ZKR_ECONFLICT. */
int zkr__plan_load_shard(zkr_push *push, const struct zkr__job *job, const struct zkr__plan *plan,
                         size_t index, struct zkr__text *out);

#endif
