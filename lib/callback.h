/* The queue of calls into user code. Locks: the client is locked for all of these. */
#ifndef ZKR_LIB_CALLBACK_H
#define ZKR_LIB_CALLBACK_H

#include "lib/util.h"
#include <zkr/grant.h>

struct zkr__callback;
TAILQ_HEAD(zkr__callback_list, zkr__callback);

/* Later, with no lock held, calls run with a copy of the size bytes at arguments. */
void zkr__post(zkr_client *client, const void *owner, void (*run)(void *arguments),
               const void *arguments, size_t size);

struct zkr__listener {
    zkr_event_fn function;
    void *context;
};

void zkr__post_event(zkr_client *client, const void *owner, struct zkr__listener listener,
                     zkr_event event, int64_t fence);
void zkr__post_signal(zkr_client *client, const void *owner, void (*function)(void *context),
                      void *context);

void zkr__callbacks_drop(zkr_client *client, const void *owner);
/* On a thread other than the caller's. The client's progress is signalled when it returns. */
bool zkr__callback_running(const zkr_client *client, const void *owner);

/* Runs the oldest callback, unlocking meanwhile. False if there was none. */
bool zkr__callbacks_run_one(zkr_client *client);

#endif
