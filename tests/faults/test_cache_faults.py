"""The cache when ZooKeeper is out of touch, and when clocks are wrong."""
import signal

import pytest

from support import build
from support.schedules import SteppingServer, faketime
from support.waiting import now, until

ACTOR = "tests/support/cache_actor"


def test_a_value_is_stale_in_an_outage_and_is_not_served_past_its_expiry(relay, new_actor, path):
    actor = new_actor(relay.hosts, program=ACTOR)
    actor.ok("cache_put", path, 5000, 7)
    expired = now() + 5
    assert actor.ok("cache_peek", path, 20000) == 7
    relay.refuse()
    until(lambda: actor.ok("cache_peek", path, 100) == -7)
    while (reply := actor.call("cache_peek", path, 100)).code == "OK":
        assert reply.value == -7 and reply.began < expired
    assert reply.code == "EUNREACHABLE"


@pytest.mark.parametrize("expire", [False, True], ids=["reconnect", "new-session"])
def test_a_missed_change_is_seen_before_a_value_is_fresh(zk, relay, new_actor, path, expire):
    writer = new_actor(zk.hosts, program=ACTOR)
    reader = new_actor(relay.hosts, program=ACTOR, timeout=3 if expire else 30)
    writer.ok("cache_put", path, 0, 1)
    assert reader.ok("cache_peek", path, 20000) == 1
    relay.refuse()
    reader.event("expired" if expire else "disconnected")
    writer.ok("cache_put", path, 0, 2)
    assert reader.ok("cache_peek", path, 20000) == -1
    relay.heal()
    assert until(lambda: max(reader.ok("cache_peek", path, 20000), 0)) == 2


def test_a_server_that_is_cut_off_from_the_quorum_makes_values_stale(new_ensemble, new_actor, path):
    ensemble = new_ensemble(syncLimit=150)
    follower = ensemble.followers()[0]
    actor = new_actor(follower.hosts, program=ACTOR, timeout=6)
    actor.ok("cache_put", path, 0, 7)
    until(lambda: actor.ok("cache_peek", path, 20000) == 7)
    ensemble.cut_off(follower)
    until(lambda: actor.ok("cache_peek", path, 100) == -7, timeout=15)
    assert follower.mode() == "follower"
    ensemble.heal()
    until(lambda: actor.ok("cache_peek", path, 20000) == 7, timeout=60)


@pytest.mark.skipif(build.sanitized(), reason="faketime clashes with the sanitizers")
def test_expiry_does_not_depend_on_the_clocks_of_the_hosts(zkr, path):
    def cached(skew, ttl, word):
        return zkr.output("zkr", "cache", "--ttl", ttl, path + "/" + ttl, "echo", word,
                          env=faketime(FAKETIME=skew, FAKETIME_DONT_FAKE_MONOTONIC="1"))
    assert cached("-365d", "1h", "first") == cached("+365d", "1h", "second") == "first\n"
    cached("+365d", "1s", "first")
    until(lambda: cached("-365d", "1s", "second") == "second\n")


def test_the_result_of_a_run_that_lost_its_lock_is_not_stored(zk, zkr, path):
    slow = zkr.start("zkr", "cache", "--session-timeout=3s", "--ttl=1h", path,
                     "sh", "-c", "touch began; echo late; read line")
    until((zkr.folder / "began").exists)
    slow.freeze()
    slow.tell("go on")
    zk.await_children(path + "/locks/=output", 0)
    slow.send_signal(signal.SIGCONT)
    assert slow.finish() == 79
    assert zkr.output("zkr", "cache", "--ttl=1h", path, "echo", "live") == "live\n"


@pytest.mark.parametrize("what", ["request", "reply"])
@pytest.mark.parametrize("write", [0, 1], ids=["reserve", "store"])
def test_a_lost_write_does_not_repeat_the_run(zkr, relay, path, what, write):
    trap = relay.lose(what, "multi", skip=write, containing=b"/entries/=output")
    command = "--ttl=1h", path, "sh", "-c", "echo run >>runs; cat runs"
    assert zkr.output("zkr", "cache", "-z", relay.hosts, *command) == "run\n"
    assert zkr.output("zkr", "cache", *command) == "run\n" and trap.sprung.is_set()


def test_a_value_from_a_clock_that_was_ahead_is_loaded_again(procs, new_server):
    server = new_server(SteppingServer).start()

    def cached(word):
        return procs.output("zkr", "cache", "-z", server.hosts, "--ttl=1h", "/c", "echo", word)
    server.set_clock("2031-06-03T00:00:00Z")
    assert cached("first") == "first\n"
    server.set_clock("2030-06-03T00:00:00Z")
    assert cached("second") == cached("third") == "second\n"
