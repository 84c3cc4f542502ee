/* Between the token's files. Its znodes are described in docs/tokens.md. */
#ifndef ZKR_RECIPES_TOKEN_PRIVATE_H
#define ZKR_RECIPES_TOKEN_PRIVATE_H

#include "recipes/deadline.h"
#include "recipes/token/jwt.h"
#include "recipes/token/state.h"

#include <pthread.h>
#include <zkr/cache.h>
#include <zkr/latch.h>

#define ZKR__TOKEN_KEY "token", 5 /* its key in its cache, and the key's size */

/* A token as it is inside its seal. Times are ZooKeeper's. */
struct zkr__unsealed {
    char *text;
    int64_t renew_ms, until_ms;
};

struct zkr_token {
    bool lifetime_given;
    /* Fixed. The options' strings are our own. */
    zkr_client *client;
    zkr_token_options options;
    char *path, *cache_path, *state_path, *chain_path, *latch_path;
    zkr_key key;
    char key_mac[ZKR__MAC_SIZE], settings_mac[ZKR__MAC_SIZE];
    EVP_PKEY *signer;
    zkr_cache *cache;
    zkr_latch *latch;

    pthread_mutex_t mutex; /* for the rest; never held across a call that can block */
    struct zkr__unsealed latest;
    int64_t latest_version;
    zkr_token_counters counters;
    int64_t aside_until_ms; /* after a failure that is this node's own; on our clock */

    pthread_t thread;
    pthread_cond_t woken;
    zkr_watch *watch; /* NULL until the thread runs */
    bool standing, nudged, revoked, stopping;
    zkr_token_fn listener;
    void *listener_context;
};

/* Why a refresh is wanted, and what came of it. It is the loader's argument. */
struct zkr__reason {
    bool by_hand;
    const char *rejected;
    bool attempted, needless;
    int64_t replaces; /* the version that the attempt was to replace */
    int64_t wait_ms;  /* after a failure: until this node may try again */
};

/* A refresh under way. */
struct zkr__attempt {
    zkr_token *token;
    zkr_mutex *lock;
    zkr_guard guard;
    int64_t began_ms; /* on ZooKeeper's clock */
    bool by_hand;
    struct zkr__outcome outcome;
};

/* After these results of a write, reading the node shows what to do next. */
static inline bool zkr__read_again(int rc)
{
    return rc == ZKR_ECONFLICT || rc == ZKR_EEXISTS || rc == ZKR_EUNKNOWN;
}

/* token.c. *renew_in_ms, if given, is when the refresher is due. */
int zkr__token_open(zkr_token *token, const zkr_cache_value *value, zkr_token_value *out,
                    int64_t *renew_in_ms);

/* sealed.c: records whose text is a secret. These take and end a record, or make one. */
int zkr__sealed_print(const zkr_key *key, const char *path, cJSON *record, char **out);
int zkr__sealed_parse(const zkr_key *key, const char *path, const char *bytes, size_t size,
                      cJSON **out);
/* Wipes its "token". */
void zkr__sealed_free(cJSON *record);

/* refresh.c */
int zkr__token_load(void *token, zkr_cache_load *const *loads, size_t count);
/* *version is ZKR_ABSENT, and the state has our key, if there is no record. */
int zkr__token_read_state(zkr_token *token, int64_t timeout_ms, struct zkr__state *out,
                          int32_t *version);
/* Makes sure that the fleet uses our key, or with adopt makes it so, and ends the back-off. */
int zkr__token_reset_state(zkr_token *token, bool adopt, struct zkr__deadline deadline);

/* issuer.c */
int zkr__issuer_ask(struct zkr__attempt *attempt);
/* refresh_token is NULL for client credentials. */
int zkr__issuer_oauth2(struct zkr__attempt *attempt, const char *refresh_token);

/* chain.c: the refresh token */
int zkr__chain_spend(struct zkr__attempt *attempt);
int zkr__chain_inspect(zkr_token *token, int64_t timeout_ms, zkr_token_chain *out);

/* refresher.c */
void zkr__refresher_stop(zkr_token *token);

#endif
