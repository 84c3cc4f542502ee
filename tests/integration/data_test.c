/* Users' data, guards, watches, chroots and authentication. */
#include "tests/support/suite.h"

#include <stdatomic.h>
#include <stdlib.h>

static int put(zkr_client *client, const zkr_guard *guard, const char *path, const char *text,
               int32_t version)
{
    return zkr_set(client, guard, path, text, strlen(text), version, PATIENCE_MS);
}

static bool reads(zkr_client *client, const char *path, const char *text)
{
    zkr_data data;
    bool same =
        zkr_get(client, path, PATIENCE_MS, &data) == ZKR_OK && strcmp(data.bytes, text) == 0;
    zkr_data_free(&data);
    return same;
}

TEST(set_get_list_and_delete_with_versions)
{
    zkr_client *client = test_client(NULL);
    const char *path = test_path("deep/er/b");
    zkr_data data;
    zkr_names names;
    EXPECT(zkr_get(client, path, PATIENCE_MS, &data), ZKR_ENONODE);
    EXPECT(put(client, NULL, path, "x", 0), ZKR_ENONODE);
    OK(zkr_set(client, NULL, path, "a\0b", 3, ZKR_ABSENT, PATIENCE_MS));
    EXPECT(put(client, NULL, path, "x", ZKR_ABSENT), ZKR_EEXISTS);
    EXPECT(put(client, NULL, path, "x", 1), ZKR_ECONFLICT);
    OK(zkr_get(client, path, PATIENCE_MS, &data));
    CU_ASSERT(data.size == 3 && memcmp(data.bytes, "a\0b", 4) == 0 && data.stat.version == 0);
    zkr_data_free(&data);
    OK(put(client, NULL, path, "second", 0));
    OK(put(client, NULL, path, "third", ZKR_ANY_VERSION));
    CU_ASSERT(reads(client, path, "third"));
    OK(zkr_set(client, NULL, test_path("deep/er/a"), NULL, 0, ZKR_ANY_VERSION, PATIENCE_MS));
    OK(zkr_list(client, test_path("deep/er"), PATIENCE_MS, &names));
    CU_ASSERT(names.count == 2 && strcmp(names.items[0], "a") == 0 &&
              strcmp(names.items[1], "b") == 0);
    zkr_names_free(&names);
    EXPECT(zkr_delete(client, NULL, test_path("deep"), ZKR_ANY_VERSION, PATIENCE_MS),
           ZKR_ENOTEMPTY);
    EXPECT(zkr_delete(client, NULL, path, 1, PATIENCE_MS), ZKR_ECONFLICT);
    OK(zkr_delete(client, NULL, path, 2, PATIENCE_MS));
    EXPECT(zkr_delete(client, NULL, path, ZKR_ANY_VERSION, PATIENCE_MS), ZKR_ENONODE);
    zkr_client_close(client);
}

TEST(a_commit_is_all_or_nothing)
{
    zkr_client *client = test_client(NULL);
    zkr_change changes[] = {{ZKR_CHANGE_SET, test_path("x/a"), "1", 1, ZKR_ABSENT},
                            {ZKR_CHANGE_SET, test_path("y/b"), "2", 1, 5}};
    EXPECT(zkr_commit(client, NULL, changes, 2, PATIENCE_MS), ZKR_ENONODE);
    CU_ASSERT_FALSE(reads(client, changes[0].path, "1"));
    zkr_change futile[] = {{ZKR_CHANGE_DELETE, test_path("x"), NULL, 0, ZKR_ANY_VERSION},
                           changes[0]};
    EXPECT(zkr_commit(client, NULL, futile, 2, PATIENCE_MS), ZKR_EINVAL);
    changes[1].version = ZKR_ANY_VERSION;
    OK(zkr_commit(client, NULL, changes, 2, PATIENCE_MS));
    CU_ASSERT(reads(client, changes[0].path, "1") && reads(client, changes[1].path, "2"));
    zkr_client_close(client);
}

TEST(bad_paths_and_large_data_are_refused_before_they_are_sent)
{
    static char large[ZKR_DATA_MAX + 1];
    zkr_client *client = test_client(NULL);
    zkr_counters before, after;
    zkr_mutex *mutex;
    zkr_client_counters(client, &before);
    EXPECT(zkr_set(client, NULL, test_path("large"), large, sizeof large, ZKR_ANY_VERSION,
                   PATIENCE_MS),
           ZKR_ELIMIT);
    ERROR_SAYS("1000000 bytes");
    EXPECT(put(client, NULL, "relative", "x", ZKR_ANY_VERSION), ZKR_EINVAL);
    EXPECT(zkr_mutex_new(client, "/a/", &mutex), ZKR_EINVAL);
    CU_ASSERT_PTR_NULL(mutex);
    EXPECT(zkr_mutex_new(client, NULL, &mutex), ZKR_EINVAL);
    EXPECT(zkr_mutex_acquire(NULL, 0, NULL), ZKR_EINVAL);
    zkr_client_counters(client, &after);
    CU_ASSERT_EQUAL(after.requests - after.heartbeats, before.requests - before.heartbeats);
    OK(zkr_set(client, NULL, test_path("large"), large, ZKR_DATA_MAX, ZKR_ANY_VERSION,
               PATIENCE_MS));
    zkr_client_close(client);
}

TEST(a_guard_writes_only_while_its_grant_lasts)
{
    zkr_client *client = test_client(NULL), *other = test_client(NULL);
    const char *result = test_path("result");
    zkr_mutex *mutex;
    zkr_guard guard;
    OK(zkr_mutex_new(client, test_path("lock"), &mutex));
    OK(zkr_mutex_acquire(mutex, 0, NULL));
    OK(zkr_mutex_guard(mutex, &guard));
    OK(put(client, &guard, result, "mine", ZKR_ANY_VERSION));
    OK(put(other, &guard, result, "handed on", ZKR_ANY_VERSION));
    OK(zkr_mutex_release(mutex));
    OK(zkr_mutex_acquire(mutex, 0, NULL));
    EXPECT(put(client, &guard, result, "late", ZKR_ANY_VERSION), ZKR_ELOST);
    EXPECT(put(other, &guard, test_path("new/late"), "late", ZKR_ANY_VERSION), ZKR_ELOST);
    EXPECT(zkr_delete(other, &guard, result, ZKR_ANY_VERSION, PATIENCE_MS), ZKR_ELOST);
    EXPECT(put(other, &(zkr_guard){""}, result, "late", ZKR_ANY_VERSION), ZKR_ELOST);
    CU_ASSERT(reads(client, result, "handed on"));
    CU_ASSERT_EQUAL(count_children(client, test_path("")), 2);
    zkr_mutex_free(mutex);
    zkr_client_close(client);
    zkr_client_close(other);
}

TEST(data_is_not_stored_where_the_container_sweep_would_take_it)
{
    zkr_client *client = test_client(NULL);
    zkr_mutex *mutex;
    zkr_guard guard;
    OK(zkr_mutex_new(client, test_path("jobs/lock"), &mutex));
    OK(zkr_mutex_acquire(mutex, 0, NULL));
    OK(zkr_mutex_guard(mutex, &guard));
    EXPECT(put(client, NULL, test_path("jobs/lock"), "x", ZKR_ANY_VERSION), ZKR_EINVAL);
    EXPECT(put(client, NULL, test_path("jobs"), "x", ZKR_ANY_VERSION), ZKR_EINVAL);
    ERROR_SAYS("removes when it is empty");
    EXPECT(put(client, &guard, test_path("jobs/lock/result"), "x", ZKR_ANY_VERSION), ZKR_EINVAL);
    OK(put(client, &guard, test_path("jobs/lock-result"), "x", ZKR_ANY_VERSION));
    zkr_mutex_free(mutex);
    zkr_client_close(client);
}

TEST(a_chroot_prefixes_every_path_and_must_exist)
{
    char hosts[512];
    zkr_client *plain = test_client(NULL), *rooted;
    zkr_mutex *mutex;
    zkr_guard guard;
    zkr_data data;
    snprintf(hosts, sizeof hosts, "%s%s", getenv("ZKR_HOSTS"), test_path(""));
    OK(zkr_client_open(hosts, NULL, &rooted));
    OK(zkr_mutex_new(rooted, "/locks/a", &mutex));
    EXPECT(zkr_mutex_acquire(mutex, PATIENCE_MS, NULL), ZKR_ECONFIG);
    ERROR_SAYS("chroot");
    EXPECT(put(rooted, NULL, "/result", "x", ZKR_ANY_VERSION), ZKR_ECONFIG);
    EXPECT(zkr_get(rooted, "/result", PATIENCE_MS, &data), ZKR_ECONFIG);
    OK(put(plain, NULL, test_path(""), "", ZKR_ABSENT));
    OK(zkr_mutex_acquire(mutex, PATIENCE_MS, NULL));
    OK(zkr_mutex_guard(mutex, &guard));
    OK(put(rooted, &guard, "/result", "x", ZKR_ANY_VERSION));
    CU_ASSERT(reads(plain, test_path("result"), "x"));
    CU_ASSERT_EQUAL(count_children(plain, test_path("locks/a")), 1);
    zkr_mutex_free(mutex);
    zkr_client_close(rooted);
    zkr_client_close(plain);
}

TEST(with_a_digest_what_we_create_is_closed_to_others)
{
    zkr_client *owner = test_client(&(zkr_options){.digest = "ops:right"}),
               *wrong = test_client(&(zkr_options){.digest = "ops:wrong"});
    zkr_client *sharing =
        test_client(&(zkr_options){.digest = "ops:right", .acl = "auth::cdrwa,world:anyone:r"});
    zkr_mutex *mine, *theirs, *deeper;
    zkr_data data;
    OK(zkr_mutex_new(owner, test_path("lock"), &mine));
    OK(zkr_mutex_new(wrong, test_path("lock"), &theirs));
    OK(zkr_mutex_new(wrong, test_path("a/b/c"), &deeper));
    OK(put(owner, NULL, test_path("secret"), "x", ZKR_ABSENT));
    OK(put(sharing, NULL, test_path("shared"), "x", ZKR_ABSENT));
    OK(zkr_mutex_acquire(mine, 0, NULL));
    EXPECT(zkr_mutex_acquire(theirs, ZKR_FOREVER, NULL), ZKR_EACCESS);
    ERROR_SAYS("password");
    EXPECT(zkr_mutex_acquire(deeper, ZKR_FOREVER, NULL), ZKR_EACCESS);
    EXPECT(zkr_get(wrong, test_path("secret"), PATIENCE_MS, &data), ZKR_EACCESS);
    EXPECT(put(wrong, NULL, test_path("shared"), "y", ZKR_ANY_VERSION), ZKR_EACCESS);
    CU_ASSERT(reads(wrong, test_path("shared"), "x"));
    zkr_mutex_free(mine);
    zkr_mutex_free(theirs);
    zkr_mutex_free(deeper);
    zkr_client_close(owner);
    zkr_client_close(wrong);
    zkr_client_close(sharing);
}

static void count_call(void *count)
{
    ++*(atomic_int *)count;
}

TEST(a_watch_follows_a_node_through_its_life)
{
    zkr_client *client = test_client(NULL);
    const char *path = test_path("watched");
    atomic_int calls = 0;
    zkr_watch *watch;
    OK(zkr_watch_new(client, path, ZKR_WATCH_DATA, count_call, &calls, &watch));
    UNTIL(atomic_load(&calls) == 1);
    OK(put(client, NULL, path, "a", ZKR_ABSENT));
    UNTIL(atomic_load(&calls) == 2);
    OK(put(client, NULL, path, "b", 0));
    UNTIL(atomic_load(&calls) == 3);
    OK(zkr_delete(client, NULL, path, 1, PATIENCE_MS));
    UNTIL(atomic_load(&calls) == 4);
    zkr_watch_free(watch);
    zkr_client_close(client);
}

TEST(the_servers_time_is_read_without_leaving_a_node)
{
    zkr_client *client = test_client(NULL);
    int64_t before = time(NULL), server;
    OK(zkr_server_time(client, test_path("clock"), PATIENCE_MS, &server));
    CU_ASSERT(server / 1000 >= before && server / 1000 <= time(NULL) + 1);
    CU_ASSERT_EQUAL(count_children(client, test_path("clock")), 0);
    zkr_client_close(client);
}

TEST(watches_on_missing_nodes_go_when_they_are_freed)
{
    zkr_client *client = test_client(NULL);
    const char *parent = test_path("");
    atomic_int calls = 0;
    /* Together these would pass the session's limit on watched paths. */
    for (int i = 1; i <= 1100; i++) {
        char path[ZKR_PATH_MAX];
        zkr_watch *watch;
        snprintf(path, sizeof path, "%s/%0850d", parent, i);
        OK(zkr_watch_new(client, path, ZKR_WATCH_DATA, count_call, &calls, &watch));
        UNTIL(atomic_load(&calls) == i);
        zkr_watch_free(watch);
    }
    zkr_client_close(client);
}
