/*
 * The refresh token. Sending one twice can revoke the login, and losing its successor ends it, so
 * the record's own version protects it and not the lock, which can be lost in the middle.
 */
#include "recipes/record.h"
#include "recipes/token/private.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEEDS_KEPT 32
#define SEED_ADVICE "get a new refresh token, and give it to 'zkr-token seed'"

static const char *const state_names[] = {
    [ZKR_CHAIN_READY] = "ready", [ZKR_CHAIN_SENT] = "sent", [ZKR_CHAIN_REFUSED] = "refused"};

struct link {
    zkr_token_chain state;
    zkr_data stored;
    cJSON *record;
    const char *text, *seed; /* the HMACs of the latest seeds go down the chain */
};

static void link_free(struct link *link)
{
    zkr_data_free(&link->stored);
    zkr__sealed_free(link->record);
}

/* ZKR_CHAIN_NONE if there is no record, or none that our key opens. */
static int link_read(zkr_token *token, int64_t timeout_ms, struct link *link)
{
    *link = (struct link){0};
    int rc = zkr_get(token->client, token->chain_path, timeout_ms, &link->stored);
    if (rc)
        return rc == ZKR_ENONODE ? ZKR_OK : rc;
    rc = zkr__sealed_parse(&token->key, token->chain_path, link->stored.bytes, link->stored.size,
                           &link->record);
    const char *state = zkr__record_string(link->record, "state");
    link->text = zkr__record_string(link->record, "token");
    link->seed = zkr__record_string(link->record, "seed");
    for (int i = ZKR_CHAIN_READY; state && link->seed && i <= ZKR_CHAIN_REFUSED; i++)
        if (strcmp(state, state_names[i]) == 0)
            link->state = (zkr_token_chain)i;
    return rc == ZKR_ECONFIG ? ZKR_OK : rc;
}

/* The seal's nonce makes every record unique, so its bytes tell who wrote it. */
static int link_print(zkr_token *token, zkr_token_chain state, const char *text, const char *seed,
                      char **out)
{
    cJSON *record = cJSON_CreateObject();
    if (cJSON_AddStringToObject(record, "state", state_names[state]) &&
        cJSON_AddStringToObject(record, "token", text) &&
        cJSON_AddStringToObject(record, "seed", seed))
        return zkr__sealed_print(&token->key, token->chain_path, record, out);
    zkr__sealed_free(record);
    return zkr__no_memory();
}

/* ZKR_OK once the record is ours, or a seed has taken its place. */
static int try_replace(zkr_token *token, const struct link *link, const char *mark,
                       const char *record)
{
    zkr_data now;
    int rc = zkr_get(token->client, token->chain_path, ZKR_UNINTERRUPTED, &now);
    /* The old record counts too: a mark whose outcome is unknown may be yet to arrive. */
    if (!rc &&
        (strcmp(now.bytes, link->stored.bytes) == 0 || (mark && strcmp(now.bytes, mark) == 0)))
        rc = zkr_set(token->client, NULL, token->chain_path, record, strlen(record),
                     now.stat.version, ZKR_UNINTERRUPTED);
    else if (rc == ZKR_ENONODE)
        rc = zkr_set(token->client, NULL, token->chain_path, record, strlen(record), ZKR_ABSENT,
                     ZKR_UNINTERRUPTED);
    zkr_data_free(&now);
    return rc;
}

/* Outlasts any outage, since ours is the only copy. Signals wait unless there is one. */
static int settle(zkr_token *token, const struct link *link, const char *mark,
                  zkr_token_chain state, const char *text, const sigset_t *signals)
{
    char *record = NULL;
    int rc = link_print(token, state, text, link->seed, &record);
    for (bool again = !rc; again;) {
        rc = try_replace(token, link, mark, record);
        again = zkr__read_again(rc) || rc == ZKR_EUNREACHABLE || rc == ZKR_ENONODE;
        if (rc == ZKR_EUNREACHABLE)
            pthread_sigmask(SIG_SETMASK, signals, NULL);
    }
    free(record);
    return rc ? zkr_fail(ZKR_EUNKNOWN, "outcome unknown: the refresh token was not stored (%s); %s",
                         zkr_last_error(), SEED_ADVICE)
              : ZKR_OK;
}

static int send_and_settle(struct zkr__attempt *attempt, const struct link *link, const char *mark,
                           const sigset_t *signals)
{
    zkr_token *token = attempt->token;
    const struct zkr__outcome *outcome = &attempt->outcome;
    int rc = mark ? zkr_set(token->client, &attempt->guard, token->chain_path, mark, strlen(mark),
                            link->stored.stat.version, 0)
                  : ZKR_OK;
    bool unsent = rc == ZKR_EUNKNOWN;
    if (rc && !unsent)
        return rc;
    rc = unsent ? zkr_fail(ZKR_EUNREACHABLE, "ZooKeeper went away as the refresh began; try again")
                : zkr__issuer_oauth2(attempt, link->text);
    char cause[512];
    snprintf(cause, sizeof cause, "%s", zkr_last_error());
    int failure = ZKR_OK;
    if (outcome->successor[0])
        failure = settle(token, link, mark, ZKR_CHAIN_READY, outcome->successor, signals);
    else if (outcome->grant_refused && mark)
        failure = settle(token, link, mark, ZKR_CHAIN_REFUSED, link->text, signals);
    else if (mark && (unsent || outcome->unspent))
        failure = settle(token, link, mark, ZKR_CHAIN_READY, link->text, signals);
    else if (mark && rc)
        return zkr_fail(ZKR_EUNKNOWN, "outcome unknown: the refresh token was sent, but %s; %s",
                        cause, SEED_ADVICE);
    if (failure || !rc)
        return failure;
    return zkr_fail(rc, "%s%s", cause, outcome->grant_refused ? "; " SEED_ADVICE : "");
}

static int spend(struct zkr__attempt *attempt, const struct link *link)
{
    char *mark = NULL;
    if (!attempt->token->options.reusable) {
        int rc = link_print(attempt->token, ZKR_CHAIN_SENT, link->text, link->seed, &mark);
        if (rc)
            return rc;
    }
    /* A Ctrl-C or a shutdown in this moment would end the login, so it is put off. */
    sigset_t ending, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, &before);
    int rc = send_and_settle(attempt, link, mark, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(mark);
    return rc;
}

int zkr__chain_spend(struct zkr__attempt *attempt)
{
    struct link link;
    int rc = link_read(attempt->token, 0, &link);
    if (!rc && link.state == ZKR_CHAIN_NONE)
        rc = zkr_fail(ZKR_ECONFIG, "no refresh token is stored under this key; %s", SEED_ADVICE);
    else if (!rc && (link.state == ZKR_CHAIN_READY || attempt->token->options.reusable))
        rc = spend(attempt, &link);
    else if (!rc && link.state == ZKR_CHAIN_REFUSED)
        rc = zkr_fail(ZKR_ECONFIG, "the issuer answered invalid_grant before; %s", SEED_ADVICE);
    else if (!rc)
        rc = zkr_fail(ZKR_EUNKNOWN,
                      "outcome unknown: a node sent the refresh token and has not stored its "
                      "successor, so it is not sent again; unless that node comes back, %s",
                      SEED_ADVICE);
    link_free(&link);
    return rc;
}

int zkr__chain_inspect(zkr_token *token, int64_t timeout_ms, zkr_token_chain *out)
{
    struct link link;
    int rc = link_read(token, timeout_ms, &link);
    *out = link.state;
    link_free(&link);
    return rc;
}

/* A script that seeds on every deployment must not put a spent token back. */
static int seed_once(zkr_token *token, const char *text, const char *mac,
                     struct zkr__deadline deadline)
{
    struct link link;
    char *record = NULL;
    int rc = link_read(token, zkr__deadline_left(deadline), &link);
    bool known = link.state && (strstr(link.seed, mac) || strcmp(link.text, text) == 0);
    if (!rc && known && link.state != ZKR_CHAIN_READY && !token->options.reusable)
        rc = zkr_fail(ZKR_ESTATE, "%s: that refresh token has been sent already; %s", token->path,
                      SEED_ADVICE);
    char seeds[SEEDS_KEPT * ZKR__MAC_SIZE];
    snprintf(seeds, sizeof seeds, "%s %s", mac, link.state ? link.seed : "");
    if (!rc && !known && !(rc = link_print(token, ZKR_CHAIN_READY, text, seeds, &record)))
        rc = zkr_set(token->client, NULL, token->chain_path, record, strlen(record),
                     link.stored.bytes ? link.stored.stat.version : ZKR_ABSENT,
                     zkr__deadline_left(deadline));
    free(record);
    link_free(&link);
    return rc;
}

int zkr_token_seed(zkr_token *token, const char *refresh_token, int64_t timeout_ms)
{
    if (!token || !zkr__token_text_valid(refresh_token))
        return zkr_fail(ZKR_EINVAL, "a refresh token is one line of 1 to %d printable characters",
                        ZKR_TOKEN_MAX);
    if (!token->options.refresh_grant)
        return zkr_fail(ZKR_ECONFIG, "%s takes no seed, since its grant is not refresh_token",
                        token->path);
    struct zkr__deadline deadline = zkr__deadline_in(timeout_ms);
    char mac[ZKR__MAC_SIZE];
    int rc = zkr__key_mac(&token->key, "token seed", token->path, refresh_token,
                          strlen(refresh_token), mac);
    if (rc || (rc = zkr__token_reset_state(token, false, deadline)))
        return rc;
    do
        rc = seed_once(token, refresh_token, mac, deadline);
    while (zkr__read_again(rc) && !zkr__deadline_passed(deadline));
    return rc;
}
