#include "recipes/push/plan.h"

/* A source's shard can gain rows after the plan was made. */
#define LOADED_MAX (4 * (size_t)ZKR__SHARD_BYTES)

struct planner {
    zkr_push *push;
    const struct zkr__job *job;
    zkr__visit_fn *visit;
    void *context;
    struct zkr__plan *plan;
    zkr_push_counts *counts;
    struct zkr__rows rows;
    struct zkr__shard shard;
    struct zkr__text bytes; /* of that shard */
    int64_t last_key;
    uint64_t fields_seen;
    int64_t first_bad_row;
    enum zkr__fault first_fault;
};

static int cut(struct planner *planner)
{
    struct zkr__plan *plan = planner->plan;
    struct zkr__shard *shard = &planner->shard;
    if (plan->layout.syntax == ZKR__KEYED)
        shard->span.last = planner->last_key;
    else
        shard->span.last = shard->span.first + (int64_t)planner->bytes.size - 1;
    if (shard->total) {
        if (plan->shard_count == ZKR__SHARDS_MAX)
            return zkr_fail(ZKR_ELIMIT,
                            "it needs more than %d shards, of up to %lld rows or 2 MiB "
                            "each; raise shard_rows or split the job",
                            ZKR__SHARDS_MAX, (long long)planner->job->shard_rows);
        if (planner->bytes.failed ||
            !zkr__digest(planner->bytes.bytes, planner->bytes.size, shard->digest))
            return zkr__no_memory();
        plan->shards[plan->shard_count++] = *shard;
    }
    *shard = (struct zkr__shard){
        .span.first = shard->span.last + 1, .line = planner->rows.line, .first_due_ms = ZKR__NEVER};
    planner->bytes.size = 0;
    return ZKR_OK;
}

static int check_fields(const struct planner *planner)
{
    const struct zkr__job *job = planner->job;
    for (size_t i = 0; i < job->need_count; i++) {
        if (planner->fields_seen >> i & 1)
            continue;
        if (!job->payload && !job->payload_url && strcmp(job->needs[i], "payload_url") == 0)
            return zkr_fail(ZKR_EFORMAT, "it has no payload_url column, so the job needs one of "
                                         "payload, template and payload_url");
        return zkr_fail(ZKR_EFORMAT, "the job uses the field \"%s\", and there is no such column",
                        job->needs[i]);
    }
    return ZKR_OK;
}

static int note_fields(struct planner *planner, const zkr_push_device *device)
{
    const struct zkr__job *job = planner->job;
    for (size_t i = 0; i < job->need_count; i++)
        for (size_t k = 0; k < device->count && !(planner->fields_seen >> i & 1); k++)
            if (strcmp(device->names[k], job->needs[i]) == 0)
                planner->fields_seen |= UINT64_C(1) << i;
    return planner->plan->layout.syntax == ZKR__CSV && device->count ? check_fields(planner)
                                                                     : ZKR_OK;
}

static int take_row(struct planner *planner)
{
    const zkr_push_device *device = &planner->rows.device;
    zkr_push_counts *counts = planner->counts;
    struct zkr__shard *shard = &planner->shard;
    int rc = note_fields(planner, device);
    if (rc)
        return rc;
    struct zkr__choice choice = zkr__choose(planner->push, planner->job, &planner->rows);
    planner->last_key = device->row;
    counts->rows++;
    counts->filtered += choice.fate == ZKR__FILTERED;
    counts->skipped += choice.fate == ZKR__SKIPPED;
    if (choice.fate == ZKR__BAD) {
        shard->bad++;
        if (!counts->bad++) {
            planner->first_bad_row = device->row;
            planner->first_fault = choice.fault;
        }
    }
    if (choice.fate == ZKR__SEND) {
        shard->first_due_ms = zkr__min(shard->first_due_ms, choice.first_due_ms);
        for (int64_t due_ms = choice.first_due_ms; due_ms != ZKR__NEVER;
             due_ms = zkr__choice_next(planner->job, &choice, due_ms)) {
            shard->total++;
            counts->total++;
        }
    }
    return planner->visit(planner->context, device, &choice);
}

static int take_bytes(void *context, const char *bytes, size_t size)
{
    struct planner *planner = context;
    int rc = ZKR_OK;
    for (const char *end = bytes + size; bytes < end && !rc;) {
        bool full = planner->shard.total >= planner->job->shard_rows ||
                    planner->bytes.size >= ZKR__SHARD_BYTES;
        bool splits_crlf = planner->rows.after_cr && *bytes == '\n';
        if (full && !splits_crlf && zkr__rows_between(&planner->rows) && (rc = cut(planner)))
            break;
        const char *start = bytes;
        rc = zkr__rows_feed(&planner->rows, &bytes, end);
        zkr__text_add(&planner->bytes, start, (size_t)(bytes - start));
        if (!rc && planner->rows.ready)
            rc = take_row(planner);
    }
    return !rc && planner->bytes.failed ? zkr__no_memory() : rc;
}

static int finish(struct planner *planner)
{
    const zkr_push_counts *counts = planner->counts;
    int rc = zkr__rows_finish(&planner->rows);
    if (!rc && planner->rows.ready)
        rc = take_row(planner);
    if (rc || (rc = cut(planner)))
        return rc;
    planner->plan->total = counts->total;
    if (counts->bad && counts->bad == counts->rows)
        return zkr_fail(ZKR_EFORMAT, "all %lld rows are bad; line %lld: %s", (long long)counts->bad,
                        (long long)planner->first_bad_row, zkr__fault_text(planner->first_fault));
    return counts->rows ? check_fields(planner) : ZKR_OK;
}

int zkr__plan_make(zkr_push *push, const struct zkr__job *job, zkr__visit_fn *visit, void *context,
                   struct zkr__plan *plan, zkr_push_counts *counts)
{
    *counts = (zkr_push_counts){0};
    *plan = (struct zkr__plan){.layout.syntax = job->source ? ZKR__KEYED : ZKR__UNKNOWN,
                               .shards = calloc(ZKR__SHARDS_MAX, sizeof *plan->shards)};
    struct planner planner = {.push = push,
                              .job = job,
                              .visit = visit,
                              .context = context,
                              .plan = plan,
                              .counts = counts,
                              .shard = {.line = 1, .first_due_ms = ZKR__NEVER}};
    int rc = plan->shards ? zkr__job_check_host(push, job) : zkr__no_memory();
    if (rc)
        return rc;
    zkr__rows_open(&planner.rows, &plan->layout, 1);
    rc = zkr__audience_read(push, job, ZKR__WHOLE, take_bytes, &planner, &plan->size);
    if (!rc)
        rc = finish(&planner);
    zkr__rows_close(&planner.rows);
    zkr__text_free(&planner.bytes);
    return zkr__audience_blame(job, rc);
}

void zkr__plan_free(struct zkr__plan *plan)
{
    cJSON_Delete(plan->layout.columns);
    free(plan->shards);
    *plan = (struct zkr__plan){0};
}

static int append(void *context, const char *bytes, size_t size)
{
    struct zkr__text *text = context;
    if (text->size + size > LOADED_MAX)
        return zkr_fail(ZKR_ECONFLICT, "a shard has grown past %zu bytes", LOADED_MAX);
    zkr__text_add(text, bytes, size);
    return text->failed ? zkr__no_memory() : ZKR_OK;
}

int zkr__plan_load_shard(zkr_push *push, const struct zkr__job *job, const struct zkr__plan *plan,
                         size_t index, struct zkr__text *out)
{
    const struct zkr__shard *shard = &plan->shards[index];
    int64_t size, digest[ZKR__DIGEST_PARTS];
    zkr__text_clear(out);
    int rc = zkr__audience_read(push, job, shard->span, append, out, &size);
    if (rc || job->source)
        return zkr__audience_blame(job, rc);
    if (!zkr__digest(out->bytes, out->size, digest))
        return zkr__no_memory();
    if (memcmp(digest, shard->digest, sizeof digest) != 0 ||
        (size >= 0 && plan->size >= 0 && size != plan->size))
        rc = zkr_fail(ZKR_ECONFLICT, "it has changed since the job started; put the old one back "
                                     "to go on, and give each export a name of its own");
    return zkr__audience_blame(job, rc);
}
