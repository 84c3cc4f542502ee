#include "lib/core.h"

#include <stdlib.h>
#include <string.h>

struct zkr__callback {
    TAILQ_ENTRY(zkr__callback) link;
    const void *owner;
    void (*run)(void *arguments);
    max_align_t arguments[];
};

void zkr__post(zkr_client *client, const void *owner, void (*run)(void *arguments),
               const void *arguments, size_t size)
{
    if (client->closing)
        return;
    struct zkr__callback *callback = malloc(sizeof *callback + size);
    if (!callback) {
        zkr__log(client, ZKR_LOG_WARNING, "out of memory: a callback was dropped");
        return;
    }
    callback->owner = owner;
    callback->run = run;
    memcpy(callback->arguments, arguments, size);
    TAILQ_INSERT_TAIL(&client->callbacks, callback, link);
    pthread_cond_broadcast(&client->callbacks_changed);
}

struct event_call {
    struct zkr__listener listener;
    zkr_event event;
    int64_t fence;
};

static void run_event(void *arguments)
{
    const struct event_call *call = arguments;
    call->listener.function(call->listener.context, call->event, call->fence);
}

void zkr__post_event(zkr_client *client, const void *owner, struct zkr__listener listener,
                     zkr_event event, int64_t fence)
{
    struct event_call call = {listener, event, fence};
    if (listener.function)
        zkr__post(client, owner, run_event, &call, sizeof call);
}

struct signal_call {
    void (*function)(void *context);
    void *context;
};

static void run_signal(void *arguments)
{
    const struct signal_call *call = arguments;
    call->function(call->context);
}

void zkr__post_signal(zkr_client *client, const void *owner, void (*function)(void *context),
                      void *context)
{
    struct signal_call call = {function, context};
    if (function)
        zkr__post(client, owner, run_signal, &call, sizeof call);
}

void zkr__callbacks_drop(zkr_client *client, const void *owner)
{
    for (struct zkr__callback *callback = TAILQ_FIRST(&client->callbacks), *next; callback;
         callback = next) {
        next = TAILQ_NEXT(callback, link);
        if (callback->owner == owner) {
            TAILQ_REMOVE(&client->callbacks, callback, link);
            free(callback);
        }
    }
}

bool zkr__callback_running(const zkr_client *client, const void *owner)
{
    return client->running_owner == owner &&
           !pthread_equal(pthread_self(), client->callback_thread);
}

bool zkr__callbacks_run_one(zkr_client *client)
{
    struct zkr__callback *callback = TAILQ_FIRST(&client->callbacks);
    if (!callback)
        return false;
    TAILQ_REMOVE(&client->callbacks, callback, link);
    if (!client->closing) {
        client->running_owner = callback->owner;
        zkr__unlock(client);
        callback->run(callback->arguments);
        zkr__lock(client);
        client->running_owner = NULL;
        pthread_cond_broadcast(&client->progress);
    }
    free(callback);
    return true;
}
