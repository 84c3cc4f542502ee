"""Addresses, names, clocks, and writes whose reply is lost."""
import signal

import pytest

from support.waiting import stays, until


def serving(relays):
    def asked():
        return [relay for relay in relays if relay.requests]
    for relay in relays:
        relay.requests.clear()
    return until(asked, "a heartbeat")[0]


@pytest.mark.parametrize("count", [2, 4])
def test_every_one_of_an_even_number_of_addresses_is_tried(zk, new_relay, new_actor, path, count):
    relays = [new_relay(zk) for _ in range(count)]
    actor = new_actor(",".join(relay.hosts for relay in relays), timeout=8)
    actor.ok("acquire", path, -1)
    for only in relays + relays[::-1]:
        for relay in relays:
            relay.heal() if relay is only else relay.refuse()
        actor.ok("set", path + "-probe", -1, "x")
    assert actor.ok("held", path)


def test_a_silent_server_is_left_before_the_lease_ends(zk, new_relay, new_actor, path):
    relays = [new_relay(zk) for _ in range(3)]
    actor = new_actor(",".join(relay.hosts for relay in relays), timeout=6)
    actor.ok("acquire", path, -1)
    serving(relays).silence()
    actor.event("restored")
    assert actor.ok("held", path) and "lost" not in actor.names()


@pytest.mark.parametrize("answer", ["fail", "hang"])
def test_failing_dns_costs_neither_the_lock_nor_a_reconnect(relay, new_actor, tmp_path, path,
                                                            answer):
    dns = tmp_path / "dns"
    dns.write_text("127.0.0.1")
    actor = new_actor("zk.test:%d" % relay.address[1], timeout=6, env={"ZKR_TEST_DNS": str(dns)})
    actor.ok("acquire", path, -1)
    dns.write_text(answer)
    stays(lambda: actor.ok("held", path), 1.2, "the grant")
    relay.reset()
    actor.event("restored")
    assert actor.ok("held", path) and actor.process.finish() == 0


def test_a_hanging_name_keeps_the_deadline_and_hides_no_other_host(zk, new_actor, tmp_path, path):
    (tmp_path / "dns").write_text("hang")
    env = {"ZKR_TEST_DNS": str(tmp_path / "dns")}
    reply = new_actor("zk.test", env=env).call("acquire", path, 2000)
    assert reply.code == "EUNREACHABLE" and reply.ended - reply.began < 2.25
    assert "'zk.test' does not resolve" in reply.text
    new_actor("zk.test," + zk.hosts, env=env).ok("acquire", path, 10000)


def test_a_name_that_moves_keeps_the_session(zk, new_relay, new_actor, tmp_path, path):
    old = new_relay(zk, host="127.0.0.5")
    new_relay(zk, host="127.0.0.6", port=old.address[1])
    dns = tmp_path / "dns"
    dns.write_text("127.0.0.5")
    actor = new_actor("zk.test:%d" % old.address[1], timeout=12, env={"ZKR_TEST_DNS": str(dns)})
    actor.ok("acquire", path, -1)
    dns.write_text("127.0.0.6")
    old.refuse()
    actor.event("restored")
    assert actor.ok("held", path)


@pytest.mark.parametrize("jump", [signal.SIGUSR1, signal.SIGUSR2], ids=["ahead", "back"])
def test_a_jump_of_the_wall_clock_moves_no_deadline(zk, relay, new_actor, path, jump):
    holder, waiter = new_actor(relay.hosts, timeout=4), new_actor(zk.hosts)
    holder.ok("acquire", path, -1)
    waiter.begin("acquire", path, 2000)
    zk.await_children(path, 2)
    for actor in holder, waiter:
        actor.process.send_signal(jump)
    reply = waiter.result()
    assert reply.code == "EBUSY" and 2 <= reply.ended - reply.began < 2.25
    assert holder.ok("held", path)
    relay.silence()
    assert holder.event("lost").time < waiter.call("acquire", path, -1).ended


@pytest.fixture
def writer(relay, new_actor, path):
    actor = new_actor(relay.hosts, timeout=12)
    actor.ok("acquire", path + "-lock", -1)
    actor.ok("guard", path + "-lock")
    actor.ok("set", path, -1, "old")
    return actor


@pytest.mark.parametrize("what", ["request", "reply"])
@pytest.mark.parametrize("version", [-1, 0])
def test_a_guarded_write_with_a_lost_message_lands_once(zk, relay, writer, path, what, version):
    trap = relay.lose(what, "multi", containing=b"fresh")
    writer.ok("guarded_set", path, version, "fresh")
    data, stat = zk.kazoo.get(path)
    assert (data, stat.version, trap.sprung.is_set()) == (b"fresh", 1, True)


def test_a_write_that_cannot_be_settled_says_so_and_is_not_resent(zk, relay, writer, path):
    relay.lose("reply", "multi", containing=b"fresh", then=lambda: zk.kazoo.set(path, b"newer"))
    assert writer.call("guarded_set", path, -1, "fresh").code == "EUNKNOWN"
    assert zk.kazoo.get(path)[0] == b"newer"


def test_a_rivals_equal_bytes_are_not_taken_for_ours(zk, relay, writer, path):
    relay.lose("request", "multi", containing=b"fresh", then=lambda: zk.kazoo.set(path, b"fresh"))
    assert writer.call("set", path, 0, "fresh").code == "EUNKNOWN"


def test_a_delete_with_a_lost_reply_succeeds(zk, relay, writer, path):
    trap = relay.lose("reply", "multi", containing=path.encode())
    writer.ok("delete", path, -1)
    assert trap.sprung.is_set() and not zk.kazoo.exists(path)


def test_a_successors_equal_write_is_not_taken_for_a_former_holders(zk, relay, writer, path):
    def succeed():
        zk.kazoo.delete(path + "-lock", recursive=True)
        zk.kazoo.set(path, b"fresh")
    relay.lose("request", "multi", containing=b"fresh", then=succeed)
    assert writer.call("guarded_set", path, 0, "fresh").code == "EUNKNOWN"


def test_a_create_is_sent_again_only_if_it_never_happened(zk, relay, writer, path):
    relay.lose("request", "multi", containing=b"fresh")
    writer.ok("set", path + "/first", -2, "fresh")
    relay.lose("reply", "multi", containing=b"fresh", then=lambda: zk.kazoo.delete(path + "/task"))
    assert writer.call("set", path + "/task", -2, "fresh").code == "EUNKNOWN"
    assert zk.children(path) == ["first"]
