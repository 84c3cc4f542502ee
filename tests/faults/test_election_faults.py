"""The latch when links and servers fail."""
import pytest

from support.waiting import until

T = 3


def elected(actor, path):
    actor.ok("join", path)
    actor.ok("await", path, 30000)
    return actor


def leaders(actors, path):
    return [actor for actor in actors if actor.ok("leads", path)]


@pytest.mark.parametrize("heartbeats", [0, 3, 7])
def test_a_silenced_leader_steps_down_first_and_stands_again(zk, relay, new_actor, path,
                                                             heartbeats):
    a, b = elected(new_actor(relay.hosts, timeout=T), path), new_actor(zk.hosts)
    b.ok("join", path)
    until(lambda: a.ok("heartbeats") >= heartbeats)
    a.begin("lead", path)
    relay.silence()
    assert a.result().value / 1e6 < b.event("gained").time > a.event("lost").time
    relay.heal()
    zk.await_children(path, 2)
    b.ok("resign", path)
    assert a.event("gained", 2).fence > b.event("gained").fence


@pytest.mark.parametrize("wiped", [False, True], ids=["with-its-data", "empty"])
def test_one_leader_returns_after_a_long_outage(new_server, new_actor, wiped):
    server = new_server().start()
    actors = [elected(new_actor(server.hosts, timeout=T), "/e"), new_actor(server.hosts, timeout=T)]
    actors[1].ok("join", "/e")
    old = server.await_children("/e", 2)
    server.kill()
    actors[0].event("lost")
    if wiped:
        server.wipe()
    else:
        actors[1].event("expired")
    server.start()
    until(lambda: len(set(server.children("/e")) - set(old)) == 2, "both to stand again")
    until(lambda: len(server.children("/e")) == 2, "the old nodes to go")
    actors.append(new_actor(server.hosts, timeout=T))
    actors[2].ok("join", "/e")
    server.await_children("/e", 3)
    assert len(until(lambda: leaders(actors, "/e"), "a leader", 2 * T)) == 1
    assert sum(actor.names().count("gained") for actor in actors) == 2


def test_a_leader_returns_when_the_path_went_during_a_disconnect(zk, relay, new_actor, path):
    actors = [elected(new_actor(relay.hosts, timeout=12), path), new_actor(relay.hosts, timeout=12)]
    actors[1].ok("join", path)
    zk.await_children(path, 2)
    relay.refuse()
    zk.kazoo.delete(path, recursive=True)
    relay.heal()
    actors[0].event("lost")
    zk.await_children(path, 2)
    assert len(until(lambda: leaders(actors, path), "a leader")) == 1


@pytest.mark.parametrize("delay", [0, 0.002, 0.05])
def test_a_latch_freed_as_its_turn_comes_leaves_nothing(zk, relay, new_actor, path, delay):
    a, b, c = elected(new_actor(zk.hosts), path), new_actor(relay.hosts), new_actor(zk.hosts)
    for count, actor in enumerate([b, c], 2):
        actor.ok("join", path)
        zk.await_children(path, count)
    relay.delay = delay
    a.begin("resign", path)
    b.ok("free_latch", path)
    c.ok("await", path, 30000)
    b.ok("set", path + "-after", -1, "x")
    assert len(zk.children(path)) == 1 and b.names()[-1] == "freed"


def test_a_leader_whose_node_is_deleted_hears_within_a_second(zk, new_actor, path):
    a, b = elected(new_actor(zk.hosts), path), new_actor(zk.hosts)
    b.ok("join", path)
    zk.kazoo.delete(path + "/" + zk.await_children(path, 2)[0])
    reply = a.call("lead", path)
    assert reply.ended - reply.began < 1 and a.event("lost") and b.event("gained")


def test_a_former_leader_keeps_no_watch(zk, new_actor, path):
    a = elected(new_actor(zk.hosts), path)
    until(lambda: len(zk.watched(path)) == 2, "its node's and the request's watch")
    a.ok("resign", path)
    until(lambda: not zk.watched(path), "both to go")
