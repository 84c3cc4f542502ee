#include "tools/zkr/hold.h"

int hold_open(struct hold *hold, zkr_client *client)
{
    int rc;
    if (hold->kind == ZKR_KIND_PERMIT) {
        rc = zkr_semaphore_new(client, hold->path, hold->limit, &hold->semaphore);
        zkr_semaphore_listen(hold->semaphore, job_on_event, NULL);
        return rc || !hold->label ? rc : zkr_semaphore_set_label(hold->semaphore, hold->label);
    }
    if (hold->kind == ZKR_KIND_MUTEX) {
        rc = zkr_mutex_new(client, hold->path, &hold->mutex);
    } else {
        rc = zkr_rwlock_new(client, hold->path, &hold->rwlock);
        hold->mutex = hold->kind == ZKR_KIND_READER ? zkr_rwlock_reader(hold->rwlock)
                                                    : zkr_rwlock_writer(hold->rwlock);
    }
    zkr_mutex_listen(hold->mutex, job_on_event, NULL);
    return rc || !hold->label ? rc : zkr_mutex_set_label(hold->mutex, hold->label);
}

static int64_t time_left_ms(void *grant, int64_t fence)
{
    const struct hold *hold = grant;
    (void)fence;
    return hold->semaphore ? zkr_permits_time_left_ms(hold->permits)
                           : zkr_mutex_time_left_ms(hold->mutex);
}

int hold_acquire(struct hold *hold, int64_t timeout_ms, struct job_spec *spec)
{
    spec->time_left_ms = time_left_ms;
    spec->grant = hold;
    if (hold->semaphore) {
        int rc = zkr_semaphore_acquire(hold->semaphore, 1, timeout_ms, &hold->permits);
        spec->fence = zkr_permits_fence(hold->permits);
        return rc ? rc : zkr_permits_guard(hold->permits, &spec->guard);
    }
    int rc = zkr_mutex_acquire(hold->mutex, timeout_ms, &spec->fence);
    return rc ? rc : zkr_mutex_guard(hold->mutex, &spec->guard);
}

int hold_release(struct hold *hold)
{
    return hold->semaphore ? zkr_permits_release(hold->permits) : zkr_mutex_release(hold->mutex);
}

void hold_close(struct hold *hold)
{
    zkr_semaphore_free(hold->semaphore);
    zkr_mutex_free(hold->rwlock ? NULL : hold->mutex);
    zkr_rwlock_free(hold->rwlock);
}
