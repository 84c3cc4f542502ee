#include "tests/support/suite.h"

#include <pthread.h>
#include <stdatomic.h>

struct fixture {
    zkr_client *client, *other_client;
    zkr_mutex *mutex, *other;
    const char *path;
};

static struct fixture open_fixture(void)
{
    struct fixture f = {
        .client = test_client(NULL), .other_client = test_client(NULL), .path = test_path("lock")};
    OK(zkr_mutex_new(f.client, f.path, &f.mutex));
    OK(zkr_mutex_new(f.other_client, f.path, &f.other));
    return f;
}

static void close_fixture(struct fixture *f)
{
    zkr_mutex_free(f->mutex);
    zkr_mutex_free(f->other);
    zkr_client_close(f->client);
    zkr_client_close(f->other_client);
}

TEST(excludes_and_fences_rise)
{
    struct fixture f = open_fixture();
    int64_t first, second;
    OK(zkr_mutex_acquire(f.mutex, 0, &first));
    CU_ASSERT(zkr_mutex_held(f.mutex));
    CU_ASSERT(zkr_mutex_time_left_ms(f.mutex) >= 9000 && zkr_mutex_time_left_ms(f.mutex) < 30000);
    EXPECT(zkr_mutex_acquire(f.other, 0, NULL), ZKR_EBUSY);
    EXPECT(zkr_mutex_acquire(f.other, 600, NULL), ZKR_EBUSY);
    CU_ASSERT_FALSE(zkr_mutex_held(f.other));
    OK(zkr_mutex_release(f.mutex));
    CU_ASSERT_EQUAL(zkr_mutex_time_left_ms(f.mutex), 0);
    OK(zkr_mutex_acquire(f.other, 0, &second));
    CU_ASSERT(second > first);
    close_fixture(&f);
}

static void *be_a_stranger(void *mutex)
{
    zkr_guard guard;
    CHECK(!zkr_mutex_held(mutex));
    EXPECT(zkr_mutex_release(mutex), ZKR_ENOTOWNER);
    EXPECT(zkr_mutex_guard(mutex, &guard), ZKR_ENOTOWNER);
    EXPECT(zkr_mutex_acquire(mutex, 0, NULL), ZKR_EBUSY);
    return NULL;
}

TEST(is_reentrant_for_its_thread_alone)
{
    struct fixture f = open_fixture();
    int64_t outer, inner;
    pthread_t stranger;
    OK(zkr_mutex_acquire(f.mutex, ZKR_FOREVER, &outer));
    OK(zkr_mutex_acquire(f.mutex, 0, &inner));
    CU_ASSERT_EQUAL(inner, outer);
    pthread_create(&stranger, NULL, be_a_stranger, f.mutex);
    pthread_join(stranger, NULL);
    OK(zkr_mutex_release(f.mutex));
    CU_ASSERT(zkr_mutex_held(f.mutex));
    OK(zkr_mutex_release(f.mutex));
    EXPECT(zkr_mutex_release(f.mutex), ZKR_ENOTOWNER);
    CU_ASSERT_EQUAL(count_children(f.client, f.path), 0);
    close_fixture(&f);
}

static atomic_int inside;
static _Atomic int64_t last_fence;

static void *take_turns(void *mutex)
{
    for (int i = 0; i < 60; i++) {
        int64_t fence;
        OK(zkr_mutex_acquire(mutex, ZKR_FOREVER, &fence));
        CHECK(++inside == 1);
        CHECK(fence > atomic_exchange(&last_fence, fence)); /* fences are in order of arrival */
        inside--;
        OK(zkr_mutex_release(mutex));
    }
    return NULL;
}

TEST(threads_and_sessions_enter_in_order_of_arrival)
{
    struct fixture f = open_fixture();
    pthread_t threads[12];
    for (size_t i = 0; i < 12; i++)
        pthread_create(&threads[i], NULL, take_turns, i < 9 ? f.mutex : f.other);
    for (size_t i = 0; i < 12; i++)
        pthread_join(threads[i], NULL);
    CU_ASSERT_EQUAL(count_children(f.client, f.path), 0);
    close_fixture(&f);
}

struct waiter {
    pthread_t thread;
    zkr_mutex *mutex;
    int result;
};

static void *wait_forever(void *argument)
{
    struct waiter *waiter = argument;
    waiter->result = zkr_mutex_acquire(waiter->mutex, ZKR_FOREVER, NULL);
    return NULL;
}

static int result_of_wait(void (*disturb)(struct fixture *f))
{
    struct fixture f = open_fixture();
    struct waiter waiter = {.mutex = f.other};
    OK(zkr_mutex_acquire(f.mutex, 0, NULL));
    pthread_create(&waiter.thread, NULL, wait_forever, &waiter);
    UNTIL(count_children(f.client, f.path) == 2);
    disturb(&f);
    pthread_join(waiter.thread, NULL);
    UNTIL(count_children(f.client, f.path) == 1);
    close_fixture(&f);
    return waiter.result;
}

static void cancel(struct fixture *f)
{
    zkr_mutex_cancel(f->other);
}
static void interrupt(struct fixture *f)
{
    zkr_client_interrupt(f->other_client);
}
static void free_mutex(struct fixture *f)
{
    zkr_mutex_free(f->other);
    f->other = NULL;
}
static void close_client(struct fixture *f)
{
    zkr_client_close(f->other_client);
    f->other_client = NULL;
}

TEST(another_thread_can_end_a_wait)
{
    EXPECT(result_of_wait(cancel), ZKR_ECANCELED);
    EXPECT(result_of_wait(interrupt), ZKR_ECANCELED);
    EXPECT(result_of_wait(free_mutex), ZKR_ECANCELED);
    EXPECT(result_of_wait(close_client), ZKR_ECLOSED);
}

static void note_result(void *context, int result, int64_t fence)
{
    CHECK((fence > 0) == (result == ZKR_OK));
    *(atomic_int *)context = result;
}

static int async_result(atomic_int *result)
{
    UNTIL(*result != -1);
    return atomic_exchange(result, -1);
}

TEST(the_callback_form_times_out_cancels_and_grants)
{
    struct fixture f = open_fixture();
    atomic_int result = -1;
    OK(zkr_mutex_acquire(f.other, 0, NULL));
    OK(zkr_mutex_acquire_async(f.mutex, 600, note_result, &result));
    EXPECT(async_result(&result), ZKR_EBUSY);
    OK(zkr_mutex_acquire_async(f.mutex, ZKR_FOREVER, note_result, &result));
    EXPECT(zkr_mutex_acquire_async(f.mutex, 0, note_result, &result), ZKR_ESTATE);
    zkr_mutex_cancel(f.mutex);
    EXPECT(async_result(&result), ZKR_ECANCELED);
    OK(zkr_mutex_acquire_async(f.mutex, ZKR_FOREVER, note_result, &result));
    OK(zkr_mutex_release(f.other));
    OK(async_result(&result));
    CU_ASSERT(zkr_mutex_held(f.mutex));
    OK(zkr_mutex_release(f.mutex));
    CU_ASSERT_EQUAL(count_children(f.client, f.path), 0);
    close_fixture(&f);
}

TEST(cancelling_at_any_step_leaves_nothing)
{
    struct fixture f = open_fixture();
    atomic_int result = -1;
    OK(zkr_mutex_acquire(f.other, 0, NULL));
    for (unsigned pause = 0; pause < 3000; pause += 20) {
        OK(zkr_mutex_acquire_async(f.mutex, ZKR_FOREVER, note_result, &result));
        usleep(pause);
        zkr_mutex_cancel(f.mutex);
        EXPECT(async_result(&result), ZKR_ECANCELED);
    }
    UNTIL(count_children(f.client, f.path) == 1);
    close_fixture(&f);
}

static void close_from_callback(void *context, int result, int64_t fence)
{
    struct fixture *f = context;
    (void)fence;
    OK(result);
    zkr_mutex_free(f->mutex);
    zkr_client_close(f->client);
    inside = 1;
}

TEST(a_callback_may_free_its_mutex_and_close_its_client)
{
    struct fixture f = open_fixture();
    OK(zkr_mutex_acquire_async(f.mutex, ZKR_FOREVER, close_from_callback, &f));
    UNTIL(inside);
    OK(zkr_mutex_acquire(f.other, 0, NULL));
    zkr_mutex_free(f.other);
    zkr_client_close(f.other_client);
}

TEST(closing_the_client_releases_and_outlives_no_object)
{
    struct fixture f = open_fixture();
    OK(zkr_mutex_acquire(f.mutex, 0, NULL));
    zkr_client_close(f.client);
    f.client = NULL;
    CU_ASSERT_FALSE(zkr_mutex_held(f.mutex));
    OK(zkr_mutex_acquire(f.other, 0, NULL));
    EXPECT(zkr_mutex_release(f.mutex), ZKR_ECLOSED);
    EXPECT(zkr_mutex_acquire(f.mutex, 0, NULL), ZKR_ECLOSED);
    close_fixture(&f);
}

TEST(lists_the_holder_and_the_waiters)
{
    struct fixture f = open_fixture();
    atomic_int result = -1;
    int64_t fence;
    zkr_queue queue;
    OK(zkr_mutex_set_label(f.mutex, "say \"hi\""));
    EXPECT(zkr_mutex_set_label(f.mutex, "\xff"), ZKR_EINVAL);
    OK(zkr_mutex_acquire(f.mutex, 0, &fence));
    OK(zkr_mutex_acquire_async(f.other, ZKR_FOREVER, note_result, &result));
    OK(zkr_mutex_queue(f.other, PATIENCE_MS, &queue));
    CHECK(queue.count == 2);
    CU_ASSERT(queue.items[0].holds && !queue.items[1].holds);
    CU_ASSERT_EQUAL(queue.items[0].fence, fence);
    CU_ASSERT_EQUAL(queue.items[0].pid, getpid());
    CU_ASSERT_STRING_EQUAL(queue.items[0].label, "say \"hi\"");
    zkr_queue_free(&queue);
    zkr_mutex_free(f.other);
    f.other = NULL;
    close_fixture(&f);
}

TEST(a_deleted_node_is_noticed_at_release_even_before_its_watch)
{
    struct fixture f = open_fixture();
    zkr_guard guard;
    OK(zkr_mutex_acquire(f.mutex, 0, NULL));
    OK(zkr_mutex_guard(f.mutex, &guard));
    OK(zkr_delete(f.other_client, NULL, guard.node, ZKR_ANY_VERSION, PATIENCE_MS));
    EXPECT(zkr_mutex_release(f.mutex), ZKR_ELOST);
    OK(zkr_mutex_acquire(f.mutex, 0, NULL));
    close_fixture(&f);
}

TEST(refuses_locks_before_their_paths_fill_a_packet)
{
    enum { MOST = 1200 };
    static zkr_mutex *mutexes[MOST];
    zkr_client *client = test_client(NULL);
    const char *parent = test_path("");
    size_t count = 0;
    int rc = ZKR_OK;
    for (; !rc && count < MOST; count++) {
        char path[ZKR_PATH_MAX];
        snprintf(path, sizeof path, "%s/%0850zu", parent, count);
        OK(zkr_mutex_new(client, path, &mutexes[count]));
        rc = zkr_mutex_acquire(mutexes[count], 0, NULL);
    }
    EXPECT(rc, ZKR_ELIMIT);
    ERROR_SAYS("800 KiB");
    OK(zkr_mutex_release(mutexes[0]));
    OK(zkr_mutex_acquire(mutexes[count - 1], 0, NULL));
    while (count)
        zkr_mutex_free(mutexes[--count]);
    zkr_client_close(client);
}

TEST(a_number_that_follows_ours_under_a_new_parent_is_not_first)
{
    struct fixture f = open_fixture();
    zkr_mutex *waiters[8];
    atomic_int result = -1;
    for (int i = 0; i < 8; i++) {
        OK(zkr_mutex_acquire(f.mutex, 0, NULL));
        OK(zkr_mutex_release(f.mutex));
    }
    OK(zkr_delete(f.client, NULL, f.path, ZKR_ANY_VERSION, PATIENCE_MS));
    OK(zkr_mutex_acquire(f.other, 0, NULL));
    for (int i = 0; i < 7; i++) {
        OK(zkr_mutex_new(f.other_client, f.path, &waiters[i]));
        OK(zkr_mutex_acquire_async(waiters[i], ZKR_FOREVER, note_result, &result));
    }
    UNTIL(count_children(f.client, f.path) == 8);
    EXPECT(zkr_mutex_acquire(f.mutex, 0, NULL), ZKR_EBUSY);
    for (int i = 0; i < 7; i++)
        zkr_mutex_free(waiters[i]);
    close_fixture(&f);
}
