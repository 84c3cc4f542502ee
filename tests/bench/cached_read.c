/* Prints the CPU nanoseconds of one read, for each way to read, a line for each round. */
#include "tests/support/must.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zkr/token.h>
#include <zkr/zkr.h>

#define ROUNDS 7
#define VALUE_SIZE 512

static zkr_client *client;
static zkr_cache *cache;
static zkr_token *token;

static int fetch(void *context, zkr_token_issue *issue)
{
    (void)context;
    memset(issue->text, 't', VALUE_SIZE);
    return ZKR_OK;
}

static int read_cache(void)
{
    zkr_cache_value value;
    int rc = zkr_cache_peek(cache, "user:12345", 10, 10000, &value);
    zkr_cache_value_free(&value);
    return rc;
}

static int read_token(void)
{
    zkr_token_value value;
    int rc = zkr_token_get(token, 10000, &value);
    zkr_token_value_free(&value);
    return rc;
}

static int read_znode(void)
{
    zkr_data data;
    int rc = zkr_get(client, "/bench/plain", 10000, &data);
    zkr_data_free(&data);
    return rc;
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double measure(int (*read_once)(void), int count)
{
    must(read_once());
    double began = cpu_ns();
    for (int i = 0; i < count; i++)
        must(read_once());
    return (cpu_ns() - began) / count;
}

int main(void)
{
    static const char bytes[VALUE_SIZE];
    zkr_key *key;
    must(zkr_key_generate("key"));
    must(zkr_key_load("key", &key));
    must(zkr_client_open(getenv("ZKR_HOSTS"), NULL, &client));
    must(zkr_cache_new(client, "/bench/cache", &(zkr_cache_options){.ttl_ms = 3600000}, &cache));
    must(zkr_cache_put(cache, "user:12345", 10, bytes, sizeof bytes, 0, 10000));
    must(zkr_set(client, NULL, "/bench/plain", bytes, sizeof bytes, ZKR_ANY_VERSION, 10000));
    must(zkr_token_new(client, "/bench/token", key,
                       &(zkr_token_options){.kind = ZKR_TOKEN_CALLBACK, .fetch = fetch}, &token));
    for (int round = 0; round < ROUNDS; round++)
        printf("%f %f %f\n", measure(read_cache, 1000000), measure(read_token, 1000000),
               measure(read_znode, 500));
    zkr_token_free(token);
    zkr_cache_free(cache);
    zkr_key_free(key);
    zkr_client_close(client);
    return 0;
}
