"""Three servers with ZooKeeper's sample timing: tick 2 s, syncLimit 5."""
import time

import pytest

from support.curator import Curator
from support.waiting import now, until


@pytest.fixture
def ensemble(new_ensemble):
    return new_ensemble(tickTime=2000, initLimit=10, syncLimit=5)


def test_a_holder_on_a_cut_off_follower_stops_in_time(ensemble, procs, new_actor, ticks, path):
    """Curator's latch, in the same cut, shows that the rig can produce two leaders."""
    follower, leader = ensemble.followers()[0], ensemble.leader()
    java = [Curator(procs, server.hosts, timeout=4) for server in (follower, leader)]
    for count, peer in enumerate(java, 1):
        peer.call("join", path + "/java", 0, "x")
        leader.await_children(path + "/java", count)
    mutex = [new_actor(server.hosts, timeout=4) for server in (follower, leader)]
    latch = [new_actor(server.hosts, timeout=4) for server in (follower, leader)]
    mutex[0].ok("acquire", path + "/mutex", -1)
    mutex[0].begin("work", path + "/mutex")
    mutex[1].begin("acquire", path + "/mutex", -1)
    latch[0].ok("join", path + "/latch")
    latch[0].ok("await", path + "/latch", -1)
    latch[0].begin("lead", path + "/latch")
    latch[1].ok("join", path + "/latch")
    for command in "lock", "elect":
        for count, server in enumerate([follower, leader], 1):
            procs.start("zkr", command, "-z", server.hosts, "--session-timeout", 4,
                        path + "/" + command, *ticks.job("%s%d" % (command, count), "stubborn"))
            ticks.first(command + "1")
            leader.await_children(path + "/" + command, count)
    assert java[0].yes("leads", path + "/java")

    ensemble.cut_off(follower)
    until(lambda: java[1].yes("leads", path + "/java"), "Curator's second leader")
    second_leader = now()
    until(lambda: not java[0].yes("leads", path + "/java"), "Curator's first to step down")
    overlaps = {"Curator's latch": now() - second_leader,
                "zkr mutex": mutex[0].result().value / 1e6 - mutex[1].result().ended,
                "zkr latch": latch[0].result().value / 1e6 - latch[1].event("gained").time,
                "zkr lock": -ticks.gap("lock1", "lock2"),
                "zkr elect": -ticks.gap("elect1", "elect2")}
    print("\noverlap in seconds:", {name: round(value, 2) for name, value in overlaps.items()})
    assert overlaps.pop("Curator's latch") > 1 and max(overlaps.values()) < 0


def test_a_lost_create_reply_is_recovered_on_another_server(ensemble, new_relay, new_actor, path):
    relays = [new_relay(server) for server in ensemble.servers]
    ensemble.leader().kazoo.create(path)
    actor = new_actor(",".join(relay.hosts for relay in relays))
    actor.ok("set", path + "-probe", -1, "x")
    first = [relay for relay in relays if relay.requests][0]
    trap = first.lose("reply", "create", then=first.refuse)
    actor.ok("acquire", path, -1)
    assert trap.sprung.is_set()
    assert [node[-10:] for node in ensemble.leader().children(path)] == ["0000000000"]


def restart(ensemble, server, relays):
    server.kill()
    ensemble.start()


def freeze(ensemble, server, relays):
    server.freeze()


def cut_off(ensemble, server, relays):
    ensemble.cut_off(server)


def outage(ensemble, server, relays):
    for relay in relays:
        relay.silence()
    time.sleep(5)  # the length of the fault
    for relay in relays:
        relay.heal()


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


def proofs(relay):
    return relay.ops().count("multi")


@pytest.mark.parametrize("fault,role", [
    (restart, "leader"), (outage, "follower"), slow(freeze, "leader"), slow(cut_off, "leader"),
    slow(restart, "follower"), slow(freeze, "follower"), slow(cut_off, "follower")])
def test_a_job_at_the_default_timeout_rides_out(ensemble, procs, new_relay, ticks, path, fault,
                                                role):
    """One job starts on each server. The fault comes when the leases are as short as they get."""
    jobs = [[new_relay(server) for server in ensemble.servers] for _ in range(3)]
    wrappers = []
    for number, relays in enumerate(jobs):
        for relay in relays[:number] + relays[number + 1:]:
            relay.refuse()
        wrappers.append(procs.start("zkr", "lock", "--verbose", "-z",
                                    ",".join(relay.hosts for relay in relays),
                                    "%s/%d" % (path, number), *ticks.job("job%d" % number)))
    for number in range(3):
        ticks.first("job%d" % number)
    for relay in sum(jobs, []):
        relay.heal()
    victim = ensemble.leader() if role == "leader" else ensemble.followers()[0]
    until(lambda: proofs(jobs[0][0]), "the first proof")
    time.sleep(2.3)  # up to just before the next one

    fault(ensemble, victim, sum(jobs, []))
    marks = [sum(map(proofs, relays)) for relays in jobs]
    began = now()
    # A lease that was not renewed would have ended the jobs 12 s after the fault.
    until(lambda: now() - began > 14 or ticks.signals("job"), "the old leases to end")
    assert ticks.signals("job") == [], [wrapper.errors() for wrapper in wrappers]
    assert all(sum(map(proofs, relays)) > mark for relays, mark in zip(jobs, marks))
