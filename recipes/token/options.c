/* Making and freeing a token. */
#include "recipes/http/http.h"
#include "recipes/token/private.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_COUNT 8
#define ID_MAX 1024
#define DEFAULT_REQUEST_TIMEOUT_MS 10000
/* Apple refuses a JWT after 60 minutes. With this one it is renewed after about 50. */
#define APNS_LIFETIME_MS (55 * ZKR__MINUTE_MS)

static const char **text_of(zkr_token_options *options, size_t index)
{
    const char **texts[TEXT_COUNT] = {
        &options->url,   &options->ca_file, &options->client_id,   &options->client_secret,
        &options->scope, &options->key_id,  &options->private_key, &options->ticket_type};
    return texts[index];
}

static void fall_back(const char **text, const char *otherwise)
{
    if (!*text)
        *text = otherwise;
}

static void apply_defaults(zkr_token_options *options)
{
    if (options->kind == ZKR_TOKEN_WECHAT) {
        fall_back(&options->url, "https://api.weixin.qq.com");
    } else if (options->kind == ZKR_TOKEN_WECHAT_TICKET && options->parent) {
        fall_back(&options->url, options->parent->options.url);
        fall_back(&options->ca_file, options->parent->options.ca_file);
        fall_back(&options->ticket_type, "jsapi");
    } else if (options->kind == ZKR_TOKEN_GOOGLE) {
        fall_back(&options->url, "https://oauth2.googleapis.com/token");
        fall_back(&options->scope, "https://www.googleapis.com/auth/cloud-platform");
    }
    if (!options->lifetime_ms)
        options->lifetime_ms = options->kind == ZKR_TOKEN_APNS ? APNS_LIFETIME_MS : ZKR__HOUR_MS;
    if (!options->request_timeout_ms)
        options->request_timeout_ms = DEFAULT_REQUEST_TIMEOUT_MS;
}

static bool has(const char *text)
{
    return text && *text;
}

/* What the kind needs and does not have, or NULL. */
static const char *lacking(const zkr_token_options *options)
{
    zkr_token_kind kind = options->kind;
    if (kind == ZKR_TOKEN_CALLBACK)
        return options->fetch ? NULL : "a fetch callback";
    if (kind == ZKR_TOKEN_WECHAT_TICKET)
        return options->parent && options->parent->options.kind == ZKR_TOKEN_WECHAT
                   ? NULL
                   : "a WeChat token as its parent";
    if (!has(options->client_id) || strlen(options->client_id) > ID_MAX)
        return "an id of 1 to 1,024 bytes";
    if (kind == ZKR_TOKEN_APNS && (!has(options->key_id) || strlen(options->key_id) > ID_MAX))
        return "a key id of 1 to 1,024 bytes";
    if (kind == ZKR_TOKEN_APNS || kind == ZKR_TOKEN_GOOGLE)
        return has(options->private_key) ? NULL : "a private key";
    if (!options->url)
        return "a url";
    bool public_client = options->refresh_grant && !options->client_secret;
    return public_client || has(options->client_secret) ? NULL : "a secret that is not empty";
}

static int check(const zkr_token_options *options)
{
    if ((unsigned)options->kind > ZKR_TOKEN_CALLBACK ||
        (options->refresh_grant && options->kind != ZKR_TOKEN_OAUTH2))
        return zkr_fail(ZKR_EINVAL, "the token's kind is unknown, or has no refresh grant");
    if (lacking(options))
        return zkr_fail(ZKR_ECONFIG, "the token needs %s", lacking(options));
    if (options->lifetime_ms < 0 || options->lifetime_ms > ZKR__LIFETIME_MAX_MS ||
        options->refresh_ahead_ms < 0 || options->request_timeout_ms < 0 ||
        options->request_timeout_ms > ZKR__HOUR_MS)
        return zkr_fail(ZKR_ECONFIG, "a lifetime is at most 366 days, a request's time-out at most "
                                     "an hour, and no time is negative");
    if (options->kind == ZKR_TOKEN_APNS && options->lifetime_ms > ZKR__HOUR_MS)
        return zkr_fail(ZKR_ECONFIG, "APNs refuses a token after an hour; shorten the lifetime");
    if (options->kind == ZKR_TOKEN_APNS || options->kind == ZKR_TOKEN_CALLBACK)
        return ZKR_OK;
    CURL *easy = NULL;
    int rc = zkr__http_check_url(options->url);
    if (!rc && options->ca_file)
        rc = zkr__http_new(options->ca_file, 0, &easy);
    curl_easy_cleanup(easy);
    return rc;
}

/* Copies every string, even after one has failed, so that all are ours to free. */
static int own_texts(zkr_token *token)
{
    int rc = ZKR_OK;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        const char **text = text_of(&token->options, i);
        if (*text && !(*text = strdup(*text)))
            rc = zkr__no_memory();
    }
    return rc;
}

static int take_fingerprints(zkr_token *token)
{
    char *mac = token->settings_mac;
    snprintf(mac, ZKR__MAC_SIZE, "%d %d %d %d", token->options.kind, token->options.post_auth,
             token->options.refresh_grant, token->options.stable);
    int rc = zkr__key_mac(&token->key, "token key", token->path, "", 0, token->key_mac);
    for (size_t i = 0; i < TEXT_COUNT && !rc; i++) {
        const char **text = text_of(&token->options, i);
        /* The file's place differs from node to node. */
        const char *part = *text && text != &token->options.ca_file ? *text : "";
        rc = zkr__key_mac(&token->key, "token settings", mac, part, strlen(part), mac);
    }
    return rc;
}

static char *below(const char *path, const char *name)
{
    char *joined;
    return asprintf(&joined, "%s/%s", path, name) < 0 ? NULL : joined;
}

static int set_up(zkr_token *token, const char *path)
{
    const zkr_token_options *options = &token->options;
    if (!(token->path = strdup(path)) || !(token->cache_path = below(path, "cache")) ||
        !(token->state_path = below(path, "state")) ||
        !(token->chain_path = below(path, "refresh-token")) ||
        !(token->latch_path = below(path, "refresher")))
        return zkr__no_memory();
    int rc = take_fingerprints(token);
    if (!rc && (options->kind == ZKR_TOKEN_APNS || options->kind == ZKR_TOKEN_GOOGLE))
        rc = zkr__jwt_key(options->private_key, options->kind == ZKR_TOKEN_APNS, &token->signer);
    zkr_cache_options settings = {
        .ttl_ms = options->lifetime_ms, .loader = zkr__token_load, .context = token};
    if (!rc)
        rc = zkr_cache_new(token->client, token->cache_path, &settings, &token->cache);
    return rc ? rc : zkr_latch_new(token->client, token->latch_path, NULL, &token->latch);
}

int zkr_token_new(zkr_client *client, const char *path, const zkr_key *key,
                  const zkr_token_options *options, zkr_token **out)
{
    if (out)
        *out = NULL;
    if (!client || !path || !key || !options || !out)
        return zkr_fail(ZKR_EINVAL, "%s: a required argument is NULL", __func__);
    zkr_token *token = malloc(sizeof *token);
    if (!token)
        return zkr__no_memory();
    *token = (zkr_token){.client = client,
                         .options = *options,
                         .key = *key,
                         .lifetime_given = options->lifetime_ms > 0};
    pthread_mutex_init(&token->mutex, NULL);
    pthread_cond_init(&token->woken, NULL);
    apply_defaults(&token->options);
    int rc = own_texts(token);
    if (!rc && !(rc = check(&token->options)))
        rc = set_up(token, path);
    if (rc)
        zkr_token_free(token);
    else
        *out = token;
    return rc;
}

void zkr_token_free(zkr_token *token)
{
    if (!token)
        return;
    zkr__refresher_stop(token);
    zkr_latch_free(token->latch);
    zkr_cache_free(token->cache);
    EVP_PKEY_free(token->signer);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        zkr__secret_free((char *)*text_of(&token->options, i));
    zkr__secret_free(token->latest.text);
    free(token->path);
    free(token->cache_path);
    free(token->state_path);
    free(token->chain_path);
    free(token->latch_path);
    pthread_cond_destroy(&token->woken);
    pthread_mutex_destroy(&token->mutex);
    explicit_bzero(token, sizeof *token);
    free(token);
}
