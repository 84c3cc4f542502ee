#include "tools/common/connection.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_CONNECT_TIMEOUT_MS 10000

static void log_line(void *context, zkr_log_level level, const char *message)
{
    (void)context;
    (void)level;
    cli_error(0, "%s", message);
}

static int read_timeout(const struct config *config, const char *key, int64_t given, int64_t *ms)
{
    int rc = config_duration(config, config->root, key, ms);
    const cJSON *item = cJSON_GetObjectItem(config->root, key);
    if (!rc && item && (*ms == 0 || *ms > 86400000))
        return config_fail(config, item,
                           "must be more than zero and at most a day; a bare number is seconds");
    if (given)
        *ms = given;
    return rc;
}

static int find_hosts(struct connection *connection)
{
    const char *from_environment = getenv("ZKR_HOSTS");
    int rc =
        config_string(&connection->config, connection->config.root, "hosts", &connection->hosts);
    if (cli_options.hosts)
        connection->hosts = cli_options.hosts;
    else if (from_environment && *from_environment)
        connection->hosts = from_environment;
    if (rc || connection->hosts)
        return rc;
    return zkr_fail(ZKR_ECONFIG, "no ZooKeeper is named; give -z HOST:PORT, set ZKR_HOSTS, or put "
                                 "{\"hosts\": \"HOST:PORT\"} in "
                                 "~/.config/zkr/zkr.json or /etc/zkr/zkr.json. To try zkr out, run "
                                 "it under 'zkr sandbox --'");
}

int connection_open(struct connection *connection, bool verbose)
{
    *connection = (struct connection){.connect_timeout_ms = DEFAULT_CONNECT_TIMEOUT_MS};
    const struct config *config = &connection->config;
    zkr_options options = {.on_log = verbose ? log_line : NULL, .digest = getenv("ZKR_DIGEST")};
    char *secret = NULL;
    int rc = config_load(&connection->config);
    if (!rc)
        rc = find_hosts(connection);
    if (!rc)
        rc = read_timeout(config, "session_timeout", cli_options.session_timeout_ms,
                          &options.session_timeout_ms);
    if (!rc)
        rc = read_timeout(config, "connect_timeout", cli_options.connect_timeout_ms,
                          &connection->connect_timeout_ms);
    if (!rc)
        rc = config_string(config, config->root, "acl", &options.acl);
    if (!rc && (!options.digest || !*options.digest)) {
        rc = config_secret(config, config->root, "digest_file", &secret);
        options.digest = secret;
    }
    options.connect_timeout_ms = connection->connect_timeout_ms;
    if (!rc)
        rc = zkr_client_open(connection->hosts, &options, &connection->client);
    free(secret);
    if (rc == ZKR_EINVAL && config->file)
        return zkr_fail(ZKR_ECONFIG, "%s (the configuration is %s)", zkr_last_error(),
                        config->file);
    return rc == ZKR_EINVAL ? ZKR_ECONFIG : rc;
}

void connection_close(struct connection *connection)
{
    zkr_client_close(connection->client);
    connection->client = NULL;
    config_free(&connection->config);
}

int connection_finish(struct connection *connection, int rc)
{
    int status = cli_report(rc);
    /* Closing would wait for answers that are known not to come, and so pass the deadline. */
    if (rc == ZKR_EUNREACHABLE) {
        fflush(NULL);
        _exit(status);
    }
    connection_close(connection);
    return status;
}
