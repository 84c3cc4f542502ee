/*
 * push_database KEY_FILE URL [PROVIDER]: a worker with a driver of its own, over a table with
 * sparse keys that changes under the job. It prints the job's counts, and the keys of the dead.
 */
#include "tests/support/must.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <zkr/push.h>

#define DEVICES 600
#define STRIDE INT64_C(10000000000000)

/* 1: every seventh device is gone. 2: devices from 300 up have registered new tokens. */
static atomic_int era;
/* What the rows name from era 1 on. */
static const char *later_provider;

static int read_table(void *context, int64_t first, int64_t last, zkr_push_sink *sink)
{
    static const char *const names[] = {"User ID", "token", "provider"};
    int rc = ZKR_OK, now = era;
    (void)context;
    for (int64_t n = 1; n <= DEVICES && !rc; n++) {
        char user[32], token[65];
        snprintf(user, sizeof user, "u%" PRId64, n);
        snprintf(token, sizeof token, "%d%063" PRIx64, now == 2 && n >= 300, (uint64_t)n);
        const char *const values[] = {user, token, now ? later_provider : NULL};
        if (n * STRIDE >= first && n * STRIDE <= last && (!now || n % 7))
            rc = zkr_push_emit(sink, &(zkr_push_device){n * STRIDE, 3, names, values});
    }
    return rc;
}

static void on_log(void *context, zkr_log_level level, const char *message)
{
    (void)context;
    if (level == ZKR_LOG_WARNING)
        fprintf(stderr, "%s\n", message);
}

static int read_then_change(void *context, int64_t first, int64_t last, zkr_push_sink *sink)
{
    if (last <= DEVICES * STRIDE)
        atomic_compare_exchange_strong(&era, &(int){0}, 1);
    return read_table(context, first, last, sink);
}

static int prepare(const zkr_push_batch *batch, zkr_push_request *request)
{
    zkr_push_request_path(request, "/hook", batch->provider->context);
    zkr_push_request_body(request, "{\"id\":", batch->messages->id);
    zkr_push_request_body(request, ",\"user_id\":", batch->messages->user_id);
    zkr_push_request_body(request, ",\"token\":", batch->messages->token);
    zkr_push_request_body(request, ",\"payload\":null}", NULL);
    return ZKR_OK;
}

static void judge(const zkr_push_batch *batch, int status, const char *body,
                  zkr_push_outcome *outcome)
{
    (void)batch, (void)body;
    outcome->verdict = status == 204 ? ZKR_VERDICT_DONE : ZKR_VERDICT_DEAD;
}

static int print_dead(void *context, const zkr_push_device *device, const char *provider)
{
    (void)context;
    printf("%s %" PRId64 "\n", provider, device->row / STRIDE);
    return ZKR_OK;
}

int main(int argc, char **argv)
{
    static const zkr_push_driver driver = {.prepare = prepare, .judge = judge};
    static const char job[] = "{\"name\": \"job\", \"provider\": \"own\", \"source\": \"table\", "
                              "\"cast\": \"broadcast\", \"payload\": {}, \"shard_rows\": 100}";
    zkr_client *client;
    zkr_key *key;
    zkr_push *push;
    zkr_push_worker *worker;
    zkr_push_status status;
    char id[ZKR_PUSH_ID_SIZE];
    if (argc < 3)
        return 64;
    later_provider = argv[3];
    must(zkr_client_open(getenv("ZKR_HOSTS"), NULL, &client));
    must(zkr_key_load(argv[1], &key));
    must(zkr_push_new(client, key, &(zkr_push_options){.on_log = on_log}, &push));
    must(zkr_push_add_provider(push, "own",
                               &(zkr_push_provider_options){&driver, argv[2], .context = "-a/b"}));
    must(zkr_push_add_source(push, "table", read_then_change, NULL));
    must(zkr_push_submit(push, job, 30000, id));
    must(zkr_push_worker_start(push, &worker));
    must(zkr_push_wait(push, id, 60000, NULL, NULL, &status));
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", status.counts.total, status.counts.sent,
           status.counts.dead);
    era = 2;
    must(zkr_push_dead(push, id, 30000, print_dead, NULL));
    zkr_push_worker_stop(worker);
    zkr_push_free(push);
    zkr_key_free(key);
    zkr_client_close(client);
    return 0;
}
