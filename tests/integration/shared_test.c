/* Barriers, counters, values and groups. */
#include "tests/support/suite.h"

#include <pthread.h>
#include <stdatomic.h>

#define MEMBERS 4
#define ROUNDS 15

static zkr_client *client;
static atomic_int actions, arrivals, departures;

static int count_action(void *result)
{
    actions++;
    return result ? *(int *)result : ZKR_OK;
}

static void run_threads(void *(*run)(void *), void *argument)
{
    pthread_t threads[MEMBERS];
    for (size_t i = 0; i < MEMBERS; i++)
        pthread_create(&threads[i], NULL, run, argument);
    for (size_t i = 0; i < MEMBERS; i++)
        pthread_join(threads[i], NULL);
}

static void *await_barrier(void *barrier)
{
    OK(zkr_barrier_await(barrier, PATIENCE_MS));
    arrivals = actions;
    return NULL;
}

static void *open_barrier(void *barrier)
{
    OK(zkr_barrier_open(barrier, count_action, NULL, PATIENCE_MS));
    return NULL;
}

TEST(a_barrier_is_reusable_and_its_action_runs_once_before_anyone_passes)
{
    zkr_barrier *barrier;
    client = test_client(NULL);
    OK(zkr_barrier_new(client, test_path("gate"), &barrier));
    OK(zkr_barrier_await(barrier, 0));
    for (int round = 1; round <= 3; round++) {
        pthread_t waiter;
        int waiting, refusal = ZKR_EFAILED;
        OK(zkr_barrier_close(barrier, PATIENCE_MS));
        OK(zkr_barrier_close(barrier, PATIENCE_MS));
        pthread_create(&waiter, NULL, await_barrier, barrier);
        UNTIL(zkr_barrier_waiting(barrier, PATIENCE_MS, &waiting) == ZKR_OK && waiting == 1);
        EXPECT(zkr_barrier_open(barrier, count_action, &refusal, PATIENCE_MS), ZKR_EFAILED);
        EXPECT(zkr_barrier_await(barrier, 0), ZKR_ETIMEDOUT);
        run_threads(open_barrier, barrier);
        OK(zkr_barrier_close(barrier, PATIENCE_MS)); /* the waiter passes all the same */
        pthread_join(waiter, NULL);
        CU_ASSERT(actions == 2 * round && arrivals == actions);
    }
    UNTIL(count_children(client, test_path("gate.waiting")) == 0);
    zkr_barrier_free(barrier);
    zkr_client_close(client);
}

static void *go_through_rounds(void *path)
{
    zkr_double_barrier *barrier;
    OK(zkr_double_barrier_new(client, path, MEMBERS, &barrier));
    EXPECT(zkr_double_barrier_leave(barrier, 0), ZKR_ESTATE);
    for (int round = 1; round <= ROUNDS; round++) {
        arrivals++;
        OK(zkr_double_barrier_enter(barrier, count_action, NULL, PATIENCE_MS));
        CHECK(arrivals == MEMBERS * round && actions == round);
        departures++;
        OK(zkr_double_barrier_leave(barrier, PATIENCE_MS));
        CHECK(departures == MEMBERS * round);
    }
    zkr_double_barrier_free(barrier);
    return NULL;
}

TEST(a_double_barrier_keeps_rounds_apart_and_leaves_nothing)
{
    client = test_client(NULL);
    run_threads(go_through_rounds, (void *)test_path("step"));
    CU_ASSERT_EQUAL(count_children(client, test_path("step")), 0);
    CU_ASSERT_EQUAL(count_children(client, test_path("step.leaving")), 0);
    zkr_client_close(client);
}

static void *add_often(void *counter)
{
    for (int i = 0; i < 50; i++)
        OK(zkr_counter_add(counter, 2, PATIENCE_MS, NULL));
    return NULL;
}

static void note_count(void *heard, int64_t count)
{
    *(_Atomic int64_t *)heard = count;
}

TEST(a_counter_loses_no_add)
{
    zkr_counter *counter;
    _Atomic int64_t heard = -1;
    int64_t count;
    client = test_client(NULL);
    OK(zkr_counter_new(client, test_path("count"), &counter));
    OK(zkr_counter_listen(counter, note_count, &heard));
    UNTIL(atomic_load(&heard) == 0);
    run_threads(add_often, counter);
    UNTIL(atomic_load(&heard) == 400);
    EXPECT(zkr_counter_compare_and_set(counter, 399, 1, PATIENCE_MS), ZKR_ECONFLICT);
    OK(zkr_counter_compare_and_set(counter, 400, INT64_MIN, PATIENCE_MS));
    EXPECT(zkr_counter_add(counter, -1, PATIENCE_MS, NULL), ZKR_ELIMIT);
    OK(zkr_counter_get(counter, PATIENCE_MS, &count));
    CU_ASSERT_EQUAL(count, INT64_MIN);
    OK(zkr_set(client, NULL, test_path("count"), "text", 4, ZKR_ANY_VERSION, PATIENCE_MS));
    EXPECT(zkr_counter_add(counter, 1, PATIENCE_MS, NULL), ZKR_EFORMAT);
    zkr_counter_free(counter);
    zkr_client_close(client);
}

TEST(a_value_is_set_only_on_the_version_that_was_read)
{
    zkr_value *value;
    zkr_data data;
    client = test_client(NULL);
    OK(zkr_value_new(client, test_path("value"), &value));
    OK(zkr_value_get(value, PATIENCE_MS, &data));
    OK(zkr_value_set(value, "a", 1, data.stat.version, PATIENCE_MS));
    EXPECT(zkr_value_set(value, "b", 1, data.stat.version, PATIENCE_MS), ZKR_ECONFLICT);
    zkr_data_free(&data);
    OK(zkr_value_get(value, PATIENCE_MS, &data));
    CU_ASSERT_STRING_EQUAL(data.bytes, "a");
    zkr_data_free(&data);
    zkr_value_free(value);
    zkr_client_close(client);
}

static void *count_down_and_await(void *countdown)
{
    arrivals++;
    OK(zkr_countdown_count_down(countdown, PATIENCE_MS));
    OK(zkr_countdown_await(countdown, PATIENCE_MS));
    CHECK(arrivals == MEMBERS);
    return NULL;
}

TEST(a_countdown_opens_at_zero_and_stays_there)
{
    zkr_countdown *countdown, *other;
    int remaining;
    client = test_client(NULL);
    OK(zkr_countdown_new(client, test_path("left"), MEMBERS, &countdown));
    OK(zkr_countdown_new(client, test_path("left"), 9, &other));
    EXPECT(zkr_countdown_await(countdown, 0), ZKR_ETIMEDOUT);
    EXPECT(zkr_countdown_count_down(other, PATIENCE_MS), ZKR_ECONFIG);
    run_threads(count_down_and_await, countdown);
    OK(zkr_countdown_count_down(countdown, PATIENCE_MS));
    OK(zkr_countdown_remaining(countdown, PATIENCE_MS, &remaining));
    CU_ASSERT_EQUAL(remaining, 0);
    OK(zkr_set(client, NULL, test_path("left"), "{\"format\":2}", 12, ZKR_ANY_VERSION,
               PATIENCE_MS));
    EXPECT(zkr_countdown_count_down(countdown, PATIENCE_MS), ZKR_EFORMAT);
    ERROR_SAYS("format 2");
    zkr_countdown_free(countdown);
    zkr_countdown_free(other);
    zkr_client_close(client);
}

static bool view_is(zkr_group *group, const char *wanted)
{
    char text[128] = "";
    zkr_members members;
    OK(zkr_group_members(group, PATIENCE_MS, &members));
    for (size_t i = 0; i < members.count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s=%s;", members.items[i].id,
                 members.items[i].data.bytes);
    zkr_members_free(&members);
    return strcmp(text, wanted) == 0;
}

static void count_change(void *context)
{
    (void)context;
    actions++;
}

TEST(a_groups_view_follows_its_members)
{
    zkr_group *a, *b;
    zkr_client *other = test_client(NULL);
    client = test_client(NULL);
    OK(zkr_group_new(client, test_path("group"), &a));
    OK(zkr_group_new(other, test_path("group"), &b));
    OK(zkr_group_watch(a, count_change, NULL));
    CU_ASSERT(view_is(a, ""));
    EXPECT(zkr_group_join(a, "x/y", "", 0, 0), ZKR_EINVAL);
    OK(zkr_group_join(a, "a", "1", 1, PATIENCE_MS));
    EXPECT(zkr_group_join(a, "c", "", 0, 0), ZKR_ESTATE);
    EXPECT(zkr_group_join(b, "a", "", 0, 0), ZKR_EBUSY);
    OK(zkr_group_join(b, "b", "2", 1, PATIENCE_MS));
    CU_ASSERT(view_is(b, "a=1;b=2;"));
    UNTIL(view_is(a, "a=1;b=2;") && actions > 0);
    OK(zkr_set(client, NULL, test_path("group/b"), "3", 1, ZKR_ANY_VERSION, PATIENCE_MS));
    UNTIL(view_is(a, "a=1;b=3;"));
    OK(zkr_delete(client, NULL, test_path("group/b"), ZKR_ANY_VERSION, PATIENCE_MS));
    UNTIL(view_is(a, "a=1;b=2;")); /* it has joined again */
    OK(zkr_group_leave(b));
    UNTIL(view_is(a, "a=1;"));
    zkr_group_free(a);
    zkr_group_free(b);
    zkr_client_close(client);
    zkr_client_close(other);
}
