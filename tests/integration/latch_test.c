#include "tests/support/suite.h"

#include <stdatomic.h>

struct heard {
    atomic_int events[ZKR_EVENT_REVOKED + 1];
    _Atomic int64_t fence;
};

static void note_event(void *context, zkr_event event, int64_t fence)
{
    struct heard *heard = context;
    heard->fence = fence;
    heard->events[event]++;
}

static zkr_latch *candidate(zkr_client *client, const char *path, const char *id,
                            struct heard *heard)
{
    zkr_latch *latch;
    OK(zkr_latch_new(client, path, id, &latch));
    zkr_latch_listen(latch, heard ? note_event : NULL, heard);
    OK(zkr_latch_join(latch));
    return latch;
}

TEST(one_leads_and_the_next_follows_with_a_higher_fence)
{
    zkr_client *client = test_client(NULL);
    const char *path = test_path("leader");
    struct heard heard = {0};
    zkr_latch *a = candidate(client, path, "a", NULL), *b = candidate(client, path, "b", &heard);
    int64_t first, second;
    zkr_guard guard;
    zkr_queue queue;
    OK(zkr_latch_await(a, PATIENCE_MS, &first));
    EXPECT(zkr_latch_await(b, 0, NULL), ZKR_ETIMEDOUT);
    CU_ASSERT(zkr_latch_is_leader(a) && !zkr_latch_is_leader(b) && zkr_latch_fence(a) == first);
    OK(zkr_latch_queue(b, PATIENCE_MS, &queue));
    CU_ASSERT(queue.count == 2 && strcmp(queue.items[0].id, "a") == 0 && queue.items[0].holds &&
              strcmp(queue.items[1].id, "b") == 0);
    zkr_queue_free(&queue);
    OK(zkr_latch_guard(a, first, &guard));
    OK(zkr_set(client, &guard, test_path("result"), "a", 1, ZKR_ANY_VERSION, PATIENCE_MS));

    OK(zkr_latch_resign(a));
    EXPECT(zkr_latch_await(a, 0, NULL), ZKR_ESTATE);
    OK(zkr_latch_await(b, PATIENCE_MS, &second));
    UNTIL(heard.events[ZKR_EVENT_GAINED]);
    CU_ASSERT(second > first && heard.fence == second);
    EXPECT(zkr_set(client, &guard, test_path("result"), "a", 1, ZKR_ANY_VERSION, PATIENCE_MS),
           ZKR_ELOST);
    EXPECT(zkr_latch_guard(b, first, &guard), ZKR_ELOST);
    CU_ASSERT(zkr_latch_time_left_ms(b, first) == 0 && zkr_latch_time_left_ms(b, second) > 0);
    zkr_latch_free(a);
    zkr_latch_free(b);
    zkr_client_close(client);
}

static atomic_int followed = '?';

static void note_leader(void *context, const char *id, int64_t fence)
{
    (void)context;
    CHECK((id != NULL) == (fence > 0));
    followed = id ? id[0] : 0;
}

TEST(an_observer_follows_the_leader_without_standing)
{
    zkr_client *client = test_client(NULL);
    const char *path = test_path("leader");
    zkr_latch *observer;
    OK(zkr_latch_new(client, path, NULL, &observer));
    OK(zkr_latch_follow(observer, note_leader, NULL));
    UNTIL(followed == 0);
    zkr_latch *a = candidate(client, path, "a", NULL);
    UNTIL(followed == 'a');
    zkr_latch *b = candidate(client, path, "b", NULL);
    CU_ASSERT_EQUAL(count_children(client, path), 2);
    zkr_latch_free(a);
    UNTIL(followed == 'b');
    zkr_latch_free(b);
    UNTIL(followed == 0);
    zkr_latch_free(observer);
    zkr_client_close(client);
}

TEST(closing_the_leader_elects_one_successor_each_time)
{
    zkr_client *client = test_client(NULL);
    const char *path = test_path("leader");
    zkr_latch *latches[3];
    zkr_queue queue;
    for (size_t i = 0; i < 3; i++) {
        latches[i] = candidate(client, path, "x", NULL);
        UNTIL(count_children(client, path) == i + 1); /* a create may wait for the parent's */
    }
    for (size_t round = 0; round < 100; round++) {
        OK(zkr_latch_await(latches[round % 3], PATIENCE_MS, NULL));
        CHECK(!zkr_latch_is_leader(latches[(round + 1) % 3]) &&
              !zkr_latch_is_leader(latches[(round + 2) % 3]));
        zkr_latch_free(latches[round % 3]);
        latches[round % 3] = candidate(client, path, "x", NULL);
    }
    OK(zkr_queue_list(client, path, PATIENCE_MS, &queue));
    CHECK(queue.count == 3);
    CU_ASSERT_PTR_NOT_NULL(strstr(queue.items[2].node, "latch-0000000102")); /* one create each */
    zkr_queue_free(&queue);
    for (size_t i = 0; i < 3; i++)
        zkr_latch_free(latches[i]);
    zkr_client_close(client);
}

static void step_down(void *latch, zkr_event event, int64_t fence)
{
    (void)fence;
    if (event == ZKR_EVENT_REVOKED)
        OK(zkr_latch_resign(latch));
}

TEST(a_revocation_reaches_the_leader_without_touching_its_node)
{
    zkr_client *client = test_client(NULL), *admin = test_client(NULL);
    const char *path = test_path("leader");
    struct heard heard = {0};
    zkr_latch *a = candidate(client, path, "a", &heard), *b = candidate(client, path, "b", NULL);
    zkr_queue holders;
    zkr_guard guard;
    zkr_data node;
    OK(zkr_latch_await(a, PATIENCE_MS, NULL));
    EXPECT(zkr_revoke(admin, path, 2000, &holders), ZKR_ETIMEDOUT);
    CU_ASSERT(holders.count == 1 && strcmp(holders.items[0].id, "a") == 0);
    zkr_queue_free(&holders);
    UNTIL(heard.events[ZKR_EVENT_REVOKED] == 1);
    OK(zkr_latch_guard(a, heard.fence, &guard));
    OK(zkr_get(admin, guard.node, PATIENCE_MS, &node));
    CU_ASSERT_EQUAL(node.stat.version, 0);
    zkr_data_free(&node);

    zkr_latch_listen(a, step_down, a);
    OK(zkr_revoke(admin, path, PATIENCE_MS, NULL));
    OK(zkr_latch_await(b, PATIENCE_MS, NULL));
    UNTIL(count_children(admin, test_path("")) == 1);
    zkr_latch_free(a);
    zkr_latch_free(b);
    OK(zkr_revoke(client, path, PATIENCE_MS, NULL));
    zkr_client_close(client);
    zkr_client_close(admin);
}
