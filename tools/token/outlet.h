/* How a token reaches services in other languages: its file and its hook. */
#ifndef ZKR_TOOLS_TOKEN_OUTLET_H
#define ZKR_TOOLS_TOKEN_OUTLET_H

#include "tools/token/setup.h"

#include <pthread.h>
#include <sys/types.h>

struct outlet {
    const struct named_token *item;
    char *file;
    const char *hook;
    char *folder; /* the configuration's, where the hook runs */
    int wake;     /* an eventfd */

    pthread_mutex_t mutex; /* for these two, which the token's thread sets */
    char *latest;
    int64_t until_ms;

    char *published; /* NULL while there is no file of ours */
    bool inherited;  /* the file is from an earlier run, and its token's expiry is not known */
    bool hook_due;
    pid_t hook_process;
    int64_t hook_began_ms, retry_at_ms, retry_ms, published_until_ms;
};

/* Listens to the token, which must be freed before outlet_close(). Close it whatever the result. */
int outlet_open(struct outlet *outlet, const struct config *config, const struct named_token *item,
                int wake);
/* Does what is due, and returns the time by which to call it again. */
int64_t outlet_step(struct outlet *outlet);
/* 0 if no token is in service. Thread: any. */
int64_t outlet_left_ms(struct outlet *outlet);
/* Leaves the file, so that a restart does not disturb its readers. */
void outlet_close(struct outlet *outlet);

#endif
