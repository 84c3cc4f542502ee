/* The actor's verbs for the cache. The key is always "k", and the number a time in milliseconds. */
#include "tests/support/actor.h"

#include <stdlib.h>
#include <string.h>

static void dispose_cache(void *cache)
{
    zkr_cache_free(cache);
}

static zkr_cache *cache_of(const struct call *call)
{
    void **slot = actor_slot("cache", call->path, dispose_cache);
    zkr_cache *cache = *slot;
    if (!cache)
        zkr_cache_new(call->client, call->path, &(zkr_cache_options){.ttl_ms = 3600000}, &cache);
    return *slot = cache;
}

VERB(cache_put)
{
    return zkr_cache_put(cache_of(call), "k", 1, call->word, strlen(call->word), call->number,
                         20000);
}

/* The value is the stored number, negated if it is stale. */
VERB(cache_peek)
{
    zkr_cache_value value;
    int rc = zkr_cache_peek(cache_of(call), "k", 1, call->number, &value);
    if (!rc)
        call->value = strtol(value.bytes, NULL, 10) * (value.stale ? -1 : 1);
    zkr_cache_value_free(&value);
    return rc;
}
