/* Huawei Push Kit, v1. The payload is the message without its tokens. */
#include "recipes/push/request.h"

#define PARTLY_ACCEPTED "80100000"
#define TOO_LARGE "80300008"

static const struct {
    const char *code;
    zkr_push_verdict verdict;
} codes[] = {
    {"80000000", ZKR_VERDICT_DONE},     {PARTLY_ACCEPTED, ZKR_VERDICT_DONE},
    {"80200001", ZKR_VERDICT_REFRESH},  {"80200003", ZKR_VERDICT_REFRESH},
    {"80300007", ZKR_VERDICT_DOUBTFUL}, {"81000001", ZKR_VERDICT_RETRY},
};

static int check(const zkr_push_provider_options *options)
{
    return zkr__driver_needs_app(options, "app_id");
}

static int check_payload(const char *payload)
{
    cJSON *message = cJSON_Parse(payload);
    const cJSON *data = cJSON_GetObjectItem(message, "data");
    bool sound = message && (!data || cJSON_IsString(data)) &&
                 !cJSON_GetObjectItem(message, "token") && !cJSON_GetObjectItem(message, "topic") &&
                 !cJSON_GetObjectItem(message, "condition") &&
                 !cJSON_GetObjectItem(message, "message");
    cJSON_Delete(message);
    return sound ? ZKR_OK
                 : zkr_fail(ZKR_EFORMAT, "a Huawei payload is the inside of a message, with no "
                                         "token, topic or condition, and its \"data\" is a string");
}

static int prepare(const zkr_push_batch *batch, zkr_push_request *request)
{
    zkr_push_request_path(request, "/v1/", batch->provider->app);
    zkr_push_request_path(request, "/messages:send", NULL);
    zkr_push_request_body(request, "{\"validate_only\":false,\"message\":{\"token\":[", NULL);
    for (size_t i = 0; i < batch->count; i++)
        zkr_push_request_body(request, i ? "," : "", batch->messages[i].token);
    zkr_push_request_body(request, "]", NULL);
    zkr__driver_add_members(request, batch->payload);
    zkr_push_request_body(request, "}", NULL);
    int rc = zkr__driver_check_size(batch, 4096);
    return rc ? rc : check_payload(batch->payload);
}

/* details is JSON that came inside a string. */
static void mark_illegal(const zkr_push_batch *batch, const char *details,
                         zkr_push_outcome *outcome)
{
    cJSON *parsed = cJSON_Parse(details);
    const cJSON *tokens = cJSON_GetObjectItem(parsed, "illegal_tokens"), *token;
    cJSON_ArrayForEach (token, tokens)
        for (size_t i = 0; i < batch->count && cJSON_IsString(token); i++)
            outcome->dead[i] |= strcmp(token->valuestring, batch->messages[i].token) == 0;
    cJSON_Delete(parsed);
}

static void judge(const zkr_push_batch *batch, int status, const char *body,
                  zkr_push_outcome *outcome)
{
    cJSON *reply = cJSON_Parse(body);
    const char *code = zkr__record_string(reply, "code");
    zkr_push_verdict verdict =
        status == 503 ? ZKR_VERDICT_THROTTLED : zkr__driver_by_status(status);
    if (code && status < 500 && status != 429)
        verdict =
            strcmp(code, TOO_LARGE) == 0 ? zkr__driver_blame_payload(batch) : ZKR_VERDICT_FAIL_JOB;
    for (size_t i = 0; code && i < ZKR__COUNT(codes); i++)
        if (strcmp(code, codes[i].code) == 0 &&
            (status != 503 || codes[i].verdict != ZKR_VERDICT_RETRY))
            verdict = codes[i].verdict;
    if (code && strcmp(code, PARTLY_ACCEPTED) == 0)
        mark_illegal(batch, zkr__record_string(reply, "msg"), outcome);
    zkr__driver_rule(outcome, verdict, status, code);
    cJSON_Delete(reply);
}

const zkr_push_driver zkr__huawei_driver = {.url = "https://push-api.cloud.huawei.com",
                                            .batch_max = ZKR_PUSH_BATCH_MAX,
                                            .authenticates = true,
                                            .check = check,
                                            .prepare = prepare,
                                            .judge = judge};
