/* Firebase Cloud Messaging, HTTP v1. The payload is the message without its token. */
#include "recipes/push/request.h"

#define QUOTA_WINDOW_MS 60000

static int check(const zkr_push_provider_options *options)
{
    return zkr__driver_needs_app(options, "project");
}

static int check_payload(const char *payload)
{
    static const char *const targets[] = {"token", "fid", "topic", "condition", "message"};
    cJSON *message = cJSON_Parse(payload);
    const cJSON *data = cJSON_GetObjectItem(message, "data"), *item;
    int rc = message ? ZKR_OK : zkr__no_memory();
    for (size_t i = 0; i < ZKR__COUNT(targets); i++)
        if (cJSON_GetObjectItem(message, targets[i]))
            rc = zkr_fail(ZKR_EFORMAT,
                          "an FCM payload is the inside of a message, and must not "
                          "have \"%s\"",
                          targets[i]);
    cJSON_ArrayForEach (item, data)
        if (!cJSON_IsString(item))
            rc = zkr_fail(ZKR_EFORMAT, "the values in an FCM payload's \"data\" must be strings");
    cJSON_Delete(message);
    return rc;
}

static int prepare(const zkr_push_batch *batch, zkr_push_request *request)
{
    zkr_push_request_path(request, "/v1/projects/", batch->provider->app);
    zkr_push_request_path(request, "/messages:send", NULL);
    zkr_push_request_body(request, "{\"message\":{\"token\":", batch->messages->token);
    zkr__driver_add_members(request, batch->payload);
    zkr_push_request_body(request, "}", NULL);
    return check_payload(batch->payload);
}

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static zkr_push_verdict classify(const zkr_push_batch *batch, int status, const char *code,
                                 const char *field)
{
    if (is(code, "UNREGISTERED"))
        return ZKR_VERDICT_DEAD;
    if (is(code, "SENDER_ID_MISMATCH"))
        return ZKR_VERDICT_REFUSED;
    if (is(code, "THIRD_PARTY_AUTH_ERROR"))
        return ZKR_VERDICT_FAIL_JOB;
    if (status != 400)
        return zkr__driver_by_status(status);
    /* With no field named, only a payload that others have accepted is known to be good. */
    if (field ? is(field, "message.token") : batch->fixed && is(code, "INVALID_ARGUMENT"))
        return ZKR_VERDICT_DOUBTFUL;
    return zkr__driver_blame_payload(batch);
}

static void judge(const zkr_push_batch *batch, int status, const char *body,
                  zkr_push_outcome *outcome)
{
    if (status == 200)
        return;
    cJSON *reply = cJSON_Parse(body);
    const cJSON *error = cJSON_GetObjectItem(reply, "error"), *detail;
    const cJSON *details = cJSON_GetObjectItem(error, "details");
    const char *code = NULL, *field = NULL;
    cJSON_ArrayForEach (detail, details) {
        const char *type = zkr__record_string(detail, "@type");
        const char *name = type ? strrchr(type, '.') : NULL;
        if (is(name, ".FcmError"))
            code = zkr__record_string(detail, "errorCode");
        if (is(name, ".BadRequest"))
            field = zkr__record_string(
                cJSON_GetArrayItem(cJSON_GetObjectItem(detail, "fieldViolations"), 0), "field");
    }
    zkr__driver_rule(outcome, classify(batch, status, code, field), status,
                     field  ? field
                     : code ? code
                            : zkr__record_string(error, "status"));
    outcome->wait_ms = status == 429 ? QUOTA_WINDOW_MS : 0;
    cJSON_Delete(reply);
}

const zkr_push_driver zkr__fcm_driver = {.url = "https://fcm.googleapis.com",
                                         .concurrency = 100,
                                         .http2 = true,
                                         .authenticates = true,
                                         .check = check,
                                         .prepare = prepare,
                                         .judge = judge};
