/* Messages into a provider's requests, and its verdicts back onto them. */
#include "recipes/push/turn.h"

#define REPLY_MAX 16384
#define REPLY_BYTES_PER_MESSAGE 1100
#define THROTTLE_MS 1000
#define REFUSALS_MAX 5

static zkr_push_batch batch_of(const struct zkr__turn *turn, const struct zkr__transfer *transfer,
                               zkr_push_message names[ZKR_PUSH_BATCH_MAX])
{
    const struct zkr__job *job = turn->job;
    const struct zkr__message *first = TAILQ_FIRST(&transfer->messages), *message;
    size_t count = 0;
    TAILQ_FOREACH (message, &transfer->messages, queued)
        names[count++] = message->names;
    return (zkr_push_batch){&first->provider->options,
                            names,
                            count,
                            first->payload,
                            job->payload && !job->is_template,
                            job->collapse_id,
                            job->expires_ms};
}

static void note_refusal(struct zkr__turn *turn, const struct zkr__provider *provider,
                         const char *reason)
{
    snprintf(turn->last_refusal, sizeof turn->last_refusal, "%.64s: %.440s", provider->name,
             reason);
}

static void put_back(struct zkr__turn *turn, struct zkr__transfer *transfer)
{
    while (!TAILQ_EMPTY(&transfer->messages))
        zkr__message_queue(turn, TAILQ_FIRST(&transfer->messages));
}

/* The first that is ready, and those with the very same payload. */
static void gather(struct zkr__turn *turn, struct zkr__messages *ready,
                   struct zkr__transfer *transfer, size_t limit)
{
    const char *payload = TAILQ_FIRST(ready)->payload;
    for (struct zkr__message *message = TAILQ_FIRST(ready), *next; message && limit;
         message = next) {
        next = TAILQ_NEXT(message, queued);
        if (message->payload == payload || strcmp(message->payload, payload) == 0) {
            zkr__message_move(turn, message, &transfer->messages);
            limit--;
        }
    }
}

static void start_request(struct zkr__turn *turn, struct zkr__provider *provider, size_t limit)
{
    struct zkr__channel *channel = &turn->lane->channels[provider->index];
    struct zkr__transfer *transfer;
    if (zkr__channel_spare(channel, &transfer)) {
        zkr__turn_trouble(turn);
        return;
    }
    gather(turn, &turn->ready[provider->index], transfer, limit);
    zkr_push_message names[ZKR_PUSH_BATCH_MAX];
    zkr_push_batch batch = batch_of(turn, transfer, names);
    int rc = zkr__request_build(&transfer->request, provider, &batch, channel->token.text);
    if (rc && rc != ZKR_ENOMEM && (rc == ZKR_EINVAL || !batch.fixed)) {
        note_refusal(turn, provider, zkr_last_error());
        zkr__messages_settle(turn, &transfer->messages, ZKR__END_FAILED);
    } else if (rc || (rc = zkr__channel_start(channel, transfer, provider->options.url,
                                              REPLY_MAX + REPLY_BYTES_PER_MESSAGE * batch.count))) {
        zkr_fail(rc, "%s: %s", provider->name, zkr_last_error());
        (rc == ZKR_ENOMEM ? zkr__turn_trouble : zkr__turn_fail)(turn);
        put_back(turn, transfer);
    } else {
        transfer->round = channel->round;
        transfer->token_version = channel->token.version;
        turn->flying_count += batch.count;
        turn->permits.count -= (int64_t)batch.count;
    }
}

static bool renew_token(struct zkr__turn *turn, struct zkr__provider *provider)
{
    struct zkr__channel *channel = &turn->lane->channels[provider->index];
    if (!provider->options.token)
        return true;
    zkr_token_value_free(&channel->token);
    int rc = zkr_token_get(provider->options.token, ZKR__WORKER_TIMEOUT_MS, &channel->token);
    if (!rc)
        return true;
    zkr_fail(rc, "%s has no token: %s", provider->name, zkr_last_error());
    (rc == ZKR_ECONFIG ? zkr__turn_fail : zkr__turn_trouble)(turn);
    return false;
}

static void drop_late(struct zkr__turn *turn, struct zkr__messages *ready)
{
    for (struct zkr__message *message = TAILQ_FIRST(ready), *next; message; message = next) {
        next = TAILQ_NEXT(message, queued);
        if (turn->now_ms > message->retry.due_ms + ZKR__MINUTE_MS + turn->job->max_delay_ms) {
            snprintf(turn->last_refusal, sizeof turn->last_refusal,
                     "a send_at had passed by more than max_delay");
            zkr__message_settle(turn, message, ZKR__END_FAILED);
        }
    }
}

static int64_t room_in_window(const struct zkr__turn *turn)
{
    return ZKR__LANE_WINDOW - (int64_t)(turn->flying_count + turn->unsaved_count);
}

bool zkr__send_awaits_save(const struct zkr__turn *turn)
{
    return room_in_window(turn) <= 0 && turn->unsaved_count >= ZKR__LANE_WINDOW / 2;
}

void zkr__send_start(struct zkr__turn *turn, struct zkr__provider *provider)
{
    struct zkr__messages *ready = &turn->ready[provider->index];
    int64_t batch_max = zkr__max((int64_t)provider->options.driver->batch_max, 1);
    if (turn->job->cast == ZKR__SEND_AT)
        drop_late(turn, ready);
    for (bool has_token = false;
         !TAILQ_EMPTY(ready) && !turn->fails && !turn->troubled && room_in_window(turn) > 0 &&
         zkr__channel_has_room(&turn->lane->channels[provider->index]) &&
         zkr__now() >= provider->held_until;
         has_token = true) {
        int64_t limit = zkr__min((int64_t)zkr__rate_allowance(turn), room_in_window(turn));
        if (!limit || (!has_token && !renew_token(turn, provider)))
            return;
        start_request(turn, provider, (size_t)zkr__min(limit, batch_max));
    }
}

static void hold(struct zkr__provider *provider, int64_t ms)
{
    provider->held_until = zkr__max(provider->held_until, zkr__now() + ms * ZKR__MS);
}

/* A token is replaced once. If the next is refused too, the credentials are wrong. */
static void replace_token(struct zkr__turn *turn, struct zkr__provider *provider,
                          const struct zkr__transfer *transfer, const char *reason)
{
    struct zkr__channel *channel = &turn->lane->channels[provider->index];
    if (transfer->round != channel->round)
        return;
    channel->round++;
    if (!provider->options.token || channel->refusals == REFUSALS_MAX ||
        (channel->refusals && transfer->token_version != channel->refused_version)) {
        channel->refusals = 0;
        zkr_fail(ZKR_EFAILED, "%s: %s: the credentials are refused", provider->name, reason);
        zkr__turn_fail(turn);
        return;
    }
    channel->refused_version = transfer->token_version;
    /* If it cannot be replaced just now, it will be refused again. */
    if (channel->token.text && channel->token.version == transfer->token_version)
        zkr_token_reject(provider->options.token, channel->token.text, ZKR__WORKER_TIMEOUT_MS);
    hold(provider, channel->refusals++ * THROTTLE_MS);
}

static bool blames_certificate(const struct zkr__transfer *transfer)
{
    CURLcode code = transfer->code;
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
           code == CURLE_SSL_CACERT_BADFILE ||
           (code != CURLE_OK && strstr(transfer->reply.error, " alert ") &&
            (strstr(transfer->reply.error, "certificate") ||
             strstr(transfer->reply.error, "unknown ca")));
}

static void judge(struct zkr__turn *turn, struct zkr__provider *provider,
                  struct zkr__transfer *transfer, zkr_push_outcome *outcome)
{
    zkr_push_message names[ZKR_PUSH_BATCH_MAX];
    zkr_push_batch batch = batch_of(turn, transfer, names);
    long status = zkr__http_status(transfer->easy);
    turn->flying_count -= batch.count;
    /* A success whose body broke off may be a success all the same. */
    if (transfer->code == CURLE_OK || status / 100 == 2) {
        provider->options.driver->judge(&batch, (int)status,
                                        transfer->reply.size ? transfer->reply.bytes : "", outcome);
        outcome->reason[sizeof outcome->reason - 1] = '\0';
        if (outcome->verdict != ZKR_VERDICT_DONE && outcome->verdict != ZKR_VERDICT_DEAD &&
            outcome->verdict != ZKR_VERDICT_REFRESH)
            note_refusal(turn, provider, outcome->reason);
        return;
    }
    outcome->verdict = blames_certificate(transfer) ? ZKR_VERDICT_FAIL_JOB : ZKR_VERDICT_RETRY;
    zkr__http_result(transfer->easy, transfer->code, &transfer->reply);
    if (outcome->verdict == ZKR_VERDICT_FAIL_JOB && transfer->reply.sent)
        zkr_fail(ZKR_EFAILED, "the client certificate in cert_file is refused");
    note_refusal(turn, provider, zkr_last_error());
}

void zkr__send_end(struct zkr__turn *turn, struct zkr__provider *provider,
                   struct zkr__transfer *transfer)
{
    struct zkr__channel *channel = &turn->lane->channels[provider->index];
    zkr_push_outcome outcome = {0};
    judge(turn, provider, transfer, &outcome);
    zkr_push_verdict verdict = outcome.verdict;
    int64_t wait_ms = verdict == ZKR_VERDICT_DONE ? 0 : zkr__http_retry_after_ms(transfer->easy);
    wait_ms = wait_ms ? wait_ms : zkr__min(outcome.wait_ms, ZKR__DAY_MS);
    if (outcome.reconnect)
        zkr__channel_reconnect(channel, transfer);
    if (verdict == ZKR_VERDICT_REFRESH) {
        replace_token(turn, provider, transfer, outcome.reason);
    } else if (verdict == ZKR_VERDICT_FAIL_JOB) {
        zkr_fail(ZKR_EFAILED, "%s", turn->last_refusal);
        zkr__turn_fail(turn);
    } else if (verdict == ZKR_VERDICT_THROTTLED) {
        hold(provider, zkr__max(wait_ms, zkr__min(turn->job->retry_ms, THROTTLE_MS)));
    } else if (verdict != ZKR_VERDICT_RETRY && transfer->round == channel->round) {
        channel->refusals = 0;
    }
    size_t i = 0;
    for (struct zkr__message *message = TAILQ_FIRST(&transfer->messages), *next; message;
         message = next, i++) {
        next = TAILQ_NEXT(message, queued);
        if (verdict == ZKR_VERDICT_DONE && !outcome.dead[i]) {
            turn->entry->accepted_by |= UINT64_C(1) << provider->index;
            zkr__message_settle(turn, message, ZKR__END_SENT);
        } else if (verdict == ZKR_VERDICT_DONE || verdict == ZKR_VERDICT_DEAD) {
            zkr__message_settle(turn, message, ZKR__END_DEAD);
        } else if (verdict == ZKR_VERDICT_DOUBTFUL) {
            message->retry.attempts += ZKR__DOUBT;
            zkr__message_move(turn, message, &turn->doubted);
        } else if (verdict == ZKR_VERDICT_REFUSED) {
            zkr__message_settle(turn, message, ZKR__END_FAILED);
        } else if (verdict == ZKR_VERDICT_RETRY || verdict == ZKR_VERDICT_THROTTLED) {
            zkr__message_retry(turn, message, wait_ms);
        } else {
            zkr__message_queue(turn, message); /* no fault of the device's, so no attempt of its */
        }
    }
}
