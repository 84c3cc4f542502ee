#include "recipes/token/reply.h"
#include "lib/util.h"
#include "recipes/record.h"

#include <stdlib.h>
#include <string.h>

bool zkr__token_text_valid(const char *text)
{
    size_t length = 0;
    while (text && text[length] >= ' ' && text[length] <= '~')
        length++;
    return length > 0 && length <= ZKR_TOKEN_MAX && !text[length];
}

static bool copy_text(const char *text, char out[ZKR_TOKEN_MAX + 1])
{
    return zkr__token_text_valid(text) && memcpy(out, text, strlen(text) + 1);
}

/* The lifetime may be a number or a string of one. Absent and null leave it open. */
static int take_token(const cJSON *reply, const char *key, struct zkr__outcome *outcome)
{
    zkr_token_issue *issue = &outcome->issue;
    const cJSON *lifetime = cJSON_GetObjectItemCaseSensitive(reply, "expires_in");
    char *end = "";
    double seconds = cJSON_IsString(lifetime)              ? strtod(lifetime->valuestring, &end)
                     : lifetime && !cJSON_IsNull(lifetime) ? cJSON_GetNumberValue(lifetime)
                                                           : 0;
    if (*end || !(seconds >= 0))
        return zkr_fail(ZKR_EFAILED, "the issuer's expires_in is not a number of seconds");
    if (!copy_text(zkr__record_string(reply, key), issue->text))
        return zkr_fail(ZKR_EFAILED,
                        "the issuer's reply is not JSON with an \"%s\" of up to %d printable "
                        "characters; check the url",
                        key, ZKR_TOKEN_MAX);
    issue->lifetime_ms = seconds * 1000 < (double)ZKR__LIFETIME_MAX_MS ? (int64_t)(seconds * 1000)
                                                                       : ZKR__LIFETIME_MAX_MS;
    outcome->no_time_left = lifetime && !cJSON_IsNull(lifetime) && issue->lifetime_ms == 0;
    return ZKR_OK;
}

static int judge_status(long status, struct zkr__outcome *outcome)
{
    if (status < 300 || status >= 500 || status == 408 || status == 429)
        return zkr_fail(ZKR_EFAILED, "the issuer answered with %s %ld",
                        status < 300 ? "an error inside HTTP" : "HTTP", status);
    outcome->issue.only_this_node = status == 403 || status == 407;
    if (outcome->issue.only_this_node)
        return zkr_fail(ZKR_EFAILED, "HTTP %ld; check that this node may reach the issuer", status);
    return zkr_fail(ZKR_ECONFIG, "the issuer answered with HTTP %ld; check the %s", status,
                    status < 400 ? "url, since redirects are not followed" : "url and credentials");
}

static int judge_oauth2_error(long status, const cJSON *reply, struct zkr__outcome *outcome)
{
    static const char *const errors[][2] = {
        {"invalid_grant", "the refresh token or the key is expired or revoked"},
        {"invalid_client", "check the client's id and secret, and whether auth is basic or post"},
        {"invalid_request", "check the grant, and whether auth is basic or post"},
        {"invalid_scope", "check the scope"},
        {"unauthorized_client", "the client may not use this grant"},
        {"unsupported_grant_type", "check the grant"}};
    const char *code = zkr__record_string(reply, "error");
    /* A gateway can fail after the issuer has done the work, so few 5xx prove anything. */
    outcome->unspent =
        (status >= 300 && status < 500) || (status == 503 && outcome->issue.retry_after_ms);
    for (size_t i = 0; code && status < 500 && status != 429 && i < ZKR__COUNT(errors); i++) {
        if (strcmp(code, errors[i][0]) != 0)
            continue;
        outcome->grant_refused = i == 0;
        outcome->unspent = i != 0;
        return zkr_fail(ZKR_ECONFIG, "the issuer answered %s; %s", errors[i][0], errors[i][1]);
    }
    return judge_status(status, outcome);
}

static bool is_given(const cJSON *item)
{
    return item && !cJSON_IsNull(item) && !(cJSON_IsString(item) && !*item->valuestring);
}

int zkr__reply_oauth2(long status, const char *body, struct zkr__outcome *outcome)
{
    cJSON *reply = cJSON_Parse(body);
    const cJSON *successor = cJSON_GetObjectItemCaseSensitive(reply, "refresh_token");
    bool rotated = is_given(successor);
    int rc;
    if (status / 100 != 2 || (is_given(cJSON_GetObjectItemCaseSensitive(reply, "error")) &&
                              !zkr__record_string(reply, "access_token"))) {
        rc = judge_oauth2_error(status, reply, outcome);
    } else {
        /* Not from an error, which may echo or mask the token that was sent. */
        copy_text(cJSON_GetStringValue(successor), outcome->successor);
        rc = take_token(reply, "access_token", outcome);
        outcome->unspent = zkr__record_string(reply, "access_token") != NULL;
    }
    outcome->unspent &= !rotated;
    cJSON_Delete(reply);
    return rc;
}

static const struct {
    int code, rc;
    int64_t wait_ms;
    bool only_this_node;
    const char *meaning;
} wechat_errors[] = {
    {-1, ZKR_EFAILED, 0, false, "it is busy"},
    {40001, ZKR_ECONFIG, 0, false, "the secret is wrong"},
    {40002, ZKR_ECONFIG, 0, false, "the grant type is wrong; check the url"},
    {40013, ZKR_ECONFIG, 0, false, "the appid is wrong"},
    {40125, ZKR_ECONFIG, 0, false, "the secret or the appid is wrong"},
    {40164, ZKR_EFAILED, 0, true, "this node's address is not on the account's allow-list"},
    {40243, ZKR_ECONFIG, 0, false, "the secret is frozen; the account's owner can thaw it"},
    {41002, ZKR_ECONFIG, 0, false, "the appid is missing"},
    {41004, ZKR_ECONFIG, 0, false, "the secret is missing"},
    {43002, ZKR_ECONFIG, 0, false, "it needs a POST; check the url"},
    {45009, ZKR_EFAILED, 30 * ZKR__MINUTE_MS, false, "the day's quota is used up"},
    {45011, ZKR_EFAILED, ZKR__MINUTE_MS, false, "the calls come too fast"},
    {89503, ZKR_EFAILED, 5 * ZKR__MINUTE_MS, false, "an administrator has to approve the call"},
    {89506, ZKR_EFAILED, 24 * ZKR__HOUR_MS, true, "this node's address is refused for a day"},
    {89507, ZKR_EFAILED, ZKR__HOUR_MS, true, "this node's address is refused for an hour"},
};

static int judge_wechat_error(int64_t code, bool ticket, struct zkr__outcome *outcome)
{
    outcome->parent_refused = ticket && (code == 40001 || code == 40014 || code == 42001);
    if (outcome->parent_refused)
        return zkr_fail(ZKR_EFAILED, "WeChat error %d: it refuses the access token", (int)code);
    for (size_t i = 0; i < ZKR__COUNT(wechat_errors); i++) {
        if (wechat_errors[i].code != code)
            continue;
        outcome->issue.only_this_node = wechat_errors[i].only_this_node;
        if (outcome->issue.retry_after_ms < wechat_errors[i].wait_ms)
            outcome->issue.retry_after_ms = wechat_errors[i].wait_ms;
        return zkr_fail(wechat_errors[i].rc, "WeChat error %d: %s", (int)code,
                        wechat_errors[i].meaning);
    }
    return zkr_fail(ZKR_EFAILED, "WeChat error %lld; see its list of codes", (long long)code);
}

int zkr__reply_wechat(long status, const char *body, bool ticket, struct zkr__outcome *outcome)
{
    cJSON *reply = cJSON_Parse(body);
    int64_t code = 0;
    zkr__record_integer(reply, "errcode", &code);
    int rc = code            ? judge_wechat_error(code, ticket, outcome)
             : status != 200 ? judge_status(status, outcome)
                             : take_token(reply, ticket ? "ticket" : "access_token", outcome);
    cJSON_Delete(reply);
    return rc;
}
