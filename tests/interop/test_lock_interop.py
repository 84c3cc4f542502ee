"""One lock and one election across zkr, Apache Curator and kazoo."""
import threading

import pytest
from kazoo.exceptions import LockTimeout

from support.waiting import until


def test_mutex_excludes_curator_both_ways(zk, curator, ours, path):
    ours.ok("acquire", path, 0)
    assert not curator.yes("acquire", path, 200)
    curator.begin("acquire", path, 30000)
    zk.await_children(path, 2)
    ours.ok("release", path)
    assert curator.result() == "true"
    assert ours.call("acquire", path, 0).code == "EBUSY"
    ours.begin("acquire", path, 30000)
    curator.call("release", path)
    assert ours.result().code == "OK"


def test_latch_excludes_curator_both_ways(zk, curator, ours, path):
    ours.ok("join", path, 0, "c-node")
    ours.ok("await", path, 30000)
    curator.call("join", path, 0, "java-node")
    zk.await_children(path, 2)
    assert not curator.yes("await", path, 200) and curator.call("leader", path) == "c-node"
    ours.ok("resign", path)
    assert curator.yes("await", path, 30000)
    ours.ok("join", path)
    assert ours.call("await", path, 0).code == "ETIMEDOUT"
    curator.call("resign", path)
    ours.ok("await", path, 30000)


def test_curators_latch_takes_over_from_a_revoked_leader(zk, zkr, curator, ticks, path):
    zkr.start("zkr", "elect", path, *ticks.job("a"))
    ticks.first("a")
    curator.call("join", path, 0, "java-node")
    zk.await_children(path, 2)
    zkr.output("zkr", "revoke", path)
    assert curator.yes("await", path, 30000)


def test_revocation_works_both_ways(zk, curator, ours, path):
    ours.ok("acquire", path, 0)
    curator.call("revoke", path + "/" + zk.children(path)[0])
    ours.event("revoked")
    ours.ok("release", path)
    curator.call("revocable", path)
    assert curator.yes("acquire", path, 30000)
    ours.begin("revoke", path, 30000)
    until(lambda: curator.yes("revoked", path), "Curator to hear")
    curator.call("release", path)
    assert ours.result().code == "OK"


def test_mutex_excludes_kazoo_both_ways(zk, ours, path):
    lock = zk.kazoo.Lock(path, extra_lock_patterns=["-lock-"])
    ours.ok("acquire", path, 0)
    with pytest.raises(LockTimeout):
        lock.acquire(timeout=0.2)
    ours.ok("release", path)
    assert lock.acquire(timeout=30)
    assert ours.call("acquire", path, 0).code == "EBUSY"
    ours.begin("acquire", path, 30000)
    lock.release()
    assert ours.result().code == "OK"


def test_latch_excludes_kazoos_election_both_ways(zk, ours, path):
    lock = zk.kazoo.Lock(path, extra_lock_patterns=["-lock-", "-latch-"])
    ours.ok("join", path)
    ours.ok("await", path, 30000)
    taking = threading.Thread(target=lock.acquire, daemon=True)
    taking.start()
    until(lambda: len(zk.watched(path + "/")) == 2, "kazoo to wait")
    assert not lock.is_acquired
    ours.ok("resign", path)
    taking.join(30)
    ours.ok("join", path)
    assert lock.is_acquired and ours.call("await", path, 0).code == "ETIMEDOUT"
    lock.release()
    ours.ok("await", path, 30000)
