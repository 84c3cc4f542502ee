/* A command's client, set up from its options, the environment and the configuration file. */
#ifndef ZKR_TOOLS_CONNECTION_H
#define ZKR_TOOLS_CONNECTION_H

#include "tools/common/config.h"

struct connection {
    zkr_client *client;
    struct config config;
    const char *hosts;
    int64_t connect_timeout_ms;
};

/* Does not wait for ZooKeeper. verbose logs connection events. Close it whatever the result. */
int connection_open(struct connection *connection, bool verbose);
/* Reports rc, closes, and returns the exit status. Does not linger if ZooKeeper is unreachable. */
int connection_finish(struct connection *connection, int rc);
void connection_close(struct connection *connection);

#endif
