#include "recipes/push/records.h"

#define TICK_MS 100

static const struct {
    const char *name;
    size_t offset;
} count_fields[] = {{"rows", offsetof(zkr_push_counts, rows)},
                    {"bad", offsetof(zkr_push_counts, bad)},
                    {"filtered", offsetof(zkr_push_counts, filtered)},
                    {"skipped", offsetof(zkr_push_counts, skipped)},
                    {"total", offsetof(zkr_push_counts, total)},
                    {"sent", offsetof(zkr_push_counts, sent)},
                    {"dead", offsetof(zkr_push_counts, dead)},
                    {"failed", offsetof(zkr_push_counts, failed)},
                    {"retries", offsetof(zkr_push_counts, retries)}};

static int64_t *count_at(const zkr_push_counts *counts, size_t field)
{
    return (int64_t *)(void *)((char *)counts + count_fields[field].offset);
}

void zkr__counts_add(zkr_push_counts *sum, const zkr_push_counts *more)
{
    for (size_t i = 0; i < ZKR__COUNT(count_fields); i++)
        *count_at(sum, i) += *count_at(more, i);
}

static cJSON *with_counts(cJSON *record, const zkr_push_counts *counts, bool with_zeros)
{
    for (size_t i = 0; i < ZKR__COUNT(count_fields); i++)
        if (with_zeros || *count_at(counts, i))
            record = zkr__with_number(record, count_fields[i].name, *count_at(counts, i));
    return record;
}

static void read_counts(const cJSON *record, zkr_push_counts *counts)
{
    for (size_t i = 0; i < ZKR__COUNT(count_fields); i++)
        *count_at(counts, i) = zkr__number_of(record, count_fields[i].name);
}

static cJSON *with_copy(cJSON *record, const char *key, const cJSON *item)
{
    cJSON *copy = cJSON_Duplicate(item, true);
    if (cJSON_AddItemToObject(record, key, copy))
        return record;
    cJSON_Delete(copy);
    cJSON_Delete(record);
    return NULL;
}

/* 0 stands for ZKR__NEVER, which is too large to store. */
static int64_t time_to_store(int64_t ms, int64_t unit_ms)
{
    return ms == ZKR__NEVER ? 0 : (ms + unit_ms - 1) / unit_ms + 1;
}

static int64_t stored_time(int64_t stored, int64_t unit_ms)
{
    return stored <= 0 || stored > ZKR__KEY_MAX / unit_ms ? ZKR__NEVER : (stored - 1) * unit_ms;
}

static int end_unpacking(struct zkr__unpack *unpack, bool sound, const char *what)
{
    sound &= !unpack->text.failed && unpack->at == unpack->text.size;
    zkr__text_free(&unpack->text);
    return sound ? ZKR_OK : zkr__malformed(what);
}

cJSON *zkr__job_encode(const struct zkr__job *job)
{
    cJSON *record = with_copy(zkr__record_new(ZKR__PUSH_FORMAT), "job", job->spec);
    record = zkr__with_number(record, "repeats", job->repeats);
    record = zkr__with_string(record, "date", job->date);
    record = zkr__with_number(record, "start_ms", job->start_ms);
    record = zkr__with_number(record, "until_ms", job->until_ms);
    return zkr__with_number(record, "expires_ms", job->expires_ms);
}

int zkr__job_decode(zkr_push *push, cJSON *record, struct zkr__job **out)
{
    const char *date = zkr__record_string(record, "date");
    int rc = zkr__job_read(push, cJSON_DetachItemFromObject(record, "job"), out);
    if (rc)
        return rc;
    struct zkr__job *job = *out;
    snprintf(job->date, sizeof job->date, "%s", date ? date : "");
    job->repeats &= zkr__number_of(record, "repeats") != 0;
    job->start_ms = zkr__number_of(record, "start_ms");
    job->until_ms = zkr__number_of(record, "until_ms");
    job->expires_ms = zkr__number_of(record, "expires_ms");
    return ZKR_OK;
}

const char *zkr_push_state_name(zkr_push_state state)
{
    static const char *const names[] = {"scheduled", "running",   "paused", "finished",
                                        "failed",    "cancelled", "expired"};
    return (size_t)state < ZKR__COUNT(names) ? names[state] : "unreadable";
}

cJSON *zkr__progress_encode(const struct zkr__progress *state)
{
    cJSON *record = zkr__with_string(zkr__record_new(ZKR__PUSH_FORMAT), "state",
                                     zkr_push_state_name(state->phase));
    record = with_counts(record, &state->counts, true);
    record = zkr__with_number(record, "started_ms", state->started_ms);
    record = zkr__with_number(record, "ended_ms", state->ended_ms);
    if (state->last_run_ms)
        record = zkr__with_number(record, "last_run_ms", state->last_run_ms);
    if (state->troubled_since_ms)
        record = zkr__with_number(record, "troubled_since_ms", state->troubled_since_ms);
    if (state->problem[0])
        record = zkr__with_string(record, "problem", state->problem);
    struct zkr__text wakes = {0};
    for (size_t i = 0; i < state->shard_count && state->phase != ZKR_PUSH_FINISHED; i++)
        zkr__pack(&wakes, time_to_store(state->wake_ms[i], TICK_MS));
    return zkr__with_list(record, "shards", &wakes);
}

int zkr__progress_decode(const cJSON *record, struct zkr__progress *out)
{
    const char *phase = zkr__record_string(record, "state");
    const char *problem = zkr__record_string(record, "problem");
    *out = (struct zkr__progress){.started_ms = zkr__number_of(record, "started_ms"),
                                  .ended_ms = zkr__number_of(record, "ended_ms"),
                                  .last_run_ms = zkr__number_of(record, "last_run_ms"),
                                  .troubled_since_ms = zkr__number_of(record, "troubled_since_ms")};
    while (out->phase < ZKR_PUSH_UNREADABLE &&
           (!phase || strcmp(phase, zkr_push_state_name(out->phase)) != 0))
        out->phase++;
    read_counts(record, &out->counts);
    snprintf(out->problem, sizeof out->problem, "%s", problem ? problem : "");
    struct zkr__unpack wakes;
    zkr__unpack_load(&wakes, record, "shards");
    size_t room = (size_t)zkr__min((int64_t)wakes.text.size, ZKR__SHARDS_MAX);
    out->wake_ms = calloc(room + 1, sizeof *out->wake_ms);
    while (out->wake_ms && out->shard_count < room && zkr__unpack_more(&wakes))
        out->wake_ms[out->shard_count++] = stored_time(zkr__unpack(&wakes), TICK_MS);
    return end_unpacking(&wakes, out->wake_ms && out->phase != ZKR_PUSH_UNREADABLE, "state");
}

cJSON *zkr__plan_encode(const struct zkr__plan *plan)
{
    cJSON *record = zkr__with_number(zkr__record_new(ZKR__PUSH_FORMAT), "size", plan->size);
    record = zkr__with_number(record, "syntax", plan->layout.syntax);
    record = zkr__with_number(record, "header_line", plan->layout.header_line);
    if (plan->layout.syntax == ZKR__CSV) {
        record = zkr__with_string(record, "separator", (char[]){plan->layout.separator, '\0'});
        record = with_copy(record, "columns", plan->layout.columns);
    }
    struct zkr__text packed = {0};
    for (size_t i = 0; i < plan->shard_count; i++) {
        const struct zkr__shard *shard = &plan->shards[i];
        const int64_t numbers[] = {shard->span.first, shard->span.last - shard->span.first,
                                   shard->line,       shard->total,
                                   shard->bad,        shard->first_due_ms};
        for (size_t k = 0; k < ZKR__COUNT(numbers); k++)
            zkr__pack(&packed, numbers[k]);
        for (size_t k = 0; k < ZKR__DIGEST_PARTS; k++)
            zkr__pack(&packed, shard->digest[k]);
    }
    return zkr__with_list(record, "shards", &packed);
}

static bool read_layout(const cJSON *record, struct zkr__layout *layout)
{
    int64_t syntax = zkr__number_of(record, "syntax");
    if (syntax < ZKR__CSV || syntax > ZKR__KEYED)
        return false;
    layout->syntax = (enum zkr__syntax)syntax;
    layout->header_line = zkr__number_of(record, "header_line");
    if (syntax != ZKR__CSV)
        return true;
    const char *separator = zkr__record_string(record, "separator");
    const cJSON *column;
    layout->columns = cJSON_Duplicate(cJSON_GetObjectItem(record, "columns"), true);
    cJSON_ArrayForEach (column, layout->columns)
        if (!cJSON_IsString(column))
            return false;
    if (separator)
        layout->separator = separator[0];
    return separator && layout->columns && cJSON_GetArraySize(layout->columns) <= ZKR__COLUMNS_MAX;
}

int zkr__plan_decode(const cJSON *record, struct zkr__plan *out)
{
    struct zkr__unpack packed;
    zkr__unpack_load(&packed, record, "shards");
    size_t room = (size_t)zkr__min((int64_t)packed.text.size / 9, ZKR__SHARDS_MAX);
    *out = (struct zkr__plan){.size = zkr__number_of(record, "size"),
                              .shards = calloc(room + 1, sizeof *out->shards)};
    while (out->shards && out->shard_count < room && zkr__unpack_more(&packed)) {
        struct zkr__shard *shard = &out->shards[out->shard_count++];
        shard->span.first = zkr__unpack_after(&packed, 0);
        shard->span.last = zkr__unpack_after(&packed, shard->span.first);
        shard->line = zkr__unpack_after(&packed, 0);
        shard->total = zkr__min(zkr__unpack_after(&packed, 0), INT32_MAX);
        shard->bad = zkr__unpack_after(&packed, 0);
        shard->first_due_ms = zkr__unpack_after(&packed, 0);
        for (size_t k = 0; k < ZKR__DIGEST_PARTS; k++)
            shard->digest[k] = zkr__unpack(&packed);
        out->total += shard->total;
    }
    return end_unpacking(&packed, out->shards && read_layout(record, &out->layout), "plan");
}

/* For any struct that starts with its row. */
static int compare_rows(const void *a, const void *b)
{
    int64_t row_a = *(const int64_t *)a, row_b = *(const int64_t *)b;
    return (row_a > row_b) - (row_a < row_b);
}

cJSON *zkr__checkpoint_encode(struct zkr__checkpoint *checkpoint)
{
    qsort(checkpoint->retries, checkpoint->retry_count, sizeof(struct zkr__retry), compare_rows);
    struct zkr__text packed = {0};
    int64_t row = 0, minute = 0, tick = 0;
    for (size_t i = 0; i < checkpoint->retry_count; i++) {
        const struct zkr__retry *retry = &checkpoint->retries[i];
        zkr__pack(&packed, retry->row - row);
        zkr__pack(&packed, retry->due_ms / ZKR__MINUTE_MS - minute);
        zkr__pack(&packed, retry->attempts);
        row = retry->row;
        minute = retry->due_ms / ZKR__MINUTE_MS;
        if (retry->attempts) {
            zkr__pack(&packed, time_to_store(retry->not_before_ms, TICK_MS) - tick);
            tick = time_to_store(retry->not_before_ms, TICK_MS);
        }
    }
    cJSON *record = zkr__with_number(zkr__record_new(ZKR__PUSH_FORMAT), "pass",
                                     time_to_store(checkpoint->due_ms, ZKR__MINUTE_MS));
    record = zkr__with_number(record, "position", checkpoint->position);
    return zkr__with_list(with_counts(record, &checkpoint->pending, false), "open", &packed);
}

int zkr__checkpoint_decode(const cJSON *record, struct zkr__checkpoint *out)
{
    out->due_ms = stored_time(zkr__number_of(record, "pass"), ZKR__MINUTE_MS);
    out->position = zkr__number_of(record, "position");
    read_counts(record, &out->pending);
    struct zkr__unpack packed;
    zkr__unpack_load(&packed, record, "open");
    int64_t row = 0, minute = 0, tick = 0;
    for (out->retry_count = 0; out->retry_count < ZKR__OPEN_MAX && zkr__unpack_more(&packed);) {
        struct zkr__retry *retry = &out->retries[out->retry_count++];
        row = zkr__unpack_after(&packed, row);
        minute = zkr__min(zkr__unpack_after(&packed, minute), ZKR__KEY_MAX / ZKR__MINUTE_MS);
        *retry = (struct zkr__retry){row, minute * ZKR__MINUTE_MS, zkr__unpack(&packed), 0};
        if (retry->attempts) {
            tick = zkr__unpack_after(&packed, tick);
            retry->not_before_ms = zkr__min(stored_time(tick, TICK_MS), ZKR__KEY_MAX);
        }
    }
    return end_unpacking(&packed, true, "checkpoint");
}

void zkr__notes_add(struct zkr__notes *notes, int64_t row, int64_t detail)
{
    zkr__pack(&notes->packed, row - notes->last_row);
    zkr__pack(&notes->packed, detail);
    notes->last_row = row;
    notes->count++;
}

cJSON *zkr__notes_encode(const struct zkr__notes *notes)
{
    cJSON *record = zkr__record_new(ZKR__PUSH_FORMAT);
    if (zkr__pack_store(record, "rows", &notes->packed))
        return record;
    cJSON_Delete(record);
    return NULL;
}

int zkr__notes_decode(const cJSON *record, struct zkr__note **out, size_t *count)
{
    struct zkr__unpack packed;
    zkr__unpack_load(&packed, record, "rows");
    *out = calloc(packed.text.size / 2 + 1, sizeof **out);
    *count = 0;
    for (int64_t row = 0; *out && zkr__unpack_more(&packed);) {
        row = zkr__unpack_after(&packed, row);
        (*out)[(*count)++] = (struct zkr__note){row, zkr__unpack(&packed)};
    }
    if (*out)
        qsort(*out, *count, sizeof **out, compare_rows);
    return end_unpacking(&packed, *out != NULL, "list of rows");
}

int64_t zkr__token_check(const struct zkr__job *job, const char *token)
{
    int64_t digest[ZKR__DIGEST_PARTS] = {0};
    if (job->source)
        zkr__digest(token, strlen(token), digest);
    return digest[0] >> 14;
}
