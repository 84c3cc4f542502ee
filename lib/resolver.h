/*
 * Host names to addresses, without blocking. ZooKeeper's client only ever gets numbers, so a
 * failing DNS can stall neither its pings nor its reconnects. A name that stops resolving keeps
 * its last addresses.
 */
#ifndef ZKR_LIB_RESOLVER_H
#define ZKR_LIB_RESOLVER_H

#include "lib/hosts.h"

struct zkr__resolver;

struct zkr__addresses {
    char *list;   /* "address:port,..." for ZooKeeper's client; NULL if none is known */
    size_t count; /* distinct addresses */
    bool settled; /* no lookup is running */
};

int zkr__resolver_new(const struct zkr__hosts *hosts, struct zkr__resolver **out);
/* Returns at once; a running lookup cleans up after itself. */
void zkr__resolver_free(struct zkr__resolver *resolver);
void zkr__resolver_refresh(struct zkr__resolver *resolver);
/* The caller frees the list. */
struct zkr__addresses zkr__resolver_addresses(struct zkr__resolver *resolver);
/* A name that has never resolved, or NULL. */
const char *zkr__resolver_failed_name(struct zkr__resolver *resolver);

#endif
