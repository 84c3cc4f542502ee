"""The mutex when links and servers fail."""
import signal
import struct
import zlib

import pytest

from support import build
from support.growth import check_flat
from support.waiting import stays, until

T = 3


@pytest.fixture
def a(relay, new_actor):
    """Reaches the server through the relay."""
    actor = new_actor(relay.hosts, timeout=T)
    actor.ok("connect")
    return actor


@pytest.fixture
def steady(relay, new_actor):
    """As a, with a session that no test outlasts."""
    actor = new_actor(relay.hosts, timeout=12)
    actor.ok("connect")
    return actor


@pytest.fixture
def b(zk, new_actor):
    return new_actor(zk.hosts)


def owners(zk, path):
    return [zk.kazoo.exists(path + "/" + node).ephemeralOwner for node in zk.children(path)]


def test_a_cut_off_holder_hears_of_its_loss_before_the_next_grant(a, b, relay, path):
    a.ok("acquire", path, -1)
    a.begin("work", path)
    relay.silence()
    granted = b.call("acquire", path, -1)
    assert a.result().value / 1e6 < granted.ended
    assert a.event("in_doubt").time <= a.event("lost").time < granted.ended
    assert a.call("acquire", path, 0).code == "ELOST"
    assert a.call("release", path).code == "ELOST"
    assert a.call("release", path).code == "ENOTOWNER"


def test_a_lost_mutex_is_not_taken_again_by_the_new_session(zk, a, relay, path):
    a.ok("acquire", path, -1)
    relay.refuse()
    a.event("expired")
    relay.heal()
    a.ok("connect")
    zk.await_children(path, 0)
    assert not a.ok("held", path) and a.call("release", path).code == "ELOST"
    a.ok("acquire", path, -1)


def test_a_short_break_is_doubt_and_is_survived(steady, b, relay, path):
    steady.ok("acquire", path, -1)
    relay.reset()
    steady.event("restored")
    assert steady.names() == ["connected", "disconnected", "in_doubt", "connected", "restored"]
    assert steady.ok("held", path) and b.call("acquire", path, 0).code == "EBUSY"


def test_a_holder_keeps_its_lease_and_an_idle_client_writes_nothing(a, relay, path):
    until(lambda: a.ok("heartbeats") > 14, "the first lease to run out")
    assert a.ok("proofs") == 0 and relay.ops() == []
    a.ok("acquire", path, -1)
    stays(lambda: a.ok("held", path), 1.5 * T, "the grant")


@pytest.mark.parametrize("idle", [False, True], ids=["fresh", "long-idle"])
def test_an_uncontended_acquire_is_one_round_trip(zk, relay, new_actor, path, idle):
    zk.kazoo.create(path)
    actor = new_actor(relay.hosts, timeout=6)
    actor.ok("connect")
    until(lambda: not idle or actor.ok("lease") == 0, "the first lease to run out")
    relay.silence("down")
    actor.begin("acquire", path, -1)
    until(lambda: relay.ops() == ["create", "list"], "both requests, before any reply")
    relay.silence("up")
    relay.resume("down")
    assert actor.result().code == "OK"


def test_a_grant_is_never_on_a_node_of_an_old_session(new_server, new_relay, new_actor):
    server = new_server().start()
    server.kazoo.create("/lock")
    relay = new_relay(server)
    actor = new_actor(relay.hosts, timeout=T)
    actor.ok("connect")
    old = actor.ok("session")
    trap = relay.lose("reply", "create", then=relay.refuse)
    actor.begin("acquire", "/lock", -1)
    until(trap.sprung.is_set)
    assert owners(server, "/lock") == [old]
    server.kill()
    actor.event("expired")
    server.start()
    relay.heal()
    assert actor.result().code == "OK"
    assert owners(server, "/lock") == [actor.ok("session")] != [old]


@pytest.mark.parametrize("how", ["deleted", "expired"])
def test_a_waiter_that_lost_its_place_goes_to_the_back(zk, a, b, relay, new_actor, path, how):
    last = new_actor(zk.hosts)
    b.ok("acquire", path, -1)
    a.begin("acquire", path, -1)
    middle = zk.await_children(path, 2)[1]
    last.begin("acquire", path, -1)
    zk.await_children(path, 3)
    if how == "deleted":
        zk.kazoo.delete(path + "/" + middle)
    else:
        relay.refuse()
        zk.await_children(path, 2)
    b.ok("release", path)
    won = last.result()
    relay.heal()
    zk.await_children(path, 2)
    released = last.call("release", path)
    again = a.result()
    assert (won.code, again.code) == ("OK", "OK")
    assert again.value > won.value and again.ended > released.began


def test_a_stalled_holder_cannot_write_and_fences_outlive_the_path(zk, a, b, path):
    result = path + "-result"
    first = a.ok("acquire", path, -1)
    a.ok("guard", path)
    a.process.freeze()
    a.begin("held", path)
    a.begin("guarded_set", result, -1, "stale")
    second = b.ok("acquire", path, -1)
    b.ok("guard", path)
    b.ok("guarded_set", result, -1, "fresh")
    a.process.send_signal(signal.SIGCONT)
    assert a.result().value == 0 and a.result().code == "ELOST"
    assert zk.kazoo.get(result)[0] == b"fresh"
    b.ok("release", path)
    zk.kazoo.delete(path)
    assert first < second < b.ok("acquire", path, -1)


@pytest.mark.parametrize("what", ["request", "reply"])
@pytest.mark.parametrize("op,skip", [("create", 0), ("list", 0), ("get", 0), ("list", 1),
                                     ("delete", 0)])
def test_a_lost_message_at_any_step_leaves_one_node_and_then_none(zk, steady, b, relay, path,
                                                                  what, op, skip):
    b.ok("acquire", path, -1)
    trap = relay.lose(what, op, skip)
    steady.begin("acquire", path, -1)
    until(lambda: len(zk.watched(path + "/")) == 2 and (skip or op == "delete" or
                                                        trap.sprung.is_set()), "the wait")
    b.ok("release", path)
    assert steady.result().code == "OK"
    assert owners(zk, path) == [steady.ok("session")]
    steady.ok("release", path)
    zk.await_children(path, 0)
    assert trap.sprung.is_set() and "expired" not in steady.names()


@pytest.mark.parametrize("op", ["multi", "list", "exists"])
def test_recovery_survives_its_own_lost_replies(zk, steady, relay, path, op):
    zk.kazoo.create(path)
    relay.lose("reply", "create", then=lambda: relay.lose("reply", op, skip=0))
    steady.ok("acquire", path, -1)
    steady.event("connected", 3)
    assert len(zk.children(path)) == 1 and steady.names().count("disconnected") == 2


def test_a_deadline_that_passes_during_an_outage_leaves_nothing(zk, steady, b, relay, path):
    zk.kazoo.create(path)
    relay.lose("reply", "create", then=relay.refuse)
    assert steady.call("acquire", path, 1000).code == "EUNREACHABLE"
    assert len(zk.children(path)) == 1
    relay.heal()
    b.ok("acquire", path, -1)
    assert "expired" not in steady.names()


def test_a_release_during_an_outage_completes_by_itself(zk, steady, b, relay, path):
    steady.ok("acquire", path, -1)
    b.begin("acquire", path, -1)
    relay.refuse()
    steady.event("in_doubt")
    steady.ok("release", path)
    relay.heal()
    assert b.result().code == "OK" and "expired" not in steady.names()


@pytest.mark.parametrize("fault", ["refuse", "silence"])
@pytest.mark.parametrize("when", ["before", "idle", "waiting"])
def test_a_two_second_wait_says_unreachable_on_time(zk, b, relay, new_actor, path, fault, when):
    b.ok("acquire", path, -1)
    if when == "before":
        getattr(relay, fault)()
    actor = new_actor(relay.hosts)
    if when != "before":
        actor.ok("connect")
    if when == "idle":
        getattr(relay, fault)()
    actor.begin("acquire", path, 2000)
    if when == "waiting":
        until(lambda: "get" in relay.ops())
        getattr(relay, fault)()
    reply = actor.result()
    assert reply.code == "EUNREACHABLE" and 2 <= reply.ended - reply.began < 2.25


def test_a_two_second_wait_says_busy_while_predecessors_leave(zk, b, path):
    ahead = [zk.kazoo.create(path + "/x-lock-", ephemeral=True, sequence=True, makepath=True)
             for _ in range(4)]
    b.begin("acquire", path, 2000)
    for node in reversed(ahead[1:]):
        until(lambda: zk.watched(node), "the next watch")
        stays(lambda: zk.kazoo.exists(ahead[0]), 0.3)
        zk.kazoo.delete(node)
    reply = b.result()
    assert reply.code == "EBUSY" and 2 <= reply.ended - reply.began < 2.25


def test_a_deleted_node_is_reported_within_a_second(zk, b, path):
    b.ok("acquire", path, -1)
    zk.kazoo.delete(path + "/" + zk.children(path)[0])
    reply = b.call("work", path)
    assert reply.ended - reply.began < 1 and b.event("lost")


def test_a_revocation_that_lands_before_the_watch_is_noticed(zk, steady, b, path):
    b.ok("acquire", path, -1)
    steady.begin("acquire", path, -1)
    zk.kazoo.set(path + "/" + zk.await_children(path, 2)[1], b"__REVOKE__")
    b.ok("release", path)
    assert steady.result().value == steady.event("revoked").fence


def test_parents_are_swept_and_acquires_survive_the_sweep(new_server, procs):
    server = new_server(java=["-XX:TieredStopAtLevel=1", "-Dznode.container.checkIntervalMs=1",
                              "-Dznode.container.maxPerMinute=600000"]).start()
    procs.output(build.program("tests/faults/churn"), server.hosts, "names", 1000, timeout=200)
    until(lambda: server.children("/") == ["zookeeper"], "the sweep")


def test_watches_and_memory_do_not_grow_with_attempts(zk, procs, path):
    churn = procs.start(build.program("tests/faults/churn"), zk.hosts, "attempts", 4000, path)
    check_flat(zk, churn, path)


def write_log(server, parent, counter):
    """A transaction log in which parent has had that many children."""
    def text(value):
        return struct.pack(">i", len(value)) + value.encode()
    log = struct.pack(">4siq", b"ZKLG", 2, 0)
    for zxid, (node, count) in enumerate([(parent, 1), (parent + "/seed", counter)], 1):
        entry = (struct.pack(">qiqqi", 0, 0, zxid, 0, 1) + text(node) + text("") +
                 struct.pack(">ii", 1, 31) + text("world") + text("anyone") +
                 struct.pack(">?i", False, count))
        log += struct.pack(">qi", zlib.adler32(entry), len(entry)) + entry + b"B"
    (server.folder / "data/version-2").mkdir(parents=True)
    (server.folder / "data/version-2/log.1").write_bytes(log + bytes(64))


def test_a_spent_sequence_counter_is_refused(new_server, new_actor):
    server = new_server(**{"snapshot.trust.empty": "true"})
    write_log(server, "/lock", 2 ** 31 - 2)
    holder, *late = [new_actor(server.start().hosts if i == 0 else server.hosts) for i in range(5)]
    holder.ok("acquire", "/lock", -1)
    assert server.children("/lock")[0].endswith("2147483646")
    for actor in late:
        actor.begin("acquire", "/lock", -1)
    for reply in [actor.result() for actor in late]:
        assert reply.code == "ELIMIT" and "sequence numbers" in reply.text
    server.await_children("/lock", 2)
    assert holder.ok("held", "/lock")


def test_ten_thousand_locks_survive_a_reconnect_on_one_proof(zk, procs, relay):
    holder = procs.start(build.program("tests/faults/hoard"), relay.hosts, 10000, "/hoard")

    def state():
        holder.tell("")
        return [int(word) for word in holder.line().split()]
    holder.line(200)
    until(lambda: len(zk.watched("/hoard/")) == 10000, "a watch on each")
    relay.reset()
    until(lambda: state()[1] and len(zk.watched("/hoard/")) == 10000, "the watches again")
    zk.kazoo.delete(zk.watched("/hoard/77/")[0])
    until(lambda: state()[0] < 10000, "one loss to be noticed")
    held, _, proofs = state()
    assert held == 9999 and proofs < 100
    assert holder.finish(60) == 0 and not zk.children("/hoard/9999")
