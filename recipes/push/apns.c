/* Apple's push service. */
#include "recipes/push/request.h"

static const struct {
    const char *reason;
    zkr_push_verdict verdict;
    bool reconnect;
} reasons[] = {
    {"Unregistered", ZKR_VERDICT_DEAD, false},
    {"ExpiredToken", ZKR_VERDICT_DEAD, false},
    {"BadDeviceToken", ZKR_VERDICT_DOUBTFUL, false},
    {"DeviceTokenNotForTopic", ZKR_VERDICT_DOUBTFUL, false},
    {"MissingDeviceToken", ZKR_VERDICT_REFUSED, false},
    {"ExpiredProviderToken", ZKR_VERDICT_REFRESH, false},
    {"IdleTimeout", ZKR_VERDICT_RETRY, true},
    {"UnrelatedKeyIdInToken", ZKR_VERDICT_RETRY, true},
    {"Shutdown", ZKR_VERDICT_RETRY, true},
    {"TooManyRequests", ZKR_VERDICT_RETRY, false},
    {"TooManyProviderTokenUpdates", ZKR_VERDICT_THROTTLED, true},
};

static bool is_type(const zkr_push_provider_options *options, const char *type)
{
    return options->push_type && strcmp(options->push_type, type) == 0;
}

static int check(const zkr_push_provider_options *options)
{
    const char *type = options->push_type;
    if (type && (!type[0] || type[strspn(type, "abcdefghijklmnopqrstuvwxyz")]))
        return zkr_fail(ZKR_ECONFIG, "push_type is a word such as alert, background or voip");
    if (options->priority < 0 || options->priority > 10)
        return zkr_fail(ZKR_ECONFIG, "priority is 10, 5 or 1");
    if (strncasecmp(options->url, "https:", strlen("https:")) != 0)
        return zkr_fail(ZKR_ECONFIG, "the url of APNs must start with https://");
    return zkr__driver_needs_app(options, "topic");
}

static void add_number(zkr_push_request *request, const char *name, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)number);
    zkr_push_request_header(request, name, text);
}

static int prepare(const zkr_push_batch *batch, zkr_push_request *request)
{
    const zkr_push_provider_options *options = batch->provider;
    const char *token = batch->messages->token;
    if (token[strspn(token, "0123456789abcdefABCDEF")])
        return zkr_fail(ZKR_EINVAL, "a device's token is not hexadecimal");
    zkr_push_request_path(request, "/3/device/", NULL);
    zkr_push_request_path(request, token, NULL);
    zkr_push_request_header(request, "apns-topic", options->app);
    zkr_push_request_header(request, "apns-push-type",
                            options->push_type ? options->push_type : "alert");
    add_number(request, "apns-expiration", batch->expires_ms / 1000);
    if (options->priority || is_type(options, "background"))
        add_number(request, "apns-priority", options->priority ? options->priority : 5);
    /* Each header costs libcurl time, and an empty value leaves out one that APNs does not read. */
    zkr_push_request_header(request, "accept", "");
    zkr_push_request_header(request, "user-agent", "");
    if (batch->collapse_id)
        zkr_push_request_header(request, "apns-collapse-id", batch->collapse_id);
    zkr_push_request_body(request, batch->payload, NULL);
    return zkr__driver_check_size(batch, is_type(options, "voip") ? 5120 : 4096);
}

static void judge(const zkr_push_batch *batch, int status, const char *body,
                  zkr_push_outcome *outcome)
{
    if (status == 200)
        return;
    cJSON *reply = cJSON_Parse(body);
    const char *reason = zkr__record_string(reply, "reason");
    /* Apple's other refusals are all about the job's headers or credentials. */
    zkr_push_verdict verdict =
        status / 100 == 4 && status != 429 ? ZKR_VERDICT_FAIL_JOB : zkr__driver_by_status(status);
    if (status == 413 || (reason && strcmp(reason, "PayloadEmpty") == 0))
        verdict = zkr__driver_blame_payload(batch);
    for (size_t i = 0; reason && i < ZKR__COUNT(reasons); i++)
        if (strcmp(reason, reasons[i].reason) == 0) {
            verdict = reasons[i].verdict;
            outcome->reconnect = reasons[i].reconnect;
        }
    zkr__driver_rule(outcome, verdict, status, reason);
    cJSON_Delete(reply);
}

const zkr_push_driver zkr__apns_driver = {.url = "https://api.push.apple.com",
                                          .concurrency = 250,
                                          .http2 = true,
                                          .authenticates = true,
                                          .check = check,
                                          .prepare = prepare,
                                          .judge = judge};
