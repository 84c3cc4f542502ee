#include "tools/zkr/hold.h"

int hold_open(struct hold *hold, zkr_client *client)
{
    int rc = zkr_mutex_new(client, hold->path, &hold->mutex);
    zkr_mutex_listen(hold->mutex, job_on_event, NULL);
    return rc || !hold->label ? rc : zkr_mutex_set_label(hold->mutex, hold->label);
}

static int64_t time_left_ms(void *grant, int64_t fence)
{
    const struct hold *hold = grant;
    (void)fence;
    return zkr_mutex_time_left_ms(hold->mutex);
}

int hold_acquire(struct hold *hold, int64_t timeout_ms, struct job_spec *spec)
{
    spec->time_left_ms = time_left_ms;
    spec->grant = hold;
    int rc = zkr_mutex_acquire(hold->mutex, timeout_ms, &spec->fence);
    return rc ? rc : zkr_mutex_guard(hold->mutex, &spec->guard);
}

int hold_release(struct hold *hold)
{
    return zkr_mutex_release(hold->mutex);
}

void hold_close(struct hold *hold)
{
    zkr_mutex_free(hold->mutex);
}
