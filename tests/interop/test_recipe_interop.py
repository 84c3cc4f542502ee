"""The other recipes on one path with Apache Curator, in both directions."""
import pytest

from support.waiting import now, until


@pytest.mark.parametrize("first,second,shares", [
    ("read", "read", True), ("read", "write", False), ("write", "read", False),
    ("write", "write", False)])
def test_read_write_lock(curator, ours, path, first, second, shares):
    ours.ok("rw_acquire", path, 0, first)
    assert curator.yes("acquire", path, 30000 if shares else 200, second) == shares
    ours.ok("rw_release", path, 0, first)
    if shares:
        curator.call("release", path, 0, second)
    assert curator.yes("acquire", path, 30000, first)
    assert ours.call("rw_acquire", path, 0, second).code == ("OK" if shares else "EBUSY")


def test_curators_writer_waits_for_our_downgraded_reader(zk, curator, ours, path):
    ours.ok("rw_acquire", path, 0, "write")
    curator.begin("acquire", path, 2000, "write")
    zk.await_children(path, 2)
    ours.ok("rw_acquire", path, 0, "read")
    ours.ok("rw_release", path, 0, "write")
    assert curator.result() == "false"


def test_semaphore(curator, ours, zk, new_actor, path):
    third = new_actor(zk.hosts)
    assert curator.yes("lease", path, 30000, 2)
    ours.ok("permit", path, 0, 2)
    assert third.call("permit", path, 0, 2).code == "EBUSY"
    third.begin("permit", path, 30000, 2)
    curator.call("return", path)
    assert third.result().code == "OK"
    assert not curator.yes("lease", path, 200, 2)
    curator.begin("lease", path, 30000, 2)
    ours.ok("return_permit")
    assert curator.result() == "true"


def test_multilock(curator, ours, path):
    assert curator.yes("acquire", path + "/b", 30000)
    assert ours.call("multi_acquire", path + "/a", 0, path + "/b").code == "EBUSY"
    curator.call("release", path + "/b")
    ours.ok("multi_acquire", path + "/a", 0, path + "/b")
    assert not curator.yes("acquire", path + "/a", 200)
    assert not curator.yes("acquire", path + "/b", 200)


def test_barrier(zk, curator, ours, path):
    ours.ok("barrier_close", path)
    assert not curator.yes("barrier_await", path, 200)
    curator.begin("barrier_await", path, 30000)
    ours.ok("barrier_open", path)
    assert curator.result() == "true"
    curator.call("barrier_close", path)
    assert ours.call("barrier_await", path, 0).code == "ETIMEDOUT"
    ours.begin("barrier_await", path, 30000)
    zk.await_children(path + ".waiting", 1)
    curator.call("barrier_open", path)
    assert ours.result().code == "OK"


@pytest.mark.parametrize("enters_first", ["zkr", "curator"])
@pytest.mark.parametrize("leaves_first", ["zkr", "curator"])
def test_double_barrier(zk, curator, ours, path, enters_first, leaves_first):
    def both(verb, first, waiting):
        order = [ours, curator] if first == "zkr" else [curator, ours]
        order[0].begin(verb, path, 30000, 2)
        until(waiting, "the first to wait")
        second_began = now()
        order[1].begin(verb, path, 30000, 2)
        reply = ours.result()
        assert (reply.code, curator.result()) == ("OK", "true") and reply.ended > second_began
    both("enter", enters_first, lambda: len(zk.children(path)) == 1)
    both("leave", leaves_first, lambda: any("-" in p[len(path):] for p in zk.watched(path + "/")))
    zk.await_children(path, 0)


def test_counter(curator, ours, path):
    assert ours.ok("add", path, 5) == 5
    assert curator.call("add", path, -7) == "-2"
    assert ours.ok("add", path, 1) == -1


def test_shared_value(curator, ours, path):
    ours.ok("value_set", path, 0, 1)
    assert curator.call("value", path) == "1"
    ours.ok("value_listen", path)
    curator.call("value_set", path, 0, 2)
    until(lambda: ours.events[-1][:2] == ("value", 2), "our listener")
    ours.ok("value_set", path, 0, 3)
    until(lambda: curator.call("value", path) == "3", "Curator's copy")


def test_group(curator, ours, path):
    ours.ok("group_join", path, 0, "c-node")
    curator.call("group_join", path, 0, "java-node")
    until(lambda: ours.ok("member", path, 0, "java-node"), "our view")
    until(lambda: curator.call("member", path, 0, "c-node") == "c-node", "Curator's view")
    ours.ok("group_leave", path)
    until(lambda: curator.call("member", path, 0, "c-node") == "absent", "Curator's view")
    curator.call("group_leave", path)
    until(lambda: not ours.ok("member", path, 0, "java-node"), "our view")


COMMANDS = {"mutex": [], "read": ["-s"], "write": ["--writer"]}
# Rows hold; columns come later, and are kept out. The manual has the same table.
EXCLUDED = {"mutex": {"mutex"}, "read": {"write"}, "write": {"read", "write"}}


@pytest.mark.parametrize("held", COMMANDS)
def test_who_excludes_whom(zk, zkr, curator, path, held):
    def command_runs(kind):
        status = zkr.run("zkr", "lock", "-n", *COMMANDS[kind], path, "true").returncode
        return {0: True, 1: False}[status]
    holder = zkr.start("zkr", "lock", *COMMANDS[held], path, "-c", "echo; cat")
    holder.line()
    for kind in COMMANDS:
        assert command_runs(kind) == (held == kind == "read")
        passes = curator.yes("acquire", path, 300 if kind in EXCLUDED[held] else 30000, kind)
        assert passes == (kind not in EXCLUDED[held])
        if passes:
            curator.call("release", path, 0, kind)
    holder.finish()
    assert curator.yes("acquire", path, 30000, held)
    for kind in COMMANDS:
        assert command_runs(kind) == (held == kind == "read")
